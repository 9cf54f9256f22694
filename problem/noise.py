"""What is assumed of the noise sd σ: a known value, or a prior."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .checks import Array, InputError, one_spread, positive_number


@dataclass(frozen=True, init=False, repr=False)
class Known:
    """Known noise: give its `sd` σ or its `variance` σ², by name."""

    sd: float
    variance: float

    def __init__(self, *unnamed: Any, sd: Any = None, variance: Any = None) -> None:
        kind, value = one_spread("Known", sd=sd, variance=variance)
        if unnamed:
            raise InputError(f"Known got its spread twice, unnamed and as {kind}=; keep {kind}=")
        value = positive_number(value, kind)
        sd, variance = (value, value * value) if kind == "sd" else (math.sqrt(value), value)
        self.__dict__.update(sd=sd, variance=positive_number(variance, "variance"), _kind=kind)

    def __repr__(self) -> str:
        kind = self.__dict__["_kind"]
        return f"Known({kind}={getattr(self, kind):.12g})"


@dataclass(frozen=True)
class NoisePrior:
    """A prior on σ.

    The density of log σ behaves as σ^head near zero and as σ^(−tail) far out. These two
    exponents decide whether a posterior is proper and which of its moments exist.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            name = f"{type(self).__name__}'s {field.name}"
            self.__dict__[field.name] = positive_number(getattr(self, field.name), name)

    def logpdf(self, sigma: Array) -> Array:
        """The log density of σ."""
        raise NotImplementedError

    @property
    def head(self) -> float:
        return 1.0

    @property
    def tail(self) -> float:
        return math.inf

    @property
    def typical(self) -> float | None:
        """A value of σ that the prior finds ordinary; None if it has no scale."""
        return getattr(self, "scale", None)

    @property
    def proper(self) -> bool:
        return self.head > 0 and self.tail > 0


type Noise = Known | NoisePrior


@dataclass(frozen=True)
class Flat(NoisePrior):
    """Uniform: on the coefficients as a `prior`, on σ as a `noise` (Stan's default)."""

    def logpdf(self, sigma: Array) -> Array:
        return np.zeros_like(sigma)

    @property
    def tail(self) -> float:
        return -1.0


@dataclass(frozen=True)
class Jeffreys(NoisePrior):
    """p(σ) ∝ 1/σ, which is uniform on log σ."""

    def logpdf(self, sigma: Array) -> Array:
        return -np.log(sigma)

    @property
    def head(self) -> float:
        return 0.0

    @property
    def tail(self) -> float:
        return 0.0


@dataclass(frozen=True, kw_only=True)
class InverseGamma(NoisePrior):
    """σ² ~ InverseGamma(shape α, scale β): p(σ²) ∝ (σ²)^(−α−1) exp(−β/σ²)."""

    shape: float
    scale: float

    def logpdf(self, sigma: Array) -> Array:
        constant = math.log(2) + self.shape * math.log(self.scale) - math.lgamma(self.shape)
        return constant - (2 * self.shape + 1) * np.log(sigma) - self.scale / sigma**2

    @property
    def head(self) -> float:
        return math.inf

    @property
    def tail(self) -> float:
        return 2 * self.shape

    @property
    def typical(self) -> float:
        return math.sqrt(self.scale / self.shape)


@dataclass(frozen=True)
class HalfNormal(NoisePrior):
    """σ ~ |N(0, scale²)|."""

    scale: float

    def logpdf(self, sigma: Array) -> Array:
        return math.log(math.sqrt(2 / math.pi) / self.scale) - (sigma / self.scale) ** 2 / 2


@dataclass(frozen=True)
class HalfStudentT(NoisePrior):
    """σ ~ scale · |t| with `nu` degrees of freedom."""

    nu: float
    scale: float

    def logpdf(self, sigma: Array) -> Array:
        nu, scale = self.nu, self.scale
        constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2)
        constant += math.log(2 / (math.sqrt(nu * math.pi) * scale))
        return constant - (nu + 1) / 2 * np.log1p((sigma / scale) ** 2 / nu)

    @property
    def tail(self) -> float:
        return self.nu


@dataclass(frozen=True)
class HalfCauchy(NoisePrior):
    """σ ~ scale · |Cauchy|."""

    scale: float

    def logpdf(self, sigma: Array) -> Array:
        return HalfStudentT(1, self.scale).logpdf(sigma)

    @property
    def tail(self) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class Exponential(NoisePrior):
    """σ ~ Exponential(rate), whose mean is 1/rate."""

    rate: float

    def logpdf(self, sigma: Array) -> Array:
        return math.log(self.rate) - self.rate * sigma

    @property
    def typical(self) -> float:
        return 1 / self.rate
