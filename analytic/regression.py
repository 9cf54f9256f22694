"""The exact posterior of a regression, and what follows from it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..problem import InputError, Known, Regression
from ..problem.checks import Array, Mask, Seed, generator, listing, require_room, whole_number
from ..problem.groups import variable_name
from .answer import Group
from .joint import Joint
from .marginals import Interval, Quantity, tail_of
from .mixture import LOG_2PI
from .plain import solve as solve_plain
from .predictive import LINE_ALONE, Predictive
from .protocols import RegressionConditional

_EXTREME = 3  # a printed table has so many of the lowest effects of a kind, and of the highest
_ALL_SHOWN = 10  # or else all of them, if there are no more than this


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Joint):
    """p(w, θ | y) for `problem`. The coefficients are its terms, then any groups' effects.

    `learned` says that the prior is the one that maximises the evidence of these very rows.
    """

    conditional: RegressionConditional
    problem: Regression
    remarks: tuple[str, ...] = ()
    learned: bool = False

    @classmethod
    def of(cls, problem: Regression) -> "Posterior":
        if problem.is_plain:
            conditional, law = solve_plain(problem)
        else:
            from .groups import solve  # with scipy.sparse, which a plain regression does without

            conditional, law = solve(problem)
        return cls(problem.coefficients, problem.unknown_scales, conditional, law, problem)

    @property
    def why_no_evidence(self) -> str | None:
        problem = self.problem
        if len(flat := np.array(problem.names)[problem.term_prior.flat]):
            return f"the flat prior on {listing(flat, 4)} is improper"
        for name, prior in problem.scales.items():
            if not isinstance(prior, Known) and not prior.proper:
                whose = f"the noise prior {prior}" if name == "sigma" else f"{prior} on {name}"
                return f"{whose} is improper"
        return None

    @property
    def log_evidence(self) -> float | None:
        """log p(y) with every constant; None under an improper prior."""
        return None if self.why_no_evidence else self.law.log_evidence

    @property
    def optional(self) -> Mask:
        return (np.arange(len(self.unknowns)) >= len(self.problem.names)) & ~self.in_theta

    @property
    def noise_is_known(self) -> bool:
        return isinstance(self.problem.noise, Known)

    @property
    def _noise(self) -> Quantity:
        if self.noise_is_known:
            raise InputError("the noise is known, so σ has no density")
        return Quantity("sigma", self.law.marginals[self.scales.index("sigma")])

    @property
    def noise_sd(self) -> float:
        """E(σ | y); inf if it does not exist."""
        noise = self.problem.noise
        return noise.sd if isinstance(noise, Known) else self._noise.mean

    @property
    def noise_variance(self) -> float:
        """E(σ² | y); inf if it does not exist."""
        noise = self.problem.noise
        return noise.variance if isinstance(noise, Known) else self._noise.sd**2 + self.noise_sd**2

    def noise_interval(self, level: float = 0.95) -> Interval:
        """The central interval of σ with probability `level`."""
        tail_of(level)
        if self.noise_is_known:
            return Interval(self.noise_sd, self.noise_sd)
        return self._noise.interval(level)

    def noise_logpdf(self, sigma: ArrayLike) -> Array:
        """log p(σ | y) at each `sigma`."""
        return self._noise.marginal.logpdf(sigma).reshape(np.shape(sigma))[()]

    def sigma_in(self, values: Array) -> Array:
        """The σ that goes with each row of `values`."""
        if self.noise_is_known:
            return np.full(values.shape[:-1], self.noise_sd)
        return values[..., len(self.names) + self.scales.index("sigma")]

    def sample_joint(self, size: int = 1, seed: Seed = None) -> tuple[Array, Array]:
        """`size` independent draws of w, and the σ that goes with each."""
        require_room(whole_number(size, "size", 0) * len(self.unknowns), "the draws", "take fewer")
        values = self.independent(size, generator(seed))
        return values[:, : len(self.names)], self.sigma_in(values)

    def predict(self, X_new: Any, weights: Any = None) -> Predictive:
        """The predictive of equations (6) to (8) at each new point, noise included.

        `X_new` is rows of the design or, if the problem has a formula, a table of raw columns.
        A new point's noise variance is σ²/weight. If the problem has weights and the points have
        none, their noise is unknown: the result is then the line alone, with a warning.
        """
        points = self.problem.points(X_new, weights)
        if points.line_alone and points is not X_new:
            warnings.warn(LINE_ALONE, stacklevel=2)
        return Predictive(self.problem, points, self.conditional.predictive(points, self.law))

    def update(self, X: Any, y: ArrayLike | None = None, weights: Any = None) -> "Posterior":
        """The posterior after more rows: arrays `X` and `y`, or a table if there is a formula.

        A table may bring new groups. If the rows so far have `weights`, the new ones need theirs.
        """
        return Posterior.of(self.problem.with_rows(X, y, weights))

    def groups(self, values: Array, log_likelihood: bool) -> dict[str, Group]:
        problem, effects = self.problem, self.problem.effects
        variables = self._variables(values, len(problem.names))
        for term in problem.groups:
            dim = term.dimension
            variables[dim] = list(term.levels)
            for key in term.keys:
                variables[variable_name(key)] = ("chain", "draw", dim), values[..., effects[key]]
        if not log_likelihood:
            return {"posterior": variables}
        require_room(values[..., 0].size * problem.rows, "the log likelihood", "use analytic.loo")
        rows, sigma = problem.data(), self.sigma_in(values)[..., None]
        residual = (rows.y - problem.fitted(rows, values[..., : len(self.names)])) / sigma
        log_precision = np.log(rows.row_weights) - 2 * np.log(sigma)
        pointwise = (log_precision - LOG_2PI - rows.row_weights * residual**2) / 2
        return {
            "posterior": variables,
            "log_likelihood": {"y": (("chain", "draw", "row"), pointwise)},
            "observed_data": {"y": ("row", rows.y)},
        }

    @property
    def notes(self) -> tuple[str, ...]:
        return self.problem.notes + self.remarks + super().notes

    @property
    def priors(self) -> tuple[str, ...]:
        return self.problem.prior_words()

    @property
    def printed(self) -> Mask:
        """All but the groups' effects, of which only the lowest and the highest few."""
        shown = np.ones(len(self.unknowns), bool)
        for effects in self.problem.effects.values():
            if effects.stop - effects.start > _ALL_SHOWN:
                order = effects.start + self.mean[effects].argsort()
                shown[order[_EXTREME:-_EXTREME]] = False
        return shown

    def facts(self) -> list[str]:
        problem = self.problem
        lines = [f"Rows: {problem.rows:,}"]
        if problem.rows_dropped:
            lines[0] += f" ({problem.rows_dropped:,} more left out for missing values)"
        if problem.groups:
            lines.append(f"Groups: {', '.join(_group_counts(problem))}")
            if not self.printed.all():
                lines[-1] += f" (some effects are shown, with the {_EXTREME} lowest and highest)"
        known = {name: s for name, s in problem.scales.items() if isinstance(s, Known)}
        lines += [f"{'Noise' if name == 'sigma' else name}: {s}" for name, s in known.items()]
        if problem.term_prior.lower is not None:
            lines.append("Prior: its terms are correlated; the table shows the marginals")
        if not problem.is_plain and self.scales:
            lines.append(f"Integral: its error is about {self.error:.0e} sd")
        learned = " (at the prior that maximises it)" if self.learned else ""
        return [*lines, self._evidence_line(learned)]


def _group_counts(problem: Regression) -> list[str]:
    """How many groups each factor has. After `head`, some of them may have no rows."""
    assert problem.observed.pooled is not None
    counts = {}
    for term, (codes, _) in zip(problem.groups, problem.observed.pooled.cells.groups, strict=True):
        empty = len(term.levels) - len(np.unique(codes))
        counts[term.factor] = f"{len(term.levels):,} of {term.factor}"
        counts[term.factor] += f", {empty:,} of them without data" * bool(empty)
    return list(counts.values())
