"""Exact answers as text, in the digits that their uncertainty supports."""

import math
import re
import sys
import unicodedata
from collections.abc import Sequence
from html import escape

from ..problem.checks import InputError

type Table = list[list[str]]
"""A header row, then the body."""

_SPELT = {"♭": "_new", "²": "^2", "⁻": "^-", "±": "+/-", "×": "x", "·": "*", "√": "sqrt"}
_SPELT |= {"−": "-", "≤": "<=", "≥": ">=", "≈": "~", "ᵀ": "'", "½": "1/2"}

_NUMBER = re.compile(r"[+-]?\d[\d,.]*(e[+-]?\d+)?")


def digits(value: float, uncertainty: float, shown: int = 3) -> str:
    """`value` down to the place of the uncertainty's first `shown` digits."""
    if not math.isfinite(value):
        return "does not exist"
    if not 0 < uncertainty < math.inf:
        return f"{value:.6g}"
    place = math.floor(math.log10(uncertainty)) - shown + 1
    if -9 <= place <= 6:
        return f"{value:z.{max(-place, 0)}f}"
    top = math.floor(math.log10(abs(value))) if value else place
    return f"{value:.{min(max(top - place, 0), 16)}e}"


def printable(text: str) -> str:
    """Users' text with its control characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def encodable(text: str) -> str:
    """`text` as standard output can take it. Under cp1252, for one, σ is spelled "sigma"."""
    if not isinstance(text, str):
        raise InputError(f"text must be a string, not {type(text).__name__}")
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {c for c in set(text) if not c.encode(encoding, "ignore")}
    return text.translate({ord(c): _SPELT.get(c) or _spelt(c) for c in lacking})


def _spelt(character: str) -> str:
    """A Greek letter's name, a subscript's digit, or else Python's escape."""
    match unicodedata.name(character, "").split():
        case ["GREEK", case, "LETTER", name]:
            return name.title() if case == "CAPITAL" else name.lower()
        case ["SUBSCRIPT" | "SUPERSCRIPT", _] if character.isdigit():
            return str(unicodedata.digit(character))
    return ascii(character)[1:-1]


def p_text(p: float) -> str:
    return "p < 1e-12" if p < 1e-12 else f"p = {p:.2g}"


def word_columns(table: Table) -> list[int]:
    """The columns that align left: the first, which names the rows, and any without a number."""
    header, *body = table
    return [
        index
        for index in range(len(header))
        if index == 0 or not any(_NUMBER.fullmatch(row[index]) for row in body)
    ]


def aligned(table: Table) -> str:
    """A table as plain text, in columns."""
    words = word_columns(table)
    table = [[encodable(printable(cell)) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index in words else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    )


def html_table(table: Table, lines: Sequence[str] = ()) -> str:
    """A table and the `lines` under it, as an HTML fragment."""
    words = word_columns(table)

    def row(cells: list[str], tag: str) -> str:
        sides = ("left" if index in words else "right" for index in range(len(cells)))
        pairs = zip(sides, map(escape, cells), strict=True)
        body = "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs)
        return f"<tr>{body}</tr>"

    body = "\n".join([row(table[0], "th"), *(row(cells, "td") for cells in table[1:])])
    return f"<table>{body}</table>" + "".join(f"<p>{escape(line)}</p>" for line in lines if line)
