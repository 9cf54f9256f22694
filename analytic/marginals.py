"""Linear functions of the coefficients, one at a time: predictions, and the coefficients' own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..problem import InputError
from ..problem.checks import Array, finite, frozen, whole_number
from .conditional import LOG_2PI, Conditional
from .laws import Law
from .mixture import few_nodes, mixture_quantile


@dataclass(frozen=True, eq=False, repr=False)
class Marginals:
    """The distribution of each entry of centre + loadings·u + noise of variance share·σ².

    A mean that does not exist is NaN, and a variance that does not exist is inf.
    """

    centre: Array
    loadings: Array
    share: Array
    form: Conditional
    law: Law

    def __getitem__(self, index: Any) -> "Marginals":
        """Some of the entries, by position."""
        at = np.atleast_1d(np.arange(len(self.centre))[index])
        return Marginals(self.centre[at], self.loadings[at], self.share[at], self.form, self.law)

    @property
    def line(self) -> "Marginals":
        """The same points without the noise: the distribution of x·w."""
        return replace(self, share=np.zeros_like(self.share))

    @cached_property
    def growth(self) -> Array:
        """The part of the variance given σ that is proportional to σ², as a multiple of σ²."""
        loose = self.loadings if self.form.rigid else self.loadings[:, self.form.s == 0]
        return np.vecdot(loose, loose) + self.share

    @cached_property
    def steady(self) -> Array:
        """F such that FFᵀ is the rest of the covariance, which stays bounded as σ grows."""
        if self.form.rigid:
            return self.loadings[:, :0]
        form, nodes, weights = self.form, self.law.nodes, self.law.weights
        within = np.sqrt(weights @ form.variance(nodes)) * (form.s > 0)
        shifts = form.shift(nodes)
        between = np.sqrt(weights)[:, None] * (shifts - weights @ shifts)
        return self.loadings @ np.linalg.qr(np.vstack([np.diag(within), between]), mode="r").T

    @cached_property
    def mean(self) -> Array:
        """Equation (7), averaged over σ."""
        mean = self.centre
        if not self.form.rigid:
            mean = mean + self.loadings @ (self.law.weights @ self.form.shift(self.law.nodes))
        if self.law.tail <= 1:
            mean = np.where(self.growth > 0, np.nan, mean)
        return frozen(mean)

    @cached_property
    def variance(self) -> Array:
        """Equation (8), averaged over σ, plus the variance of (7)."""
        growing = self.growth * np.where(self.growth > 0, self.law.moment(2), 0)
        return frozen(growing + np.vecdot(self.steady, self.steady))

    @property
    def sd(self) -> Array:
        return np.sqrt(self.variance)

    def given(self, sigma: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """The Gaussian's mean and sd given σ, with a row for each σ."""
        if self.form.rigid:
            return self.centre[rows], sigma[..., None] * np.sqrt(self.growth[rows])
        loadings = self.loadings[rows].T
        variance = self.form.variance(sigma) @ loadings**2
        variance += sigma[..., None] ** 2 * self.share[rows]
        return self.centre[rows] + self.form.shift(sigma) @ loadings, np.sqrt(variance)

    def standardise(self, values: Array, sigma: Array) -> Array:
        """Draws mapped, each given its own σ, so that every entry must be N(0, 1)."""
        mean, sd = self.given(sigma)
        return (values - mean) / np.where(sd > 0, sd, np.nan)

    def _blocks(self, depth: int) -> Iterator[slice]:
        size = 1 + 100_000 // depth
        return (slice(start, start + size) for start in range(0, len(self.centre), size))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper ends of the central intervals with probability `level`."""
        tail = tail_of(level)
        score = float(special.stdtrit(self.law.df, tail))
        if len(self.law.weights) == 1 and self.form.rigid:
            reach = np.sqrt(self.growth) * (score * float(self.law.nodes[0]))
            return self.centre + reach, self.centre - reach
        nodes, weights = few_nodes(self.form, self.law, tail)
        lower, upper = np.empty((2, len(self.centre)))
        for rows in self._blocks(len(nodes)):
            mean, sd = self.given(nodes, rows)
            lower[rows] = mixture_quantile(mean, sd, weights, score)
            upper[rows] = -mixture_quantile(-mean, sd, weights, score)
        return lower, upper

    def logpdf(self, values: Any) -> Array:
        """The log density of each entry. The last axis of `values` runs over the points."""
        values = finite(values, "values")
        count = len(self.centre)
        if values.shape == (count, 1):  # a column of y
            values = values[:, 0]
        if count == 1 and values.shape[-1:] not in ((), (1,)):
            return self.logpdf(values[..., None])[..., 0]
        if values.shape[-1:] not in ((), (1,), (count,)):
            raise InputError(f"values has shape {values.shape}, but there are {count} points")
        values = values + np.zeros(count)
        result = np.empty_like(values)
        for rows in self._blocks(len(self.law.nodes) * max(values.size // max(count, 1), 1)):
            mean, scale = self.given(self.law.nodes, rows)
            square = ((values[..., None, rows] - mean) / scale) ** 2
            terms = log_student(square, self.law.df) - np.log(scale / self.law.weights[:, None])
            result[..., rows] = np.logaddexp.reduce(terms, axis=-2)
        return result

    def sample(self, size: int = 1, seed: Any = None) -> Array:
        """Joint draws of all the points, with shape (size, points)."""
        rng = np.random.default_rng(seed)
        return self.sample_given(draw_sigma(self.law, size, rng), rng)

    def sample_given(self, sigma: Array, rng: np.random.Generator) -> Array:
        draws = self.centre + self.form.draw(sigma, rng) @ self.loadings.T
        return draws + sigma[:, None] * np.sqrt(self.share) * rng.standard_normal(draws.shape)

    def __repr__(self) -> str:
        return f"Marginals(mean={self.mean}, variance={self.variance})"


def draw_sigma(law: Law, size: int, rng: np.random.Generator) -> Array:
    return law.quantile(rng.standard_normal(whole_number(size, "size", 0)))


def tail_of(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level}")
    return (1 - level) / 2


def log_student(square: Array, df: float, dimension: int = 1) -> Array:
    """The standard Student-t log density at a squared distance; Gaussian if `df` is inf."""
    if df == np.inf:
        return -(square + dimension * LOG_2PI) / 2
    half = dimension / 2
    ratio = special.gammaln(half) - special.betaln(df / 2, half) if dimension else 0.0
    return ratio - half * np.log(df * np.pi) - (df / 2 + half) * np.log1p(square / df)
