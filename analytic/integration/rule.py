"""A rule of integration, and how far two of them differ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ...problem.checks import Array, Indices
from .curves import Curve, each_column

MOST_ERROR = 0.003
"""In posterior sds. It is a fifth of the standard error of a mean of 4,000 draws."""

_MOST_SHAPE = 0.01  # the largest gap between two CDFs is a few times the gap in any average

FAR_OUT = 5.0
"""In sds. A tail like a Gaussian's has nothing that counts beyond this."""

DEEPEST = 600.0
"""A weight this far below the largest, in logs, is close to the least that float64 holds."""


class Proposal(Protocol):
    """A density that is close to the posterior, and easy to draw from."""

    def draw(self, size: int, rng: np.random.Generator) -> Array: ...
    def logpdf(self, theta: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Rule:
    """The integral of f(θ)·p(y, θ) is about the sum of f(nodes)·exp(log_masses).

    `heights` are log p(y, θ) at the nodes, and `lost` are points where float64 could not give it.
    `marginal` makes the curve of one coordinate, from that coordinate's number and the weights.
    A node that was drawn has a turn, from 0 to 1: its place in its own Sobol sequence.
    """

    nodes: Array
    log_masses: Array
    heights: Array
    lost: Array
    proposal: Proposal
    marginal: Callable[[int, Array], Curve]
    turns: Array | None = None

    @property
    def random(self) -> bool:
        """Whether the nodes were drawn from `proposal`, rather than laid out in order."""
        return self.turns is not None

    @cached_property
    def log_evidence(self) -> float:
        return float(special.logsumexp(self.log_masses))

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_masses - self.log_evidence)

    @cached_property
    def curves(self) -> tuple[Curve, ...]:
        return tuple(self.marginal(axis, self.weights) for axis in range(self.nodes.shape[1]))

    def scores(self, theta: Array) -> Array:
        return each_column(Curve.score, self.curves, theta)


class Rules(NamedTuple):
    """Two independent rules, and the `best` that can be made of them.

    If they differ by less than `goal`, in sds, finer ones would not repay their cost. Large
    random rules may have grown from the `half` of their points that came first.
    """

    best: Rule
    first: Rule
    second: Rule
    goal: float
    half: "Rules | None" = None


class Gap(NamedTuple):
    """How far two rules differ, in sds: in `moments` and evidence, and in the `shape` of CDFs."""

    moments: float
    shape: float

    def excess(self, goal: float) -> float:
        """Its ratio to the `goal`. CDFs are interpolated, so fewer digits are asked of them."""
        allowed = goal, min(max(10 * goal, 1e-3), _MOST_SHAPE)
        return float(np.max(np.divide(self, allowed)))

    def within(self, goal: float) -> bool:
        return self.excess(goal) <= 1

    def worst(self, other: "Gap") -> "Gap":
        return Gap(max(self.moments, other.moments), max(self.shape, other.shape))


def picked(sizes: Array, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """About `count` positions, picked in proportion to `sizes`, and the chance that each had."""
    chances = np.zeros(len(sizes))
    for _ in range(8):  # what is sure to be picked leaves more room for the rest
        sure = chances >= 1
        chances = np.where(sure, 1, sizes * (count - sure.sum()) / (sizes[~sure].sum() + 1e-300))
    chances, order = chances.clip(max=1), rng.permutation(len(sizes))
    some = order[np.diff(np.floor(np.r_[0, chances[order].cumsum()] + rng.random())) > 0]
    return some, chances[some]


class Mixture(NamedTuple):
    """Quantities that are N(mean, sd²) at each node of a rule. A value of θ has an sd of 0."""

    weights: Array
    mean: Array
    sd: Array

    def moments(self) -> Array:
        """A row of means and a row of variances. Those that do not exist come out as noise."""
        root = np.sqrt(self.weights)[:, None]  # taken inside the squares, which may overflow
        with np.errstate(all="ignore"):
            mean = self.weights @ self.mean
            parts = root * (self.mean - mean), root * self.sd
            return np.array([mean, sum(np.einsum("ij,ij->j", part, part) for part in parts)])

    def spread(self) -> Array:
        """About the mean absolute deviation, which exists whenever the mean does."""
        return self.weights @ np.hypot(self.mean - self.weights @ self.mean, self.sd)

    def cdf(self, x: Array) -> Array:
        return self.weights @ special.ndtr((x[..., None, :] - self.mean) / self.sd)


def moment_gaps(first: Mixture, second: Mixture, moments: Array | float, random: bool) -> Array:
    """For each quantity, how far its mean or its sd differs, in sds. `moments` of them exist.

    `random` nodes can agree by luck where a rare heavy weight matters. So the gap in θ's values is
    then no less than what the loss of one node would change in the two rules together.
    """
    (mean, variance), (other_mean, other_variance) = first.moments(), second.moments()
    sd = np.sqrt(variance)
    unit = sd if np.all(moments > 1) else np.where(moments > 1, sd, first.spread())
    unit = unit + 1e-9 * np.abs(mean) + 1e-300
    gaps = np.abs([mean - other_mean, sd - np.sqrt(other_variance)]) / unit
    for weights, values, _ in (first, second) if random else ():
        z = (values - mean) / unit
        changes = z, (z**2 - (sd / unit) ** 2) / 2
        gaps = np.maximum(gaps, [np.abs(weights * each.T).max(axis=1) / 2 for each in changes])
    gaps = np.where(moments > np.array([[0], [1]]), gaps, 0)
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(axis=0)


_ENOUGH_NODES = 9  # effective ones, whose sum is known to within a third


def tail_doubts(values: Mixture) -> Array:
    """For each of θ's values, the share of its sd that rests on a few nodes at the end of a tail.

    Where a proposal loses a thin ridge, both rules stop short, and so they agree. What they miss is
    then about as much as their last nodes hold.
    """
    mean, variance = values.moments()
    doubts = np.zeros(len(mean))
    for index, z in enumerate(((values.mean - mean) / np.sqrt(variance)).T):
        for side in z, -z:
            far = np.flatnonzero(side > FAR_OUT)
            inwards = far[np.argsort(-side[far])]
            shares = values.weights[inwards] * side[inwards] ** 2 / 2
            sums = shares.cumsum()
            known = sums**2 > _ENOUGH_NODES * (shares**2).cumsum()
            doubts[index] = max(doubts[index], sums[known].min(initial=shares.sum()))
    return doubts


_PER_PROBABILITY = 2.5  # near its middle, a Gaussian's quantile moves by √(2π) sds per unit of CDF


def cdf_gaps(first: Mixture, second: Mixture) -> Array:
    """For each Gaussian mixture, about how far its quantiles differ, in sds."""
    middle = first.weights.argmax()
    centre = np.median(first.mean[first.weights >= first.weights[middle] / 10], axis=0)
    unit = np.exp(first.weights @ np.log(np.hypot(first.mean - centre, first.sd).clip(1e-300)))
    x = centre + np.array([[-1.7], [-0.6], [0.4], [1.5]]) * unit
    gaps = _PER_PROBABILITY * np.abs(first.cdf(x) - second.cdf(x)).max(axis=0)
    return np.where(first.sd[middle] > 0, gaps, 0)


def curve_gap(first: Curve, second: Curve) -> float:
    """About how far the quantiles of two curves differ, in sds."""
    x = first.at_score(np.linspace(-2.5, 2.5, 11))
    return _PER_PROBABILITY * float(np.abs(first.cdf(x) - second.cdf(x)).max())
