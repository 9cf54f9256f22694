"""A density that imitates weighted points, and that is easy to draw from.

It is a mixture of parts. Each part makes its coordinates one after another from independent normal
scores, and lets the centre and the spread of each depend on those before it. So one part can follow
a funnel or a curved ridge.

The numbers here, such as limits on slopes and steps, only keep the fit stable. Each point is
weighted by the true density over this one, so a poor imitation costs points and shows in the error.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from ...problem.checks import Array, Indices
from ..mixture import LOG_2PI, log_student
from .rule import picked

_SCORES = np.linspace(-16, 16, 641)  # a shape is a table over these; no normal draw gets further
_KNOTS = np.linspace(-2.8, 2.8, 8)  # the normal scores at which a shape follows the points
_FEW = 100  # effective points; fewer show only a mean and a covariance
_FOR_ORDER = 4096  # points, on which the orders of the coordinates are tried
_CHANCE = 0.02  # by which their mean log densities then differ, if they are equally good
_SEEN = 2.3  # a score. The outermost 1% of the points are too few to show where a ridge goes
_CALM = 12.0  # Student's degrees of freedom in a fit, so that a few far points do not set it


def effective(weights: Array) -> float:
    """Kish's effective number of points."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


class _Earlier:
    """What a coordinate's centre and its log spread may depend on: functions of earlier ones."""

    def __init__(self, count: int, dimension: int) -> None:
        self._rows, self._axes = np.empty((2, 1 + 3 * dimension, count)), 0
        self._rows[:, 0] = 1

    def add(self, x: Array, score: Array) -> None:
        """In models, a ridge bends with x² and a funnel widens with x itself. The score serves
        where x has a long tail, along which the dependence levels off."""
        near, z, k = x.clip(-8, 8), score.clip(-6, 6), self._axes
        self._rows[0, 1 + 3 * k : 4 + 3 * k] = x, z, (near**2 - 1) / 2
        self._rows[1, 1 + 2 * k : 3 + 2 * k] = near, np.sqrt(1 + z**2) - 1.35  # whose mean is 0
        self._axes += 1

    @property
    def for_centre(self) -> Array:
        return self._rows[0, : 1 + 3 * self._axes]

    @property
    def for_spread(self) -> Array:
        return self._rows[1, : 1 + 2 * self._axes]


class Step(NamedTuple):
    """One coordinate: x = centre + spread·shape(z), for a normal score z.

    `centre` and `log_spread` are coefficients on `_Earlier`, and `shape` is a table over `_SCORES`.
    `seen` is the range of the centres at the points that it was fitted to.
    """

    centre: Array
    log_spread: Array
    shape: Array
    seen: tuple[float, float]

    def _placed(self, earlier: _Earlier) -> tuple[Array, Array]:
        """The centre and the spread. Past those that were `seen`, a centre is only a guess at how a
        ridge goes on, so the spread grows. Else no point might show that the guess is wrong."""
        centre = self.centre @ earlier.for_centre
        guessed = centre - centre.clip(*self.seen)
        return centre, np.sqrt(np.exp(2 * self.log_spread @ earlier.for_spread) + guessed**2)

    def at(self, earlier: _Earlier, score: Array) -> Array:
        centre, spread = self._placed(earlier)
        return centre + spread * self._shaped(score)

    def _shaped(self, score: Array) -> Array:
        """As `np.interp`, but the table is evenly spaced, which spares the search."""
        place = (score - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        cell = place.astype(np.intp).clip(0, len(_SCORES) - 2)
        return self.shape[cell] + (place - cell) * np.diff(self.shape)[cell]

    def score(self, earlier: _Earlier, x: Array) -> tuple[Array, Array]:
        """The inverse of `at`, and the log of its slope."""
        centre, spread = self._placed(earlier)
        rest = (x - centre) / spread
        slopes = np.diff(_SCORES) / np.diff(self.shape)
        cell = np.searchsorted(self.shape[1:-1], rest)
        score = _SCORES[cell] + (rest - self.shape[cell]) * slopes[cell]
        return score, np.log(slopes[cell] / spread)

    @classmethod
    def fitted(cls, earlier: _Earlier, x: Array, weights: Array) -> "Step":
        """By Fisher scoring on Student's likelihood. `x` has a variance of about 1."""
        A, B, penalty = earlier.for_centre, earlier.for_spread, 4 / effective(weights)

        def regressed(rows: Array, on: Array, weights: Array) -> Array:
            gram = rows * weights @ rows.T
            ridge = penalty * np.diag(gram.diagonal() * (np.arange(len(rows)) > 0)) + 1e-300
            return np.linalg.solve(gram + ridge, rows @ (weights * on))

        centre, log_spread, rest = np.zeros(len(A)), np.zeros(len(B)), x
        for _ in range(8):
            calm = (_CALM + 1) / (_CALM + rest**2)
            change = regressed(B, (calm * rest**2 - 1) * 0.6, weights)
            log_spread = log_spread + change / max(1, np.abs(change).max())
            precision = np.exp(-log_spread @ B)
            centre = regressed(A, x, weights * calm * precision**2)
            rest = (x - centre @ A) * precision
            if np.abs(change).max() < 0.03:
                break
        low, high = _quantiles(centre @ A, weights, np.array([-_SEEN, _SEEN]))
        return cls(centre, log_spread, _shape(rest, weights), (low, high))


def _quantiles(x: Array, weights: Array, scores: Array) -> Array:
    order = x.argsort()
    below = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    return np.interp(special.ndtr(scores), below, x[order])


def _shape(x: Array, weights: Array) -> Array:
    """A smooth rising table over `_SCORES` that passes near the quantiles of `x`."""
    quantiles = _quantiles(x, weights, _KNOTS)
    slopes = np.log((np.diff(quantiles) / np.diff(_KNOTS)).clip(1e-2, 1e3))
    # One heavy point can hold two of the outer knots, which must not pass for the end of a tail.
    for outwards in slopes[2::-1], slopes[-3:]:
        outwards[:] = np.maximum.accumulate(outwards)
    middles, cells = (_KNOTS[1:] + _KNOTS[:-1]) / 2, (_SCORES[1:] + _SCORES[:-1]) / 2
    # Past the knots the slope goes on growing, so the tails are heavier than those that were seen.
    low, high = (np.clip((slopes[k] - slopes[j]) / 0.8, 0.1, 1.2) for k, j in ((0, 1), (-1, -2)))
    beyond = low * (middles[0] - cells).clip(0, 6) + high * (cells - middles[-1]).clip(0, 6)
    rises = np.exp(np.interp(cells, middles, slopes) + beyond) * np.diff(_SCORES)
    table = np.r_[0, rises.cumsum()]
    return table + np.mean((quantiles - np.interp(_KNOTS, _SCORES, table))[2:-2])


@dataclass(frozen=True, eq=False)
class Part:
    """θ[order] = centre + lower·x. The `steps` make x; with none it is standard normal."""

    order: Indices
    centre: Array
    lower: Array
    steps: tuple[Step, ...] = ()

    @classmethod
    def gaussian(cls, centre: Array, root: Array, order: Indices | None = None) -> "Part":
        """N(centre, root·rootᵀ)."""
        order = np.arange(len(centre)) if order is None else order
        return cls(order, centre[order], np.linalg.qr(root[order].T, mode="r").T)

    def placed(self, x: Array) -> Array:
        return (self.centre + x @ self.lower.T)[:, self.order.argsort()]

    def white(self, theta: Array) -> Array:
        """The inverse of `placed`."""
        apart = (theta[:, self.order] - self.centre).T
        return solve_triangular(self.lower, apart, lower=True, check_finite=False).T

    @property
    def log_volume(self) -> float:
        return float(np.log(np.abs(self.lower.diagonal())).sum())

    def at(self, scores: Array) -> Array:
        x, earlier = scores.T.copy(), _Earlier(*scores.shape)
        for axis, step in enumerate(self.steps):
            x[axis] = step.at(earlier, scores[:, axis])
            earlier.add(x[axis], scores[:, axis])
        return self.placed(x.T)

    def scores(self, theta: Array) -> tuple[Array, Array]:
        """The inverse of `at`, with a row for each coordinate, and the log of its Jacobian."""
        x, earlier = self.white(theta).T, _Earlier(*theta.shape)
        scores, log_slope = x.copy(), np.full(len(theta), -self.log_volume)
        for axis, step in enumerate(self.steps):
            scores[axis], own = step.score(earlier, x[axis])
            earlier.add(x[axis], scores[axis])
            log_slope += own
        return scores, log_slope

    def refitted(self, theta: Array, weights: Array, reorder: bool = False) -> "Part":
        """The part that imitates these points. With `reorder`, the best of a few orders."""
        used = weights > 1e-3 * (weights @ weights) / weights.sum()  # a thousandth of a typical one
        theta, weights = theta[used], weights[used] / weights[used].sum()
        order = self._best_order(theta, weights) if reorder else self.order
        return self._fitted(theta, weights, order)

    def _best_order(self, theta: Array, weights: Array) -> Indices:
        """Of a few orders of the coordinates, the one whose fit suits the points best."""
        # What depends on another coordinate tends to have the heavier tails, and so to go last.
        squares = (theta - weights @ theta) ** 2
        by_tails = np.argsort(weights @ squares**2 / (weights @ squares) ** 2)
        natural = np.arange(len(self.order))
        orders = np.unique([self.order, by_tails, natural, natural[::-1]], axis=0)
        some, chances = picked(weights, _FOR_ORDER, np.random.default_rng(0))
        theta, weights = theta[some], weights[some] / chances

        def likelihood(order: Indices) -> float:
            scores, log_slope = self._fitted(theta, weights, order).scores(theta)
            return float(weights @ (log_slope - (scores**2).sum(axis=0).clip(max=200) / 2))

        # A model's own order has the parents first. Another must beat it by more than chance.
        return max(orders, key=lambda order: likelihood(order) + _CHANCE * all(order == natural))

    def _fitted(self, theta: Array, weights: Array, order: Indices) -> "Part":
        x, d, count = self.white(theta), len(order), effective(weights)
        calm = weights / (_CALM + d + np.vecdot(x, x) / max(1, np.median(np.vecdot(x, x)) / d))
        calm /= calm.sum()
        mean = calm @ x
        # A little of the old covariance keeps the new one regular, however few points count.
        covariance = (x - mean).T * calm @ (x - mean) + 0.1 * d / count * np.eye(d)
        root = (self.lower @ np.linalg.cholesky(covariance))[self.order.argsort()]
        part = Part.gaussian(self.placed(mean[None])[0], root, order)
        if count < _FEW:
            return part
        steps, earlier = [], _Earlier(*theta.shape)
        for row in part.white(theta).T:
            steps.append(Step.fitted(earlier, row, weights))
            earlier.add(row, steps[-1].score(earlier, row)[0])
        return replace(part, steps=tuple(steps))


_PLAIN, _WIDE, _FAR = 8 / 11, 2 / 11, 1 / 11  # in powers of two, as Sobol's points come
_GUARDS_SAY = 0.2  # of their share of the points; it took a quarter off the error in most trials


def _log_sum(terms: Array) -> Array:
    largest = terms.max(axis=0)
    return largest + np.log(np.exp(terms - largest).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Blend:
    """A mixture of `parts` in proportion to `shares`, with two guards against a fit too thin.

    Some of each part's scores are multiplied by `width`. And some points come from a Cauchy
    density around the first part, which reaches a hundred sds and more. This bounds the weights,
    and is known as defensive importance sampling.
    """

    parts: tuple[Part, ...]
    shares: Array
    width: float = 1.5

    @property
    def strata(self) -> Array:
        """The share of each kind of point: each part's plain ones, its wide ones, and the far."""
        return np.r_[_PLAIN * self.shares, _WIDE * self.shares, _FAR]

    @property
    def reordered(self) -> bool:
        return any((np.diff(part.order) < 0).any() for part in self.parts)

    @property
    def _widths(self) -> tuple[float, float]:
        """Of the plain points and of the wide ones.

        Even the plain ones reach a little further than the fit. That costs a twentieth of them, but
        the weights then fall off in the tails, and Sobol's points gain far more from that.
        """
        return 1 + 0.15 / np.sqrt(len(self.parts[0].order)), self.width

    def at(self, stratum: int, normals: Array) -> Array:
        """The points of a stratum, from rows of standard normals with one entry to spare."""
        kind, part = divmod(stratum, len(self.parts))
        if kind == 2:
            return self.parts[0].placed(normals[:, :-1] / np.abs(normals[:, -1:]))
        return self.parts[part].at(normals[:, :-1] * self._widths[kind])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        which = rng.choice(len(self.strata), size, p=self.strata)
        normals = rng.standard_normal((size, len(self.parts[0].order) + 1))
        for stratum in np.unique(which):
            normals[which == stratum, :-1] = self.at(stratum, normals[which == stratum])
        return normals[:, :-1]

    def _log_terms(self, scored: list[tuple[Array, Array]]) -> Array:
        """From each part's `scores`, the log of its plain and its wide stratum's density."""
        d = len(self.parts[0].order)
        squares = np.array([(scores**2).sum(axis=0) for scores, _ in scored])
        rest = np.array([slope for _, slope in scored]) + np.log(self.shares)[:, None]
        kinds = zip((_PLAIN, _WIDE), self._widths, strict=True)
        terms = [np.log(share / width**d) - squares / (2 * width**2) for share, width in kinds]
        return np.array(terms) + rest - d * LOG_2PI / 2

    def _log_strata(self, theta: Array, scored: list[tuple[Array, Array]]) -> Array:
        """The log of each stratum's density times its share, with a row for each."""
        first, x = self.parts[0], self.parts[0].white(theta)
        far = np.log(_FAR) + log_student(np.vecdot(x, x), 1, x.shape[1]) - first.log_volume
        return np.vstack([*self._log_terms(scored), far])

    def logpdf(self, theta: Array) -> Array:
        return _log_sum(self._log_strata(theta, [part.scores(theta) for part in self.parts]))

    @property
    def says(self) -> Array:
        """How the strata divide the integral where their densities are equal.

        Any division is right on average. The guards' points are few where the plain ones are many,
        so they would add more noise there than their share repays.
        """
        return np.r_[_PLAIN * self.shares, _GUARDS_SAY * self.strata[len(self.parts) :]]

    def weighed(self, theta: Array) -> tuple[Array, Array, Array]:
        """The log of the strata's densities, summed by their `says`. Then the points' scores in
        the stratum with the largest say, and its part of that sum."""
        scored, main = [part.scores(theta) for part in self.parts], int(self.shares.argmax())
        terms = self._log_strata(theta, scored) + np.log(self.says / self.strata)[:, None]
        log_density = _log_sum(terms)
        scores = (scored[main][0] / self._widths[0]).clip(-9, 9)
        return log_density, scores, np.exp(terms[main] - log_density)

    def refitted(self, theta: Array, weights: Array, reorder: bool) -> "Blend":
        """A step or two of the EM algorithm. A part that owns next to nothing stays as it is."""
        blend = self
        for step in range(min(len(self.parts), 2)):
            terms = blend._log_terms([part.scores(theta) for part in blend.parts])
            owned = np.nan_to_num(special.softmax(np.logaddexp(*terms), axis=0)) * weights
            parts = [
                part.refitted(theta, own, reorder and step == 0)
                if own.any() and effective(own) > 2 * theta.shape[1]
                else part
                for part, own in zip(blend.parts, owned, strict=True)
            ]
            shares = (owned.sum(axis=1) / owned.sum()).clip(0.02)
            blend = Blend(tuple(parts), shares / shares.sum())
        return blend

    def extended(self, theta: Array, weights: Array) -> "Blend":
        """With one more part, which imitates these points."""
        part = self.parts[0].refitted(theta, weights)
        return Blend((*self.parts, part), np.r_[0.75 * self.shares, 0.25])
