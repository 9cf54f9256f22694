"""From the two tests to one of three verdicts."""

import math
from typing import NamedTuple

import numpy as np

from ..analytic.adequacy import p_text
from .density import DensityTest, rounding_of_draws, sensitivity
from .diagnosis import from_density, from_draws
from .draw_test import LEAST_DRAWS, LEAST_EFFECTIVE, DrawTest
from .mistakes import Mistake
from .sampled import Sampled

AGREE, DISAGREE, INCONCLUSIVE = "agree", "disagree", "inconclusive"

_BLURRED = 0.1  # nats: rounding that may be this large can hide a real difference
_SMALL = 0.2  # nats: past this, first order says nothing. Losing all the data gives 0.7


class Judgement(NamedTuple):
    verdict: str
    reason: str
    mistake: Mistake | None = None
    notes: tuple[str, ...] = ()


def judge_density(test: DensityTest, rejected: bool = False) -> Judgement:
    spread, loose = test.spread, test.float32_tolerance
    mistake = from_density(test, test.tolerance, rejected) or from_density(test, loose, rejected)
    if mistake is None and spread <= loose:
        size = f"to within {spread:.1e} over {len(test.lp)} points"
        if test.stored and np.ptp(test.sigma):
            size += ", but for a power of σ that it cannot show"
        if spread < _BLURRED:
            return Judgement(AGREE, f"The log density matches the exact one {size}.")
        return Judgement(
            INCONCLUSIVE,
            f"The log density matches only {size}, which rounding may explain. Use float64 and "
            "more digits, or centre the data.",
        )
    reason = f"The log density departs from the exact one by {spread:.2g} (rms over the posterior)."
    # To first order a mean moves by its covariance with the residual, so by at most `spread` sds.
    reach = f"moves the posterior by at most about {spread:.1g} sd"
    if spread > _SMALL:
        reach = "is large enough to change the posterior altogether"
    sentence = f"No single known mistake fits that gap, which {reach}."
    unexplained = Mistake("unexplained", sentence, certain=True)
    return Judgement(DISAGREE, reason, mistake or unexplained)


def judge_test(test: DrawTest | None, length: int) -> Judgement:
    """The verdict of the draw test alone, on chains of `length` draws."""
    if test is None:
        reason = f"Chains of {length} draws are too short to judge (the least is {LEAST_DRAWS})."
        return Judgement(INCONCLUSIVE, f"{reason} Draw 1,000 a chain, with axes (chain, draw).")
    if test.rejects:
        return Judgement(
            DISAGREE, f"The draws are not from the exact posterior ({p_text(test.p_value)})."
        )
    within = f"means to within {_up(test.bounds['mean']):g} sd"
    within += f", sds to within {_up(100 * test.bounds['sd']):g}%"
    if test.bounds["cross"]:
        within += f", correlations to within {_up(test.bounds['cross']):g}"
    if test.agrees:
        return Judgement(AGREE, f"The draws match the exact answer: {within} (99% bounds).")
    reason = f"The draws fix the {within} only."
    if test.effective < LEAST_EFFECTIVE:
        reason = (
            f"The chains hold only {test.effective:.0f} effective draws, and a verdict needs "
            f"over {LEAST_EFFECTIVE}: they are short, slow or apart."
        )
    times = math.ceil(2 * max(test.shortfall, 500 / test.effective))
    return Judgement(INCONCLUSIVE, f"{reason} Run them about {times} times as long, or tune more.")


def _up(bound: float) -> float:
    """Rounded up to two digits, so that it is still a bound."""
    if not 0 < bound < math.inf:
        return bound
    unit = 10.0 ** (math.floor(math.log10(bound)) - 1)
    return math.ceil(bound / unit) * unit


def judge_draws(sampled: Sampled, density: DensityTest | None) -> Judgement:
    """The draws decide, unless their log density shows a mistake that they are too few to show."""
    exact, draws = sampled.exact, sampled.draws
    result = judge_test(sampled.test, draws.w.shape[1])
    if sampled.test is not None and sampled.stuck:
        result = Judgement(INCONCLUSIVE, "A chain never moves. Check its start and step size.")
    elif sampled.test is not None and sampled.strays:
        result = Judgement(DISAGREE, "The draws are not from the exact posterior.")
    elif result.verdict == DISAGREE:
        blur = rounding_of_draws(exact, draws) * sensitivity(exact, draws.w, draws.sigma)
        if blur > 0.3 and sampled.test and sampled.test.bounds["mean"] < 3 * blur:
            reason = "The draws are saved with too few digits for so narrow a posterior."
            result = Judgement(INCONCLUSIVE, f"{reason} Save them in float64, with all digits.")

    model = density and judge_density(density, rejected=result.verdict == DISAGREE)
    notes = ()
    if density and model:
        named = model.mistake is not None and model.mistake.kind != "unexplained"
        if model.verdict == DISAGREE and (named or not density.stored):
            return model._replace(reason=result.reason) if result.verdict == DISAGREE else model
        notes = (model.reason.replace("The log", "The stored log"),)
        if model.verdict == DISAGREE:
            notes = (
                f"{notes[0]} It may cover other variables or another scale, so it does not decide.",
            )
    if result.verdict != DISAGREE:
        return result._replace(notes=notes)
    mistake = from_draws(sampled, model_is_right=bool(model and model.verdict == AGREE))
    return result._replace(mistake=mistake, notes=notes)
