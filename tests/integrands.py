"""Densities whose evidence and moments are known in closed form, to hold `integrate` against."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from conjugacy.analytic.integration import Integrand

LOG_EVIDENCE = -1234.5


class Solved(NamedTuple):
    """A normalised log density, with each coordinate's moments and the first one's CDF."""

    logpdf: Callable
    mean: np.ndarray
    sd: np.ndarray
    first_cdf: Callable | None = None

    def integrand(self, **options):
        return integrand(self.logpdf, len(self.mean), **options)


def integrand(logpdf, dimension, starts=None, **options):
    names = tuple(f"t{axis}" for axis in range(dimension))
    return Integrand(
        log_joint=lambda theta: logpdf(theta) + LOG_EVIDENCE,
        starts=np.full((1, dimension), 0.1) if starts is None else np.array(starts, float),
        labels=names,
        names=names,
        values=lambda theta: theta,
        theta_of=lambda values: values,
        log_jacobian=lambda theta: np.zeros(theta.shape[:-1]),
        **options,
    )


def normal(x, mean=0.0, sd=1.0):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)


def gaussian(d):
    return Solved(lambda t: normal(t).sum(axis=-1), np.zeros(d), np.ones(d), special.ndtr)


def log_gammas(*shapes):
    """The logs of independent gamma variables, which are skewed as the logs of sds are."""
    a = np.array(shapes, float)
    return Solved(
        lambda t: (a * t - np.exp(t) - special.gammaln(a)).sum(axis=-1),
        special.digamma(a),
        np.sqrt(special.polygamma(1, a)),
        stats.loggamma(a[0]).cdf,
    )


def laplaces(d):
    """A kink through the mode on every axis."""
    logpdf = lambda t: (-np.abs(t) - np.log(2)).sum(axis=-1)  # noqa: E731
    return Solved(logpdf, np.zeros(d), np.full(d, np.sqrt(2)), stats.laplace.cdf)


def moved(case, shift, lower):
    """shift + lower·θ, for uncorrelated θ and a lower triangle with a positive diagonal."""
    inverse, log_det = np.linalg.inv(lower), np.log(np.diagonal(lower)).sum()
    return Solved(
        lambda t: case.logpdf((t - shift) @ inverse.T) - log_det,
        shift + lower @ case.mean,
        np.sqrt(lower**2 @ case.sd**2),
        case.first_cdf and (lambda x: case.first_cdf((x - shift[0]) / lower[0, 0])),
    )


def tangled(case, seed=0):
    """`case` with moderate correlations."""
    d, rng = len(case.mean), np.random.default_rng(seed)
    lower = np.eye(d) + np.tril(rng.normal(size=(d, d)), -1) / np.sqrt(d)
    return moved(case, rng.normal(size=d), lower)


def ridge(d, thinness):
    """Every coordinate follows the first to within `thinness`."""
    lower = thinness * np.eye(d)
    lower[:, 0] = 1
    return moved(gaussian(d), np.ones(d), lower)


def mixture(centres, sds, shares):
    centres, sds, shares = (np.array(part, float) for part in (centres, sds, shares))

    def logpdf(t):
        each = normal(t[..., None, :], centres, sds[:, None]).sum(axis=-1)
        return np.logaddexp.reduce(each + np.log(shares), axis=-1)

    mean = shares @ centres
    sd = np.sqrt(shares @ (sds[:, None] ** 2 + (centres - mean) ** 2))
    return Solved(logpdf, mean, sd, lambda x: special.ndtr((x - centres[:, 0]) / sds) @ shares)


def funnel(d, spread):
    """Neal's: the first coordinate is the log sd of the others."""
    return Solved(
        lambda t: normal(t[..., 0], 0, spread) + normal(t[..., 1:], 0, np.exp(t[..., :1])).sum(-1),
        np.zeros(d),
        np.r_[spread, np.full(d - 1, np.exp(spread**2))],
        stats.norm(0, spread).cdf,
    )


def bent(d, curve):
    """The second coordinate follows `curve` of the first."""
    second, (x, weights) = np.eye(d)[1], special.roots_hermitenorm(150)
    mean = np.average(curve(x), weights=weights)
    variance = np.average((curve(x) - mean) ** 2, weights=weights)
    return Solved(
        lambda t: normal(t - curve(t[..., :1]) * second).sum(axis=-1),
        mean * second,
        np.sqrt(1 + variance * second),
        special.ndtr,
    )


def ring(thickness):
    """A radius near 1, at any angle."""

    def logpdf(t):
        radius = np.hypot(t[..., 0], t[..., 1])
        return normal(np.log(radius), 0, thickness) - np.log(2 * np.pi * radius**2)

    return Solved(logpdf, np.zeros(2), np.full(2, np.exp(thickness**2) / np.sqrt(2)))


def student(d, df):
    constant = special.gammaln((df + d) / 2) - special.gammaln(df / 2) - d / 2 * np.log(df * np.pi)
    return Solved(
        lambda t: constant - (df + d) / 2 * np.log1p(np.vecdot(t, t) / df),
        np.full(d, 0.0 if df > 1 else np.nan),
        np.full(d, np.sqrt(df / (df - 2)) if df > 2 else np.inf),
        stats.t(df).cdf,
    )


def cut(d, edge, beyond=-np.inf):
    """A Gaussian whose first coordinate stops at `edge`; past it the log density is `beyond`."""
    first, kept = stats.truncnorm(-np.inf, edge), special.log_ndtr(edge)
    return Solved(
        lambda t: np.where(t[..., 0] < edge, normal(t).sum(axis=-1) - kept, beyond),
        np.r_[first.mean(), np.zeros(d - 1)],
        np.r_[first.std(), np.ones(d - 1)],
        first.cdf,
    )


def ordered(d):
    """A Gaussian whose first coordinate lies above its second, as a potential may demand."""
    pair = np.r_[1, -1, np.zeros(d - 2)] / np.sqrt(np.pi)
    return Solved(
        lambda t: np.where(t[..., 0] >= t[..., 1], normal(t).sum(axis=-1) + np.log(2), -np.inf),
        pair,
        np.sqrt(1 - pair**2),
        lambda x: special.ndtr(x) ** 2,
    )


def floorless(d):
    """A centred funnel under a half-normal sd, whose density rises for ever in the neck."""

    def logpdf(t):
        sd = np.exp(t[..., 0])
        return np.log(2) + normal(sd) + t[..., 0] + normal(t[..., 1:], 1, sd[..., None]).sum(-1)

    log_sd = log_gammas(0.5)
    mean = np.r_[(log_sd.mean + np.log(2)) / 2, np.ones(d - 1)]
    return Solved(logpdf, mean, np.r_[log_sd.sd / 2, np.ones(d - 1)])
