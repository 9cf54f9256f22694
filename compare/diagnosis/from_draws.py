"""Naming the mistake behind rejected draws, which can only be consistent with a cause."""

from dataclasses import replace

import numpy as np

from ...analytic import posterior
from ...problem import InputError, Known, Regression
from ...problem.checks import Array
from ..evidence.density import DensityTest
from ..evidence.density_points import prior_of_scale
from ..evidence.findings import correlation_words, finding
from ..evidence.sampled import Sampled
from ..inputs.thinning import thinned
from . import wrong_models
from .mistake import UNEXPLAINED, Mistake
from .sampler_faults import correlation_lost, region_missed
from .wrong_models.likelihood import rescaled_noise
from .wrong_models.log_density import DensityAt
from .wrong_models.scale_priors import kind_for, symbol
from .wrong_models.wrong_model import WrongModel, one_of_each_kind

_DECISIVE = 15  # a standard score: closer draws suit some mistake or other by chance
_SCREENED = 400  # draws, far enough apart to be nearly independent
_SCREEN_SCORE = 6.0  # standard errors: four of them, widened for the autocorrelation that is left
_FOR_THE_NOISE = 4000  # draws, which give its sd to about 1%
_STEP = 1e-3  # of a difference quotient, in the draws' sds or in a scale's log
_MOST_SOLVED = 4  # wrong models, if each takes an integral over several scales


def from_draws(sampled: Sampled, density: DensityTest | None) -> Mistake:
    """The one mistake that the draws are consistent with, or else `unexplained`.

    `density` is a stored log density that matches the exact one, which clears all that it can see.
    A model that was read as it is cannot be the wrong model, so only its sampler is suspected.
    """
    assert sampled.test is not None
    score = max(np.abs(family.score).max(initial=0) for family in sampled.test.families.values())
    missed, causes = region_missed(sampled), {}
    if missed and sampled.draws.divergences:  # the sampler itself reports trouble
        return missed
    if score >= _DECISIVE and isinstance(sampled.exact.problem, Regression):
        causes = {wrong.kind: wrong.hedged for wrong in _consistent(sampled, density)}
    if claim := correlation_lost(sampled):
        causes.setdefault("correlation-lost", claim)
    words = correlation_words if list(causes) == ["correlation-lost"] else finding
    found, claims = f"The {words(sampled)}", "; or ".join(causes.values())
    if len(causes) == 1:
        return Mistake(next(iter(causes)), f"{found}, which is consistent with this: {claims}.")
    if causes:
        return Mistake(UNEXPLAINED, f"{found}. More than one mistake would do that: {claims}.")
    if missed:
        return missed
    if score < _DECISIVE:
        return Mistake(UNEXPLAINED, f"{found}; that is too little to name a cause from draws.")
    return Mistake(UNEXPLAINED, f"{found}; no single known mistake accounts for that.")


@np.errstate(all="ignore")
def _consistent(sampled: Sampled, density: DensityTest | None) -> list[WrongModel]:
    """The wrong models under whose posterior the draws pass the test, one of each kind."""
    exact, kept, problem = sampled.exact, sampled.draws.kept, sampled.exact.problem
    # Without the effects, other variables would take a factorisation for every draw.
    candidates = [w for w in wrong_models.fixed(problem) if kept.all() or not w.translates]
    candidates += _other_noise(sampled) if kept.all() else []
    if density is not None:
        at = DensityAt(exact, kept, density.values)
        candidates = [w for w in candidates if density.excess(at.log_density(w)).max() <= 1]
    candidates = [w for w in candidates if _may_fit(_stein_terms(sampled, w, _SCREENED))]
    if not problem.is_plain and len(candidates) > _MOST_SOLVED:
        return []  # so many alike would hardly leave just one
    fits = [wrong for wrong in candidates if _passes(sampled, wrong)]
    return one_of_each_kind(fits if density else [_some_prior(w, problem) for w in fits])


def _some_prior(wrong: WrongModel, problem: Regression) -> WrongModel:
    """Draws show that a scale's prior is another, but many priors would move them alike."""
    if wrong.scale is None:
        return wrong
    claim = f"your prior on {symbol(wrong.scale)} is not {problem.scales[wrong.scale]}"
    return wrong._replace(kind=kind_for(wrong.scale), claim=f"{claim} (perhaps {wrong.claim})")


def _passes(sampled: Sampled, wrong: WrongModel) -> bool:
    try:
        theirs = posterior(wrong.problem)
    except InputError:
        return False
    draws = replace(sampled.draws, values=wrong.translate(sampled.draws.values), predicted=None)
    test = Sampled(theirs, draws).test
    return test is not None and test.agrees


def _stein_terms(sampled: Sampled, wrong: WrongModel, most: int) -> Array:
    """Terms (flow, draw) that average 0 if the draws are from `wrong`. They need no posterior.

    Under draws from a density q, the slope of log q along any smooth flow averages minus the
    flow's divergence (Stein's identity). The flows here shift the coefficients towards their exact
    means, stretch them about their own, and stretch each scale, of which σ is the last.
    """
    exact, kept = sampled.exact, sampled.draws.kept
    draws, count = thinned(sampled.draws.values, most), kept.sum()
    moving, centre = (~sampled.in_theta & sampled.scored)[:count], sampled.mean[:count]
    shift = np.where(moving, np.nan_to_num(sampled.each.mean[:count] - centre), 0)
    shift /= max(np.abs(shift / sampled.sd[:count])[moving].max(initial=0), 1e-300)
    flows = [(shift, 0), ((draws - centre) * moving, moving.sum())]
    for place, column in enumerate(np.flatnonzero(sampled.in_theta)):
        prior = prior_of_scale(exact.problem, place)
        if prior and prior.support == (0, np.inf):  # the identity fails at a bound
            flows.append((draws * (np.arange(count) == column), 1))
    points = np.array([[draws + _STEP * flow, draws - _STEP * flow] for flow, _ in flows])
    density = DensityAt(exact, kept, points.reshape(-1, count)).log_density(wrong)
    ahead, behind = density.reshape(len(flows), 2, -1).swapaxes(0, 1)
    return (ahead - behind) / (2 * _STEP) + np.array([[divergence] for _, divergence in flows])


def _may_fit(terms: Array) -> bool:
    errors = terms.std(axis=1) / np.sqrt(terms.shape[1])
    return bool((abs(terms.mean(axis=1)) <= _SCREEN_SCORE * errors).all())


def _other_noise(sampled: Sampled) -> list[WrongModel]:
    """The multiple of σ that suits the draws: Stein's terms are linear in the noise's precision."""
    problem: Regression = sampled.exact.problem
    flow = 1 if isinstance(problem.noise, Known) else -1  # the stretch of w, or of σ

    def average(precision: float) -> float:
        for wrong in rescaled_noise(problem, precision**-0.5, 1):
            return _stein_terms(sampled, wrong, _FOR_THE_NOISE)[flow].mean()
        return np.nan

    right = average(1)
    times = np.float64(1 + right / (right - average(2))) ** -0.5
    return list(rescaled_noise(problem, times, 1.01 * times)) if 0 < times < np.inf else []
