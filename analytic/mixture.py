"""Gaussians that are mixed over θ: their quantiles, and fewer that serve as well."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..problem.checks import Array

LOG_2PI = math.log(2 * math.pi)

_MOST_STEPS = 200  # enough for bisection alone
_LAST_STEP = 2e-4  # in sds. Halley's step cubes the error, which leaves about eleven digits
_FISHER = np.array([[1, 3, -15], [1, 16, 17], [0, 5, 19], [0, 0, 3]]) / [4, 96, 384]
"""A quantile of t is z + Σ g_k(z)/df^k. Column k has the factors of z, z³, z⁵ and z⁷ in g_k."""


def log_student(square: Array, df: float, dimension: int = 1) -> Array:
    """The standard Student-t log density at a squared distance; Gaussian if `df` is inf."""
    if df == np.inf:
        return -(square + dimension * LOG_2PI) / 2
    half = dimension / 2
    ratio = special.gammaln(half) - special.betaln(df / 2, half) if dimension else 0.0
    return ratio - half * np.log(df * np.pi) - (df / 2 + half) * np.log1p(square / df)


class Average(NamedTuple):
    """The log of the mean of a positive factor over a law's nodes.

    `tilt` is the factor's variance over its squared mean. If that is large, the mean rests on a few
    nodes in the law's tail, and on what lies beyond them.
    """

    log_mean: Array
    tilt: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, log_factor: Array, weights: Array) -> "Average":
        """`log_factor` has the nodes on its last axis but one."""
        terms = log_factor + np.log(weights)[:, None]
        log_mean = np.logaddexp.reduce(terms, axis=-2)
        shares = np.exp(terms - log_mean[..., None, :])
        return cls(log_mean, 1 / weights.clip(1e-300) @ shares**2 - 1)


@np.errstate(all="ignore")
def mixture_quantiles(mean: Array, sd: Array, weights: Array, scores: Array) -> Array:
    """The quantiles at Φ(scores) of each column's Gaussian mixture, with a row for each score.

    `mean` and `sd` have a row for each component.
    """
    start = _nearly_student(mean + np.zeros_like(sd), sd, weights, scores[:, None])
    # An upper quantile is a lower one of the mirror image, and lower tails keep their digits.
    signs, count = np.where(scores > 0, -1.0, 1.0)[:, None], sd.shape[1]
    means, sds = np.empty((2, len(sd), len(scores), count))
    means[:], sds[:] = signs * mean[..., None, :], sd[:, None]
    flat = len(sd), start.size
    lower = (-np.abs(scores)).repeat(count)
    roots = _roots(means.reshape(flat), sds.reshape(flat), weights, lower, (signs * start).ravel())
    return signs * roots.reshape(start.shape)


def _roots(mean: Array, sd: Array, weights: Array, score: Array, start: Array) -> Array:
    """Where each column's mixture has its own normal `score`.

    That score is nearly a straight line in x, so Halley's method suits it. A step that would leave
    the bracket from `low` to `high` gives way to bisection.
    """
    each = mean + score * sd
    low, high = each.min(axis=0), each.max(axis=0)
    result = np.fmin(np.fmax(start, low), high)
    x, todo, going = result, np.arange(len(result)), low < high
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        if not going.all():
            parts = (part[..., going] for part in (x, low, high, score, mean, sd))
            (x, low, high, score, mean, sd), todo = parts, todo[going]
        z = (x - mean) / sd
        reached = special.ndtri(weights @ special.ndtr(z))
        short = score - reached
        low, high = np.where(short > 0, x, low), np.where(short > 0, high, x)
        slopes = np.exp((reached**2 - z**2) / 2) / sd
        slope = weights @ slopes
        bend = short * (reached - weights @ (slopes * z / sd) / slope**2)
        step = x + short / slope / (1 + bend.clip(-1, 1) / 2)
        inside = (low <= step) & (step <= high)
        result[todo] = x = np.where(inside, step, (low + high) / 2)
        going = ~(inside & (np.abs(short) + np.abs(bend) < _LAST_STEP))
    return result


def _nearly_student(mean: Array, sd: Array, weights: Array, z: Array) -> Array:
    """A first guess at the quantiles: those of Student's t with the mixture's variance and
    kurtosis, by Fisher's series in 1/df, and Cornish and Fisher's term for its skewness."""
    centre = weights @ mean
    off, variance = mean - centre, sd**2
    total = weights @ (variance + off**2)
    relative = variance / (weights @ variance) - 1
    spread = np.minimum(weights @ relative**2, 1)  # 2/(df − 4). Past 1 the series says nothing
    inverse_df = spread / (2 + 4 * spread)
    first, second, third = (z ** np.arange(1, 8, 2) @ _FISHER).T[..., None]
    t = z + inverse_df * (first + inverse_df * (second + inverse_df * third))
    skew = weights @ (off * relative) * ((z**2 - 1) / 2)
    return centre + t * np.sqrt(total * (1 - 2 * inverse_df)) + skew


def merged(mean: Array, sd: Array, weights: Array) -> tuple[Array, Array, Array]:
    """One mixture with fewer components: those that are alike become one with their moments.

    Alike is within 4% in sd and a fifth of an sd in mean. That moves a quantile 2 sds out by under
    0.001 sd, and one 4 sds out by under 0.01.
    """
    centre, sd = weights @ mean, sd.clip(1e-150)
    level = np.round(np.log(sd) / 0.04)
    place = np.round(5 * (mean - centre) / np.exp(0.04 * level)).clip(-1e9, 1e9)
    cell = np.unique(level * 1e10 + place, return_inverse=True)[1]
    total = np.bincount(cell, weights).clip(1e-300)
    means = centre + np.bincount(cell, weights * (mean - centre)) / total
    variances = np.bincount(cell, weights * (sd**2 + (mean - means[cell]) ** 2)) / total
    return means, np.sqrt(variances).clip(1e-150), total
