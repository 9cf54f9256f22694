"""Linear functions of a plain regression's coefficients, with the tails of σ taken exactly."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...problem import InputError
from ...problem.checks import Array, Indices, frozen
from ...problem.factor import triangular
from ..caching import cached_property
from ..marginals import tail_of
from ..mixed import NewRows
from ..mixture import Average, mixture_quantiles
from .laws import NoiseLaw
from .quadrature import Quadrature

if TYPE_CHECKING:
    from .diagonal import Diagonal

_WORTH_A_SHORTCUT = 4_000  # CDFs of components; fewer take less time than trying a shortcut does
_TWELVE_DIGITS = 1e-12
_NEIGHBOURS = 500  # outliers that are tried on one law, at about the cost of finding it
_LARGEST_SIGMA = 1e140  # the quadrature looks 1e10 times further, and squares σ
_MOST_TILT = 1e6  # up to here the quadrature's nodes keep about ten digits of a density


@dataclass(frozen=True, eq=False, repr=False)
class Linear(NewRows):
    """Each entry of centre + loadings·u + noise of variance share·σ², with u as in `Diagonal`."""

    centre: Array
    loadings: Array
    share: Array
    diagonal: "Diagonal"
    law: NoiseLaw  # pyright: ignore[reportIncompatibleVariableOverride]

    def __len__(self) -> int:
        return len(self.centre)

    def take(self, positions: Indices) -> "Linear":
        centre, loadings, share = (p[positions] for p in (self.centre, self.loadings, self.share))
        return Linear(centre, loadings, share, self.diagonal, self.law)

    @property
    def line(self) -> "Linear":
        return replace(self, share=np.zeros_like(self.share))

    @cached_property
    def growth(self) -> Array:
        """The part of the variance given σ that is proportional to σ², as a multiple of σ²."""
        loose = self.loadings
        if not self.diagonal.fixed_mean:
            loose = loose[:, self.diagonal.s == 0]
        return np.einsum("nk,nk->n", loose, loose) + self.share

    @cached_property
    def bounded(self) -> tuple[Array, Array]:
        """The rest of u's covariance, which stays bounded as σ grows, as diag(first) + FFᵀ.

        The first is the mean of its variance given σ. F is a root of the covariance of its mean.
        """
        diagonal, sigmas, weights = self.diagonal, self.law.sigmas, self.law.weights
        shifts = diagonal.shift(sigmas)
        between = np.sqrt(weights)[:, None] * (shifts - weights @ shifts)
        return weights @ diagonal.variance(sigmas) * (diagonal.s > 0), triangular(between).T

    @cached_property
    def mean(self) -> Array:
        mean = self.centre
        if not self.diagonal.fixed_mean:
            mean = mean + self.loadings @ (self.law.weights @ self.diagonal.shift(self.law.sigmas))
        if self.law.tail <= 1:
            mean = np.where(self.growth > 0, np.nan, mean)
        return frozen(mean)

    @cached_property
    def variance(self) -> Array:
        growing = self.growth * np.where(self.growth > 0, self.law.moment(2), 0)
        if self.diagonal.fixed_mean:
            return frozen(growing)
        within, between = self.bounded
        moved = self.loadings @ between
        return frozen(growing + self.loadings**2 @ within + np.vecdot(moved, moved))

    def given(self, theta: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        sigma = self.diagonal.sigma(theta)
        if self.diagonal.fixed_mean:
            return self.centre[rows], sigma[..., None] * np.sqrt(self.growth[rows])
        loadings = self.loadings[rows].T
        variance = self.diagonal.variance(sigma) @ loadings**2
        variance += sigma[..., None] ** 2 * self.share[rows]
        return self.centre[rows] + self.diagonal.shift(sigma) @ loadings, np.sqrt(variance)

    @property
    def _is_large(self) -> bool:
        return len(self) * len(self.law.weights) > _WORTH_A_SHORTCUT

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        tail = tail_of(level)
        if self.diagonal.fixed_mean:  # each is then its centre plus a multiple of σ·Z
            reach = self.law.reach(tail) * np.sqrt(self.growth)
            return self.centre - reach, self.centre + reach
        if self._is_large and (ends := self._nearly_symmetric(tail)):
            return ends
        lower, upper = self._by_roots(special.ndtri(tail) * np.array([1, -1]))
        return lower, upper

    def at_scores(self, scores: Array) -> Array:
        if not self.diagonal.fixed_mean:
            return self._by_roots(scores)
        reaches = [np.sign(z) * self.law.reach(float(special.ndtr(-abs(z)))) for z in scores]
        return self.centre + np.outer(reaches, np.sqrt(self.growth))

    @np.errstate(all="ignore")  # σ may have nodes whose squares overflow
    def _nearly_symmetric(self, tail: float) -> tuple[Array, Array] | None:
        """The ends that leave the probability `tail` on each side, with no root for each quantity.

        With many rows, each is nearly a constant plus a multiple of σ·Z. To first order, its mean
        and its variance over σ² then count as their averages over σ, given that σ·Z is at its own
        quantile. None if that is not right to twelve digits.
        """
        diagonal, law = self.diagonal, self.law
        reach, sigmas = law.reach(tail), law.sigmas
        there = special.softmax(np.log(law.weights / sigmas) - (reach / sigmas) ** 2 / 2)
        shifts, variances = diagonal.shift(sigmas), diagonal.variance(sigmas)
        ratios = variances / sigmas[:, None] ** 2
        shift, ratio = there @ shifts, there @ ratios
        changes = ((shifts - shift) ** 2 / variances + (ratios / ratio - 1) ** 2).sum(axis=1)
        # The second-order term, in sds, for a quantity that has no noise to dilute it.
        error = (there + law.weights / tail) @ changes * (1 - special.ndtri(tail)) ** 3
        of_line = np.einsum("nk,nk,k->n", self.loadings, self.loadings, ratio)
        total = of_line + self.share
        if not (error * of_line <= _TWELVE_DIGITS * total).all():
            return None
        middle, half = self.centre + self.loadings @ shift, reach * np.sqrt(total)
        return middle - half, middle + half

    def _by_roots(self, scores: Array) -> Array:
        """`at_scores` as roots of each quantity's mixture."""
        sigmas, weights = self.law.sigmas, self.law.weights
        if self._is_large:
            least_tail = float(special.ndtr(-np.abs(scores).max()))
            sigmas, weights = _few_nodes(self.diagonal, self.law, least_tail)
        result = np.empty((len(scores), len(self)))
        for rows in self._blocks(nodes=len(weights) * len(scores) + self.loadings.shape[1] // 8):
            result[:, rows] = mixture_quantiles(*self.given(sigmas[:, None], rows), weights, scores)
        return result

    @property
    def _most_tilt(self) -> float:
        return _MOST_TILT

    def _far_logpdf(self, positions: Indices, values: Array) -> Array:
        """By the law of σ given one of the values, which also serves those about as far out."""
        far, sigma0 = self.take(positions), self.diagonal.sigma0
        mean, sd = far.given(np.array([sigma0]))
        needed = sigma0 * np.abs(values - mean) / sd  # the σ at which each value would be ordinary
        if needed.max() > _LARGEST_SIGMA:
            raise InputError("a value is too far from its prediction to have a density in float64")
        result, left = np.empty(len(values)), needed.argsort()
        while len(left):
            near, first = left[:_NEIGHBOURS], int(left[0])
            law = far.take(left[:1])._law_given(values[first], needed[first])
            each = far.take(near)._log_given(law.nodes, values[near])
            log_mean, tilt = Average.of(each - each[:, :1], law.weights)
            result[near] = log_mean + law.log_evidence - self.law.log_evidence
            left = np.r_[near[1:][~(tilt[1:] < _MOST_TILT)], left[_NEIGHBOURS:]]
        return result

    def _law_given(self, value: float, needed: float) -> Quadrature:
        """The law of σ once the one quantity is seen at `value`, which may need that large a σ."""
        law = self.law
        assert isinstance(law, Quadrature)  # no other has several nodes

        def log_joint(sigma: Array) -> Array:
            return law.log_joint(sigma) + self._log_given(sigma[..., None], value)[..., 0]

        points = np.append(law.turning_points, needed or self.diagonal.sigma0)
        return replace(law, log_joint=log_joint, turning_points=points)

    def sample_given(self, theta: Array, rng: np.random.Generator) -> Array:
        sigma = self.diagonal.sigma(theta)
        draws = self.centre + self.diagonal.draw(sigma, rng) @ self.loadings.T
        return draws + sigma[:, None] * np.sqrt(self.share) * rng.standard_normal(draws.shape)


def _few_nodes(diagonal: "Diagonal", law: NoiseLaw, tail: float) -> tuple[Array, Array]:
    """The values of σ, and their weights, that give a quantile at `tail` to twelve digits.

    With many rows, the Gaussian given σ hardly changes over the law. Then Gauss's rule of m nodes
    serves, whose error is about that change to the power 2m.
    """
    used = law.weights > 1e-13 * tail
    nodes, weights = law.sigmas[used], law.weights[used]
    centre = weights @ np.log(nodes)
    t, middle = np.log(nodes) - centre, np.exp(centre)
    moves = ((diagonal.shift(nodes) - diagonal.shift(middle)) ** 2 / diagonal.variance(middle)).sum(
        axis=1
    )
    change = math.sqrt(weights @ (t**2 + moves)) * (1 - 2 * math.log(tail))
    if not 0 < change < 0.15:  # past that, the rule would save few nodes
        return nodes, weights
    m = math.ceil(-6 / math.log10(change))
    # Golub and Welsch's method: the nodes are t's eigenvalues among polynomials of degree < m.
    Q = np.linalg.qr(np.vander(t, m, increasing=True) * np.sqrt(weights)[:, None])[0]
    points, vectors = np.linalg.eigh(Q.T * t @ Q)
    return middle * np.exp(points), vectors[0] ** 2
