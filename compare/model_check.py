"""The check of a model's log density, without sampling."""

import numpy as np

from ..analytic import Answer
from ..problem import Choice, InputError, Regression
from .diagnosis.conclusion import NO_LIKELIHOOD, of_model
from .diagnosis.mistake import UNEXPLAINED, Conclusion
from .diagnosis.order import in_another_order
from .evidence.density import DensityTest
from .evidence.density_model import MatchedModel
from .evidence.density_verdict import SAMPLE
from .evidence.verdict import AGREE, DISAGREE, INCONCLUSIVE
from .inputs.matching import match
from .inputs.names import Coefficients, Names
from .inputs.reference import reference
from .inputs.variables import Variable
from .report.report import Report

type _Outcome = tuple[Conclusion, DensityTest | None]


def check_model(
    exact: Answer | Regression,
    model: object,
    *,
    coefficients: Coefficients = None,
    sigma: str | None = None,
    variance: str | None = None,
    precision: str | None = None,
) -> Report:
    """Does `model` have `exact` as its posterior? Judged by its log density, without sampling.

    `exact` is the answer that you mean, or its problem. `model` is a `pm.Model` or a Bambi model,
    and is not changed. `coefficients` and one of `sigma`, `variance` (σ²) and `precision` (1/σ²)
    name its free variables or `pm.Deterministic`s, as for `check`.
    """
    from ..models.probe import CannotJudge, Probe

    answer = reference(exact)
    if isinstance(answer.problem, Choice):
        raise InputError("a Choice has no density to compare; sample the model and check the draws")
    try:
        probe = Probe(model)
    except CannotJudge as error:
        return Report(*_cannot_judge(error), exact=answer)
    variables = {name: Variable.of(at, probe.axes[name]) for name, at in probe.positions.items()}
    found = match(variables, answer, Names(coefficients, sigma, variance, precision))
    conclusion, density = _best_guess(MatchedModel(answer, probe, found, found.kept))
    has_rows = isinstance(answer.problem, Regression) and answer.problem.rows > 0
    if has_rows and not probe.sees_data and not _is_settled(conclusion):
        conclusion = NO_LIKELIHOOD
    return Report(*conclusion, exact=answer, density=density)


def _best_guess(model: MatchedModel) -> _Outcome:
    """The verdict on the model as it was matched, unless it agrees when a guess is changed."""

    def outcome(guess: MatchedModel) -> _Outcome:
        conclusion, density = _judged(guess := guess.best_reading())
        return conclusion._replace(notes=guess.match.notes + conclusion.notes), density

    first = outcome(model)
    others = () if _is_settled(first[0]) else map(outcome, model.with_other_guesses())
    return next((other for other in others if other[0].verdict == AGREE), first)


def _cannot_judge(error: Exception) -> Conclusion:
    reason = f"The model's log density cannot be compared: {error}. Instead, {SAMPLE}."
    return Conclusion(INCONCLUSIVE, reason)


def _tested(model: MatchedModel) -> _Outcome:
    from ..models.probe import CannotJudge

    try:
        test = model.test()
    except CannotJudge as error:
        return _cannot_judge(error), None
    return of_model(test), test.density


def _is_settled(conclusion: Conclusion) -> bool:
    mistake = conclusion.mistake
    return conclusion.verdict == AGREE or (mistake is not None and mistake.kind != UNEXPLAINED)


def _judged(model: MatchedModel) -> _Outcome:
    """The model as it was read; failing that, without its effects, or in another order."""
    conclusion, density = _tested(model)
    if _is_settled(conclusion):
        return conclusion, density
    if conclusion.verdict == DISAGREE and (reordered := _reordered(model)):
        return reordered, density
    if not model.exact.optional[model.kept].any():
        return conclusion, density
    # The effects may be in a form or an order that we did not think of, and that does not matter
    # once they are integrated out. Only then is a disagreement sure.
    rest, rest_density = _judged(model.without_effects())
    if rest_density is None and conclusion.verdict == DISAGREE:  # the effects are not Gaussian
        return conclusion, density
    if rest.verdict != AGREE:
        return rest, rest_density
    if _effects_are_unlabelled(model):
        note = "The unlabelled effects are in another order or form, so they were integrated out."
        return rest._replace(notes=(*rest.notes, note)), rest_density
    reason = (
        "The log density matches with the groups' effects integrated out, but not with the effects "
        "as they are labelled. Look at the labels, or name other variables for the effects."
    )
    return Conclusion(INCONCLUSIVE, reason), rest_density


def _reordered(model: MatchedModel) -> Conclusion | None:
    """Unlabelled effects have no order to be wrong in, so they are left to be integrated out."""
    return None if _effects_are_unlabelled(model) else in_another_order(model)


def _effects_are_unlabelled(model: MatchedModel) -> bool:
    effects = np.flatnonzero((model.exact.optional & model.kept)[model.match.kept])
    unlabelled = np.concatenate([[], *model.match.unlabelled])
    return bool(len(effects) and np.isin(effects, unlabelled).all())
