"""The formula names the columns, so the header is the line that holds them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from ..checks import InputError, listing
from .cells import is_quantity, quoted, tidy

SEARCHED = 500
"""The header must be among this many lines."""

_COMPARED = 12  # lines that are set against each other when no column is named


class Record(NamedTuple):
    """A line's number, and its cells when it is split at `separator`."""

    line: int
    cells: list[str]
    separator: str = ""

    @property
    def width(self) -> int:
        """Up to the last cell that is not empty."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=1)


type Lines = Iterable[Sequence[Record]]
"""Each line comes split in every way that it could be, the likeliest first."""


def loose(name: str) -> str:
    """A name without its letter case, spacing and accents' encoding."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", tidy(name)).casefold())


def matches(name: str, header: Sequence[str]) -> list[int]:
    """The places of the columns called `name`, or failing that, loosely so."""
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if loose(cell) == loose(name)]


def position(name: str, header: Sequence[str]) -> int:
    found = matches(name, header)
    if len(found) > 1:
        places = " and ".join(str(index + 1) for index in found)
        raise InputError(f"columns {places} are both called {name!r}; rename one")
    if found:
        return found[0]
    known = {loose(cell): cell for cell in header if cell}
    near = [key for key in known if loose(name) in re.split(r"\W+", key)]
    near = get_close_matches(loose(name), known, n=1) or near
    hint = f"; did you mean {quoted(known[near[0]])}?" if near else "."
    columns = listing(cell[:40] for cell in known.values()) or "unnamed"
    raise InputError(f"there is no column {name!r}{hint} The columns are {columns}")


def _held(names: Sequence[str], cells: Iterable[str]) -> int:
    present = set(map(loose, cells))
    return sum(loose(name) in present for name in names)


def find_header(lines: Lines, names: Sequence[str]) -> Record | None:
    """The last line before the data that holds all of `names`, since a title may hold them too.

    Of that line's splits, it is the one that suits the first row of data.
    """
    if not names:
        return _first_full_line(list(islice(lines, _COMPARED)))
    headers: list[Record] = []
    for splits in lines:
        if found := [split for split in splits if _held(names, split.cells) == len(names)]:
            headers = [split for split in found if len(split.cells) > 1] or found
            continue
        rows = {split.separator: split for split in splits}
        pairs = [(header, rows[header.separator]) for header in headers if header.separator in rows]
        pairs = [(header, row) for header, row in pairs if len(row.cells) >= len(header.cells)]
        if pairs:
            header, row = min(pairs, key=lambda pair: pair[1].width > len(pair[0].cells))
            if is_quantity(row.cells[matches(names[0], header.cells)[0]]):
                return header
    return headers[0] if headers else None


def _first_full_line(lines: Sequence[Sequence[Record]]) -> Record | None:
    """With no name to go by, the header is the first line that is as wide as those below it."""
    for separator in dict.fromkeys(split.separator for splits in lines for split in splits):
        records = [split for splits in lines for split in splits if split.separator == separator]
        row_names = separator in (" ", "\t")  # which R writes with no name above them
        for index, header in enumerate(records[:-1]):
            below = records[index + 1 :]
            widest = median_low(row.width for row in below) - row_names
            if max(widest, 2) <= header.width <= median_low(len(row.cells) for row in below):
                return header
    return max(lines[0], key=lambda split: len(split.cells) > 1) if lines else None


def likeliest_header(lines: Lines, names: Sequence[str]) -> list[str]:
    """The cells to show when no line holds all of `names`, unless the cause is plainer."""

    def merit(record: Record) -> tuple[int, bool, int]:
        filled = sum(map(bool, record.cells))
        return _held(names, record.cells) * (filled > 1), record.separator != " ", filled

    records = [record for splits in lines for record in splits if any(record.cells)]
    if not records:
        raise InputError("the table is empty")
    split = [record for record in records if len(record.cells) > 1]
    firsts = [next(filter(None, record.cells)) for record in split]
    if len(names) > 1 and _held(names, firsts) == len(names):
        raise InputError(
            f"the table is transposed: {listing(names)} run along its rows; "
            "save it with a column for each, and their names in the first row"
        )
    cells = max(split or records, key=merit).cells
    if all(is_quantity(cell) for cell in cells if cell):
        raise InputError(f"the table has no header; add a first line that names {listing(names)}")
    return cells
