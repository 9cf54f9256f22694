"""What a cell means: a number, a label or nothing. Every kind of table is judged here."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from ..checks import Array, Indices, InputError, Mask

pc: Any = pyarrow.compute  # whose functions are made on import, where no type checker sees them

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
SPACES = " \t\r\n\0\xa0\u3000\u200b\ufeff"

_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)$"
_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:\d\d.*")
_DATE = re.compile(r"\d+([-/.])\w+\1\d+.*|\d+:\d\d.*")
_BIN = re.compile(r"[(\[].+, .+[)\]]")  # as pd.cut writes its labels
_AMOUNT = re.compile(
    r"""[-+−<>≤≥~≈$€£¥(\s]* [.,]?\d [\d.,'’\s]* ([ed][-+]?\d+)? (\s*[%‰$€£¥)°].?|\s\S{1,4})?
      | [-+]?\d+[.,]\d+ \s*\S+                     # a decimal with its unit
      | [-+]?inf(inity)?""",
    re.VERBOSE | re.IGNORECASE,
)
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark could be a decimal mark or a thousands separator."""


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip(SPACES))


def as_text(value: object) -> str:
    """A typed cell as it would stand in a text file, whatever unit its time is stored in."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def number(cell: str, decimal: str = ".") -> float:
    """The value of a tidy cell, or NaN if it is no plain number."""
    if decimal == ",":
        cell = cell.replace(".", "?").replace(",", ".")
    cell = cell.replace("−", "-")
    return float(cell) if re.match(_NUMBER, cell) else np.nan


def numbers(column: pd.Series | pd.Index, decimal: str = ".") -> Array:
    """`number` for a whole column of any type."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    is_arrow = column.dtype == pd.ArrowDtype(pa.string())
    return parsed(column if is_arrow else np.asarray(labels(column)), decimal)


def parsed(texts: pd.Series | pd.Index | np.ndarray, decimal: str = ".") -> Array:
    """`number` for each of many `texts`."""
    cells = pa.array(texts, pa.string())
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):  # most columns need none of the slower steps below
        return np.asarray(cells.cast(pa.float64()))
    cells = pc.replace_substring(pc.utf8_trim(cells, SPACES), "−", "-")
    cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
    return np.asarray(cells.cast(pa.float64()))


def labels(column: Any) -> pd.Categorical:
    """Any column as tidy text, with "" for an empty cell."""
    codes, distinct = factorised(column)
    texts = [tidy(as_text(value)) for value in distinct.tolist()]
    merged, texts = pd.factorize(np.array(texts, dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(texts, object))


def factorised(column: Any) -> tuple[Indices, pd.Index]:
    """Each cell's place among a column's distinct values, and those values as Python objects."""
    codes, distinct = pd.factorize(pd.Series(column, copy=False), use_na_sentinel=False)
    return codes, pd.Index(distinct).astype(object)


def row_error(rows: pd.Index, faulty: Mask, message: str) -> InputError:
    """About the first of the `rows` that is `faulty`. Their name is "line", "row" or the like."""
    return InputError(f"{rows.name or 'row'} {rows[faulty.argmax()]}: {message}")


def is_quantity(cell: str) -> bool:
    """Whether a cell is meant as an amount, even if it is no plain number: 5%, 1,234, a date."""
    amount = _AMOUNT.fullmatch(cell) and not _BIN.fullmatch(cell)
    return bool(amount or _DATE.fullmatch(cell) or _DURATION.fullmatch(cell))


def mostly_quantities(distinct: Iterable[str]) -> bool:
    """Distinct values vote, so a stray word has one vote however often it occurs."""
    return sum(1 if is_quantity(value) else -1 for value in distinct) >= 0


def why_no_number(name: str, cell: str, decimal: str) -> str:
    """The cause and the mend, to follow "x is '5%', "."""
    if AMBIGUOUS.fullmatch(cell):
        return (
            f"which is ambiguous: {cell[-4]!r} could mark thousands or decimals; "
            "save the numbers with a decimal point and no thousands separator"
        )
    if not np.isnan(number(cell, "," if decimal == "." else ".")):
        return f"but numbers are read with the decimal mark {decimal!r}; use it throughout"
    if re.fullmatch(r"[-+]?\d{1,3}([.,'’\s]\d{3})+([.,]\d+)?", cell):
        return "which has a thousands separator; save the numbers without it"
    if _DURATION.fullmatch(cell):
        return (
            "which is a duration; turn it into a number of some unit first, "
            f"as in table[{name!r}] / pd.Timedelta(days=1)"
        )
    if _DATE.fullmatch(cell):
        return (
            "which is a date or a time; turn it into a number first, such as the days since "
            f"some start, or write C({quoted(name)}) for a category each"
        )
    return (
        "which is not a plain number; correct it, list it with --na if it means missing, "
        f"or write C({quoted(name)}) if the column holds categories"
    )


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
