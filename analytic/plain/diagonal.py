"""The coefficients given σ: equations (4) and (5) for every σ at once, from one factorisation."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ...problem.checks import EPS, Array, Mask
from ...problem.rows import Points
from ..protocols import Law
from .laws import NoiseLaw
from .marginals import Linear


@dataclass(frozen=True, eq=False)
class Diagonal:
    """p(w | σ, y) in a basis where it is diagonal: w = origin + basis·u, with independent u.

    `whitener` is the inverse of `basis`, and `log_volume` the log of its determinant's size.
    Each u has precision c²/σ² + s²/σ₀², the data's share and the prior's, with c² + s² = 1.
    `origin` is the mean at σ = σ₀. `conflict` is how far data and prior disagree along each
    direction, and `unexplained` is the squared residual that no direction can take up.
    With known noise, a flat prior or a scaled one, every σ gives the same, `fixed_mean`: s = 0.
    The joint density of y and w has the factor exp(`log_constant`) / σ^`sigma_power`.
    """

    origin: Array
    basis: Array
    whitener: Array
    sigma0: float
    c: Array
    s: Array
    conflict: Array
    unexplained: float
    fixed_mean: bool
    log_volume: float
    log_constant: float
    sigma_power: int

    def variance(self, sigma: Array) -> Array:
        """Var(u | σ), equation (4), with a row for each σ."""
        return 1 / ((self.c / sigma[..., None]) ** 2 + (self.s / self.sigma0) ** 2)

    def shift(self, sigma: Array) -> Array:
        """E(u | σ), equation (5), with a row for each σ."""
        change = sigma[..., None] ** -2 - self.sigma0**-2
        return self.c * self.s * self.conflict * change * self.variance(sigma)

    def log_marginal(self, sigma: Array) -> Array:
        """log p(y | σ), with the coefficients integrated out."""
        total = self.log_constant - self.sigma_power * np.log(sigma)
        total -= self.unexplained / (2 * sigma**2)
        if self.fixed_mean:
            return total + len(self.c) * np.log(sigma)
        spread = (sigma[..., None] * self.s) ** 2 + (self.sigma0 * self.c) ** 2
        return total + (np.log(self.variance(sigma)) - self.conflict**2 / spread).sum(axis=-1) / 2

    def sigma(self, theta: Array) -> Array:
        """θ is σ, or empty if that is known."""
        return theta[..., 0] if theta.shape[-1] else np.full(theta.shape[:-1], self.sigma0)

    def whiten(self, w: Array, theta: Array) -> tuple[Array, Array]:
        sigma = self.sigma(theta)
        u, variance = (w - self.origin) @ self.whitener.T, self.variance(sigma)
        log_volume = np.log(variance).sum(axis=-1) / 2 + self.log_volume
        return (u - self.shift(sigma)) / np.sqrt(variance), log_volume

    def coefficients(self, law: Law) -> Linear:
        return self._linear(self.origin, self.basis, np.zeros(len(self.origin)), law)

    def combinations(self, weights: Array, law: Law) -> Linear:
        return self.predictive(Points(weights, np.full(len(weights), np.inf)), law)

    def predictive(self, points: Points, law: Law) -> Linear:
        loadings = self.basis.T.dot(points.X.T).T  # laid out so that NumPy works along the points
        return self._linear(points.X.dot(self.origin), loadings, 1 / points.weights, law)

    def _linear(self, centre: Array, loadings: Array, share: Array, law: Law) -> Linear:
        return Linear(centre, loadings, share, self, cast(NoiseLaw, law))

    def covariance(self, law: Law) -> Array:
        law = cast(NoiseLaw, law)  # as `fitting.solve` pairs them
        if self.fixed_mean and law.tail > 2:
            return self.basis.dot(self.basis.T) * law.moment(2)
        each, loose = self.coefficients(law), self.basis[:, self.s == 0]
        within, between = self.basis * np.sqrt(each.bounded[0]), self.basis @ each.bounded[1]
        cov, second = within @ within.T + between @ between.T, law.moment(2)
        if second < np.inf:
            return cov + second * (loose @ loose.T)
        no_variance, no_mean = np.isinf(each.sd), np.isnan(each.mean)
        cov[np.outer(no_variance, no_variance) | no_mean | no_mean[:, None]] = np.nan
        np.fill_diagonal(cov, each.variance)
        return cov

    def only(self, kept: Mask) -> "Diagonal":
        """A plain regression has no coefficient that may be left out."""
        return self

    @classmethod
    def fixed(cls, mean: Array, basis: Array, whitener: Array, log_volume: float) -> "Diagonal":
        """N(mean, basis·basisᵀ), which depends on no σ and comes from no data."""
        ones, zeros = np.ones(len(mean)), np.zeros(len(mean))
        return cls(mean, basis, whitener, 1.0, ones, zeros, zeros, 0.0, True, log_volume, 0.0, 0)

    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        """One draw of u for each σ."""
        noise = rng.standard_normal((*sigma.shape, len(self.c)))
        return self.shift(sigma) + np.sqrt(self.variance(sigma)) * noise

    @cached_property
    def turning_points(self) -> Array:
        """The values of σ near which p(y | σ) can turn. Beyond them it follows power laws."""
        shared = (self.c > EPS) & (self.s > EPS)
        s = self.s[shared]
        own = [self.sigma0, np.sqrt(self.unexplained)]
        balances, conflicts = self.sigma0 * self.c[shared] / s, np.abs(self.conflict[shared]) / s
        points = np.concatenate([own, balances, conflicts])
        return points[points > 0]
