"""Rules whose nodes are scrambled Sobol points, sent through a proposal."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from ...problem.checks import Array
from .curves import Curve, from_points
from .integrand import Integrand, or_nothing
from .proposal import Blend
from .rule import DEEPEST, Rule

_BLOCK = 4096  # points that are worked on together, whose arrays then stay in the cache


@dataclass(frozen=True, eq=False)
class _Block:
    """Points of one stratum, at these `places` in its sequence, with what `Blend.weighed` gives."""

    stratum: int
    places: Array
    theta: Array
    log_density: Array
    main_scores: Array
    main_share: Array

    @property
    def _z(self) -> Array:
        return np.r_[np.ones((1, len(self.theta))), self.main_scores]

    @cached_property
    def sums(self) -> tuple[Array, Array]:
        """Of the control variates, and of their products with each other. They are `main_share`
        times 1, times each score, and times each product of two scores."""
        z = self._z
        controls = np.concatenate([z[k:] * row for k, row in enumerate(z * self.main_share)])
        return controls.sum(axis=1), controls @ controls.T

    def combined(self, slopes: Array) -> Array:
        """At each point, the sum of the control variates times the upper triangle `slopes`."""
        z = self._z
        return np.einsum("ij,ij->j", slopes @ z, z) * self.main_share


class Sample:
    """Points from `blend`, with a Sobol sequence for each stratum. It grows by going on in them."""

    def __init__(self, integrand: Integrand, blend: Blend, rng: np.random.Generator) -> None:
        from scipy.stats import qmc  # half a second to import, which a lattice does without

        self._integrand, self._blend = integrand, blend
        self._sequences = [qmc.Sobol(integrand.dimension + 1, rng=rng) for _ in blend.strata]
        self._blocks: list[_Block] = []
        self._heights = np.empty(0)

    @np.errstate(all="ignore")  # far out, overflow is expected, and each thread must say so
    def rule(self, size: int) -> Rule:
        """The rule of about `size` points, which include those of any smaller rule before it."""
        counts = 2 ** np.log2(self._blend.strata * size).round().clip(4).astype(int)
        for stratum, count in enumerate(counts):
            self._draw(stratum, count)
        blocks = self._blocks
        theta = np.concatenate([block.theta for block in blocks])
        new = self._integrand.at(theta[len(self._heights) :])
        heights = self._heights = np.r_[self._heights, new]
        shares = np.concatenate(self._adjusted(self._blend.says / counts))
        log_density = np.concatenate([block.log_density for block in blocks])
        masses = or_nothing(heights + np.log(shares) - log_density)
        turns = np.concatenate([block.places / counts[block.stratum] for block in blocks])
        kept, lost = masses > masses.max() - DEEPEST, theta[np.isnan(heights)]
        marginal = partial(_marginal, nodes := theta[kept])
        return Rule(nodes, masses[kept], heights[kept], lost, self._blend, marginal, turns[kept])

    def _draw(self, stratum: int, count: int) -> None:
        """Go on until the stratum has `count` points."""
        sequence = self._sequences[stratum]
        while (start := sequence.num_generated) < count:
            cube = sequence.random(min(count - start, _BLOCK)) + 2.0**-31  # never at 0 or ½
            theta = self._blend.at(stratum, special.ndtri(cube))
            places = start + np.arange(len(theta)) + 0.5
            self._blocks.append(_Block(stratum, places, theta, *self._blend.weighed(theta)))

    def _adjusted(self, shares: Array) -> list[Array]:
        """For each block, its points' shares of the whole, from those of each stratum's points.

        They are adjusted a little, so that the points give the first two moments of the main
        stratum exactly. With these control variates, the error that is left comes only from how
        the posterior differs from that stratum.
        """
        identity = np.eye(self._integrand.dimension + 1)
        upper = np.triu_indices(len(identity))
        missing, gram = self._blend.says.max() * identity[upper], np.zeros((len(upper[0]),) * 2)
        for block in self._blocks:
            missing -= shares[block.stratum] * block.sums[0]
            gram += shares[block.stratum] * block.sums[1]
        slopes = np.zeros(identity.shape)
        slopes[upper] = np.linalg.solve(gram, missing)
        return [
            shares[block.stratum] * (1 + block.combined(slopes).clip(-0.5, 0.5))
            for block in self._blocks
        ]


def pooled(first: Rule, second: Rule) -> Rule:
    """The mean of two such rules."""
    both = [(r.nodes, r.log_masses, r.heights, r.lost, r.turns) for r in (first, second)]
    nodes, masses, heights, lost, turns = map(np.concatenate, zip(*both, strict=True))
    marginal = partial(_marginal, nodes)
    return Rule(nodes, masses - np.log(2), heights, lost, first.proposal, marginal, turns)


def _marginal(nodes: Array, axis: int, weights: Array) -> Curve:
    return from_points(nodes[:, axis], weights)
