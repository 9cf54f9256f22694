"""Widths, tails and propriety, as seen along rays out of the highest peak."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ...problem import InputError
from ...problem.checks import Array, Indices, listing
from ..tails import Tails
from .integrand import Integrand, or_nothing
from .peaks import MOST_PEAKS, Peaks, bumps, climb
from .rule import Mixture, Rule

# Along a ray, in sds: close steps where exponential tails fall, then long ones for power laws.
_DISTANCES = np.r_[0, 2 ** np.r_[-2:8:0.5, 8:16, 16:61:4]]
_FAR = 60.0  # a tail is measured where the log density has fallen by nearly this much
_RUN_OFF = 15.0  # a log scale this far from its first guess has changed 3 million-fold
_OVERFLOW = 300.0  # and one this far has a square that overflows, so a density of 0 means nothing


@dataclass(frozen=True, eq=False)
class Survey:
    """`peaks`, and the `depths` below the highest of them at `_DISTANCES` along each ray.

    The first rays run up each axis and the next down each axis. The rest follow the correlations.
    """

    integrand: Integrand
    peaks: Peaks
    points: Array
    depths: Array

    @classmethod
    def of(cls, integrand: Integrand, peaks: Peaks) -> "Survey":
        """Raises InputError if the posterior is improper or has too many modes."""
        survey = cls.around(integrand, peaks)
        for _ in range(3):  # a ray can show a mode, and the rays from that mode another
            if not len(hints := bumps(survey.points, -survey.depths)):
                break
            known = survey.peaks
            survey = cls.around(integrand, climb(integrand, hints, known))
            if survey.peaks.height[0] < known.height[0] + 1:
                break
        survey.require_proper()
        if len(survey.peaks.height) > MOST_PEAKS:
            apart = np.ptp(survey.peaks.theta, axis=0) > survey.peaks.widths[0]
            raise InputError(
                f"the posterior has more than {MOST_PEAKS} modes, or a long curved ridge, in "
                f"{listing(np.array(integrand.labels)[apart])}; narrow the priors, or order "
                "variables that can change places"
            )
        return survey

    @classmethod
    def around(cls, integrand: Integrand, peaks: Peaks) -> "Survey":
        root, axes = peaks.root[0], np.diag(peaks.widths[0])
        ridges = root @ root.T / np.linalg.norm(root, axis=1)[:, None]
        ridges = ridges[ridges.diagonal() > 1.5 * axes.diagonal()]  # others are nearly the axes
        directions = np.r_[axes, -axes, ridges, -ridges]
        points = peaks.theta[0] + directions[:, None] * _DISTANCES[:, None]
        return cls(integrand, peaks, points, peaks.height[0] - integrand.at(points))

    def require_proper(self) -> None:
        """Raise if the mass in each doubling of the distance does not fall, to a ray's very end."""
        start = np.atleast_2d(self.integrand.starts)[0]
        for points, depths in zip(self.points, self.depths, strict=True):
            last = _leading(np.isfinite(depths)) - 1
            stride = np.log(_DISTANCES[last] / _DISTANCES[last - 1]) if last > 1 else np.inf
            # A density that falls no faster than 1/distance has infinite mass.
            level = depths[last] - depths[max(last - 1, 0)] <= 1.001 * stride
            way = points[1] - points[0]
            bounded = last + 1 < len(depths) and depths[last + 1] == np.inf
            gone = ((points[last] - start) * np.sign(way)).max() > (
                _OVERFLOW if bounded else _RUN_OFF
            )
            if level and depths[last] < 1e9 and gone:  # any deeper, and rounding hides the fall
                raise self._improper(way)
        if self.peaks.endless[0]:
            root = self.peaks.root[0]
            sds = np.linalg.norm(root, axis=1)
            raise self._improper(root @ root[(sds / self.peaks.widths[0]).argmax()])

    def _improper(self, way: Array) -> InputError:
        shares = np.abs(way) / self.peaks.widths[0]
        moves = [
            f"{label} {'grows' if step > 0 else 'falls'}"
            for label, step, share in zip(self.integrand.labels, way, shares, strict=True)
            if share > 0.1 * shares.max()
        ]
        if self.integrand.proper:
            return InputError(
                f"the posterior cannot be followed in float64 as {listing(moves)}: it has a very "
                "long tail, a thin ridge or a hard edge there; narrow that prior"
            )
        return InputError(
            f"the posterior is improper: its mass does not fall off as {listing(moves)}, as far "
            "as float64 can follow; give a proper prior there"
        )

    @cached_property
    def reach(self) -> Array:
        """How far up and down each axis the density falls as a Gaussian's does in 3 sds."""
        d = self.integrand.dimension
        depths = -or_nothing(-self.depths[: 2 * d])
        sds = np.sqrt(2 * np.maximum.accumulate(depths.clip(0), axis=1))
        distances = [np.interp(3, row.clip(max=100), _DISTANCES) for row in sds]
        return np.reshape(distances, (2, d)) * self.peaks.widths[0]

    @cached_property
    def cores(self) -> Peaks:
        """The peaks, and the broad base of the highest if that is a spike or a cusp."""
        ratios = self.reach.min(axis=0) / 3 / self.peaks.widths[0]
        if ratios.max() < 4:  # a base that is no wider than that is reached from the peak itself
            return self.peaks
        theta, height, root = self.peaks.take(slice(1))
        ratios = ratios.clip(1)
        return self.peaks.joined(
            Peaks(theta, height - np.log(ratios).sum(), ratios[:, None] * root)
        )

    @cached_property
    def _lengths(self) -> Indices:
        """How many points of each ray come before it is `_FAR` down."""
        return np.array([_leading(depths <= _FAR) for depths in self.depths])

    @cached_property
    def tails(self) -> Tails:
        rays = np.flatnonzero(self._lengths > 2)
        last = self._lengths[rays] - 1
        pair = np.array([last - 1, last])
        points, drop = self.points[rays, pair], np.diff(self.depths[rays, pair], axis=0)[0]
        stride = np.log(_DISTANCES[last] / _DISTANCES[last - 1])
        # Nothing that we mix grows faster than a variance, whose square goes as e^(4 log sd).
        slow = drop < 8 * np.maximum(np.abs(points[1] - points[0]).max(axis=-1), stride)
        beyond = self.depths[rays, np.minimum(last + 1, len(_DISTANCES) - 1)]
        slow &= (beyond != np.inf) & (self.depths[rays, last] > 10)  # or else it was cut short
        # A fall that steepens manyfold in one step is a wall, which ends the tail.
        slow &= ~(beyond - self.depths[rays, last] > 8 * drop)
        return Tails(points[:, slow], drop[slow], stride[slow])

    def values(self, theta: Array) -> Array:
        """The integrand's values, without warnings."""
        with np.errstate(all="ignore"):
            flat = self.integrand.values(theta.reshape(-1, theta.shape[-1]))
        return flat.reshape(*theta.shape[:-1], len(self.integrand.names))

    def weighted(self, rule: Rule) -> Mixture:
        """The values at the nodes of `rule`, with their weights."""
        return Mixture(rule.weights, self.values(rule.nodes), np.zeros(1))

    @cached_property
    def _near(self) -> Array:
        """Points about one sd from the peak, each way."""
        steps = np.r_[self.peaks.root[0].T, np.diag(self.reach.min(axis=0)) / 3]
        return self.peaks.theta[0] + np.r_[steps, -steps]

    @cached_property
    def _middle(self) -> tuple[Array, Array]:
        """The values at the peak, and about how far they stray from that."""
        middle = self.values(self.peaks.theta[0])
        return middle, np.fmax.reduce(np.abs(self.values(self._near) - middle)).clip(1e-300)

    @cached_property
    def moments(self) -> Array:
        """How many of its first two moments each value has."""
        if (powers := self.integrand.tails) is not None:
            return np.sum([np.asarray(powers) > k for k in (1, 2)], axis=0).astype(float)
        if not len(self.tails.drop):
            return np.full(len(self.integrand.names), 2.0)
        return self.tails.moments(np.abs(self.values(self.tails.points) - self._middle[0]))

    def _watched_sizes(self, theta: Array) -> Array:
        """How far each watched quantity lies from its mean at the peak, in its sds there."""
        assert self.integrand.watched is not None
        with np.errstate(all="ignore"):
            mean, sd = self.integrand.watched(
                np.r_[self.peaks.theta[:1], theta.reshape(-1, theta.shape[-1])]
            )
            sizes = np.hypot(mean[1:] - mean[0], sd[1:]) / sd[0]
        return sizes.reshape(*theta.shape[:-1], sd.shape[-1])

    @cached_property
    def watched_moments(self) -> Array | float:
        """How many of its first two moments each watched quantity has."""
        if self.integrand.watched is None or not len(self.tails.drop):
            return 2.0
        return self.tails.moments(self._watched_sizes(self.tails.points))

    @cached_property
    def _watched_emphasis(self) -> list[tuple[int, Array, Array]]:
        """For each axis with a slow tail, a table of the watched quantities' `emphasis` on it."""
        if self.integrand.watched is None or self.integrand.dear or not len(self.tails.drop):
            return []
        d, tables = self.integrand.dimension, []
        for axis in range(d):
            up, down = (self.points[ray, : self._lengths[ray]] for ray in (axis, d + axis))
            points = np.r_[down[:0:-1], up]
            tables.append((axis, points[:, axis], points))
        sizes = self._watched_sizes(np.concatenate([points for *_, points in tables]))
        sizes /= np.fmax.reduce(self._watched_sizes(self._near), initial=1)  # now in posterior sds
        ends = np.cumsum([len(points) for *_, points in tables])[:-1]
        logs = np.split(_log_power(sizes, self.watched_moments), ends)
        return [(axis, at, log) for (axis, at, _), log in zip(tables, logs, strict=True)]

    def emphasis(self, theta: Array) -> Array:
        """The log of how much more a point counts in some moment than it does in the mass."""
        middle, spread = self._middle
        with np.errstate(all="ignore"):
            result = _log_power(np.abs(self.values(theta) - middle) / spread, self.moments)
        for axis, places, logs in self._watched_emphasis:
            result = np.maximum(result, np.interp(theta[..., axis], places, logs))
        return result

    def log_counts(self, rule: Rule) -> Array:
        """The log of how much each node counts, in the mass or in some moment if that is more."""
        return rule.log_masses - rule.log_evidence + self.emphasis(rule.nodes)

    @cached_property
    def axes(self) -> Indices:
        """For each value, the one coordinate that it is a monotone function of, or else −1."""
        d, theta = self.integrand.dimension, self.peaks.theta[0]
        grid = theta + np.linspace(-2, 2, 17)[:, None] * self.reach.min(axis=0)
        anywhere = np.random.default_rng(0).permuted(grid, axis=0)
        full, result = self.values(anywhere), np.full(len(self.integrand.names), -1)
        for axis in range(d):
            alone = self.values(np.where(np.arange(d) == axis, anywhere, theta))
            steps = np.diff(alone[anywhere[:, axis].argsort()], axis=0)
            same = (np.abs(alone - full) <= 1e-9 * self._middle[1] + 1e-14 * np.abs(full)).all(0)
            result[same & ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))] = axis
        return result


def _leading(holds: Array) -> int:
    """How many entries hold before the first that does not."""
    return int(np.logical_and.accumulate(holds).sum())


def _log_power(sizes: Array, powers: Array | float) -> Array:
    """The largest log of size^power along the last axis, and at least 0."""
    result, powers = np.zeros(sizes.shape[:-1]), np.broadcast_to(powers, sizes.shape[-1])
    for power in np.unique(powers[powers > 0]):
        largest = reduce(np.fmax, np.moveaxis(sizes, -1, 0)[powers == power], 1.0)  # past any NaN
        result = np.maximum(result, power * np.log(np.minimum(largest, 1e300)))
    return result
