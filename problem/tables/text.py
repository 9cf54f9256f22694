"""Delimited and space-aligned text, split into cells by Arrow's CSV reader."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..checks import Indices, InputError, Mask
from .cells import AMBIGUOUS, SPACES, number, pc, tidy
from .files import File
from .header import SEARCHED, Record, find_header, likeliest_header
from .sheets import Grid, Sheet

FIRST_BLOCK = 1 << 16  # characters; small, since it is read again to settle the columns' kinds
BLOCK = 1 << 23  # enough to hide what pandas costs for each piece
MAX_COLUMNS = 250_000  # Arrow takes about a kilobyte a column, whatever it holds
MAX_LINE = 10_000_000  # characters; room for 40 a cell in the widest table

_START = 1 << 18  # bytes that settle the encoding and the header
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class Delimited(Sheet):
    """The header is line `_skip`, and names `_named` columns. Most rows have `_usual` cells."""

    place = "line"

    def __init__(self, file: File, names: Sequence[str], na: frozenset[str]) -> None:
        with file.open() as (stream, _):
            encoding = chardet.detect(stream.read(_START), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{file.name} is not a table; save it as UTF-8 CSV, Parquet or Excel")
        self._file, self._encoding = file, encoding
        found = find_header(self._first_lines(comments=bool(names)), names)
        if found is None:
            self.header = likeliest_header(self._first_lines(comments=bool(names)), names)
            return  # the caller reports the column that is absent
        self.header, self._named = found.cells, found.width
        self._skip, self._separator = found.line, found.separator
        line = self._without_comments(next(self._blocks())).lstrip(" \n").partition("\n")[0]
        cells = _split_line(line, self._separator)
        if line.startswith('"') and len(cells) == len(self.header) + 1 and cells[-1]:
            self.header, self._named = ["", *self.header], self._named + 1  # R's row names
        self._usual = max(len(cells), self._named)
        self.find_units(next(self.grids(strict=False)), na)

    @contextmanager
    def open(self) -> Iterator[tuple[TextIO, Callable[[], None]]]:
        with self._file.open() as (stream, show):
            yield io.TextIOWrapper(stream, self._encoding, errors="backslashreplace"), show

    def _line(self, text: TextIO) -> str:
        if len(line := text.readline(MAX_LINE + 1)) > MAX_LINE:
            raise InputError(
                f"{self._file.name} has a line of more than {MAX_LINE:,} characters, which is the "
                "limit; a table has a line for each row"
            )
        return line

    def _first_lines(self, *, comments: bool) -> Iterator[list[Record]]:
        """Each line split at each separator. NumPy writes a header as one of the `comments`."""
        separators, sizes = "\t;,| ", []
        with self.open() as (text, _):
            for place in range(1, SEARCHED + 1):
                line = self._line(text).lstrip("\ufeff")
                if place == 1 and (told := re.fullmatch(r'(?ai)"?sep=([ -~\t])"?\W*', line)):
                    separators = told[1]
                elif line.strip() and (comments or not line.startswith("#")):
                    line = re.sub(r"^\s*#+\s+|^#(?=\w)", "", line)
                    yield [Record(place, _split_line(line, mark), mark) for mark in separators]
                    sizes.append(len(line))
                # Splitting is slow on long lines, and a few of them are enough to tell.
                if not line or (sum(sizes) > _START and len(sizes) > 3):
                    return

    def decimal_mark(self, cells: Collection[str]) -> str:
        """The numbers that could not be thousands vote. With semicolons, the others may decide."""
        if self._separator != ";" and not any("," in cell for cell in cells):
            return "."
        marked = {m: [c for c in cells if m in c and not np.isnan(number(c, m))] for m in ".,"}
        points, commas = (sum(not AMBIGUOUS.fullmatch(c) for c in marked[m]) for m in ".,")
        if points or commas or self._separator != ";":
            return "," if commas > points else "."
        mark = "." if marked["."] else ","
        if example := min(marked[mark], default=""):
            self.notes += (
                f"{example} is ambiguous. It was read as {number(example, mark):g}, with "
                f"{mark!r} as the decimal mark; if that marks thousands, save the file without it.",
            )
        return mark

    def _blocks(self) -> Iterator[str]:
        """Whole rows below the header, in one block at least."""
        with self.open() as (text, show):
            for _ in range(self._skip):
                self._line(text)
            block = text.read(FIRST_BLOCK) + self._line(text) or "\n"
            # Arrow's cost for each column is small beside that of 50 rows of 20 characters.
            size = max(BLOCK, min(1000 * len(self.header), 8 * BLOCK))
            while block:
                # Go on to the end of a quoted cell, but not far, since a stray mark has none.
                quotes, rest = '"' in block and block.count('"'), ""
                while quotes % 2 and len(rest) < FIRST_BLOCK and (line := self._line(text)):
                    quotes, rest = quotes + line.count('"'), rest + line
                block += rest
                yield block if block.endswith("\n") else block + "\n"
                show()
                block = text.read(size) + self._line(text)

    def _without_comments(self, block: str) -> str:
        """Their lines stay, empty. A row with all its cells may start with a label such as #1."""
        if not any(mark in block for mark in "#`\x1a"):
            return block
        mark = re.escape(self._separator)
        indent = " " if self._separator == "\t" else r" \t"
        row = rf"(?=\S)(?:[^{mark}\n]*{mark}){{{self._named - 1}}}"
        start = "#(?!N/A)" if self._separator == " " else f"#(?!N/A|{row})"
        comment = rf'^[{indent}]*(?:{start}|"# |```|\x1a).*'
        return re.sub(rf"(?m){comment}|({_cell(self._separator)})", r"\1", block)

    def grids(self, *, strict: bool = True) -> Iterator[Grid]:
        first = self._skip + 1
        for block in map(self._without_comments, self._blocks()):
            with self._file.blamed():
                tables, places = zip(*_split(block, self._separator, self._usual), strict=True)
            starts = first + _starts(block, self._separator, sum(map(len, places)), first)
            parts = [self._grid(t, starts[own]) for t, own in zip(tables, places, strict=True)]
            ragged = {line: cells for part in parts for line, cells in part.ragged.items()}
            if strict and ragged:
                raise self._ragged_error(min(ragged), len(ragged[min(ragged)]))
            cells = pa.concat_tables(part.cells for part in parts)
            lines = np.concatenate([part.lines for part in parts])
            if len(lines) > len(parts[0].lines):
                cells, lines = cells.take(lines.argsort()), np.sort(lines)
            # A search for one letter is far quicker than one for a word, and no number has an l.
            has_total = any(word[-1] in block and word in block for word in ("otal", "OTAL"))
            yield Grid(cells, lines, ragged, has_total)
            first = starts[-1]

    def _grid(self, table: pa.Table, lines: Indices) -> Grid:
        """Rows of one length, cut or padded to the header's. Only empty cells may go or come."""
        width, filled = len(self.header), ~_blank(table, 0)
        faulty = filled & (~_blank(table, width) | (table.num_columns < self._named))
        rows = zip(*table.take(np.flatnonzero(faulty)).to_pydict().values(), strict=True)
        ragged = {
            line: tuple(map(tidy, row))
            for line, row in zip(lines[faulty].tolist(), rows, strict=True)
        }
        sound = filled & ~faulty
        columns = (table if sound.all() else table.filter(sound)).columns
        padding = [pa.repeat("", sound.sum())] * (width - len(columns))
        return Grid(pa.table(columns[:width] + padding, self.header), lines[sound], ragged)

    def _ragged_error(self, line: int, count: int) -> InputError:
        mend = "quote any cell that holds the separator"
        if count < self._named:
            mend = "complete the line, delete it, or start it with #"
        return InputError(
            f"line {line} has {count} cells, but the header has {self._named}; {mend}"
        )


def _split(text: str, separator: str, width: int) -> list[tuple[pa.Table, Indices]]:
    """The rows as text, in a table for each number of cells, with their places among the rows.

    Those of the usual `width` come first, and an empty line is one of them.
    """
    if width > MAX_COLUMNS:
        raise InputError(f"a line has {width:,} cells, and the limit is {MAX_COLUMNS:,}")
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text + "\n"
        return "skip"

    names, content = list(map(str, range(width))), _unpadded(text, separator).encode()
    table = csv.read_csv(
        pa.py_buffer(content),
        # Arrow numbers the other rows only when it works on one thread.
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    aside = [place for rows in others.values() for place in rows]
    parts = [(table, np.delete(np.arange(len(table) + len(aside)), aside))]
    for size, rows in others.items():
        parts.append((_split("".join(rows.values()), separator, size)[0][0], np.array(list(rows))))
    return parts


def _split_line(line: str, separator: str) -> list[str]:
    if not {separator, '"', "\t"} & set(line):
        return [tidy(line)]
    table, _ = _split(line.rstrip("\n") + "\n", separator, 1)[-1]
    return [tidy(column[0].as_py()) for column in table.columns]


def _unpadded(text: str, separator: str) -> str:
    """Without the spacing that Arrow would take for empty cells, or for the start of a cell."""
    if separator != " ":
        padded = '"' in text and ' "' in text  # the search for one character is far quicker
        return re.sub(rf'(^|[\n{re.escape(separator)}]) +"', r'\1"', text) if padded else text
    text = text.replace("\t", " ")
    if text.startswith(" ") or any(padding in text for padding in ("  ", " \n", "\n ")):
        return re.sub(r'(?<![^ \n])(?:("[^"\n]*")| +)| +(?=\n)', r"\1", text)
    return text


def _cell(separator: str) -> str:
    """The pattern of a quoted cell. It has an `end` if its closing mark is where one belongs."""
    inner = rf"[^{re.escape(separator)}\n]"
    return rf'(?<!{inner})"(?:[^"]|"")*+(?P<end>" *(?!{inner}))?'


def _starts(block: str, separator: str, rows: int, first: int) -> Indices:
    """Where each of a block's `rows` starts, in lines from its `first`, and where the next does.

    A quoted cell may span lines. If it does not end as a cell should, its mark is a stray one,
    which has swallowed the rows after it.
    """
    if '"' not in block:
        return np.arange(rows + 1)
    lines, within = block.count("\n"), []
    if rows < lines or block[block.rfind("\n", 0, -1) + 1 :].count('"') % 2:
        block, line, done = _unpadded(block, separator), 0, 0
        for cell in re.finditer(_cell(separator), block):
            line, done = line + block.count("\n", done, cell.start()), cell.start()
            if (breaks := cell[0].count("\n")) and not cell["end"]:
                raise InputError(
                    f"line {first + line}: a quotation mark is out of place; close it or delete it"
                )
            within += range(line + 1, line + 1 + breaks)
    return np.delete(np.arange(lines + 1), within)


def _blank(cells: pa.Table, start: int) -> Mask:
    """The rows that hold nothing from column `start` on."""
    blank = np.ones(len(cells), dtype=bool)
    for column in cells.columns[start:]:
        if not blank.any():
            break
        blank &= np.asarray(pc.equal(pc.utf8_trim(column, SPACES), ""))
    return blank
