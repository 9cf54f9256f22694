"""What a cell means: a number, a label or nothing. Every kind of table is judged here."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Array, InputError

MAX_LEVELS = 4_000

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL")

_NUMBER = re.compile(r"(?ai)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)")
_QUANTITY = re.compile(
    r"""[-+−<>≤≥~≈$€£¥(\s]* [.,]?\d [\d.,'’\s]* ([ed][-+]?\d+)? (\s*[%‰$€£¥)°].?|\s\S{1,4})?
      | [-+]?\d+[.,]\d+ \s*\S+                     # a decimal with its unit
      | \d+([-/.])\w+\3\d+.* | \d+:\d\d.*          # a date or a time
      | [-+]?inf(inity)?""",
    re.VERBOSE | re.IGNORECASE,
)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark could be a decimal mark or a thousands separator."""


class Text(NamedTuple):
    """A column of text as its distinct values and each row's index into them."""

    codes: NDArray[np.integer]
    values: Sequence[str]
    declared: bool = False  # the source types it as a category
    ordered: bool = False  # and the order of `values` is the user's own

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Text":
        index: dict[str, int] = {}
        codes = [index.setdefault(cell, len(index)) for cell in cells]
        return cls(np.array(codes, dtype=np.int32), list(index))

    @classmethod
    def of_booleans(cls, codes: Any) -> "Text":
        """Two categories, as they would be in a text file. The code 2 is a missing value."""
        return cls(np.asarray(codes, dtype=np.int32), ["False", "True", ""])

    def take(self, rows: Any) -> "Text":
        return self._replace(codes=self.codes[rows])

    def compact(self) -> "Text":
        """Without the values that no row has."""
        used = np.bincount(self.codes, minlength=len(self.values)) > 0
        if used.all():
            return self
        codes = (np.cumsum(used, dtype=np.int32) - 1)[self.codes]
        return self._replace(codes=codes, values=list(compress(self.values, used)))


type Column = Array | Text


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the columns in use. `place` turns one of `lines` into words."""

    columns: dict[str, Column]
    lines: NDArray[np.integer]
    place: str
    spellings: Mapping[str, set[str]] = field(default_factory=dict)  # of the missing values
    missing: Mapping[str, int] = field(default_factory=dict)
    dropped: int = 0
    weights: Array | None = None  # if they came as an array

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Any) -> "Chunk":
        columns = {
            name: column.take(rows) if isinstance(column, Text) else column[rows]
            for name, column in self.columns.items()
        }
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, columns=columns, lines=self.lines[rows], weights=weights)

    def error(self, faulty: Any, message: str) -> InputError:
        """An error about the first row where `faulty` holds."""
        return InputError(f"{self.place.format(self.lines[np.argmax(faulty)])}: {message}")


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip(" \t\r\n\0\xa0\u3000\u200b\ufeff"))


def as_text(value: Any) -> str:
    """A typed cell as it would stand in a text file."""
    if value is None or (isinstance(value, float) and value != value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def number(cell: str, decimal: str = ".") -> float:
    """The value of a tidy cell, or NaN if it is no plain number."""
    if decimal == ",":
        cell = cell.replace(".", "?").replace(",", ".")
    cell = cell.replace("−", "-")
    return float(cell) if _NUMBER.fullmatch(cell) else np.nan


def is_quantity(cell: str) -> bool:
    """Whether a cell is meant as an amount, even if it is no plain number, as in 5% or 1,234."""
    return _QUANTITY.fullmatch(cell) is not None


def mostly_quantities(distinct: Iterable[str]) -> bool:
    """Distinct values vote, so a stray word has one vote however often it occurs."""
    return sum(1 if is_quantity(value) else -1 for value in distinct) >= 0


@dataclass(frozen=True)
class Reading:
    """How to read the columns in use. `positions` gives each one's place in the header."""

    positions: dict[str, int]
    labels: frozenset[str]
    na: frozenset[str]
    decimal: str = "."

    def clean(self, raw: Chunk, *, drop: bool = True) -> Chunk:
        """Finite numbers and tidy labels. A row with a missing value is left out, or refused."""
        columns, spellings, missing = {}, {}, {}
        lost = np.zeros(len(raw), dtype=bool)
        for name, column in raw.columns.items():
            convert = self._labels if name in self.labels else self._numbers
            columns[name], absent, spelt = convert(name, column, raw)
            if absent.any():
                if not drop:
                    raise raw.error(absent, f"{name} is missing, and a prediction needs it")
                lost |= absent
                missing[name] = int(absent.sum())
                spellings[name] = raw.spellings.get(name, set()) | spelt
        chunk = replace(
            raw, columns=columns, spellings=spellings, missing=missing, dropped=int(lost.sum())
        )
        return chunk.take(~lost) if chunk.dropped else chunk

    def _labels(self, name: str, column: Column, raw: Chunk) -> tuple[Text, Any, set[str]]:
        if not isinstance(column, Text):
            distinct, codes = np.unique(column, return_inverse=True)
            column = Text(codes, [as_text(value) for value in distinct.tolist()])
        used = column.compact()
        if name in self.labels:
            refuse_many_levels(name, len(used.values))
        column = column if column.ordered else used
        merged = Text.of(map(tidy, column.values))
        column = column._replace(codes=merged.codes[column.codes], values=merged.values)
        absent = np.array([value in self.na for value in column.values], dtype=bool)[column.codes]
        return column, absent, set(column.take(absent).compact().values)

    def _numbers(self, name: str, column: Column, raw: Chunk) -> tuple[Array, Any, set[str]]:
        spelt: set[str] = set()
        if isinstance(column, Text):
            text, absent, spelt = self._labels(name, column, raw)
            column = np.array([number(value, self.decimal) for value in text.values])[text.codes]
            if (faulty := np.isnan(column) & ~absent).any():
                cell = text.values[int(text.codes[faulty.argmax()])]
                raise raw.error(faulty, f"{name} is {cell[:40]!r}, {self._fault(name, cell)}")
        absent = ~np.isfinite(column)
        if absent.any() and (faulty := np.isinf(column)).any():
            raise raw.error(faulty, f"{name} is infinite; correct it or empty the cell")
        for spelling in self.na:  # such as -999
            if not np.isnan(code := number(spelling)) and (coded := column == code).any():
                absent |= coded
                spelt.add(spelling)
        return column, absent, spelt

    def _fault(self, name: str, cell: str) -> str:
        if GROUPED.fullmatch(cell):
            return (
                f"which is ambiguous: {cell[-4]!r} could mark thousands or decimals; "
                "save the numbers with a decimal point and no thousands separator"
            )
        if not np.isnan(number(cell, "," if self.decimal == "." else ".")):
            return f"but numbers are read with the decimal mark {self.decimal!r}; use it throughout"
        if re.fullmatch(r"[-+]?\d{1,3}([.,'’\s]\d{3})+([.,]\d+)?", cell):
            return "which has a thousands separator; save the numbers without it"
        return (
            "which is not a plain number; correct it, list it with --na if it means missing, "
            f"or write C({quoted(name)}) if the column holds categories"
        )


def refuse_many_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise InputError(
            f"{name} has more than {MAX_LEVELS:,} categories, which is the limit; "
            "if it identifies the rows, leave it out of the formula"
        )


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
