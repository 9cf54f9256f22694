"""Naming the mistake in a log density: it must account for the gap at every point."""

from collections.abc import Iterable

import numpy as np

from ...analytic import Answer, posterior
from ...problem import InputError, Regression
from ...problem.checks import Array
from ..evidence.density import DensityTest
from . import wrong_models
from .mistake import UNEXPLAINED, Mistake, sentence_of
from .wrong_models import coefficient_priors, likelihood, scale_families
from .wrong_models.gap import CLEAR, Gap
from .wrong_models.wrong_model import WrongModel, one_of_each_kind

_CLEAR_AT_DRAWS = 100  # `CLEAR` with no points far out, where fewer shapes can be told apart
_RIVAL = 3  # tolerances: a mistake that misses by less is as likely as one that just fits
_SAME_CONSTANT = 1e-6  # relative: PyTensor takes the log of a short constant in float32
_SMALL = 0.2  # nats, or a relative change: past this, first order says nothing


@np.errstate(all="ignore")
def from_density(test: DensityTest) -> Mistake | None:
    """What can be said for certain of the cause of the gap; None if nothing can.

    A mistake whose constant is the user's too comes first. Then one without parameters comes before
    a fitted family, which may hold it as a special case but says less.
    """
    size = test.excess(test.exact_lp).max()
    if not isinstance(test.exact.problem, Regression) or size < CLEAR:
        return None
    gap = Gap(test)
    nearly = _fitting(wrong_models.fixed(gap.problem), gap, _RIVAL)
    fixed = _fitting(nearly, gap)
    fitted = _fitting([*likelihood.fitted(gap), *coefficient_priors.fitted(gap)], gap)
    if not any(_same_constant(wrong, gap) for wrong in fixed + fitted):  # these take longer
        fitted += _fitting(scale_families.fitted(gap), gap)
        for in_the_data in (likelihood.dropped_row, likelihood.other_response):
            fitted += [] if fixed + fitted else _fitting(in_the_data(gap), gap)
    for fits in (fixed, fitted):
        if sure := [w._replace(otherwise="", covers=()) for w in fits if _same_constant(w, gap)]:
            return _named(sure, test)
    if test.stored:
        fixed = nearly if fixed and size > _CLEAR_AT_DRAWS else []
        fitted = fitted if _has_a_shape(gap) else []
    for fits in (fixed, fitted):
        if likely := [wrong for wrong in fits if not wrong.needs_constant]:
            return _named(likely, test)
    if found := scale_families.of_no_family(gap):
        reach = f" (this {words})" if (words := _reach(test)) else ""
        return Mistake(found[0], sentence_of(found[1] + reach), certain=True)
    return None


def unexplained(test: DensityTest | None) -> Mistake:
    """What is left to say of a model that disagrees, when no mistake fits."""
    words = test and _reach(test)
    claim = f"fits that gap, which {words}" if words else "accounts for that"
    return Mistake(UNEXPLAINED, f"No single known mistake {claim}.", certain=True)


def _fitting(candidates: Iterable[WrongModel], gap: Gap, most: float = 1) -> list[WrongModel]:
    """Those whose density is the user's to within `most` tolerances."""
    return [w for w in candidates if gap.test.excess(gap.at.log_density(w)).max() <= most]


def _same_constant(wrong: WrongModel, gap: Gap) -> bool:
    """Whether the two densities are equal. A stored one may be that of the scales' logs."""
    test = gap.test
    difference = test.lp - gap.at.log_density(wrong)
    slack = test.tolerance + _SAME_CONSTANT * (abs(test.lp) + wrong.problem.rows + 1)
    jacobians = [0, np.log(test.values[:, test.in_theta & test.stored]).sum(axis=1)]
    return any((abs(difference - each) <= slack)[test.places.drawn].all() for each in jacobians)


def _has_a_shape(gap: Gap) -> bool:
    """Whether a gap at draws alone shows enough of itself for parameters to be fitted to it.

    Over a narrow posterior any smooth gap is a straight line, which free parameters can fit. And a
    stored density holds the Jacobian of any bound on a variable, which passes for another prior
    until its second-order term shows. That term is about the square of the gap.
    """
    test = gap.test
    if test.spread**2 < _CLEAR_AT_DRAWS * test.tolerance.mean():
        return False
    values, drawn = test.values - test.values[0], test.places.drawn
    too_many = 2 * values.shape[1] > drawn.sum()  # for a line to be fitted and then tested
    return too_many or not gap.is_made_of(values.T, drawn)


def _named(fits: list[WrongModel], test: DensityTest) -> Mistake:
    first, *others = fits = one_of_each_kind(fits)
    effect = _effect(first, test.exact)
    if others:
        claims = "; or ".join(wrong.claim for wrong in fits)
        sentence = f"More than one mistake gives that density: {claims} (each {effect})."
        return Mistake(UNEXPLAINED, sentence, certain=True)
    return Mistake(first.kind, sentence_of(f"{first.hedged} (this {effect})"), True, first.row)


def _effect(wrong: WrongModel, exact: Answer) -> str:
    """The largest shift and the largest change of width, as a clause to follow "this"."""
    try:
        theirs = _middles(posterior(wrong.problem), wrong.mixing, wrong.power)
    except InputError:
        return "leaves a posterior that is improper or cannot be computed"
    centre, width = _middles(exact)
    free = width > 0
    names = np.array(exact.unknowns, dtype=object)[free]
    shifts, ratios = np.abs(theirs[0] - centre)[free] / width[free], theirs[1][free] / width[free]
    k, j = shifts.argmax(), np.abs(np.log(ratios)).argmax()
    if max(shifts[k], abs(ratios[j] - 1)) < 3 * exact.error:
        return f"moves the posterior by under {3 * exact.error:.1g} sd"
    change = f"makes the sd of {names[j]} {ratios[j]:.3g} times as large"
    if abs(ratios[j] - 1) < _SMALL:
        change = f"changes the sd of {names[j]} by {100 * (ratios[j] - 1):+.2g}%"
    if abs(ratios[j] - 1) < 1e-12:  # rounding
        change = "changes no sd"
    return f"moves {names[k]} by {shifts[k]:.{2 if shifts[k] < 10 else 3}g} sd and {change}"


def _middles(answer: Answer, mixing: Array | None = None, power: float = 1) -> tuple[Array, Array]:
    """The centre and half the length of each unknown's 68% interval, in the user's variables.

    For a Gaussian these are the mean and the sd, and they exist where those do not.
    """
    ends = np.array([answer.each.at_score(score) for score in (-1, 1)])
    if mixing is not None:
        back = np.linalg.inv(mixing)
        for row in np.flatnonzero((mixing != np.eye(len(mixing))).any(axis=1)):
            theirs = answer.combination(np.pad(back[row], (0, ends.shape[1] - len(back))))
            ends[:, row] = [theirs.at_score(score)[0] for score in (-1, 1)]
    ends[:, -1] **= 1 / power
    return ends.mean(axis=0), abs(ends[1] - ends[0]) / 2


def _reach(test: DensityTest) -> str | None:
    """How far a gap of unknown cause may move the posterior; None if the draws do not show that.

    To first order a mean moves by its covariance with the gap, and so by at most as many sds as
    the gap's root mean square. That says nothing if the gap is far larger at a point with mass.
    """
    drawn, gap = test.places.drawn, abs(test.residual)
    heavy = test.lp > test.lp[drawn].min()
    # At five sds a quadratic gap is some tens of times its root mean square.
    if not (gap > test.tolerance)[drawn].any() or gap[heavy].max(initial=0) > 50 * test.spread:
        return None
    if test.spread > _SMALL:
        return "is large enough to change the posterior altogether"
    return f"moves the posterior by at most about {test.spread:.1g} sd"
