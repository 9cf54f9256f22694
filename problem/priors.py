"""Priors on the coefficients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from .checks import (
    Array,
    ByName,
    InputError,
    Mask,
    cholesky,
    finite,
    frozen,
    listing,
    one_spread,
    positive,
    require_flag,
    require_moderate,
)
from .labels import row_names
from .scales import HalfFlat, Known, Scale, ScalePrior


@dataclass(frozen=True)
class Flat:
    """A uniform, improper prior: on the coefficients, or on a scale, as Stan's default is."""

    example: ClassVar[str] = "Flat()"


def on_a_scale(assumed: Scale | Flat, name: str) -> Scale:
    """What the user `assumed` of the scale that the argument `name` is for."""
    if isinstance(assumed, Flat):
        return HalfFlat()
    if not isinstance(assumed, Known | ScalePrior):
        raise InputError(
            f"{name} must be Known(sd=...) or a prior on an sd such as HalfNormal(1), "
            f"not {assumed!r}"
        )
    return assumed


class LearnedSd(NamedTuple):
    """An unknown prior sd, called `name`, that the coefficients `terms` share."""

    name: str
    terms: Mask
    prior: ScalePrior


class Centring(NamedTuple):
    """The prior is stated for v, which is w but for v[intercept] = w[intercept] + means·w.

    That is the fit at the predictors' `means`, in which the intercept's own entry is 0.
    """

    intercept: int
    means: Array

    def stated(self, w: Array) -> Array:
        v = w.copy()
        v[..., self.intercept] += w @ self.means
        return v


@dataclass(frozen=True, eq=False)
class TermPrior:
    """A prior laid out over a problem's coefficients: w ~ N(mean, Σ₀), or N(mean, σ²Σ₀) if scaled.

    An `sd` of inf is a flat coefficient, and one of 0 is pinned to its mean. It is NaN for
    a coefficient whose sd is `learned`.
    `lower` is the Cholesky factor of Σ₀, or None where Σ₀ is diagonal.
    """

    mean: Array
    sd: Array
    lower: Array | None = None
    scaled: bool = False
    learned: tuple[LearnedSd, ...] = ()
    centring: Centring | None = None

    def __post_init__(self) -> None:
        for array in self.mean, self.sd, self.lower, self.centring and self.centring.means:
            if array is not None:
                array.setflags(write=False)

    @cached_property
    def flat(self) -> Mask:
        return frozen(np.isinf(self.sd))

    @cached_property
    def free(self) -> Mask:
        return frozen(self.sd != 0)

    @cached_property
    def pruned(self) -> bool:
        return not self.free.all()

    @cached_property
    def flat_count(self) -> int:
        return int(self.flat.sum())

    @cached_property
    def normal(self) -> Mask:
        """The coefficients with a Gaussian prior of known sd."""
        return frozen(self.free & np.isfinite(self.sd))

    @cached_property
    def root(self) -> Array:
        """L with LᵀL = Σ₀⁻¹: one row for each coefficient that has a Gaussian prior."""
        if self.lower is not None:
            return frozen(solve_triangular(self.lower, np.eye(len(self.sd)), lower=True))
        terms = self.normal.nonzero()[0]
        root = np.zeros((len(terms), len(self.sd)))
        root[np.arange(len(terms)), terms] = 1 / self.sd[terms]
        return frozen(root)

    @cached_property
    def log_det(self) -> float:
        """log det L."""
        scales = self.sd[self.normal] if self.lower is None else self.lower.diagonal()
        return -float(np.log(scales).sum())

    def offsets(self, w: Array) -> Array:
        """w − μ₀ for each row of `w`, in the variables that the prior is stated for."""
        return (self.centring.stated(w) if self.centring else w) - self.mean

    def distance(self, w: Array) -> Array:
        """(w − μ₀)ᵀ Σ₀⁻¹ (w − μ₀) for each row of `w`."""
        return ((self.offsets(w) @ self.root.T) ** 2).sum(axis=-1)

    def logpdf(self, w: Array, sigma: Array) -> Array:
        scale = sigma if self.scaled else np.ones_like(sigma)
        constant = self.log_det - len(self.root) * np.log(np.sqrt(2 * np.pi) * scale)
        return constant - self.distance(w) / (2 * scale**2)

    def with_sd(self, sd: Array) -> "TermPrior":
        """The same means and correlations with other sds."""
        if self.lower is None or np.isinf(sd).all():
            return replace(self, sd=sd, lower=None)
        return replace(self, sd=sd, lower=self.lower * (sd / self.sd)[:, None])

    def describe(self, term: int) -> str:
        """One coefficient's marginal prior, in words."""
        if self.flat[term]:
            return "flat"
        if not self.free[term]:
            return "pruned"
        unit = "·σ" if self.scaled else ""
        sd = next((sd.name for sd in self.learned if sd.terms[term]), f"{self.sd[term]:.6g}")
        where = " at the means" if self.centring and term == self.centring.intercept else ""
        return f"Normal({self.mean[term]:.6g}, sd={sd}{unit}){where}"

    def __repr__(self) -> str:
        kind, spread = ("sd", self.sd) if self.lower is None else ("cov", self.lower @ self.lower.T)
        return _repr_normal(self.mean, kind, spread, self.scaled, bool(self.centring))


def _repr_normal(mean: Any, kind: str, spread: Any, scaled: bool, centred: bool) -> str:
    def text(value: Any) -> str:
        if isinstance(value, ScalePrior):
            return repr(value)
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{name!r}: {text(v)}" for name, v in value.items()) + "}"
        return f"[{', '.join(map(text, value))}]" if np.ndim(value) else f"{value:.12g}"

    options = ", scaled=True" * scaled + ", centred=True" * centred
    return f"Normal({text(mean)}, {kind}={text(spread)}{options})"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Normal:
    """The Gaussian prior of equation (2), w ~ N(μ₀, Σ₀).

    `mean` is μ₀. Name the spread as one of `sd`, `variance`, `cov` (Σ₀) or `precision` (Σ₀⁻¹).
    A scalar serves every coefficient, and a mapping or a labelled pandas object gives values by
    the terms' names.
    `sd=inf` leaves a coefficient flat. `sd` may be unknown too: a prior on a scale in its place,
    or in a mapping. With `scaled=True` the covariance is σ²Σ₀. With `centred=True` the intercept's
    prior is on the fit at the predictors' means, as in Bambi and brms.
    """

    example: ClassVar[str] = "Normal(0, sd=10)"
    mean: Any
    kind: str
    spread: Any
    scaled: bool
    centred: bool
    labels: tuple[str, ...] | None  # of a matrix

    def __init__(
        self,
        mean: Any = 0,
        *unnamed: Any,
        sd: Any = None,
        variance: Any = None,
        cov: Any = None,
        precision: Any = None,
        scaled: bool = False,
        centred: bool = False,
    ) -> None:
        kind, spread = one_spread("Normal", sd=sd, variance=variance, cov=cov, precision=precision)
        if unnamed:
            raise InputError(f"Normal got its spread twice, unnamed and as {kind}=; keep {kind}=")
        require_flag(scaled, "scaled")
        require_flag(centred, "centred")
        labels = None
        if kind == "cov" or (kind == "precision" and np.ndim(np.array(spread, object)) == 2):
            labels = row_names(spread)
            if labels and labels != row_names(spread.T):
                raise InputError(f"{kind} must have the same labels on its rows and its columns")
            cholesky(spread, kind)
            spread = frozen(np.array(spread, dtype=float))
        else:
            spread = _each(spread, kind, lambda v, n: positive(v, n, allow_inf=kind != "precision"))
        mean = _each(mean, "mean", finite)
        values = mean, kind, spread, bool(scaled), bool(centred), labels
        for field, value in zip(fields(self), values, strict=True):
            object.__setattr__(self, field.name, value)

    def over(self, names: tuple[str, ...]) -> TermPrior:
        """This prior laid out over the coefficients `names`."""
        mean = _by_term(self.mean, "mean", names, default=0.0)
        if isinstance(self.spread, ScalePrior):
            shared = LearnedSd("sd(prior)", frozen(np.ones(len(names), bool)), self.spread)
            return TermPrior(
                mean, frozen(np.full(len(names), np.nan)), None, self.scaled, (shared,)
            )
        if isinstance(self.spread, Mapping) and (learned := _learned(self.spread, names)):
            known = {k: np.nan if isinstance(v, ScalePrior) else v for k, v in self.spread.items()}
            return TermPrior(mean, _by_term(known, "sd", names), None, self.scaled, learned)
        if isinstance(self.spread, Mapping) or self.spread.ndim < 2:
            power = {"sd": 1, "variance": 0.5, "precision": -0.5}[self.kind]
            sd = frozen(_by_term(self.spread, self.kind, names) ** power)
            return TermPrior(mean, sd, None, self.scaled)
        _by_term(self.spread.diagonal(), f"{self.kind} (by its rows)", names)
        places = {label: place for place, label in enumerate(self.labels or names)}
        order = _by_term(places, self.kind, names).astype(int)
        lower = cholesky(self.spread[np.ix_(order, order)], self.kind)
        if self.kind == "precision":
            lower = np.linalg.cholesky(cho_solve((lower, True), np.eye(len(names))))
        sd, lower = frozen(np.linalg.norm(lower, axis=1)), frozen(lower)
        return TermPrior(mean, sd, lower if np.tril(lower, -1).any() else None, self.scaled)

    def __repr__(self) -> str:
        return _repr_normal(self.mean, self.kind, self.spread, self.scaled, self.centred)


type Prior = Normal | Flat | TermPrior


def lay_out(prior: Prior, names: tuple[str, ...], centring: Callable[[], Centring]) -> TermPrior:
    """`prior` over the coefficients `names`. `centring` is called only if the prior needs it."""
    if isinstance(prior, Normal):
        laid_out = prior.over(names)
        require_moderate(laid_out.mean, "the prior's mean", least=0)
        require_moderate(laid_out.sd, "the prior's sd")
        return replace(laid_out, centring=centring()) if prior.centred else laid_out
    if isinstance(prior, Flat):
        return _flat(len(names))
    if isinstance(prior, TermPrior):
        _by_term(prior.sd, "sd", names)
        return prior
    raise InputError(f"prior must be Normal(...) or Flat(), not {prior!r}")


@lru_cache(maxsize=8)
def _flat(count: int) -> TermPrior:
    return TermPrior(frozen(np.zeros(count)), frozen(np.full(count, np.inf)))


def _each(value: Any, name: str, check: Any) -> Any:
    """A checked private copy of a scalar, a list, or a mapping from terms to scalars."""

    def one(item: Any, called: str) -> Any:
        item = HalfFlat() if isinstance(item, Flat) else item
        if isinstance(item, ScalePrior) and name != "sd":
            raise InputError(f"only sd= takes a prior such as {item}; {name} must be numbers")
        return item if isinstance(item, ScalePrior) else float(check(item, called))

    if isinstance(value, ScalePrior | Flat):
        return one(value, name)
    if (labels := row_names(value)) and value.ndim == 1:
        value = dict(zip(labels, value, strict=True))
    if isinstance(value, Mapping):
        if any(np.ndim(np.array(v, object)) for v in value.values()):
            raise InputError(f"{name} must give one number for each term that it names")
        return ByName({str(term): one(v, f"{name}[{term!r}]") for term, v in value.items()})
    array = check(value, name)
    if array.ndim > 1:
        raise InputError(f"{name} must be a number or a list; a covariance matrix goes in cov=")
    return frozen(array.copy())


def stem(term: str) -> str:
    """The name of a category or a spline, which stands for all of its columns."""
    return term.partition("[")[0] if ":" not in term else term


def _learned(sds: Mapping[str, Any], names: tuple[str, ...]) -> tuple[LearnedSd, ...]:
    keys = np.array([term if term in sds else stem(term) for term in names])
    unknown = ((key, sd) for key, sd in sds.items() if isinstance(sd, ScalePrior) and key in keys)
    return tuple(LearnedSd(f"sd({key})", frozen(keys == key), sd) for key, sd in unknown)


def _by_term(value: Any, name: str, names: tuple[str, ...], default: float | None = None) -> Array:
    if isinstance(value, np.ndarray) and value.shape in ((), (len(names),)):
        return frozen(np.full(len(names), value))
    terms = f"the terms are, in order: {listing(names, 40)}"
    if not isinstance(value, Mapping):
        raise InputError(
            f"the prior's {name} has {len(value)} entries for {len(names)} coefficients; {terms}"
        )
    stems = list(map(stem, names))
    if unknown := [key for key in value if key not in names and key not in stems]:
        raise InputError(f"the prior's {name} names {listing(unknown)}, but {terms}")
    found = [value.get(t, value.get(whole, default)) for t, whole in zip(names, stems, strict=True)]
    if missing := [term for term, v in zip(names, found, strict=True) if v is None]:
        raise InputError(f"the prior's {name} leaves out {listing(missing)}; {terms}")
    return frozen(np.array(found, dtype=float))
