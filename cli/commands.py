"""What `fit` and `compare` do. Each returns the exit status."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .. import analytic
from .. import compare as comparing
from ..compare.report.ranks import Ranks
from . import answers, problems, status
from .arguments import SEED
from .model_file import load_model
from .output import deliver, note
from .points import parse_points
from .usage import NAMES, given


@contextmanager
def _rereadable(source: Any) -> Iterator[Any]:
    """`source` itself, or a copy if it is a pipe, which could be read only once."""
    if isinstance(source, str) and not os.path.isfile(source):
        from ..problem.tables.files import File

        file = File(source)
        yield file.path
    else:
        yield source


def _points(arguments: Namespace, exact: analytic.Posterior) -> Any:
    points = parse_points(arguments.at) if arguments.at else None
    if isinstance(points, dict) and exact.problem.design:
        exact.problem.design.require_point(list(points))
    return points


def _source(arguments: Namespace) -> str:
    return "standard input" if arguments.data == "-" else arguments.data or arguments.model


def fit(arguments: Namespace) -> int:
    source = _source(arguments)
    if arguments.data is None:
        result = comparing.Fit(problems.of_model(arguments), source=source)
        deliver(result, arguments.out, arguments.json)
    elif len(arguments.formula) > 1:
        _rank(arguments)
    else:
        exact = problems.of_table(arguments)
        with _rereadable(_points(arguments, exact)) as at:
            result = comparing.Fit(exact, at, with_loo=bool(arguments.loo), source=source)
            deliver(result, arguments.out, arguments.json)
    return 0


def _rank(arguments: Namespace) -> None:
    with _rereadable(arguments.data) as table:
        several = problems.of_formulas(arguments, table)
        notes = [f"{name}: {text}" for name, each in several.items() for text in each.notes]
        for text in notes:
            note(text)
        ranks = Ranks(comparing.rank(several), arguments.data, tuple(notes))
    deliver(ranks, arguments.out, arguments.json)


def compare(arguments: Namespace) -> int:
    if arguments.data is None:
        return _judge(arguments, problems.of_model(arguments), None)
    exact = problems.of_table(arguments)
    with _rereadable(_points(arguments, exact)) as at:
        if arguments.answers is not None:
            return answers.of_table(arguments, exact, at)
        return _judge(arguments, exact, at)


def _judge(arguments: Namespace, exact: analytic.Answer, at: Any) -> int:
    names = given(arguments, *NAMES)
    if arguments.draws:
        report = comparing.check(exact, arguments.draws, **names)
    elif arguments.model is not None and arguments.data is not None:
        report = comparing.check_model(exact, load_model(arguments.model), **names)
        report = replace(report, subject=f"the log density of {arguments.model}")
    else:
        sampling: dict[str, Any] = {"seed": SEED} | given(arguments, "seed", "sampler")
        report = comparing.verify(exact, at=at, **sampling)
    deliver(replace(report, at=at, source=_source(arguments)), arguments.out, arguments.json)
    return status.OF_VERDICT[report.verdict]
