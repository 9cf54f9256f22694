"""The test of draws that have been mapped to what must be standard normal.

The level is split among the families of features, and by Bonferroni's rule within each.
docs/verdicts.md works through an example.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...analytic.answer import Whitened
from ...problem.checks import Array
from ...problem.spacing import evenly_spread
from .families import Family, Measured, centred, chi_square, hermite, measure, tails

LEVEL = 0.01

SHARES = {"mean": 0.3, "square": 0.2, "cross": 0.2, "radius": 0.2, "shape": 0.07, "tail": 0.03}
"""Of the level. The families that show the commonest faults get the most."""

TOLERANCES = {"mean": 0.2, "sd": 0.15, "cross": 0.2}
"""The widest bounds that count as agreement. A usual run of 4 × 1000 draws is well within them."""

LEAST_EFFECTIVE = 100
"""With fewer effective draws, τ is too uncertain for the test to keep its level."""

LEAST_DRAWS = 20
"""A shorter chain, split in two, has too few lags to give any τ."""

_MOST_CROSSED = 2000  # coordinates whose products are formed, which takes their square in memory
_MOST_TIMED = 256  # of those products only the largest can decide, so only they get their own τ
_HUGE = 1e30  # draws are held within this, so that their fourth powers stay finite
_Z99 = float(special.ndtri(0.995))


@dataclass(frozen=True, eq=False)
class DrawTest:
    """The `families`' p-values are corrected, so any below `LEVEL` rejects.

    The means and the squares are those of the `whitened` coordinates, and then of each quantity
    on its own. `effective` is the least number of effective draws behind any of them. `bounds`
    are 99% limits on the error of any mean (in sds), sd (relative) and cross product.
    """

    families: dict[str, Family]
    whitened: int
    effective: float
    bounds: dict[str, float]
    kl: float
    kl_floor: float

    def p_value_of(self, *families: str) -> float:
        return float(min(self.families[name].p.min(initial=1) for name in families))

    @property
    def p_value(self) -> float:
        return self.p_value_of(*SHARES)

    @property
    def rejects(self) -> bool:
        return self.effective >= LEAST_EFFECTIVE and self.p_value < LEVEL

    @property
    def shortfall(self) -> float:
        """How many times more draws a verdict needs; at most 1 if these suffice."""
        widths = [(self.bounds[name] / limit) ** 2 for name, limit in TOLERANCES.items()]
        return LEAST_EFFECTIVE / self.effective if self.effective < LEAST_EFFECTIVE else max(widths)

    @property
    def agrees(self) -> bool:
        return not self.rejects and self.shortfall <= 1


def draw_test(whitened: Whitened, single: Array, least_tau: float = 1.0) -> DrawTest:
    """Test `whitened` draws, and `single` quantities that must each be N(0, 1).

    Shapes are (chain, draw, ...). No τ is taken to be under `least_tau`: NUTS can do better than
    independent draws, but not reliably enough to accuse it by.
    """
    chains, length, D = whitened.values.shape
    n = chains * length
    z = np.concatenate([whitened.values, single], axis=-1)
    z = np.nan_to_num(np.moveaxis(z, -1, 0), nan=_HUGE).clip(-_HUGE, _HUGE, order="C")
    mean = measure(len(z), lambda at: z[at])
    square = measure(len(z), lambda at: z[at] ** 2)
    products = _Products(z[:D], whitened)
    cross = products.largest()
    # The Gaussian part's spreads go wrong together, and apart from θ's.
    spread = whitened.gaussian or 1
    radius = measure(1, lambda _: (z[:spread] ** 2).mean(axis=0, keepdims=True))
    odd, even = (measure(D, lambda at, k=k: hermite(z[:D][at], k)) for k in (3, 4))
    shape = Measured(*np.c_[odd, even])

    # A τ that is too low by chance makes a false alarm, so none may be below its family's usual.
    shape_tau = np.maximum(np.tile(square.tau[:D], 2), max(shape.usual_tau, least_tau))
    slowest = np.maximum(mean.tau, square.tau).clip(least_tau)
    raw = {
        "mean": centred(mean, n, least_tau),
        "square": chi_square(square, n, max(square.usual_tau, least_tau), df=1),
        "cross": centred(cross, n, max(cross.usual_tau, least_tau)),
        "radius": chi_square(radius, n, least_tau, df=spread),
        "shape": centred(shape, n, shape_tau),
        "tail": tails(z[D:], slowest[D:]),
    }
    counts = {name: len(family.p) for name, family in raw.items()} | {"cross": products.count}
    families = {
        name: family._replace(p=(family.p * counts[name] / SHARES[name]).clip(max=1))
        for name, family in raw.items()
    }
    taus = (mean.tau + square.tau)[products.crossed].sum() + products.count * cross.usual_tau
    return DrawTest(
        families,
        whitened=D,
        effective=float(n / slowest.max()),
        bounds=_bounds(families, n),
        kl=products.divergence(),
        kl_floor=float(taus / (2 * n)),
    )


class _Products:
    """The products of pairs of whitened coordinates. Those within θ need not have mean 0."""

    def __init__(self, z: Array, whitened: Whitened) -> None:
        spread = evenly_spread(whitened.gaussian, _MOST_CROSSED)
        self.crossed = np.r_[spread, whitened.gaussian : len(z)]
        self._z = z[self.crossed]
        size = len(self.crossed)
        self.count = size * (size - 1) // 2
        flat = self._z.reshape(size, -1)
        self._centre, self._second = flat.mean(axis=1), flat @ flat.T / flat.shape[1]
        self._theta = (slice(len(spread), None),) * 2
        self._mean, self._sd = np.eye(size), np.ones((size, size))
        self._mean[self._theta], self._sd[self._theta] = whitened.products

    def largest(self) -> Measured:
        first, second = np.triu_indices(len(self.crossed), 1)
        gaps = np.abs((self._second - self._mean) / self._sd)[first, second]
        chosen = np.argsort(-gaps)[:_MOST_TIMED]

        def features(at: slice) -> Array:
            i, j = first[chosen[at]], second[chosen[at]]
            mean, sd = self._mean[i, j, None, None], self._sd[i, j, None, None]
            return (self._z[i] * self._z[j] - mean) / sd

        return measure(len(chosen), features)

    def divergence(self) -> float:
        """KL from a Gaussian fitted to the draws to the one with the right second moments."""
        sign, log_det = np.linalg.slogdet(self._second - np.outer(self._centre, self._centre))
        right, found = self._mean[self._theta], self._second[self._theta]
        trace = self._second.trace() - found.trace() + (np.linalg.pinv(right) @ found).trace()
        log_det -= np.linalg.slogdet(right)[1]
        return float(trace - len(self.crossed) - log_det) / 2 if sign > 0 else np.inf


def _bounds(families: dict[str, Family], n: int) -> dict[str, float]:
    mean, square, cross = (families[name] for name in ("mean", "square", "cross"))
    sd = np.sqrt((square.average - mean.average**2).clip(0))
    return {
        "mean": float((np.abs(mean.average) + _Z99 * np.sqrt(mean.tau / n)).max()),
        "sd": float((np.abs(sd - 1) + _Z99 * np.sqrt(square.tau / (2 * n))).max()),
        "cross": float((np.abs(cross.average) + _Z99 * np.sqrt(cross.tau / n)).max(initial=0)),
    }
