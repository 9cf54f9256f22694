"""`--answers`: marking a class. Each function returns the exit status."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import analytic, compare
from ..problem import InputError
from . import status
from .output import deliver, note

DEFAULT_FOLDER = "marks"


def of_table(arguments: Namespace, exact: analytic.Posterior, at: Any) -> int:
    """Mark the problem that the options state."""
    marks = compare.mark(exact, arguments.answers, at=at)
    return _deliver(marks, Path(arguments.out or DEFAULT_FOLDER), arguments.json)


def of_study(arguments: Namespace) -> int:
    """Mark q2, where `--group` serves a table that has no column of groups."""
    from ..studies import q2

    if arguments.name != "q2":
        raise InputError("only the study q2 has answers to mark; for others, use compare --answers")

    def exact(group: int | None) -> analytic.Posterior:
        return analytic.posterior(q2.problem(group or arguments.group or 1))

    marks = compare.mark(exact, arguments.answers, at=q2.AT)
    return _deliver(marks, Path(arguments.out, "q2-marks"))


def _deliver(marks: compare.Marks, folder: Path, json: bool = False) -> int:
    for text in marks.notes:
        note(text)
    deliver(marks, folder, json)
    return status.of_verdicts(mark.verdict for mark in marks.marks)
