"""Coefficients that are right, but stand in another order than they were read in."""

from collections.abc import Mapping

import numpy as np

from ...analytic import Answer
from ...problem.checks import Array, Indices, listing
from ...problem.model import ModelProblem
from ..evidence.density_model import MatchedModel
from ..evidence.density_verdict import judge_model
from ..evidence.verdict import AGREE, DISAGREE, INCONCLUSIVE
from ..inputs.draws import Draws
from .mistake import Conclusion, Mistake

_FITS = 0.3
"""Three standard errors of a mean, in sds, for 100 effective draws. A log sd's are smaller."""

_MOST_IN_DRAWS = 2000  # elements; pairing them takes time as the cube of their number
_MOST_IN_A_MODEL = 300  # elements; each takes two more points
_MOST_LISTED = 12  # terms; a longer `coefficients=` is too long for a sentence


def other_order(exact: Answer, draws: Draws) -> dict[str, str] | None:
    """The user's element for each unknown that is better paired with another, or None.

    It is given only if the unlabelled elements, as they were read, miss the exact means and sds,
    and all of them fit in that order. `draws.values` is as `read` gave it.
    """
    from scipy.optimize import linear_sum_assignment

    unknowns, moved = np.flatnonzero(draws.kept), {}
    for columns in draws.unlabelled:
        if len(columns) > _MOST_IN_DRAWS:
            continue
        each, values = exact.each.take(unknowns[columns]), draws.values[..., columns]
        gaps = _gaps(each.mean, each.sd, values.mean(axis=(0, 1)), values.std(axis=(0, 1)))
        fits = gaps < _FITS
        if fits.diagonal().all():
            continue
        # As few as possible move, so that elements which are alike are not shuffled.
        costs = np.where(fits, gaps**2 + ~np.eye(len(columns), dtype=bool), 2.0 * len(columns))
        ours, theirs = linear_sum_assignment(costs)
        if not fits[ours, theirs].all():
            return None
        for here, there in zip(columns[ours], columns[theirs], strict=True):
            if here != there:
                moved[exact.unknowns[unknowns[here]]] = draws.sources[there]
    return moved or None


@np.errstate(all="ignore")
def _gaps(mean: Array, sd: Array, their_mean: Array, their_sd: Array) -> Array:
    """How far each of their elements, by column, is from each unknown, by row."""
    shift = np.abs(their_mean - mean[:, None]) / sd[:, None]
    gaps = np.maximum(shift, np.abs(np.log(their_sd / sd[:, None])))
    pruned = (sd[:, None] == 0) & (their_sd == 0) & (their_mean == mean[:, None])
    return np.where(pruned, 0, gaps)


def in_another_order(model: MatchedModel) -> Conclusion | None:
    """What to say if `model` agrees once its elements are put in another order."""
    roles = _roles(model)
    if roles is None or judge_model(model.test(roles)).verdict != AGREE:
        return None
    among = np.flatnonzero(model.kept[model.match.kept])  # the kept unknowns' places in the match
    unknowns = np.array(model.exact.unknowns)[model.kept]
    sources, moved = np.array(model.match.sources)[among], roles != np.arange(len(roles))
    pairs = dict(zip(unknowns[roles[moved]].tolist(), sources[moved].tolist(), strict=True))
    if np.isin(among[moved], np.concatenate([[], *model.match.unlabelled])).all():
        read = dict(zip(unknowns.tolist(), sources.tolist(), strict=True))
        return Conclusion(INCONCLUSIVE, order_words("The model fits", model.exact, read, pairs))
    sentence = (
        f"Your labels are in another order than the elements that they name: {_pairs(pairs)}. "
        "Take the labels and the index codes from one call, such as pd.factorize."
    )
    reason = "The log density matches the exact one only if the labels are ignored."
    return Conclusion(DISAGREE, reason, Mistake("labels-swapped", sentence, certain=True))


def order_words(fits: str, exact: Answer, read: Mapping[str, str], pairs: Mapping[str, str]) -> str:
    """For unlabelled elements, `read` as some unknowns by position, of which `pairs` are better."""
    terms = [name for name in read if name in exact.names and not _is_optional(exact, name)]
    mend = "give them labels"
    if isinstance(exact.problem, ModelProblem):  # whose variables are paired only as wholes
        mend = "give them the model's coordinates, or put them in its order"
    elif set(pairs) <= set(terms) and len(terms) <= _MOST_LISTED:
        mend = f"pass coefficients={[pairs.get(term, read[term]) for term in terms]}"
    return (
        f"{fits} in another order than the problem's, in which {_pairs(pairs)}. Without labels, "
        f"that cannot be told from a mix-up. If you mean it, {mend}."
    )


def _is_optional(exact: Answer, name: str) -> bool:
    return bool(exact.optional[exact.unknowns.index(name)])


def _pairs(pairs: Mapping[str, str]) -> str:
    return listing((f"{theirs} is {ours}" for ours, theirs in pairs.items()), 4)


def _roles(model: MatchedModel) -> Indices | None:
    """The unknown that each of the model's most resembles; None if that is its own.

    The point at which all coefficients are 0 is the same in every order. From there, a step to
    either side along one coefficient changes the log density by two amounts that identify it.
    """
    from scipy.optimize import linear_sum_assignment

    gaussian = np.flatnonzero(~model.exact.in_theta[model.kept] & model.free)
    if not 1 < len(gaussian) <= _MOST_IN_A_MODEL:
        return None
    origin = model.places.values[0].copy()
    step, origin[gaussian] = np.sqrt((origin[gaussian] ** 2).mean()), 0
    steps = step * np.eye(len(origin))[gaussian]
    points = np.r_[[origin], origin + steps, origin - steps]
    densities = model.at(points)[1], model.exact.only(model.kept).log_density(points)
    if not np.isfinite(densities).all():
        return None
    theirs, ours = ((lp[1:] - lp[0]).reshape(2, -1) for lp in densities)
    roles = np.arange(len(origin))
    roles[gaussian] = gaussian[
        linear_sum_assignment(abs(theirs[..., None] - ours[:, None]).sum(0))[1]
    ]
    return roles if (roles != np.arange(len(roles))).any() else None
