"""Draws beside the exact answer: the test, what it found, and ArviZ's table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..analytic import Posterior
from ..analytic.distribution import Distribution
from ..analytic.marginals import Marginals
from ..problem import InputError
from ..problem.checks import Array
from .draw_test import LEAST_DRAWS, LEVEL, DrawTest, draw_test
from .draws import Draws
from .fit import Fit


@dataclass(frozen=True, eq=False)
class Sampled:
    """The quantities are the coefficients, then σ unless it is known, then any predictions."""

    exact: Distribution
    draws: Draws
    at: Any = None
    """The points of the predictive draws as the user gave them, if that is known."""

    @cached_property
    def new(self) -> Fit | None:
        if self.draws.new is None or not isinstance(self.exact, Posterior):
            return None
        return Fit(self.exact, *self.draws.new) if self.at is None else Fit(self.exact, self.at)

    @property
    def predictive(self) -> Marginals | None:
        return self.new and self.new.predictive

    def _join(self, w: Any, sigma: Any, y_new: Any) -> Any:
        parts = [w] if self.exact.noise_is_known else [w, np.asarray(sigma)[..., None]]
        return np.concatenate(parts if self.predictive is None else [*parts, y_new], axis=-1)

    @cached_property
    def labels(self) -> list[str]:
        points = [f"y at {point}" for point in self.new.points] if self.new else []
        return self._join(np.array(self.exact.names, dtype=object), "sigma", points).tolist()

    @cached_property
    def values(self) -> Array:
        return self._join(self.draws.w, self.draws.sigma, self.draws.y_new)

    def exact_moment(self, name: str) -> Array:
        """The exact "mean" or "sd" of each quantity."""
        noise = getattr(self.exact, {"mean": "noise_sd", "sd": "noise_spread"}[name], None)
        return self._join(getattr(self.exact, name), noise, getattr(self.predictive, name, None))

    @cached_property
    def white(self) -> Array:
        white = self.exact.whiten(self.draws.w, self.draws.sigma)
        if not white.shape[-1]:
            raise InputError("there is nothing to check: no coefficient is free and σ is known")
        return white

    @cached_property
    def standard(self) -> Array:
        """Each quantity on its own, mapped to what must be N(0, 1). A pruned one is NaN."""
        draws, new = self.draws, self.predictive
        w = self.exact.marginals.standardise(draws.w, draws.sigma)
        y_new = (
            None
            if new is None or draws.y_new is None
            else new.standardise(draws.y_new, draws.sigma)
        )
        return self._join(w, self.white[..., -1], y_new)

    @cached_property
    def free(self) -> Any:
        return self.exact_moment("sd") > 0

    @cached_property
    def test(self) -> DrawTest | None:
        """None if the chains are too short to test."""
        if self.draws.w.shape[1] < LEAST_DRAWS:
            return None
        return draw_test(self.white, self.standard[..., self.free], len(self.exact.form.c))

    @property
    def stuck(self) -> bool:
        return bool((np.ptp(self.values, axis=1) == 0)[:, self.free].any())

    @cached_property
    def strays(self) -> list[str]:
        """Pruned coefficients that the draws move all the same."""
        moved = (self.values != self.exact_moment("mean")).any(axis=(0, 1)) & ~self.free
        return [self.labels[index] for index in np.flatnonzero(moved)]

    @cached_property
    def worst_first(self) -> list[int]:
        """The quantities' positions, ordered by how far their means or sds are off."""
        scores = np.zeros(len(self.labels))
        if self.test is not None:
            mean, square = (self.test.families[name].score for name in ("mean", "square"))
            scores[self.free] = np.maximum(abs(mean), abs(square))[self.test.whitened :]
        return np.argsort(-scores, kind="stable").tolist()

    def correlations(self) -> tuple[Array, Array]:
        """The coefficients' correlation matrices: exact, and sampled."""
        w, sd = self.draws.w.reshape(self.draws.sigma.size, -1), self.exact.sd
        with np.errstate(all="ignore"):
            return self.exact.cov / np.outer(sd, sd), np.atleast_2d(np.corrcoef(w.T))

    @cached_property
    def worst_pair(self) -> tuple[int, int] | None:
        """The two coefficients whose correlation is furthest off."""
        if len(self.exact.names) < 2 or self.test is None:
            return None
        exact, sampled = (np.arctanh(c.clip(-1 + 1e-15, 1 - 1e-15)) for c in self.correlations())
        gaps = np.nan_to_num(np.abs(np.triu(exact - sampled, 1)))
        first, second = np.unravel_index(gaps.argmax(), gaps.shape)
        return (int(first), int(second)) if gaps.any() else None

    def finding(self) -> str:
        """What is most wrong with rejected draws, as a clause to follow "The"."""
        if self.strays:
            return f"coefficient {self.strays[0]} is pruned to 0, but its draws are not"
        assert self.test is not None
        families, D = self.test.families, self.test.whitened
        labels = np.array(self.labels, dtype=object)[self.free]
        mean, square = families["mean"], families["square"]
        shifts = mean.average[D:]
        ratios = np.sqrt((square.average[D:] - shifts**2).clip(0))
        k, j = np.abs(shifts).argmax(), np.abs(ratios - 1).argmax()
        if mean.p[D + k] < LEVEL and abs(shifts[k]) >= abs(ratios[j] - 1):
            side = "high" if shifts[k] > 0 else "low"
            return f"mean of {labels[k]} is {abs(shifts[k]):.3g} sd too {side}"
        if square.p[D + j] < LEVEL:
            return f"sd of {labels[j]} is {ratios[j]:.3g} times the exact one"
        if self.test.p_value_of("mean") < LEVEL:
            return f"means are off by {np.abs(mean.average).max():.3g} sd in one combination"
        if self.test.p_value_of("square", "cross", "radius") >= LEVEL:
            return "means and spreads match, but the draws are skewed or have the wrong tails"
        radius = families["radius"]
        if self.worst_pair and np.ptp(square.score[:D]) + abs(families["cross"].score).max() > abs(
            radius.score[0]
        ):
            first, second = self.worst_pair
            exact, sampled = (c[first, second] for c in self.correlations())
            return (
                f"correlation of {self.labels[first]} and {self.labels[second]} is "
                f"{sampled:z.3f}, not {exact:z.3f}"
            )
        return f"draws' overall spread is {radius.average[0] ** 0.5:.3g} times the exact one"

    @cached_property
    def table(self) -> dict[str, Array]:
        """Exact and sampled moments, with ArviZ's Monte Carlo errors, ESS and R-hat."""
        values = np.moveaxis(self.values, -1, 0)
        columns = {f"exact_{name}": self.exact_moment(name) for name in ("mean", "sd")}
        return columns | arviz_columns(values)


@np.errstate(all="ignore")
def arviz_columns(values: Array) -> dict[str, Array]:
    """ArviZ's summary of `values` (quantity, chain, draw); NaN where it has none to give."""
    from arviz_stats.base import array_stats as az

    count, chains, length = values.shape
    mean, sd = (
        np.full(count, np.nan) if not length else f(values, axis=(1, 2)) for f in (np.mean, np.std)
    )
    usable = (sd > 0) & (length >= LEAST_DRAWS)
    # ArviZ takes a chain of tiny numbers for a constant one, so it gets standardised draws.
    z = (values[usable] - mean[usable, None, None]) / sd[usable, None, None]
    jobs = {
        "mcse_mean": lambda: az.mcse(z) * sd[usable],
        "mcse_sd": lambda: az.mcse(z, method="sd") * sd[usable],
        "ess_bulk": lambda: az.ess(z),
        "ess_tail": lambda: az.ess(z, method="tail", prob=(0.05, 0.95)),
        "r_hat": lambda: az.rhat(z) if chains > 1 else np.nan,
    }
    columns = {"mean": mean, "sd": sd}
    for name, job in jobs.items():
        columns[name] = np.full(count, np.nan)
        if usable.any():
            columns[name][usable] = job()
    return columns
