"""From an integrand to the law of θ: refine two rules until they agree, or refuse."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from ...problem import InputError
from ...problem.checks import Array, listing
from ..plain.laws import KnownNoise
from ..protocols import Law
from .importance import MOST_POINTS, importance_rules
from .integrand import Integrand
from .lattice import lattice_rules
from .law import Integrated
from .lost import lost_share
from .peaks import Peaks, find_peaks
from .rule import MOST_ERROR, Gap, Rules, curve_gap, moment_gaps, picked, tail_doubts
from .stand_in import stand_in
from .survey import Survey
from .watching import fewest_nodes

_DEAR_GOAL = 1e-3  # in sds. Where every node is dear, no more digits are sought
_CHECKED = 8  # true points. A stand-in's own fit has shown more; these look where its moments lie
_REMEMBERED = 16  # nodes of each failed rule, which show any part that holds a tenth of its mass


@np.errstate(all="ignore")  # far out, overflow is expected, and NaN is dealt with
def integrate(integrand: Integrand) -> Law:
    """The posterior of θ, with its evidence and the estimated error of both.

    Raises InputError if the posterior is improper, or if the error stays above `MOST_ERROR`.
    """
    if integrand.dimension == 0:
        log_evidence = integrand.log_joint(np.empty((1, 0)))[0]
        return KnownNoise(partial(np.full_like, fill_value=log_evidence), 1.0, 1.0)
    peaks = find_peaks(integrand)
    if integrand.dear and (law := _by_stand_in(integrand, peaks)):
        return law
    return _refined(Survey.of(integrand, peaks))


def _by_stand_in(integrand: Integrand, peaks: Peaks) -> Integrated | None:
    """The law of a stand-in, if there is one and the true density bears it out at fresh points."""
    if (cheap := stand_in(integrand, peaks)) is None:
        return None
    survey = Survey.around(replace(integrand, log_joint=cheap), peaks)
    if np.min(survey.moments, initial=np.min(survey.watched_moments)) < 2:
        return None  # only the true tails can tell that a moment does not exist
    try:
        law = _refined(survey)
    except InputError:
        return None
    rule, rng = law.rule, np.random.default_rng(0)
    some = picked(np.exp(survey.log_counts(rule)), _CHECKED, rng)[0]
    missed = np.sqrt(np.mean((integrand.at(rule.nodes[some]) - rule.heights[some]) ** 2))
    error = law.error + max(float(missed), cheap.error)
    return replace(law, integrand=integrand, error=error) if error <= MOST_ERROR else None


def _refined(survey: Survey) -> Integrated:
    """The law from the first pair of rules that agree, and that miss nothing an earlier one saw."""
    integrand, rng, seen = survey.integrand, np.random.default_rng(0), []
    least, blame, rule = np.inf, np.ones(len(integrand.names), bool), None
    for rules in itertools.chain(lattice_rules(survey), importance_rules(survey)):
        (gap, each), rule = _own_gap(survey, rules), rules.best
        law = _settled(survey, rules, gap) if gap.moments <= MOST_ERROR else None
        if law and not (rule.random and seen and law.unseen(np.concatenate(seen)) > MOST_ERROR):
            return law
        seen.append(rule.nodes[picked(rule.weights, _REMEMBERED, rng)[0]])
        if gap.moments < least:
            least, blame = gap.moments, each >= each.max(initial=0) / 3
        # A gap falls no faster than the points grow. Once the proposal has had some time to
        # adapt, that shows whether the last pair of rules could close it.
        growth = MOST_POINTS / len(rule.nodes)
        if rule.random and growth < 10 and least > MOST_ERROR * growth:
            break
    if rule is not None:
        lost_share(survey, rule)  # which raises, if that is the cause
    causes = "several modes, " * (len(survey.peaks.height) > 1) + "a funnel, a curved ridge"
    causes += " or a heavy tail" + ", or be improper" * (not integrand.proper)
    raise InputError(
        f"the integral over {listing(integrand.labels)} does not settle to {MOST_ERROR} sd, least "
        f"of all in {listing(np.array(integrand.names)[blame], 4)}: the posterior may have "
        f"{causes}; narrow the priors, or restate those variables"
    )


def _settled(survey: Survey, rules: Rules, gap: Gap) -> Integrated | None:
    """The law, if the rules meet their goal both in θ and in the watched quantities."""
    integrand, lost = survey.integrand, lost_share(survey, rules.best)
    goal = max(rules.goal, lost, integrand.enough, _DEAR_GOAL * integrand.dear)
    if not gap.within(goal):
        return None
    (nodes, weights), watched = fewest_nodes(survey, rules._replace(goal=goal))
    if not watched.within(goal):
        return None
    error = max(gap.moments, watched.moments, lost)
    return Integrated(integrand, survey, rules.best, nodes, weights, error)


def _own_gap(survey: Survey, rules: Rules) -> tuple[Gap, Array]:
    """The gap in the evidence and in θ's own values, and the gap in each value's moments."""
    best, first, second, *_ = rules
    each = moment_gaps(survey.weighted(first), survey.weighted(second), survey.moments, best.random)
    if best.random and each.max(initial=0) <= MOST_ERROR:
        doubts = tail_doubts(survey.weighted(best))
        each = np.maximum(each, np.where(survey.moments > 1, doubts, 0))
    moments = max(each.max(initial=0), abs(first.log_evidence - second.log_evidence))
    if moments > MOST_ERROR:
        return Gap(moments, np.inf), each
    return Gap(moments, max(map(curve_gap, first.curves, second.curves))), each
