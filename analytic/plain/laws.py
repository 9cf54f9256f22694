"""The posterior of σ: what every kind offers, and the two kinds that have a closed form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...problem import InverseGamma
from ...problem.checks import Array, Indices, frozen
from ..caching import cached_property
from ..marginals import Marginals
from ..tails import Tails

_ONE = frozen(np.ones(1))
_NO_TAILS = Tails.none(1)
_SCORES = np.linspace(-6, 6, 481)  # a line between two of these is off by under 0.001


@dataclass(frozen=True, eq=False)
class NoiseLaw(ABC):
    """A `Law` whose θ is σ. `log_joint` is log p(y, σ)."""

    log_joint: Callable[[Array], Array]

    @property
    @abstractmethod
    def sigmas(self) -> Array:
        """σ at each node."""

    @property
    @abstractmethod
    def log_evidence(self) -> float: ...

    @property
    @abstractmethod
    def tail(self) -> float:
        """E(σ^k) exists for every k below this."""

    @abstractmethod
    def moment(self, power: int) -> float:
        """E(σ^power), or inf where it diverges."""

    @abstractmethod
    def at_score(self, score: Array) -> Array:
        """σ at the probability Φ(score)."""

    @abstractmethod
    def cdf(self, sigma: Array) -> Array:
        """The probability that σ is at most each positive `sigma`."""

    def reach(self, tail: float) -> float:
        """The value that σ·Z passes with the probability `tail`, where Z is N(0, 1)."""
        return -float(special.stdtrit(self.df, tail)) * self.sigmas.item()

    @property
    def sigma_variance(self) -> float:
        """Var(σ), or inf where it diverges."""
        second = self.moment(2)
        return max(second - self.moment(1) ** 2, 0) if second < math.inf else second

    @property
    def nodes(self) -> Array:
        return self.sigmas[:, None]

    @property
    def weights(self) -> Array:
        return _ONE

    @property
    def df(self) -> float:
        return math.inf

    @property
    def error(self) -> float:
        return 0.0

    @property
    def tails(self) -> Tails:
        """None to probe, since `tail` says exactly which moments exist."""
        return _NO_TAILS

    @cached_property
    def marginals(self) -> Marginals:
        return NoiseMarginal(self, self.nodes.shape[1])

    def values(self, theta: Array) -> Array:
        return theta

    def theta_of(self, values: Array) -> Array:
        return values

    def logpdf(self, theta: Array) -> Array:
        return self.log_joint(theta[..., 0]) - self.log_evidence

    @cached_property
    def _log_quantiles(self) -> Array:
        return np.log(self.at_score(_SCORES).clip(1e-300, 1e300))

    def scores(self, theta: Array) -> Array:
        """Interpolated between quantiles. It goes on in a straight line past them."""
        knots, t = self._log_quantiles, np.log(theta)
        outside = t - t.clip(knots[0], knots[-1])
        return np.interp(t, knots, _SCORES) + outside * np.ptp(_SCORES) / max(np.ptp(knots), 1e-15)

    @property
    def score_products(self) -> tuple[Array, Array]:
        one = np.ones((self.nodes.shape[1],) * 2)
        return one, np.sqrt(2) * one

    def unseen(self, theta: Array) -> float:
        """None, since every mode of σ is looked for."""
        return 0.0

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self.at_score(rng.standard_normal(size))[:, None][:, : self.nodes.shape[1]]


@dataclass(frozen=True, eq=False, repr=False)
class NoiseMarginal(Marginals):
    """σ, `count` times over."""

    law: NoiseLaw
    count: int

    def __len__(self) -> int:
        return self.count

    def take(self, positions: Indices) -> "NoiseMarginal":
        return NoiseMarginal(self.law, len(positions))

    @property
    def mean(self) -> Array:
        return np.full(self.count, self.law.moment(1))

    @property
    def variance(self) -> Array:
        return np.full(self.count, self.law.sigma_variance)

    def at_score(self, score: float) -> Array:
        return self.law.at_score(np.full(self.count, score))

    def _cdf(self, values: Array) -> Array:
        inside = (values > 0) & (values < np.inf)
        return np.where(inside, self.law.cdf(np.where(inside, values, 1)), values > 0)

    def _logpdf(self, values: Array) -> Array:
        density = self.law.logpdf(np.where(values > 0, values, 1)[..., None])
        return np.where(values > 0, density, -np.inf)

    def scores(self, draws: Array) -> Array:
        return self.law.scores(draws)


@dataclass(frozen=True, eq=False)
class KnownNoise(NoiseLaw):
    """A θ of length 0. `variance` is σ² as it was given, free of the rounding in `sigma`."""

    sigma: float
    variance: float

    @cached_property
    def log_evidence(self) -> float:
        return float(self.log_joint(self.sigmas)[0])

    @property
    def sigmas(self) -> Array:
        return np.array([self.sigma])

    @property
    def nodes(self) -> Array:
        return np.empty((1, 0))

    @property
    def tail(self) -> float:
        return math.inf

    def logpdf(self, theta: Array) -> Array:
        return np.zeros(theta.shape[:-1])

    def scores(self, theta: Array) -> Array:
        return theta

    def moment(self, power: int) -> float:
        return self.variance if power == 2 else self.sigma**power

    def at_score(self, score: Array) -> Array:
        return np.full_like(score, self.sigma)

    def cdf(self, sigma: Array) -> Array:
        return (sigma >= self.sigma).astype(float)


@dataclass(frozen=True, eq=False)
class InverseGammaLaw(NoiseLaw):
    """σ² | y ~ InverseGamma(shape, scale), the conjugate case."""

    shape: float
    scale: float

    @cached_property
    def log_evidence(self) -> float:
        """p(y) = p(y, σ) / p(σ | y), at any σ."""
        own = InverseGamma(shape=self.shape, scale=self.scale)
        return float((self.log_joint(self.sigmas) - own.logpdf(self.sigmas))[0])

    @property
    def df(self) -> float:
        return 2 * self.shape

    @property
    def tail(self) -> float:
        return self.df

    @property
    def sigmas(self) -> Array:
        return np.array([math.sqrt(self.scale / self.shape)])

    def moment(self, power: int) -> float:
        half = power / 2
        if self.shape <= half:
            return math.inf
        rising = self.shape - 1 if power == 2 else special.poch(self.shape - half, half)
        return self.scale**half / float(rising)

    def at_score(self, score: Array) -> Array:
        tail = special.ndtr(-np.abs(score))
        low, high = special.gammainccinv(self.shape, tail), special.gammaincinv(self.shape, tail)
        with np.errstate(divide="ignore", over="ignore"):
            return np.sqrt(self.scale / np.where(score < 0, low, high))

    def cdf(self, sigma: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return special.gammaincc(self.shape, self.scale / sigma**2)
