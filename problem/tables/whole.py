"""All of a table's cells, for callers that have no formula, such as the reader of draws."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .cells import MISSING, as_text, labels, number, numbers, tidy
from .opening import open_table
from .sheets import Sheet
from .text import Delimited

_DECIDING = 10_000  # cells from the first rows, which settle the decimal mark


class Cells(NamedTuple):
    """`frame` has the table's columns, and each row's line or row number, from 1, as its index.

    `comments` holds the lines that start with #, by line number. `decimal` is the decimal mark.
    `ends_whole` is false for text whose last row has no line break, as when it was cut off.
    `ragged` holds the cells of each row with too few or too many, by line number.
    """

    frame: pd.DataFrame
    comments: Mapping[int, str]
    decimal: str
    ends_whole: bool
    ragged: Mapping[int, tuple[str, ...]]

    def number(self, cell: str) -> float:
        """The value of a cell of text, or NaN if it is no plain number."""
        return number(tidy(cell), self.decimal)


def read_cells(source: object, *, wanted: Sequence[str] = (), text: bool = False) -> Cells:
    """Read all of `source`: a path, a data frame or a mapping of columns.

    The header is the line that holds the `wanted` columns, or else the table's first full line.
    A column that holds only numbers and missing values is float64, and any other is text. With
    `text`, every cell is the text that was typed, no row is taken for a row of units, and a ragged
    row is set aside rather than refused.
    """
    table, comments, ragged, ends_whole = open_table(source, wanted, MISSING), {}, {}, True
    if isinstance(table, Sheet):
        grids = list(table.grids(strict=not text))
        raw = pa.concat_tables(grid.cells for grid in grids).to_pandas(types_mapper=pd.ArrowDtype)
        raw.index = np.concatenate([grid.lines for grid in grids])
        raw = raw.iloc[1:] if table.units and not text else raw
        ragged = dict(sorted(row for grid in grids for row in grid.ragged.items()))
    else:
        positions = {str(at): at for at in range(len(table.header))}
        raw = pd.concat(list(table.pieces(positions)) or [pd.DataFrame(columns=list(positions))])
        raw.index = pd.RangeIndex(1, len(raw) + 1)
    if isinstance(table, Delimited):
        with table.open() as (lines, _):
            for at, line in enumerate(lines, 1):
                if line.lstrip("\ufeff ").startswith("#") and at not in raw.index:
                    comments[at] = tidy(line)
                ends_whole = line.endswith("\n") or at not in raw.index
    some = raw.head(_DECIDING // max(raw.shape[1], 1) + 1).to_numpy(object).ravel()
    decimal = table.decimal_mark([tidy(as_text(cell)) for cell in some])
    columns = (np.asarray(labels(c)) if text else _typed(c, decimal) for _, c in raw.items())
    frame = pd.DataFrame(dict(enumerate(columns)), raw.index).set_axis(table.header, axis=1)
    return Cells(frame, comments, decimal, ends_whole, ragged)


def _typed(column: pd.Series, decimal: str) -> np.ndarray:
    values = numbers(column, decimal)
    odd = labels(column[np.isnan(values)]).categories if np.isnan(values).any() else ()
    if all(cell in MISSING or cell.lower().lstrip("+-") == "nan" for cell in odd):
        return values
    return np.asarray(labels(column))
