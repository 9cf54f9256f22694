"""From a plain regression to its conditional and the law of σ."""

import math
from functools import partial

import numpy as np

from ...problem import InverseGamma, Jeffreys, Known, Regression
from ...problem.checks import Array
from ...problem.scales import HalfFlat, ScalePrior
from ...problem.threads import threads_for
from ..unbounding import Unbounding
from .diagonal import Diagonal
from .diagonalising import diagonalise, has_fixed_mean
from .laws import InverseGammaLaw, KnownNoise, NoiseLaw
from .propriety import decay_rates
from .quadrature import Quadrature

_NEAR = 30.0  # a σ so many times σ₀ costs at most its square, or three digits


def solve(problem: Regression) -> tuple[Diagonal, NoiseLaw]:
    """w given σ, and σ's law: in closed form where there is one, else by quadrature."""
    with threads_for(len(problem.names) ** 2):
        return _solve(problem)


def _solve(problem: Regression) -> tuple[Diagonal, NoiseLaw]:
    noise = problem.noise
    if isinstance(noise, Known):
        given = diagonalise(problem, noise.sd)
        return given, KnownNoise(given.log_marginal, noise.sd, noise.variance)
    if has_fixed_mean(problem):
        given = diagonalise(problem, 1.0)
        return given, _noise_law(problem, noise, given)
    given = diagonalise(problem, _rough_sigma(problem, noise))
    law = _noise_law(problem, noise, given)
    mode = float(law.sigmas[law.weights.argmax()])
    if 1 / _NEAR < mode / given.sigma0 < _NEAR:
        return given, law
    given = diagonalise(problem, mode)
    return given, _noise_law(problem, noise, given)


def _rough_sigma(problem: Regression, noise: ScalePrior) -> float:
    rank, rss = problem.factor.least_squares
    if rss:
        return math.sqrt(rss / max(problem.rows - rank, 1))
    return noise.typical or float(np.linalg.norm(problem.factor.z)) or 1.0


def _noise_law(problem: Regression, noise: ScalePrior, given: Diagonal) -> NoiseLaw:
    rates = decay_rates(problem, noise, given.unexplained, given.fixed_mean)
    log_joint = partial(_log_joint, given, noise)
    if given.fixed_mean and isinstance(noise, InverseGamma | Jeffreys | HalfFlat):
        scale = given.unexplained / 2 + (noise.scale if isinstance(noise, InverseGamma) else 0)
        return InverseGammaLaw(log_joint, rates[1] / 2, scale)
    turning_points = np.append(given.turning_points, noise.typical or given.sigma0)
    return Quadrature(log_joint, Unbounding(*noise.support), turning_points, rates)


def _log_joint(given: Diagonal, noise: ScalePrior, sigma: Array) -> Array:
    """log p(y, σ)."""
    return given.log_marginal(sigma) + noise.logpdf(sigma)
