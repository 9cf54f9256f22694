"""The posterior of σ where it has a closed form: a point, or an inverse gamma."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import special

from ..problem import InverseGamma
from ..problem.checks import Array


class Law(Protocol):
    """p(σ | y). Whatever is Gaussian given σ is, over σ, a mixture of Student-t's with `df`
    degrees of freedom: one for each of the `nodes`, in proportion to its `weights`."""

    @property
    def nodes(self) -> Array: ...
    @property
    def weights(self) -> Array: ...
    @property
    def df(self) -> float: ...
    @property
    def log_evidence(self) -> Any: ...

    @property
    def log_joint(self) -> Callable[[Array], Array]:
        """log p(y, σ) as a function of σ."""
        ...

    @property
    def tail(self) -> float:
        """E(σ^k) exists for every k below this."""
        ...

    def moment(self, power: int) -> float:
        """E(σ^power), or inf where it diverges."""
        ...

    def quantile(self, score: Array) -> Array:
        """σ at the probability Φ(score)."""
        ...


@dataclass(frozen=True)
class Point:
    """Known noise."""

    sigma: float
    variance: float
    log_joint: Callable[[Array], Array]
    df = tail = math.inf
    weights = np.ones(1)

    @cached_property
    def log_evidence(self) -> float:
        return float(self.log_joint(self.nodes)[0])

    @property
    def nodes(self) -> Array:
        return np.array([self.sigma])

    def moment(self, power: int) -> float:
        return self.variance if power == 2 else self.sigma**power

    def quantile(self, score: Array) -> Array:
        return np.full_like(score, self.sigma)


@dataclass(frozen=True)
class InverseGammaLaw:
    """σ² | y ~ InverseGamma(shape, scale), the conjugate case."""

    shape: float
    scale: float
    log_joint: Callable[[Array], Array]
    weights = np.ones(1)

    @cached_property
    def log_evidence(self) -> float:
        """p(y) = p(y, σ) / p(σ | y), at any σ."""
        own = InverseGamma(shape=self.shape, scale=self.scale)
        return float((self.log_joint(self.nodes) - own.logpdf(self.nodes))[0])

    @property
    def df(self) -> float:
        return 2 * self.shape

    tail = df

    @property
    def nodes(self) -> Array:
        return np.array([math.sqrt(self.scale / self.shape)])

    def moment(self, power: int) -> float:
        half = power / 2
        if self.shape <= half:
            return math.inf
        rising = self.shape - 1 if power == 2 else special.poch(self.shape - half, half)
        return self.scale**half / float(rising)

    def quantile(self, score: Array) -> Array:
        tail = special.ndtr(-np.abs(score))
        low, high = special.gammainccinv(self.shape, tail), special.gammaincinv(self.shape, tail)
        with np.errstate(divide="ignore", over="ignore"):
            return np.sqrt(self.scale / np.where(score < 0, low, high))


def normal_score(law: Law, sigma: Array) -> Array:
    """Φ⁻¹ of the CDF at σ, which must be N(0, 1). It goes on in a straight line past ±6."""
    scores = np.linspace(-6, 6, 241)
    knots, t = np.log(law.quantile(scores).clip(1e-300, 1e300)), np.log(sigma)
    outside = t - t.clip(knots[0], knots[-1])
    return np.interp(t, knots, scores) + outside * 12 / max(knots[-1] - knots[0], 1e-15)
