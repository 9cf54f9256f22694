"""The question: data, a prior on the coefficients, and the noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .assumptions import Assumptions, Correlation, GroupSd
from .checks import Array, InputError, Mask, listing, require_kind, whole_number
from .factor import Factor
from .groups import LKJ, GroupTerm
from .observed import Observed
from .pooled import Pooled
from .priors import Flat, Prior, TermPrior
from .rows import Batch, Points, Rows
from .scales import Jeffreys, Known, Scale

if TYPE_CHECKING:
    from .tables import Design

_FLAT, _JEFFREYS = Flat(), Jeffreys()


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Regression:
    """y = Xw + ε with ε[n] ~ N(0, σ²/weights[n]), equation (1). Immutable.

    `X` is the whole design, with a row for each entry of `y`: no column is added or centred.
    `prior` is on w and `noise` on σ; the defaults do not depend on units. `names` label the
    columns. Rows of pandas and xarray objects pair by their labels. An `X` of more than a million
    entries is not copied: if it is changed later, whatever needs the rows raises `InputError`.
    """

    observed: Observed
    assumed: Assumptions

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        prior: Prior = _FLAT,
        noise: Scale | Flat = _JEFFREYS,
        weights: ArrayLike | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        observed = Observed.of_arrays(X, y, weights, names)
        assumed = Assumptions.over(observed.names, (), observed.centring, prior=prior, noise=noise)
        object.__setattr__(self, "observed", observed)
        object.__setattr__(self, "assumed", assumed)

    @classmethod
    def _of(cls, observed: Observed, assumed: Assumptions) -> "Regression":
        problem = object.__new__(cls)
        object.__setattr__(problem, "observed", observed)
        object.__setattr__(problem, "assumed", assumed)
        return problem

    @classmethod
    def from_table(
        cls,
        formula: str,
        table: Any,
        *,
        prior: Prior = _FLAT,
        noise: Scale | Flat = _JEFFREYS,
        group_sd: GroupSd | None = None,
        correlation: Correlation | None = None,
        weights: Any = None,
        na: Sequence[str] | None = None,
    ) -> "Regression":
        """The regression that `formula` states on `table`, a data frame or a path.

        `prior` is on the terms outside brackets and `noise` on σ. `group_sd` is on the groups'
        sds: one for all, or a mapping by "1|g"; by default `Flat()`. `correlation` is on their
        correlations; by default `LKJ(1)`. `weights` is a column, an expression in the columns,
        or an array. `na` lists the spellings of a missing value.
        """
        from .tables import load

        observed = load(formula, table, weights=weights, na=na).with_pooled()
        assumed = Assumptions.over(
            observed.names,
            observed.groups,
            observed.centring,
            prior=prior,
            noise=noise,
            group_sd=group_sd,
            correlation=correlation,
        )
        return cls._of(observed, assumed)

    def assuming(
        self,
        *,
        prior: Prior | None = None,
        noise: Scale | Flat | None = None,
        group_sd: GroupSd | None = None,
        correlation: Correlation | None = None,
    ) -> "Regression":
        """The same data under other assumptions, without reading the rows again.

        The arguments are those of `from_table`. One that is left out stays as it was.
        """
        observed, old = self.observed, self.assumed
        assumed = Assumptions.over(
            observed.names,
            observed.groups,
            lambda: old.term_prior.centring or observed.centring(),
            prior=old.prior if prior is None else prior,
            noise=self.noise if noise is None else noise,
            group_sd=old.group_sd if group_sd is None else group_sd,
            correlation=old.correlation if correlation is None else correlation,
        )
        return self._of(observed, assumed)

    def with_factor(self, factor: Factor, pooled: Pooled | None = None) -> "Regression":
        """The same assumptions on data known only by their `factor`.

        With groups, the same rows must come `pooled` too, or the problem cannot be solved.
        """
        observed = self.observed._replace(factor=factor, pooled=pooled, source=None)
        return self._of(observed, self.assumed)

    def with_rows(self, X: Any, y: Any = None, weights: Any = None) -> "Regression":
        """This problem with more rows: arrays `X` and `y`, or a table if it was made from one.

        If the rows so far have `weights`, the new ones need theirs, or the columns that make them.
        """
        return self._of(self.observed.with_rows(X, y, weights), self.assumed)

    def take(self, rows: Mask) -> "Regression":
        """The same problem on the `rows` that a mask marks. Every group keeps its effects."""
        rows = np.asarray(rows)
        if rows.dtype != bool or rows.shape != (self.rows,):
            raise InputError(f"rows must be True or False for each of the {self.rows:,} rows")
        return self._of(self.observed.take(rows), self.assumed)

    def head(self, rows: int) -> "Regression":
        """The same problem on its first `rows` alone. With none, its posterior is the prior."""
        return self._of(self.observed.head(whole_number(rows, "rows", 0)), self.assumed)

    def points(self, at: Any, weights: Any = None) -> Points:
        """The new points `at`, which are rows of X or a table of a formula's raw columns."""
        return at if isinstance(at, Points) else self.observed.points(at, weights)

    def fitted(self, rows: Batch, coefficients: Array) -> Array:
        """The mean of y on `rows`, for `coefficients` (terms, then effects) on the last axis."""
        total = coefficients[..., : len(self.names)] @ rows.X.T
        effects = self.effects
        for term, (codes, Z) in zip(self.groups, rows.groups, strict=True):
            for key, column in zip(term.keys, Z.T, strict=True):
                total += column * coefficients[..., effects[key]][..., codes]
        return total

    @property
    def names(self) -> tuple[str, ...]:
        return self.observed.names

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return self.observed.groups

    @property
    def factor(self) -> Factor:
        return self.observed.factor

    @property
    def source(self) -> Rows | None:
        return self.observed.source

    @property
    def design(self) -> "Design | None":
        return self.observed.design

    @property
    def rows_dropped(self) -> int:
        return self.observed.rows_dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.observed.notes

    @property
    def prior(self) -> Prior:
        return self.assumed.prior

    @property
    def term_prior(self) -> TermPrior:
        return self.assumed.term_prior

    @property
    def scales(self) -> Mapping[str, Scale]:
        return self.assumed.scales

    @property
    def correlations(self) -> tuple[LKJ, ...]:
        return self.assumed.correlations

    @property
    def noise(self) -> Scale:
        return self.scales["sigma"]

    @property
    def is_plain(self) -> bool:
        """Whether σ is the only scale."""
        return len(self.scales) == 1

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The terms, then the groups' effects."""
        return self.names + tuple(name for term in self.groups for name in term.effect_names)

    @property
    def effects(self) -> dict[str, slice]:
        """Where each kind of effect, such as "x|g", stands among the `coefficients`."""
        slices, start = {}, len(self.names)
        for term in self.groups:
            for key in term.keys:
                slices[key] = slice(start, start + len(term.levels))
                start += len(term.levels)
        return slices

    @property
    def unknown_scales(self) -> tuple[str, ...]:
        """The sds that are not `Known`, with the correlations just before "sigma"."""
        sds = [name for name, scale in self.scales.items() if not isinstance(scale, Known)]
        correlations = [name for term in self.groups for name in term.correlation_names]
        return tuple(sorted([*sds, *correlations], key=lambda name: name == "sigma"))

    def prior_words(self) -> tuple[str, ...]:
        """The prior of each of the `coefficients`, and then of the `unknown_scales`."""
        words = [self.term_prior.describe(k) for k in range(len(self.names))]
        priors: dict[str, Any] = dict(self.scales)
        for term, correlation in zip(self.groups, self.correlations, strict=True):
            words += [f"Normal(0, sd={sd})" for sd in term.sd_names for _ in term.levels]
            priors |= dict.fromkeys(term.correlation_names, correlation)
        return (*words, *(repr(priors[name]) for name in self.unknown_scales))

    @property
    def rows(self) -> int:
        return self.factor.rows

    def data(self, most: int | None = None) -> Batch:
        """The rows in memory: all of them, or about `most`, evenly spread."""
        return self.observed.data(most)

    @property
    def X(self) -> Array:
        return self.data().X

    @property
    def y(self) -> Array:
        return self.data().y

    @property
    def weights(self) -> Array | None:
        return self.data().weights

    def log_joint(self, w: Array, sigma: Array) -> Array:
        """log p(y, w, σ) at each row of `w`. An improper prior counts as its bare density."""
        total = self.factor.log_likelihood(w, sigma) + self.term_prior.logpdf(w, sigma)
        return total if isinstance(self.noise, Known) else total + self.noise.logpdf(sigma)

    def __repr__(self) -> str:
        columns = listing([*self.names, *self.effects]) or "no columns"
        return (
            f"Regression({self.rows} rows on {columns}; prior={self.prior!r}, noise={self.noise!r})"
        )


def require_problem(problem: object) -> None:
    require_kind(problem, Regression, "problem", "Regression(...) or a posterior's .problem")
