"""A teacher's table of answers, with a row for each student."""

import re
from bisect import insort
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from itertools import product
from typing import NamedTuple

from ...problem import InputError
from ...problem.checks import listing
from .working import COV, MEAN, NEW_MEAN, NEW_VARIANCE, STEPS, Working, working

MOST_STUDENTS = 20_000  # a longer table is no class, and is more likely the data given by mistake

_NAME, _GROUP = "name", "group"
_NEW = r"(?:pred(?:ictive|icted|iction)?|new)"
_THERE = rf"(?:{_NEW}|b|flat|star|at .+)"  # marks of the new point, as in μ♭, μ* or "mean at 31"
_VAR = r"var(?:iance)?"
_HEADINGS = {  # in lower case, with words and digits apart and one space between
    _NAME: r"(?:student|your|full|first|last|sur|family|given)? ?names?|student|(?:student )?id",
    _GROUP: r"group(?: n(?:o|r|umber))?",
    NEW_MEAN: rf"{_NEW} ?(?:mean|mu)(?: 7| at .+)?|(?:mean|mu|μ) ?{_THERE}|7",
    NEW_VARIANCE: (
        rf"{_NEW} ?{_VAR}(?: 8| at .+)?|(?:{_VAR}|(?:σ|sigma) 2) ?{_THERE}"
        rf"|(?:σ|sigma) ?{_THERE} 2|8"
    ),
    MEAN: r"(?:mean|mu|μ|m)(?: ?w)?(?: (?P<index>.+))?|w (?P<number>\d+)",
    COV: r"(?:cov|covariance|sigma|σ|s|var|variance)(?: ?w)?(?: (?P<index>.+))?",
}
_SPELLED = str.maketrans("₀₁₂₃₄²", "012342") | str.maketrans({"♭": " b ", "*": " star "})
_MINUS = str.maketrans("−–—", "---")
_NO_ANSWER = ("", "-", "?", "na", "n/a")


class Student(NamedTuple):
    """One student's `working`, or the `fault` that keeps the row from being read.

    `typed` are the cells that it was read from, step by step.
    """

    line: int
    name: str
    group: int | None = None
    working: Working | None = None
    typed: tuple[tuple[str, ...], ...] = ()
    fault: str | None = None


class Sheet(NamedTuple):
    """`steps` are those that the table has columns for, and `unused` its other columns."""

    answers: list[Student]
    steps: list[str]
    unused: list[str]


type _Layout = dict[str, dict[tuple[int, ...], int]]
"""For each step, the column of each entry. The entry () is a cell that holds them all."""


def _words(text: str) -> str:
    text = text.casefold().removeprefix("posterior").translate(_SPELLED)
    return " ".join(re.findall(r"\d+|[^\W\d_]+", text))


def _layout(header: Sequence[str], terms: Sequence[str]) -> tuple[_Layout, dict[str, list[int]]]:
    """The columns of the figures, and those of the names, the group and anything else ("")."""
    indexed: list[tuple[str, str, int]] = []
    others: dict[str, list[int]] = {_NAME: [], _GROUP: [], "": []}
    for column, heading in enumerate(header):
        words = _words(heading)
        by_term = words.partition(" ")[2] in map(_words, terms)  # as "mean b" is, if b is a term
        roles = (MEAN, COV, *_HEADINGS) if by_term else _HEADINGS
        matches = ((role, re.fullmatch(_HEADINGS[role], words)) for role in roles)
        role, found = next(((role, found) for role, found in matches if found), ("", None))
        if found is None or role in others:
            others[role].append(column)
        else:
            indexed.append((role, "".join(filter(None, found.groupdict().values())), column))
    # A step counts from 0 if any of its columns does, and else from 1. Terms may also name them.
    from_zero = {step for step, index, _ in indexed if re.search(r"\b0|^\d0$", index)}
    entries = [
        _entry(index, 2 if step == COV else 1, terms, int(step not in from_zero)) if index else ()
        for step, index, _ in indexed
    ]
    by_entry = {step for (step, _, _), entry in zip(indexed, entries, strict=True) if entry}
    layout: _Layout = {}
    for (step, index, column), entry in zip(indexed, entries, strict=True):
        if entry is None and index.replace(" ", "").isdecimal():
            raise InputError(
                f"the column {header[column]} is no entry of {step} for the terms {listing(terms)}"
            )
        if entry is None or (not entry and step in by_entry):  # such as "Mean score", or "Mean"
            insort(others[""], column)
        elif layout.setdefault(step, {}).setdefault(entry, column) != column:
            raise InputError(f"{header[layout[step][entry]]} and {header[column]} are one figure")
    return layout, others


def _entry(index: str, axes: int, terms: Sequence[str], start: int) -> tuple[int, ...] | None:
    """The place that a heading's `index` names. One name alone in a covariance is a variance."""
    spellings = [{str(k + start), _words(term)} for k, term in enumerate(terms)]
    ones = [k for k, names in enumerate(spellings) if index in names]
    if ones and not (axes == 2 and index.isdecimal() and len(index) == 2 and len(terms) < 10):
        return (ones[0],) * axes
    parts = [(index[:cut].strip(), index[cut:].strip()) for cut in range(1, len(index))]
    for first, second in parts if axes == 2 else ():
        rows, columns = ([k for k, s in enumerate(spellings) if p in s] for p in (first, second))
        if rows and columns:
            return rows[0], columns[0]
    return None


def _columns(step: str, places: Mapping[tuple[int, ...], int], shape: tuple[int, ...]) -> list[int]:
    """The column of each entry, row by row. A covariance needs only one of its triangles."""
    if list(places) == [()]:
        return [places[()]]
    entries = list(product(*map(range, shape)))
    if lacking := [e for e in entries if e not in places and e[::-1] not in places]:
        raise InputError(f"the table has no column for the entry {list(lacking[0])} of {step}")
    return [places[entry if entry in places else entry[::-1]] for entry in entries]


def read_answers(
    source: object, terms_of: Callable[[int | None], Sequence[str]], *, grouped: bool
) -> Sheet:
    """The answers in the table `source`. `terms_of` gives the coefficients of a group's problem.

    A column of groups is read only if the problem is `grouped`.
    """
    from ...problem.tables import read_cells

    cells = read_cells(source, text=True)
    if not 0 < len(cells.frame) + len(cells.ragged) <= MOST_STUDENTS:
        raise InputError(f"the table must have from 1 to {MOST_STUDENTS:,} rows of answers")
    header = [str(heading) for heading in cells.frame.columns]
    groups = [k for k, name in enumerate(header) if re.fullmatch(_HEADINGS[_GROUP], _words(name))]
    one = _any_group(cells.frame.iloc[:, groups[0]], cells.number) if grouped and groups else None
    terms = terms_of(one)
    layout, others = _layout(header, terms)
    if not layout:
        raise InputError(
            f"the table has no answers among its columns, {listing(header)}; name them like "
            "name, mean_0, mean_1, cov_00, cov_01, cov_11, pred_mean, pred_var"
        )
    if not grouped:
        others[""] += others[_GROUP]
        others[_GROUP] = []
    if not others[_NAME] and others[""][:1] == [0]:
        others[_NAME] = [others[""].pop(0)]
    K = len(terms)
    shapes = {COV: (K, K), MEAN: (K,), NEW_MEAN: (1,), NEW_VARIANCE: (1,)}
    steps = [step for step in STEPS if step in layout]
    columns = {step: _columns(step, layout[step], shapes[step]) for step in steps}

    def name_in(line: int, row: Sequence[str]) -> str:
        return " ".join(row[k] for k in others[_NAME] if k < len(row)).strip() or f"line {line}"

    @cache  # many students type the same figures
    def read(typed: tuple[tuple[str, ...], ...]) -> Working:
        given = {
            step: _numbers(step, texts, shapes[step], cells.number, cells.decimal)
            for step, texts in zip(steps, typed, strict=True)
            if any(text.casefold() not in _NO_ANSWER for text in texts)
        }
        return working(given, shapes)

    def answer(line: int, row: Sequence[str]) -> Student:
        try:
            group = _group(row[others[_GROUP][0]], cells.number) if others[_GROUP] else None
            typed = tuple(tuple(row[k].translate(_MINUS) for k in columns[s]) for s in steps)
            return Student(line, name_in(line, row), group, read(typed), typed)
        except InputError as error:
            return Student(line, name_in(line, row), fault=str(error))

    answers = [answer(line, row) for line, *row in cells.frame.itertuples(name=None)]
    for line, row in cells.ragged.items():
        fault = f"it has {len(row)} cells, and the header {len(header)}"
        answers.append(Student(line, name_in(line, row), fault=fault))
    return Sheet(sorted(answers), steps, [header[k] for k in others[""] if header[k]])


def _group(cell: str, number: Callable[[str], float]) -> int:
    value = number(re.sub(r"(?i)^g(?:roup)? ?", "", cell))
    if not (1 <= value <= MOST_STUDENTS and value.is_integer()):
        raise InputError(f"the group is {cell!r}, not a whole number from 1 to {MOST_STUDENTS:,}")
    return int(value)


def _any_group(column: Iterable[str], number: Callable[[str], float]) -> int:
    for cell in column:
        with suppress(InputError):
            return _group(cell, number)
    raise InputError("the column of groups holds no group's number, such as 1")


def _numbers(
    step: str,
    texts: Sequence[str],
    shape: tuple[int, ...],
    number: Callable[[str], float],
    mark: str,
) -> list[Decimal]:
    """The figures of one step, with their digits. One cell may hold all, as [[1, 0], [0, 2]]."""
    count = shape[0] ** len(shape)
    if len(texts) < count:
        between = r"[\s;\[\](){}]+" if mark == "," else r"[\s,;\[\](){}]+"
        texts = [part.strip(",") for part in re.split(between, texts[0]) if part.strip(",")]
        if len(texts) != count:
            raise InputError(f"{step} has {len(texts)} numbers, not {count}")
    if bad := [text for text in texts if not abs(number(text)) < 1e150]:
        raise InputError(f"{step} has {repr(bad[0]) if bad[0] else 'a gap'} where a number belongs")
    return [Decimal(text.replace(mark, ".")) for text in texts]
