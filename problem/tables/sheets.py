"""Tables that people type, in which not every row is data: workbooks here, and text files."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import Indices, InputError
from .cells import as_text, is_quantity, pc, tidy
from .files import File
from .frames import Positions, Table
from .header import SEARCHED, Record, find_header, likeliest_header

_PREFIXED = r"(grand |sub-? ?|sous-)total"
_TOTAL = re.compile(rf"(?i)total(s|e|en)?|{_PREFIXED}s?\b.*")
_CLOSING = re.compile(r"(?i)sum|mean|average|summe|gesamt|mittelwert|somme|moyenne")


class Grid(NamedTuple):
    """Consecutive rows as text, with a column for each of the header's, and their `lines`.

    `ragged` holds the rows with too few or too many cells, by line. `has_total` is false if no cell
    can say "total".
    """

    cells: pa.Table
    lines: Indices
    ragged: Mapping[int, tuple[str, ...]] = {}
    has_total: bool = True

    def row(self, index: int) -> list[str]:
        return [tidy(column[index].as_py()) for column in self.cells.columns]


class Sheet(Table):
    place = "row"
    units = 0  # the line of a row of units

    @abstractmethod
    def grids(self, *, strict: bool = True) -> Iterator[Grid]:
        """The rows below the header that are not blank. If `strict`, a ragged one is refused."""

    def find_units(self, grid: Grid, na: frozenset[str]) -> None:
        """The first row holds units if it is all words of its own, one of them above numbers."""
        first = grid.row(0) if len(grid.lines) else []
        words = {at: cell for at, cell in enumerate(first) if cell not in na}
        free_number = re.compile(r"(?<![\w^-])\d+(?![\d/])")  # unlike those of m^2 or 1/min
        if any(free_number.search(word) or is_quantity(word) for word in words.values()):
            return
        below = {(at, tidy(cell)) for at in words for cell in grid.cells[at][1:50].to_pylist()}
        if below.isdisjoint(words.items()) and any(is_quantity(cell) for _, cell in below):
            self.units = int(grid.lines[0])
            line = f"{self.place.capitalize()} {self.units}"
            self.notes += (f"{line} was taken for a row of units and left out.",)

    def first_rows(self, positions: Positions) -> Iterator[pd.DataFrame]:
        return (self._piece(grid, positions) for grid in self.grids())

    def pieces(self, positions: Positions) -> Iterator[pd.DataFrame]:
        """Each piece waits for the next, so that a closing row is called that, not a bad cell."""
        totals, rows = defaultdict(dict), 0
        last_two: list[Grid] = []
        for grid in (grid for grid in self.grids() if len(grid.lines)):
            for row, column, label in _called_totals(grid):
                totals[column, label][rows + row] = grid.lines[row]
            if last_two:
                yield self._piece(last_two[-1], positions)
            last_two, rows = [*last_two[-1:], grid], rows + len(grid.lines)
        if not last_two:
            return
        if found := _first_total(totals, positions.values()) or _closing_row(last_two):
            line, label = found
            raise InputError(
                f"{self.place} {line}: {label!r} marks a row of totals, not a measurement; "
                "delete the row, or change the word if it is data"
            )
        yield self._piece(last_two[-1], positions)

    def _piece(self, grid: Grid, positions: Positions) -> pd.DataFrame:
        text = pd.arrays.ArrowExtensionArray
        columns = {name: text(grid.cells[at]) for name, at in positions.items()}
        piece = pd.DataFrame(columns, pd.Index(grid.lines, name=self.place), copy=False)
        return piece.iloc[1:] if self.units in grid.lines[:1] else piece


def _called_totals(grid: Grid) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each "Total", or "North Total" below a "North"."""
    for at, column in enumerate(grid.cells.columns if grid.has_total else ()):
        for row in np.flatnonzero(pc.match_substring(column, "total", ignore_case=True)).tolist():
            cell, above = (tidy(column[index].as_py()) for index in (row, max(row - 1, 0)))
            bare = cell.removeprefix(above).removesuffix(above)
            if _TOTAL.fullmatch(cell.rstrip(": ")) or _TOTAL.fullmatch(bare.strip(": ")):
                yield row, at, cell


def _first_total(
    called: Mapping[tuple[int, str], Mapping[int, int]], used: Collection[int]
) -> tuple[int, str] | None:
    """The line and label of the first that is not data.

    `called` has, for each column and label, the rows that hold it and their lines.
    A label is data if two rows running have it, or if it is a plain "Total" that recurs in a
    column of the model, as total cholesterol does.
    """
    found = []
    for (column, label), lines in called.items():
        recurs = len(lines) > 1 and column in used and not re.search(_PREFIXED, label.lower())
        if not (recurs or any(row + 1 in lines for row in lines)):
            found.append((min(lines.values()), label))
    return min(found, default=None)


def _closing_row(grids: Sequence[Grid]) -> tuple[int, str] | None:
    """The last row, if its first word is one such as "Mean" that no row near it has."""
    cells = enumerate(grids[-1].row(-1))
    at, word = next(((at, cell) for at, cell in cells if cell and not is_quantity(cell)), (0, ""))
    if not _CLOSING.fullmatch(word.rstrip(": ")):
        return None
    column = [tidy(cell) for grid in grids for cell in grid.cells[at].to_pylist()]
    return (grids[-1].lines[-1], word) if column.count(word) == 1 else None


class Workbook(Sheet):
    """The first sheet that holds the columns. A hidden one is read only if no other does."""

    def __init__(self, file: File, names: Sequence[str], na: frozenset[str]) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        searched: list[list[Record]] = []
        with file.open() as (stream, _):
            book = CalamineWorkbook.from_filelike(stream)
            hidden = {s.name: s.visible != SheetVisibleEnum.Visible for s in book.sheets_metadata}
            for name in sorted(hidden, key=hidden.__getitem__):
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                texts = ([tidy(as_text(cell)) for cell in row] for row in rows)
                records = [Record(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
                lines = [[record] for record in records[:SEARCHED]]
                if found := find_header(lines, names):
                    break
                searched += lines
            else:
                self.header = likeliest_header(searched, names)
                return  # the caller reports the column that is absent
        self.header, below = found.cells, records[records.index(found) + 1 :]
        columns = [
            pa.array([record.cells[at] for record in below], pa.string())
            for at in range(len(self.header))
        ]
        self._grid = Grid(pa.table(columns, self.header), np.array([r.line for r in below], int))
        if len(hidden) > 1:
            kind = "hidden sheet" if hidden[name] else "sheet"
            self.notes += (f"Read {kind} {name!r}, the first that holds the columns.",)
        self.find_units(self._grid, na)

    def grids(self, *, strict: bool = True) -> Iterator[Grid]:
        yield self._grid
