"""The distribution of one quantity, as a fine table of its values and their normal scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ...problem.checks import Array, Indices
from ..marginals import Marginals
from ..mixture import LOG_2PI

_ENTRIES = 4096  # a line between two of so many is off by about 1e-6 sd
_STENCIL = 6  # knots in each local polynomial
_DEGREE = 9  # of a line through quantiles: enough for any skew, and too few to follow noise
_MOST_SCORE = 6.0  # a rule holds too little of the mass beyond this to give its shape


class Curve(NamedTuple):
    """P(quantity ≤ x) = Φ(z), for increasing `x`."""

    x: Array
    z: Array

    def score(self, x: Array) -> Array:
        """Φ⁻¹ of the CDF. Past the table it goes on in a straight line."""
        outside = x - x.clip(self.x[0], self.x[-1])
        slope = (self.z[-1] - self.z[0]) / max(self.x[-1] - self.x[0], 1e-300)
        return np.interp(x, self.x, self.z) + slope * outside

    def cdf(self, x: Array) -> Array:
        return special.ndtr(np.interp(x, self.x, self.z, left=-np.inf, right=np.inf))

    def at_score(self, score: Array | float) -> Array:
        return np.asarray(np.interp(score, self.z, self.x))

    def logpdf(self, x: Array) -> Array:
        if len(self.x) < 2:
            return np.where(x == self.x[0], np.inf, -np.inf)
        with np.errstate(divide="ignore"):
            slope = np.log(np.gradient(self.z) / np.gradient(self.x)).clip(-1e4)
        table = slope - (self.z**2 + LOG_2PI) / 2
        return np.interp(x, self.x, table, left=-np.inf, right=-np.inf)

    def through(self, values: Array) -> "Curve":
        """The curve of a monotone function that takes `values` at `x`."""
        usable = np.isfinite(values)
        values, z = values[usable], self.z[usable]
        return (
            _increasing(values, z)
            if values[-1] >= values[0]
            else _increasing(values[::-1], -z[::-1])
        )


def _increasing(x: Array, z: Array) -> Curve:
    """A curve without the entries where rounding has stopped `x` from growing."""
    grows = np.r_[True, x[1:] > np.maximum.accumulate(x)[:-1]]
    return Curve(x[grows], z[grows])


def _scores(below: Array, above: Array) -> Array:
    """Φ⁻¹ of below / (below + above), from whichever tail keeps its digits."""
    return np.sign(above - below) * special.ndtri(np.minimum(below, above) / (below + above))


def interpolate(table: Array, at: Array) -> Array:
    """Local Lagrange interpolation in an evenly spaced `table`, `at` fractional positions."""
    size = min(_STENCIL, len(table))
    first = (np.floor(at).astype(int) - (size - 1) // 2).clip(0, len(table) - size)
    result = np.zeros(at.shape)
    for k in range(size):
        basis = np.prod([(at - first - m) / (k - m) for m in range(size) if m != k], axis=0)
        result += table[first + k] * basis
    return result


def from_slices(places: Indices, masses: Array) -> Curve:
    """The curve of a smooth density that is proportional to `masses` at whole-number `places`."""
    held = masses > 0
    places, depths = places[held], np.log(masses.max()) - np.log(masses[held])
    breaks, each = 1 + np.flatnonzero(np.diff(places) > 1), max(_ENTRIES // len(places), 2)
    x, cells = [], []
    for run, depth in zip(np.split(places, breaks), np.split(depths, breaks), strict=True):
        at = np.arange(2 * each * (len(run) - 1) + 1) / (2 * each)
        # The log of the depth is smooth both at a Gaussian top and on an exponential wall.
        smooth = np.exp(interpolate(np.log(20 + depth), at)) - 20
        around = np.minimum(depth[np.floor(at).astype(int)], depth[np.ceil(at).astype(int)])
        density = np.exp(-np.maximum(smooth, around - 1))
        x.append(run[0] + at[::2])
        cells.append(np.r_[0, density[:-1:2] + 4 * density[1::2] + density[2::2]])  # Simpson
    mass = np.concatenate(cells)
    z = _scores(mass.cumsum(), np.r_[mass[:0:-1].cumsum()[::-1], 0])
    inside = np.abs(z) < _MOST_SCORE
    return Curve(np.concatenate(x)[inside], z[inside])


def _ranks(count: int) -> Indices:
    """Those of `count` sorted points that a table needs: all in the tails, and fewer between."""
    low = np.unique(np.geomspace(1, count / 2 + 1, _ENTRIES).astype(np.intp)) - 1
    return np.union1d(low, count - 1 - low)


def _sums(terms: Array, places: Indices) -> Array:
    """A row of the sums of `terms` up to each of the `places`, and a row of those from there on."""
    return np.array([terms.cumsum()[places], terms[::-1].cumsum()[::-1][places]])


def from_points(values: Array, weights: Array) -> Curve:
    """The curve of weighted points: a smooth line through their quantiles, if one fits them."""
    order = np.argsort(values)
    weights = weights[order] / weights.sum()
    some = _ranks(len(order))
    values, (below, above) = values[order[some]], _sums(weights, some) - weights[some] / 2
    squares = np.where(below < above, *_sums(weights**2, some))
    z, errors = _scores(below, above), np.sqrt(squares)  # in the CDF, were the points independent
    # The table ends where the mass beyond is known only to within a third.
    known = np.flatnonzero((3 * errors < np.minimum(below, above)) & (np.abs(z) < 5))
    low, high = z[known[[0, -1]]] if len(known) > 1 else (-1.0, 1.0)
    knots, fine = np.linspace(low, high, 129), np.linspace(low, high, _ENTRIES)
    quantiles = np.interp(knots, z, values)
    noise = np.interp(knots, z, errors) * np.exp((knots**2 + LOG_2PI) / 2)  # in the score
    if (width := 2 * np.ptp(np.interp([-1, 1], z, values))) > 0:
        middle = np.interp(0, z, values)
        tamed = np.arcsinh((quantiles - middle) / width)  # so that a polynomial can follow a tail
        line = np.polynomial.Chebyshev.fit(knots, tamed, _DEGREE, w=1 / noise)
        smooth = line(fine)
        misses = np.abs(np.interp(tamed, smooth, fine) - knots)
        if (np.diff(smooth) > 0).all() and (misses < 1.5 * noise).all():
            return _increasing(middle + width * np.sinh(smooth), fine)
    return _increasing(np.interp(fine, z, values), fine)


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Marginals):
    """Quantities with known `moments` (a row of means and a row of variances) and `curves`."""

    moments: Array
    curves: tuple[Curve, ...]

    def __len__(self) -> int:
        return len(self.curves)

    def take(self, positions: Indices) -> "Tabulated":
        return Tabulated(self.moments[:, positions], tuple(self.curves[k] for k in positions))

    @property
    def mean(self) -> Array:
        return self.moments[0].copy()

    @property
    def variance(self) -> Array:
        return self.moments[1].copy()

    def at_score(self, score: float) -> Array:
        return np.array([curve.at_score(score) for curve in self.curves], float)

    def _cdf(self, values: Array) -> Array:
        return each_column(Curve.cdf, self.curves, values)

    def _logpdf(self, values: Array) -> Array:
        return each_column(Curve.logpdf, self.curves, values)

    def scores(self, draws: Array) -> Array:
        return np.where(self.variance > 0, each_column(Curve.score, self.curves, draws), np.nan)


def each_column(
    method: Callable[[Curve, Array], Array], curves: tuple[Curve, ...], values: Array
) -> Array:
    """`method` of each curve, at its own entry of the last axis of `values`."""
    result = np.empty(values.shape)
    for column, curve in enumerate(curves):
        result[..., column] = method(curve, values[..., column])
    return result
