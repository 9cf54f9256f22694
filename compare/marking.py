"""Marking derivations against the exact answer, with no sampling: one, or a whole class."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from ..analytic import Answer, Gaussian, Posterior, posterior
from ..analytic.predictive import Predictive
from ..analytic.text import Table
from ..problem import InputError, Regression
from ..problem.checks import listing
from .diagnosis.derivation import Marker
from .evidence.derivation import DerivationTest, Key, numbered
from .evidence.verdict import AGREE, INCONCLUSIVE
from .inputs import answers as sheet
from .inputs.kinds import of_regression
from .inputs.working import NEW_MEAN, NEW_VARIANCE, Working, of_posterior, of_predictive
from .report.marks import UNREADABLE, Mark, Marks
from .report.report import Report

_MOST_SHOWN = 9  # figures of a step in a report's table: a whole 3 × 3 covariance


def check_derivation(exact: Answer | Predictive, claim: Gaussian) -> Report:
    """`claim` as equations (4) and (5), or as (7) and (8) if `exact` is a prediction."""
    notes = ()
    if isinstance(exact, Predictive):
        key, working = Key(posterior(exact.problem), exact), of_predictive(claim, len(exact))
        if np.count_nonzero(claim.cov) > np.count_nonzero(claim.cov.diagonal()):
            notes = (
                "Equation (8) is for one point, so covariances between points are not marked.",
            )
    else:
        key, working = Key(exact), of_posterior(claim, exact.names)
    test = _test(key, working)
    (verdict, reason, mistake, more), at_fault = Marker(key).conclude(test)
    table = _side_by_side(test, at_fault)
    return Report(
        verdict, reason, mistake, more + notes, key.exact, "your derivation", derivation=table
    )


def _test(key: Key, working: Working) -> DerivationTest:
    if not all(np.isfinite(key.right[step]).all() for step in working):
        raise InputError("the exact answer has no finite variance, so no Gaussian can match it")
    return DerivationTest(key, working)


def _side_by_side(test: DerivationTest, at_fault: dict[str, str]) -> Table:
    """Each figure beside the exact one; of a long step, those furthest off."""
    table = [["equation", "yours", "exact", "finding"]]
    for step in test.steps:
        values, right = test.working[step].values, test.key.right[step]
        misses = test.errors[step]
        worst = np.sort(np.argsort(-misses, axis=None, kind="stable")[:_MOST_SHOWN])
        for place in zip(*np.unravel_index(worst, values.shape), strict=True):
            entry = f"[{', '.join(map(str, place))}]" if values.size > 1 else ""
            word = "too few digits" if step in test.coarse else "right"
            if step in at_fault and not misses[place] <= 1 < misses.max():
                cause = at_fault[step]
                word = "off" if cause == step else f"follows from {numbered([cause])}"
            table.append([step + entry, f"{values[place]:.8g}", f"{right[place]:.8g}", word])
    return table


def mark(
    exact: Posterior | Callable[[int | None], Posterior], answers: object, *, at: object = None
) -> Marks:
    """Mark a class. `answers` is a table, or its path, with a row for each student.

    `exact` is the posterior. If groups were set different problems, it is a function from the
    number in the column `group` (None without that column) to the posterior. `at` is the one new
    point of equations (7) and (8).
    """

    @cache
    def marker(group: int | None) -> Marker:
        right = exact(group) if callable(exact) else exact
        right = posterior(right) if isinstance(right, Regression) else right
        if not (isinstance(right, Answer) and of_regression(right)):
            raise InputError(
                "exact must come from analytic.posterior of a Regression, but it is a "
                + type(right).__name__
            )
        new = None if at is None else right.predict(at)
        if new is not None and len(new) != 1:
            raise InputError(f"a class is marked at one new point, not at {len(new)}")
        return Marker(Key(right, new))

    rows, steps, unused = sheet.read_answers(
        answers, lambda group: marker(group).key.exact.names, grouped=callable(exact)
    )
    if at is None and {NEW_MEAN, NEW_VARIANCE} & set(steps):
        raise InputError("the table has predictions; give their point with --at (in Python, at=)")

    known = {}  # many students give the same answer

    def marked(row: sheet.Student) -> Mark:
        if row.working is None:
            return Mark(row.name, None, UNREADABLE, "", "", f"Line {row.line}: {row.fault}.")
        if (answer := (row.group, row.typed)) not in known:
            known[answer] = _marked(marker(row.group), row.working, steps)
        return Mark(row.name, row.group, *known[answer])

    notes = (f"These columns were not marked: {listing(unused)}.",) if unused else ()
    source = (Path(answers),) if isinstance(answers, str | os.PathLike) else ()
    return Marks(tuple(map(marked, rows)), notes, source)


def _marked(marker: Marker, working: Working, asked: list[str]) -> tuple[str, str, str, str]:
    """The verdict, the equations that are off, the kind of the mistake, and the finding."""
    missing = [step for step in asked if step not in working]
    blank = f"There is no answer for {numbered(missing)}." if missing else ""
    if not working:
        return INCONCLUSIVE, "", "", blank
    (verdict, reason, mistake, notes), at_fault = marker.conclude(_test(marker.key, working))
    verdict = INCONCLUSIVE if blank and verdict == AGREE else verdict
    off = [step for step in asked if step in at_fault]
    finding = " ".join(filter(None, [reason, mistake and mistake.sentence, *notes, blank]))
    return verdict, numbered(off) if off else "", mistake.kind if mistake else "", finding
