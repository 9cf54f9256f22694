"""A report's sections as plain text, and tables as Markdown or CSV. Users' names stay text."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...analytic.text import Table, aligned, encodable, printable, word_columns
from ...problem import InputError

_FORMULA = re.compile(r"\s*[=+\-@]")  # how a cell starts if a spreadsheet would run it
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Section(NamedTuple):
    """A `title` over a `table`, with `lines` under it.

    A page adds the `guide` on how to read it, and a `picture`, which is a PNG file's contents.
    The table's figures are `in_threes` if they go as exact, sampled and error; a narrow page keeps
    each three on one line.
    """

    title: str
    lines: Sequence[str] = ()
    table: Table | None = None
    guide: str = ""
    picture: bytes = b""
    in_threes: bool = False


def as_text(sections: Iterable[Section]) -> str:
    """For printing, in characters that standard output can take."""

    def text(section: Section) -> str:
        title = [encodable(printable(section.title))] if section.title else []
        table = [aligned(section.table)] if section.table else []
        lines = (encodable(printable(line)) for line in section.lines)
        body = [textwrap.fill(line, 100, break_on_hyphens=False) for line in lines]
        return "\n".join(title + table + body)

    return "\n\n".join(map(text, sections))


def as_markdown(table: Table) -> str:
    """`table` is a list of rows, each a list of cells. The first row is the header."""
    rows = table if isinstance(table, Sequence) else []
    if not rows or any(not isinstance(r, list | tuple) or len(r) != len(rows[0]) for r in rows):
        raise InputError("table must be a list of rows of equal length, with the header first")
    head, *body = (
        [re.sub(r"([\\`*<\[|])", r"\\\1", printable(str(cell))) for cell in row] for row in rows
    )
    words = word_columns([head, *body])
    rule = ["---" if index in words else "---:" for index in range(len(head))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])


def as_csv(columns: Mapping[str, Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    None and NaN leave their cells empty.
    """

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if isinstance(value, float) and math.isnan(value) else value
        text = printable(value)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    def cells(column: Iterable[object]) -> Iterable[object]:
        return map(cell, column.tolist() if isinstance(column, np.ndarray) else column)

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return buffer.getvalue()
