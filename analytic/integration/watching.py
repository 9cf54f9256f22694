"""The fewest nodes of a rule that serve the watched quantities, which are Gaussian given θ."""

import numpy as np

from ...problem.checks import Indices
from .rule import Gap, Mixture, Rule, Rules, cdf_gaps, moment_gaps
from .survey import Survey
from .thinning import Nodes, Thinner, plans


def fewest_nodes(survey: Survey, rules: Rules) -> tuple[Nodes, Gap]:
    """Those nodes, and the gap in the watched quantities."""
    if survey.integrand.watched is None:
        return _taken(rules.best, _counting(survey, rules.best, rules.goal)), Gap(0, 0)
    thin = _thinned(survey, rules) if survey.integrand.worth_thinning else None
    return thin or _halved(survey, rules) or _whole(survey, rules)


def _thinned(survey: Survey, rules: Rules) -> tuple[Nodes, Gap] | None:
    """Two thinnings of the best rule show what thinning costs. One of the second rule then shows
    what the rules themselves are worth. None if no thinning would save enough."""
    best, _, second, goal, _ = rules
    # Thinning should add little to the error, and a lattice is far better than its gap says.
    allowed = goal if survey.integrand.dear else goal / 2 if best.random else goal / 5
    thinner, needed = None, 0.0
    for degree, size in plans(survey.integrand.dimension):
        if size > len(best.nodes) / 2:
            break
        if thinner is None or thinner.degree != degree:
            thinner = Thinner(survey, best, degree)
        elif best.random and size < needed:
            continue
        if not (thin := thinner.thinned(size, 0)) or not (again := thinner.thinned(size, 1)):
            continue
        mixture = _watched(survey, thin)
        own = _gap(survey, mixture, _watched(survey, again))
        if not own.within(allowed):
            needed = size * own.excess(allowed)  # since a gap falls no faster than the points grow
            continue
        if survey.integrand.dear:
            return thin, own
        other = 2 * size < len(second.nodes) and Thinner(survey, second, degree).thinned(size, 2)
        against = _watched(survey, other or _taken(second, _counting(survey, second, goal)))
        return thin, own.worst(_gap(survey, mixture, against))
    return None


def _halved(survey: Survey, rules: Rules) -> tuple[Nodes, Gap] | None:
    """The first half of the points, if they serve. θ's own tails often take more than these do."""
    if rules.half is None:
        return None
    values = survey.weighted(rules.best), survey.weighted(rules.half.best)
    if not (moment_gaps(*values, survey.moments, random=False) <= rules.goal).all():
        return None  # the later points found mass, which may count here too
    nodes, gap = _whole(survey, rules.half)
    return (nodes, gap) if gap.within(rules.goal / 2) else None


def _whole(survey: Survey, rules: Rules) -> tuple[Nodes, Gap]:
    best, first, second, goal, _ = rules
    kept = _counting(survey, best, goal)
    nodes = _taken(best, kept)
    if not best.random:
        against = _watched(survey, _taken(second, _counting(survey, second, goal)))
        return nodes, _gap(survey, _watched(survey, nodes), against)
    # The nodes of the second rule are the last of the best one's.
    mixture, own = _watched(survey, nodes), slice(kept.searchsorted(len(first.nodes)), None)
    weights, mean, sd = (part[own] for part in mixture)
    return nodes, _gap(survey, mixture, Mixture(weights / weights.sum(), mean, sd))


def _counting(survey: Survey, rule: Rule, goal: float) -> Indices:
    """All the nodes, but for those that together count a hundredth of `goal` in any moment."""
    counts = survey.log_counts(rule)
    order = counts.argsort()
    return np.sort(order[np.exp(counts[order].clip(max=0)).cumsum() > goal / 100])


def _taken(rule: Rule, which: Indices) -> Nodes:
    return rule.nodes[which], rule.weights[which] / rule.weights[which].sum()


def _watched(survey: Survey, thin: Nodes) -> Mixture:
    assert survey.integrand.watched is not None
    return Mixture(thin[1], *survey.integrand.watched(thin[0]))


def _gap(survey: Survey, first: Mixture, second: Mixture) -> Gap:
    moments = moment_gaps(first, second, survey.watched_moments, random=False)
    return Gap(float(moments.max(initial=0)), float(cdf_gaps(first, second).max(initial=0)))
