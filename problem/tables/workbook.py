"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence

from python_calamine import CalamineWorkbook

from .cells import Chunk, Reading, as_text, tidy
from .files import File
from .header import SEARCHED, Record, find_header, is_units, likeliest_header, refuse_totals
from .table import Table
from .text import by_column


class Workbook(Table):
    """The first sheet that holds the columns."""

    def __init__(self, file: File, names: Sequence[str], na: frozenset[str]) -> None:
        searched: list[list[Record]] = []
        with file.open() as (stream, _):
            book = CalamineWorkbook.from_filelike(stream)
            for sheet in book.sheet_names:
                grid = book.get_sheet_by_name(sheet, load_merged_cells=False)
                rows = grid.to_python(skip_empty_area=False)
                texts = ([tidy(as_text(cell)) for cell in row] for row in rows)
                records = [Record(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
                lines = [[record] for record in records[:SEARCHED]]
                if found := find_header(lines, names):
                    break
                searched += lines
            else:
                self.header = likeliest_header(searched, names)
                return  # the caller reports the column that is absent
        self.header = found.cells
        self._records = [record for record in records if record.line > found.line]
        if len(book.sheet_names) > 1:
            self.notes += (f"Read sheet {sheet!r}, the first that holds the columns.",)
        if is_units(self._records, na):
            line = self._records.pop(0).line
            self.notes += (f"Row {line} was taken for a row of units and left out.",)
        refuse_totals(self._records, "row {}")

    def raw(self, positions: dict[str, int], reading: Reading | None) -> Iterator[Chunk]:
        yield by_column(self._records, positions, "row {}")
