"""The posterior of σ under any prior, by the trapezoid rule in a coordinate t that has no bounds.

On a smooth density the rule's error falls exponentially as the step shrinks, so a few dozen
nodes give twelve digits. Far out the density is exponential in t, and each tail is summed as
a geometric series.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ...problem import InputError
from ...problem.checks import Array, Mask, frozen
from ..caching import cached_property
from ..mixture import mixture_quantiles
from ..unbounding import Unbounding
from .laws import NoiseLaw

_MARGIN = 22.0  # in t, past the last turning point: the power laws then hold to about e^(−22)
_DEPTH = 45.0  # nodes this far below the peak, in log density, are left out
_SCAN = 0.2  # in t. Every term of the log density changes over about 1, so no mode slips through
_FURTHEST = 340.0  # in t; σ² then leaves float64
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_PIECE = 2048  # points at a time, since each takes a row with an entry for each term
_MOST_MODES = 8  # prior and data make two or three; any more tops are rounding on a plateau
_MOST_NODES = 200_000
_ZOOM = np.arange(-9.0, 10)  # in steps an eighth of the last, so they span its two neighbours

_AROUND = np.r_[1:12, 12 * 1.25 ** np.arange(20)] * np.array([[-1], [1]])
"""Where to look for the end of a mode, in its widths: closely as far as a Gaussian reaches."""


class _Nodes(NamedTuple):
    """Points `t` that are a `step` apart, each with its share of the `mass`."""

    t: Array
    step: float
    mass: Array
    log_evidence: float


@dataclass(frozen=True, eq=False)
class Quadrature(NoiseLaw):
    """`rates` are the powers at which the density of log σ falls towards 0 and towards ∞.

    It has modes only near or between its `turning_points`, unless a tail is no power at all.
    """

    coordinate: Unbounding
    turning_points: Array
    rates: tuple[float, float]

    @property
    def tail(self) -> float:
        return self.rates[1]

    @cached_property
    def _nodes(self) -> _Nodes:
        t, step = self._lattice()
        f = self._f(t)
        keep, peak = self._matters(t, f), float(f.max())
        mass = np.exp(f[keep] - peak)
        total = self._with_tails(mass, step, 0).sum()
        return _Nodes(t[keep], step, mass / total, peak + float(np.log(total * step)))

    @cached_property
    def sigmas(self) -> Array:
        return frozen(self.coordinate.scale(self._nodes.t))

    @cached_property
    def weights(self) -> Array:
        _, step, mass, _ = self._nodes
        return frozen(self._with_tails(mass, step, 0))

    @property
    def log_evidence(self) -> float:
        return self._nodes.log_evidence

    @np.errstate(over="ignore", divide="ignore")
    def _f(self, t: Array) -> Array:
        """log p(y, t)."""
        if t.size > _PIECE:
            pieces = np.array_split(t.ravel(), 1 + t.size // _PIECE)
            return np.concatenate([self._f(piece) for piece in pieces]).reshape(t.shape)
        return self.log_joint(self.coordinate.scale(t)) + self.coordinate.log_slope(t)

    def _matters(self, t: Array, f: Array) -> Mask:
        """The points that matter to the density, or to the highest moment that exists."""
        log_sigma = np.log(self.coordinate.scale(t)) if self.coordinate.bounded else t
        tilted = f + log_sigma * sum(self.tail > power for power in (1, 2))
        return (f >= f.max() - _DEPTH) | (tilted >= tilted.max() - _DEPTH)

    def _scan(self) -> tuple[Array, Array]:
        """Coarse even points, with `_f`, out to where each tail is negligible or a power law."""
        turns = self.coordinate.t(self.turning_points)
        turns = turns[np.isfinite(turns)]
        if self.coordinate.bounded:  # mass pressed against a bound lies as close as floats allow
            turns = np.r_[turns, -40, 40]
        ends = np.array([turns.min() - _MARGIN, turns.max() + _MARGIN])
        while True:
            t = np.arange(ends[0], ends[1], _SCAN)
            f = self._f(t)
            unfinished = self._matters(t, f)[[0, -1]] & np.isinf(self._end_rates(0))
            if not unfinished.any():
                return t, f
            if np.abs(ends[unfinished]).max() >= _FURTHEST:
                raise InputError(
                    "the posterior of σ runs off to values that float64 cannot hold; narrow the "
                    "noise prior, and check that y is not among the predictors"
                )
            wider = (ends + np.ptp(ends) * np.array([-1, 1])).clip(-_FURTHEST, _FURTHEST)
            ends = np.where(unfinished, wider, ends)

    def _lattice(self) -> tuple[Array, float]:
        """Even nodes that resolve every mode: a prior in conflict with the data can make two."""
        coarse, f = self._scan()
        tops = 1 + np.flatnonzero((f[1:-1] >= f[:-2]) & (f[1:-1] > f[2:]))
        tops = tops[np.argsort(-f[tops])[:_MOST_MODES]] if len(tops) else [f.argmax()]
        modes, widths = np.array([self._zoom(coarse[top]) for top in tops]).T
        around = modes + _AROUND[..., None] * widths
        near = np.concatenate([modes, around.ravel()]).clip(coarse[0], coarse[-1])
        t = np.concatenate([near, coarse])
        matters = self._matters(t, np.concatenate([self._f(near), f]))
        # Twelve digits take steps of 2/3 sd in a narrow mode, and of 1/5 on an exponential wall.
        step = 1 / (5 + 1.5 / widths.min(where=matters[: len(modes)], initial=0.5))
        low = t.max(where=t < t[matters].min(), initial=coarse[0])
        high = t.min(where=t > t[matters].max(), initial=coarse[-1])
        step = max(step, (high - low) / _MOST_NODES)
        return low + step * np.arange(math.ceil((high - low) / step) + 1), step

    def _zoom(self, mode: float) -> tuple[float, float]:
        """A mode's place and width, from the nearest point of the scan."""
        step = _SCAN
        while True:
            step /= 8
            t = mode + step * _ZOOM
            f = self._f(t)
            top = 1 + int(f[1:-1].argmax())
            mode, bend = t[top], 2 * f[top] - f[top - 1] - f[top + 1]
            if bend < 1 + 1e-14 * abs(f[top]) or step < 1e-12:  # the step is within the mode's sd
                return mode, min(step / math.sqrt(max(bend, 1e-300)), 20 * step)

    def _end_rates(self, power: int) -> tuple[float, float]:
        """How fast σ^power times the density of t falls at each end. At a bound that rate is 1."""
        head = 1 if self.coordinate.lower else self.rates[0] + power
        return head, 1 if self.coordinate.bounded else self.tail - power

    def _with_tails(self, mass: Array, step: float, power: int) -> Array:
        """The nodes' masses, with what lies beyond each end added to that end."""
        mass = mass.copy()
        for end, rate in zip((0, -1), self._end_rates(power), strict=True):
            mass[end] /= -math.expm1(-rate * step)
        return mass

    def moment(self, power: int) -> float:
        if self.tail <= power:
            return math.inf
        _, step, mass, _ = self._nodes
        return float(self._with_tails(mass, step, power) @ self.sigmas**power)

    @property
    def sigma_variance(self) -> float:
        if self.tail < math.inf:
            return super().sigma_variance
        return float(self.weights @ (self.sigmas - self.moment(1)) ** 2)  # however narrow

    def reach(self, tail: float) -> float:
        score = special.ndtri([tail])
        return -mixture_quantiles(np.zeros(1), self.nodes, self.weights, score).item()

    def _between(self, start: Array, stop: Array) -> Array:
        """P(start < t < stop) over at most one step, by Gauss–Legendre."""
        half = (stop - start) / 2
        t = (start + half)[..., None] + half[..., None] * _POINTS
        return half * (np.exp(np.minimum(self._f(t) - self.log_evidence, 50)) @ _WEIGHTS)

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Knots in t, a quarter of a step apart, with the probability below and above each."""
        nodes, step, mass, _ = self._nodes
        t = (nodes[:, None] + step * np.arange(4) / 4).ravel()[:-3]
        cells = self._between(t[:-1], t[:-1] + step / 4)
        ends = mass[[0, -1]] / step / self._end_rates(0)
        return t, ends[0] + np.r_[0, cells.cumsum()], ends[1] + np.r_[cells[::-1].cumsum()[::-1], 0]

    def cdf(self, sigma: Array) -> Array:
        knots, below, above = self._table
        t = self.coordinate.t(sigma.clip(*self.coordinate))
        cell = (np.searchsorted(knots, t, side="right") - 1).clip(0)
        within = self._between(knots[cell], t.clip(knots[cell], knots[cell] + self._nodes.step / 4))
        head, tail = self._end_rates(0)
        with np.errstate(over="ignore", invalid="ignore"):
            low = below[0] * np.exp(head * (t - knots[0]))
            high = 1 - above[-1] * np.exp(tail * (knots[-1] - t))
        total = np.select([t < knots[0], t > knots[-1]], [low, high], below[cell] + within)
        return total.clip(0, 1)

    def at_score(self, score: Array) -> Array:
        knots, below, above = self._table
        scores = np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above))
        t = np.interp(score, scores.clip(-40, 40), knots)
        cell = (np.searchsorted(knots, t, side="right") - 1).clip(0)
        tail = special.ndtr(-np.abs(score))
        wanted = np.where(score < 0, tail - below[cell], above[cell] - tail)
        for _ in range(2):  # Newton
            density = np.exp((self._f(t) - self.log_evidence).clip(-700, 50))
            t = t + (wanted - self._between(knots[cell], t)) / density
            t = t.clip(knots[cell], knots[cell] + self._nodes.step / 4)
        return self.coordinate.scale(t)
