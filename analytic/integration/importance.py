"""Adaptive importance sampling, for what a lattice cannot afford."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import special

from ...problem.checks import Array
from .proposal import Blend, Part, effective
from .rule import MOST_ERROR, Rule, Rules, picked
from .sobol import Sample, pooled
from .survey import Survey

MOST_POINTS = 11 * 2**16
"""In the last pair of rules. In twelve dimensions they take some 300 MB."""

_FIRST_POINTS = 11 * 2**8  # in the first pair; `Blend` shares them out in elevenths
_TRAINED = 4 * _FIRST_POINTS  # a good proposal gains little from a fit to more points than this
_MANY_POINTS = 30_000  # by then the time counts, and the largest error that is allowed will do
_MOST_ROUNDS = 24  # a proposal that still improves after so many is chasing something endless
_MOST_ADDED = 3  # parts, each of which adds to the cost of every point
_MOST_FITTED = 16_384  # points that a proposal is fitted to, which fix its 400 numbers well
_GOOD = 0.4  # a share of effective points. The guards in `Blend` leave at most about 0.7
_HEAVY = 30  # a node that counts as much as so many lies where the proposal is too thin
_STRESS = 0.2  # the share of a proposal that goes to what counts in the moments, not in the mass


def importance_rules(survey: Survey) -> Iterator[Rules]:
    """Pairs of rules, each from a proposal that imitates the pair before.

    The second of a pair has points of its own, and reaches further out. The rules stay small for
    as long as the proposal improves quickly. Once it is good it is kept, and so are its points.
    """
    integrand, rng = survey.integrand, np.random.default_rng(0)
    blend, size, last = _laplace(survey), _FIRST_POINTS, 0.0
    most_parts, pair, half = len(blend.parts) + _MOST_ADDED, (), None
    for turn in range(_MOST_ROUNDS):
        wider = replace(blend, width=1.3 * blend.width)
        pair = pair or (Sample(integrand, blend, rng), Sample(integrand, wider, rng))
        first, second = _rules(pair, size // 2, integrand.concurrent)
        if min(len(first.nodes), len(second.nodes)) < 50:  # too few to learn anything from
            return
        best = pooled(first, second)
        goal = MOST_ERROR if size > _MANY_POINTS else 2e-3 if integrand.dimension > 3 else 1e-3
        rules = Rules(best, first, second, goal)
        yield rules._replace(half=half)

        weights = _stressed(survey, best)
        efficiency = effective(weights) / size
        # While hardly any points count, that share is mostly noise, so it is given three rounds.
        stalled = efficiency < 1.3 * last and (efficiency > 0.02 or turn % 3 == 2)
        thin = efficiency < _GOOD or (size > _TRAINED and weights.max() * size > _HEAVY)
        if thin or size <= _TRAINED:
            theta, weights = _aim(best.nodes, weights, rng)
            if stalled and thin and len(blend.parts) < most_parts:
                # A point's weight is large where the proposal was too thin, and its square more so.
                blend = blend.extended(theta, _tempered(weights**2, 10 * theta.shape[1]))
            # An order of the coordinates that few points chose is tried again before it is kept.
            reorder = (last > 0 and efficiency < _GOOD) or (size == _TRAINED and blend.reordered)
            blend = blend.refitted(theta, weights, reorder)
            pair = ()
        half = rules if pair and size > _MANY_POINTS else None
        if efficiency > _GOOD and size == _FIRST_POINTS:
            size = _TRAINED  # fewer seldom reach the goal
        elif stalled or last > _GOOD or pair:
            size *= 2
        if size > MOST_POINTS:
            return
        last = max(last, efficiency)


def _rules(pair: tuple[Sample, Sample], size: int, concurrent: bool) -> tuple[Rule, Rule]:
    """The two share nothing, and NumPy lets go of Python's lock for most of their work."""
    if not concurrent:
        return pair[0].rule(size), pair[1].rule(size)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(pair[1].rule, size)
        return pair[0].rule(size), second.result()


def _laplace(survey: Survey) -> Blend:
    """Laplace's approximation, but wider, and with a say for every mode."""
    peaks = survey.cores
    parts = tuple(map(Part.gaussian, peaks.theta, 1.1 * peaks.root))
    shares = special.softmax(peaks.log_mass) + 0.1
    return Blend(parts, shares / shares.sum(), 2.0)


def _stressed(survey: Survey, rule: Rule) -> Array:
    """How much each node counts: mostly in the mass, and partly in the moments."""
    in_moments = special.softmax(survey.log_counts(rule))
    return (1 - _STRESS) * rule.weights + _STRESS * in_moments


def _aim(nodes: Array, weights: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The weighted points to imitate, which are no more than a fit needs."""
    weights = _tempered(weights, 20 * nodes.shape[1])
    if len(weights) <= 2 * _MOST_FITTED:
        return nodes, weights
    some, chances = picked(weights, _MOST_FITTED, rng)
    return nodes[some], weights[some] / chances


def _tempered(weights: Array, count: int) -> Array:
    """The weights, evened out until at least `count` points have a say."""
    for _ in range(30):
        if effective(weights) > min(count, len(weights) / 4):
            break
        weights = weights**0.8
    return weights / weights.sum()
