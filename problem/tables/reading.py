"""A table's pieces, cleaned to finite numbers and tidy labels, and held or streamed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..checks import Array, InputError, Mask
from .cells import labels, mostly_quantities, number, numbers, row_error, why_no_number
from .frames import SAMPLE, DaskFrame, Positions, Table
from .header import position
from .weights import WEIGHTS, Expression, Weights

HELD = 30_000_000
"""A table with up to this many cells in use, 240 MB of numbers, is read once and kept."""


class Clean(NamedTuple):
    """The complete `rows` of a piece, which of its rows those are, and the missing values.

    `gaps` counts those by column and spelling. A NaN that was never text has the spelling None.
    """

    rows: pd.DataFrame
    kept: Mask
    gaps: Counter[tuple[str, str | None]]


@dataclass(frozen=True)
class Reading:
    """How to read the columns in use. Those in `labels` are text, and all others numbers.

    `orders` has the categories of those that their source types as categorical. `na` holds the
    spellings of a missing value.
    """

    positions: Positions
    labels: frozenset[str]
    orders: dict[str, list[str]]
    na: frozenset[str]
    decimal: str
    weights: Expression | None

    @classmethod
    def of(
        cls,
        table: Table,
        names: Sequence[str],
        weights: Weights,
        na: frozenset[str],
        categories: Collection[str],
        settled: bool = False,
    ) -> "Reading":
        """`categories` are labels. So are the others whose first rows say so, unless `settled`."""
        expression = weights if isinstance(weights, Expression) else None
        names = (*names, *(expression.names if expression else ()))
        positions = {name: position(name, table.header) for name in names}
        words, orders, unsettled = {}, {}, set(positions)
        for piece in table.first_rows(positions):
            for name in tuple(unsettled) if len(piece) else ():
                column = piece[name]
                if isinstance(column.dtype, pd.CategoricalDtype):
                    orders[name] = list(labels(column.cat.categories).categories)
                elif column.dtype.kind not in "iuf":
                    words[name] = set(labels(column.drop_duplicates()[:SAMPLE]).categories) - na
                if name not in words or words[name]:  # else its cells so far are all missing
                    unsettled.remove(name)
            if not unsettled:
                break
        worded = {name for name, distinct in words.items() if not mostly_quantities(distinct)}
        text = frozenset(positions.keys() & categories).union(() if settled else [*orders, *worded])
        decimal = table.decimal_mark([cell for name in words.keys() - text for cell in words[name]])
        return cls(positions, text, orders, na, decimal, expression)

    def clean(self, piece: pd.DataFrame, *, points: bool = False) -> Clean:
        """Leave out each row with a missing value, or refuse it if these are `points`."""
        columns, kept, gaps = {}, np.ones(len(piece), dtype=bool), Counter()
        for name in self.positions:
            column: Any = piece[name]
            if name in self.labels:
                columns[name] = text = labels(column)
                absent = text.isin(np.array([*self.na]))
            else:
                columns[name], absent = self._numbers(name, column)
            if points and absent.any():
                raise row_error(piece.index, absent, f"{name} is missing; a prediction needs it")
            if absent.any():
                kept &= ~absent
                empty = None if column.dtype.kind in "iuf" else ""
                for spelling, count in labels(column[absent]).value_counts().items():
                    gaps[name, spelling or empty] += count
        if WEIGHTS in piece:
            columns[WEIGHTS] = piece[WEIGHTS].to_numpy()
        rows = pd.DataFrame(columns, piece.index, copy=False)
        rows = rows.loc[kept] if gaps else rows
        if self.weights:
            rows = rows.assign(**{WEIGHTS: self.weights.of(rows)})
        return Clean(rows, kept, gaps)

    def _numbers(self, name: str, column: pd.Series) -> tuple[Array, Mask]:
        """A column's values, and which of them are missing."""
        values = numbers(column, self.decimal)
        if (absent := np.isnan(values)).any():
            text = labels(column[absent])
            if (faulty := ~text.isin(np.array([*self.na]))).any():
                cell = str(text[faulty.argmax()])
                fault = f"{name} is {cell[:40]!r}, {why_no_number(name, cell, self.decimal)}"
                raise row_error(column.index[absent], faulty, fault)
        for code in map(number, self.na):  # such as -999
            if not np.isnan(code):
                absent |= values == code
        if (faulty := np.isinf(values) & ~absent).any():
            fault = f"{name} is infinite; correct it or empty the cell"
            raise row_error(column.index, faulty, fault)
        return values, absent

    def all(self, table: Table, weights: Weights, *, points: bool = False) -> Iterator[Clean]:
        """Every piece in turn. An array of `weights` has an entry for each row of the table."""
        given, done = pd.Series(weights) if isinstance(weights, np.ndarray) else None, 0
        for piece in _ahead(table.pieces(self.positions)):
            span = range(done, done := done + len(piece))
            if given is not None:
                piece = piece.assign(**{WEIGHTS: given.reindex(span, fill_value=1.0).to_numpy()})
            yield self.clean(piece, points=points)
        if given is not None and len(given) != done:
            raise InputError(f"there are {len(given):,} weights for {done:,} rows")


def _ahead(pieces: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Each piece is read on a second thread while the one before it is worked on."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = pool.submit(next, pieces, None)
            yield piece


class Pieces:
    """The clean pieces of a table, to pass over more than once.

    `room` is how many cells of them may stay in memory: none, if they are on Dask's workers.
    """

    def __init__(self, table: Table, reading: Reading, weights: Weights) -> None:
        self._table, self._reading, self._weights = table, reading, weights
        self._held: list[Clean] | None = None
        self.partitions = table.frame.npartitions if isinstance(table, DaskFrame) else 0
        self.room = 0 if self.partitions else HELD
        if self.partitions and isinstance(weights, np.ndarray):
            raise InputError("with a Dask frame, weights must be a column or an expression")

    def map[T](self, job: Callable[[Clean], T], *, hold: bool = False) -> Iterable[T]:
        """Run `job` on each piece where it lives, and give the results in row order.

        If this pass is to `hold` the pieces, and there is room for all, no later one reads them.
        """
        reading = self._reading
        if isinstance(self._table, DaskFrame):
            return self._table.map(reading.positions, lambda piece: job(reading.clean(piece)))
        if self._held is not None:
            return map(job, self._held)
        pieces = reading.all(self._table, self._weights)
        return map(job, self._holding(pieces) if hold else pieces)

    def _holding(self, pieces: Iterator[Clean]) -> Iterator[Clean]:
        held, rows = [], 0
        for clean in pieces:
            yield clean
            held.append(clean)
            if (rows := rows + len(clean.rows)) * len(self._reading.positions) > self.room:
                held.clear()
                yield from pieces
                return
        self._held = held
