"""Quantities that are Gaussian given θ, mixed over θ's law: coefficients and predictions."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import special

from ..problem.checks import Array, Indices, Seed, frozen, generator, require_room, whole_number
from .caching import cached_property
from .marginals import Marginals, tail_of
from .mixture import Average, log_student, merged, mixture_quantiles
from .protocols import Law

_BLOCK = 100_000  # entries of a working array, which then stays in the processor's cache
_WORTH_MERGING = 500  # components; merging leaves a few hundred


class Mixed(Marginals):
    """A subclass gives the Gaussian at each θ. All else follows from the law's nodes."""

    law: Law

    @abstractmethod
    def take(self, positions: Indices) -> "Mixed": ...

    @abstractmethod
    def given(self, theta: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """The Gaussian's mean and sd for the quantities `rows`, with a row for each θ."""

    @abstractmethod
    def sample_given(self, theta: Array, rng: np.random.Generator) -> Array:
        """One joint draw of all the quantities for each θ."""

    def components(self, rows: slice) -> tuple[Array, Array]:
        """`given` at the law's nodes. A subclass whose `given` is dear keeps these."""
        return self.given(self.law.nodes, rows)

    def _blocks(self, depth: int = 1, nodes: int = 0) -> Iterator[slice]:
        """Slices of the quantities, each of which takes `depth` entries at each of `nodes`."""
        size = 1 + _BLOCK // ((nodes or len(self.law.weights)) * max(depth, 1))
        return (slice(start, start + size) for start in range(0, len(self), size))

    @cached_property
    def _moments(self) -> Array:
        moments, weights = np.empty((2, len(self))), self.law.weights
        for rows in self._blocks():
            mean, sd = self.components(rows)
            moments[0, rows] = weights @ mean
            moments[1, rows] = weights @ (sd**2 + (mean - moments[0, rows]) ** 2)
        exist = self.existing
        moments[0, exist < 1], moments[1, exist < 2] = np.nan, np.inf
        return frozen(moments)

    @cached_property
    def existing(self) -> Array:
        """How many of its first two moments each quantity has."""
        if not len((tails := self.law.tails).drop):
            return np.full(len(self), 2.0)
        with np.errstate(all="ignore"):
            far = self.given(tails.points.reshape(-1, tails.points.shape[-1]))
            return tails.moments(np.hypot(*far).reshape(2, len(tails.drop), len(self)))

    def mark_missing(self, cov: Array) -> Array:
        """Their `cov`, in which what does not exist becomes inf on the diagonal and NaN off it."""
        heavy = np.flatnonzero(self.existing < 2)
        cov[heavy] = cov[:, heavy] = np.nan
        cov[heavy, heavy] = np.inf
        return cov

    @property
    def mean(self) -> Array:
        """Equation (7), averaged over θ."""
        return self._moments[0]

    @property
    def variance(self) -> Array:
        """Equation (8), averaged over θ, plus the variance of (7)."""
        return self._moments[1]

    def at_score(self, score: float) -> Array:
        return self.at_scores(np.array([score]))[0]

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        score = float(special.ndtri(tail_of(level)))
        lower, upper = self.at_scores(np.array([score, -score]))
        return lower, upper

    def at_scores(self, scores: Array) -> Array:
        """A row of `at_score` for each of `scores`, which share the work of `components`."""
        result = np.empty((len(scores), len(self)))
        for rows in self._blocks(len(scores)):
            result[:, rows] = mixture_quantiles(*self.components(rows), self.law.weights, scores)
        return result

    def _standardised(self, values: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Block by block: the values in each component's units, and those units."""
        for rows in self._blocks(values.size // max(len(self), 1)):
            mean, scale = self.components(rows)
            with np.errstate(divide="ignore", invalid="ignore"):
                z = (values[..., None, rows] - mean) / scale
            yield rows, np.where(np.isnan(z), np.inf, z), scale  # a point mass lies at or below

    def _cdf(self, values: Array) -> Array:
        result, df = np.empty_like(values), self.law.df
        for rows, z, _ in self._standardised(values):
            below = special.ndtr(z) if df == np.inf else special.stdtr(df, z)
            result[..., rows] = self.law.weights @ below
        return result

    def _rough_cdf(self, values: Array) -> Array:
        if len(self.law.weights) < _WORTH_MERGING:
            return self._cdf(values)
        result = np.empty_like(values)
        for rows in self._blocks():
            means, sds = np.broadcast_arrays(*self.components(rows))
            for column, own in enumerate(zip(means.T, sds.T, strict=True), rows.start):
                mean, sd, weights = merged(*own, self.law.weights)
                result[:, column] = special.ndtr((values[:, column, None] - mean) / sd) @ weights
        return result

    def _logpdf(self, values: Array) -> Array:
        return self._averaged(values).log_mean

    def _averaged(self, values: Array) -> Average:
        """The density of each of the `values`, averaged over the law's nodes."""
        result = Average(np.empty_like(values), np.empty_like(values))
        for rows, z, scale in self._standardised(values):
            some = Average.of(log_student(z**2, self.law.df) - np.log(scale), self.law.weights)
            result.log_mean[..., rows], result.tilt[..., rows] = some
        return result

    def scores(self, draws: Array) -> Array:
        if len(self.law.weights) > 1 or self.law.df < np.inf:
            return super().scores(draws)
        return (draws - self.mean) / np.where(self.sd > 0, self.sd, np.nan)

    def sample(self, size: int = 1, seed: Seed = None) -> Array:
        """`size` joint draws of all the quantities, with shape (size, quantities)."""
        require_room(whole_number(size, "size", 0) * len(self), "the draws", "take fewer")
        rng = generator(seed)
        return self.sample_given(self.law.sample(size, rng), rng)


class NewRows(Mixed):
    """The y of new rows. One far from its prediction speaks for a θ that may lie past the nodes."""

    @abstractmethod
    def take(self, positions: Indices) -> "NewRows": ...

    @property
    @abstractmethod
    def line(self) -> "NewRows":
        """The same points without the noise."""

    @property
    @abstractmethod
    def _most_tilt(self) -> float:
        """The greatest `Average.tilt` that the law's nodes can follow."""

    @abstractmethod
    def _far_logpdf(self, positions: Indices, values: Array) -> Array:
        """The log density of the quantities at `positions`, each at its value, by other nodes."""

    def logpdf_however_far(self, values: Array) -> Array:
        """`_logpdf`, which outliers too can rely on."""
        result, tilt = self._averaged(values)
        if len(self.law.weights) > 1 and (far := tilt > self._most_tilt).any():
            result[far] = self._far_logpdf(np.nonzero(far)[-1], values[far])
        return result

    def _log_given(self, theta: Array, value: Array | float) -> Array:
        """The Gaussian log density of `value`, with a row for each θ."""
        mean, sd = self.given(theta)
        return log_student(((value - mean) / sd) ** 2, np.inf) - np.log(sd)
