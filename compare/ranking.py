"""Several regressions of one response, ranked by how well they predict a row left out."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..analytic import Answer, Posterior, loo, posterior
from ..problem import InputError, Regression
from ..problem.checks import Array, listing

if TYPE_CHECKING:
    from pandas import DataFrame


def rank(problems: Mapping[str, Regression | Posterior]) -> "DataFrame":
    """A pandas table of the named `problems`, with the best exact leave-one-out score first.

    All are fitted and scored on the `rows` that they share. `elpd` is the score and `se` its
    standard error. `elpd_diff` is the score less the best one, and `diff_se` the standard error of
    that, from the rows' paired differences (Vehtari, Gelman and Gabry 2017). `log_evidence` is NaN
    under an improper prior. What was left out is said in a warning, and in `attrs["notes"]`.
    """
    import pandas as pd

    shared, notes = _on_shared_rows(_regressions(problems))
    solved = {name: given for name, given in problems.items() if not isinstance(given, Regression)}
    _require_one_response(shared)
    scored = [_scores(name, problems[name], problem) for name, problem in shared.items()]
    pointwise, evidence = np.array([rows for rows, _ in scored]), [value for _, value in scored]
    if (lost := np.isnan(pointwise)).any():
        whose = listing(name for name, rows in zip(shared, lost, strict=True) if rows.any())
        if not (pointwise := pointwise[:, ~lost.any(axis=0)]).size:
            raise InputError(
                f"without any one row, {whose} has no posterior; give it proper priors"
            )
        notes.append(
            f"The scores leave out {lost.any(axis=0).sum():,} of the rows, since without one of "
            f"those {whose} has no proper posterior. Proper priors would let them count."
        )
    if learned := [name for name, exact in solved.items() if exact.learned]:
        notes.append(
            f"The prior of {listing(learned)} was learned from the data, which flatters it."
        )
    elpd, rows = pointwise.sum(axis=1), pointwise.shape[1]
    order = np.argsort(-elpd, kind="stable")
    columns = {
        "elpd": elpd,
        "se": np.sqrt(rows * pointwise.var(axis=1)),
        "elpd_diff": elpd - elpd.max(),
        "diff_se": np.sqrt(rows * (pointwise - pointwise[order[0]]).var(axis=1)),
        "log_evidence": np.array(evidence, dtype=float),
        "rows": np.full(len(elpd), rows),
    }
    names = pd.Index([list(shared)[place] for place in order], name="model")
    table = pd.DataFrame({key: column[order] for key, column in columns.items()}, index=names)
    table.attrs["notes"] = notes
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return table


def _regressions(problems: object) -> dict[str, Regression]:
    if not isinstance(problems, Mapping) or len(problems) < 2:
        raise InputError('rank needs two or more problems by name, as {"small": a, "large": b}')
    found = {}
    for name, given in problems.items():
        problem = given.problem if isinstance(given, Answer) else given
        if not isinstance(problem, Regression):
            raise InputError(
                f"{name} must be a Regression or its posterior, not {type(given).__name__}. "
                "For other models, pass exact.draws(log_likelihood=True) to az.compare"
            )
        if problem.source is None or not problem.rows:
            raise InputError(f"leave-one-out needs rows, and {name} has none")
        found[name] = problem
    return found


def _on_shared_rows(problems: dict[str, Regression]) -> tuple[dict[str, Regression], list[str]]:
    """Formulas on one table differ in the rows that they leave out for missing values."""
    kept = [problem.design.kept if problem.design else None for problem in problems.values()]
    masks = [mask for mask in kept if mask is not None]
    if len(masks) < len(kept) or len({len(mask) for mask in masks}) > 1:
        return problems, []
    shared = np.logical_and.reduce(masks)
    if not shared.any():
        raise InputError("the models share no row, since each row lacks a value that one needs")
    result, losses = dict(problems), []
    for (name, problem), mask in zip(problems.items(), masks, strict=True):
        if lost := problem.rows - int(shared.sum()):
            result[name] = problem.take(shared[mask])
            losses.append(f"{lost:,} of {name}")
    note = (
        f"All are fitted and scored on the {shared.sum():,} rows that they share. That leaves out "
        f"rows in which another model lacks a value: {listing(losses)}."
    )
    return result, [note] if losses else []


def _response(problem: Regression) -> Array:
    assert problem.source is not None
    return np.concatenate(list(problem.source.map(lambda batch: batch.y)))


def _require_one_response(problems: dict[str, Regression]) -> None:
    (first, problem), *others = problems.items()
    y = _response(problem)
    for name, other in others:
        if other.rows != problem.rows:
            raise InputError(
                f"{first} has {problem.rows:,} rows and {name} has {other.rows:,}, and which they "
                "share is not known; make both from one table, or from the same rows"
            )
        if not np.array_equal(_response(other), y):
            raise InputError(
                f"{first} and {name} have different responses, so their scores do not compare; "
                "give both the same y, in the same units and order"
            )


def _scores(
    name: str, given: Regression | Posterior, shared: Regression
) -> tuple[Array, float | None]:
    """Each row's score, and the log evidence, of the `given` model on the rows of `shared`."""
    whole, exact = (given, None) if isinstance(given, Regression) else (given.problem, given)
    try:
        if exact is None or whole is not shared:
            exact = posterior(shared)
        return loo(exact).pointwise, exact.log_evidence
    except InputError as error:
        if whole is shared:
            raise InputError(f"{name}: {error}") from None
        raise InputError(
            f"{name}, on the shared rows: {error}. If a category's level has no shared row, first "
            "drop the incomplete rows from the table"
        ) from None
