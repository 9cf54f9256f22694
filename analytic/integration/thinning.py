"""A rule of few nodes that integrates polynomials exactly as a large rule does.

Some nodes are picked, and their weights are raked until the polynomials' integrals are right
(Deville and Särndal's calibration, 1992). Whatever is smooth in θ is then nearly right too.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...problem.checks import Array, Indices
from .rule import FAR_OUT, Rule, picked
from .survey import Survey

type Nodes = tuple[Array, Array]
"""Nodes, and their weights."""

_MOST_TERMS = 220  # raking costs the square of this for each node
_MINIMAL = 60  # up to so many polynomials, it is quick to keep only one node for each
_HEAVY = 0.02  # a share of a variance that lies far out. A half-normal's is a fifth of this
_BLOCK = 8192


def plans(dimension: int) -> Iterator[tuple[int, int]]:
    """Ever larger pairs of a degree and a number of nodes to pick."""
    degree, size = 2, 0
    for higher in (2, 3, 5, 7, 9):
        if higher == 2 or math.comb(dimension + higher, higher) <= _MOST_TERMS:
            degree, size = higher, 10 * math.comb(dimension + higher, higher)
            yield degree, size
    while size < 20_000:
        size *= 3
        yield degree, size


def exponents(dimension: int, degree: int) -> Indices:
    """A row of exponents for each product of coordinates up to `degree`."""
    picks = itertools.combinations_with_replacement(range(dimension + 1), degree)
    return np.array([np.bincount(pick, minlength=dimension + 1)[1:] for pick in picks])


@dataclass(frozen=True, eq=False)
class Thinner:
    """Thins `rule`, keeping the integrals of polynomials up to `degree` in θ's normal scores."""

    survey: Survey
    rule: Rule
    degree: int

    @cached_property
    def _scores(self) -> Array:
        return self.rule.scores(self.rule.nodes).clip(-7, 7)

    @cached_property
    def _powers(self) -> Indices:
        """A row of exponents for each polynomial."""
        d = self._scores.shape[1]
        powers = exponents(d, self.degree)
        if d > 4:  # the degree is low there, and each coordinate's own powers are cheap
            powers = np.r_[powers, *(k * np.eye(d, dtype=int) for k in range(self.degree + 1, 6))]
        return powers

    @cached_property
    def _heavy(self) -> Array:
        """Rows for each value of θ whose tail no polynomial in its score can follow: itself and its
        square, standardised. The Gaussian quantities' means and variances grow like those."""
        weighted = self.survey.weighted(self.rule)
        mean, variance = weighted.moments()
        z = ((weighted.mean - mean) / np.sqrt(variance))[:, self.survey.moments > 1]
        z = z.T[self.rule.weights @ (z**2 * (np.abs(z) > FAR_OUT)) > _HEAVY]
        return np.r_[z, z**2]

    def _terms(self, which: Indices | slice) -> Array:
        """At the nodes `which`: a row for each product of orthonormal Hermite polynomials, and then
        the `_heavy` rows."""
        z, top = self._scores[which].T, int(self._powers.max())
        norms = np.sqrt([math.factorial(k) for k in range(top + 1)])
        each = np.moveaxis(np.polynomial.hermite_e.hermevander(z, top) / norms, -1, 1).copy()
        terms = np.ones((len(self._powers), z.shape[1]))
        for row, powers in zip(terms, self._powers, strict=True):
            for axis in np.flatnonzero(powers):
                row *= each[axis, powers[axis]]
        return np.r_[terms, self._heavy[:, which]]

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        """The terms' integrals, and how much each node matters to a polynomial or to a moment."""
        rule, count, totals, sizes = self.rule, len(self._powers), [], []
        for start in range(0, len(rule.nodes), _BLOCK):
            terms = self._terms(block := slice(start, start + _BLOCK))
            totals.append(terms @ rule.weights[block])
            sizes.append(np.einsum("ij,ij->j", terms[:count], terms[:count]) / count)
        stressed = special.softmax(self.survey.log_counts(rule))
        return np.sum(totals, axis=0), rule.weights * (1 + np.concatenate(sizes)) + stressed

    def _picked(self, size: int, attempt: int) -> tuple[Indices, Array]:
        """About `size` nodes and the chance that each had. Each `attempt` picks afresh."""
        matters, turns = self._targets[1], self.rule.turns
        if turns is None:
            return picked(matters, size, np.random.default_rng(attempt))
        # A run of 2^k Sobol points is far more even than so many random ones.
        share = size / len(matters) * (matters / matters.mean()).clip(1)
        chances = 2 ** np.floor(np.log2(share)).clip(max=0)
        some = np.flatnonzero((turns - attempt * chances) % 1 < chances)
        return some, chances[some]

    def thinned(self, size: int, attempt: int) -> Nodes | None:
        """About `size` nodes or fewer, or None if no positive weights were found for them."""
        some, chances = self._picked(size, attempt)
        terms = self._terms(some)
        weights = _raked(terms, self.rule.weights[some] / chances, self._targets[0])
        if weights is None:
            return None
        if len(terms) <= _MINIMAL and size <= 10 * len(terms) and not len(self.survey.tails.drop):
            weights = _fewest(terms, weights)
        kept = weights > 0
        return self.rule.nodes[some[kept]], weights[kept] / weights.sum()


def _raked(terms: Array, weights: Array, totals: Array) -> Array | None:
    """The weights nearest in entropy for which terms·weights = totals, by Newton's method."""
    for _ in range(25):
        missing = totals - terms @ weights
        if np.abs(missing).max() < 1e-10:
            return weights
        scaled = terms * np.sqrt(weights)
        gram = scaled @ scaled.T
        change = np.linalg.solve(gram + 1e-13 * np.eye(len(gram)), missing) @ terms
        weights = weights * np.exp(change / max(1, change.max() / 2))
    return None


def _fewest(terms: Array, weights: Array) -> Array:
    """Weights with the same sums and no more nodes than terms, as in Carathéodory's theorem."""
    weights, count = weights.copy(), len(terms)
    while len(held := np.flatnonzero(weights > 0)[: 2 * count]) > count:
        own = weights[held]
        free = np.linalg.svd(terms[:, held] * own)[2][count:] * own  # moves that change no sum
        for index, move in enumerate(free):
            gone = np.divide(np.abs(move), own, out=np.zeros(len(own)), where=own > 0).argmax()
            own = (own - move * (own[gone] / move[gone])).clip(0)
            free[index + 1 :] -= np.outer(free[index + 1 :, gone] / move[gone], move)
            own[gone] = free[index + 1 :, gone] = 0
        weights[held] = own
    return weights
