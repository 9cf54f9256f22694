"""The formula names the columns, so the header is the line that holds them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..checks import InputError, listing
from .cells import is_quantity, quoted, tidy

SEARCHED = 500
"""The header must be among this many lines."""

_SUMMARY = re.compile(
    r"(grand |sub-? ?)?totals?|sum|mean|average|summe|gesamt|mittelwert|somme|moyenne|totale?n?",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int
    cells: list[str]
    separator: str = ""


def loose(name: str) -> str:
    """A name without its letter case, spacing and accents' encoding."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", tidy(name)).casefold())


def matches(name: str, header: Sequence[str]) -> list[int]:
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if loose(cell) == loose(name)]


def position(name: str, header: Sequence[str]) -> int:
    found = matches(name, header)
    if len(found) > 1:
        places = " and ".join(str(index + 1) for index in found)
        raise InputError(f"columns {places} are both called {name!r}; rename one")
    if found:
        return found[0]
    from difflib import get_close_matches

    known = {loose(cell): cell for cell in header if cell}
    near = [key for key in known if loose(name) in re.split(r"\W+", key)]
    near = get_close_matches(loose(name), known, n=1) or near
    hint = f"; did you mean {quoted(known[near[0]])}?" if near else "."
    columns = listing(cell[:40] for cell in known.values()) or "unnamed"
    raise InputError(f"there is no column {name!r}{hint} The columns are {columns}")


def _held(names: Sequence[str], cells: Sequence[str]) -> int:
    present = set(map(loose, cells))
    return sum(loose(name) in present for name in names)


def find_header(lines: Iterable[Sequence[Record]], names: Sequence[str]) -> Record | None:
    """The last line before the data that holds all of `names`, since a title may hold them too.

    Each line comes split in every way that it could be, the likeliest first.
    """
    header = None
    for splits in lines:
        if found := [split for split in splits if _held(names, split.cells) == len(names)]:
            header = next((split for split in found if len(split.cells) > 1), found[0])
            if not names:
                break
        elif header is not None:
            column = matches(names[0], header.cells)[0]
            for _, cells, separator in splits:
                fits = separator == header.separator and len(cells) >= len(header.cells)
                if fits and is_quantity(cells[column]):
                    return header
    return header


def likeliest_header(lines: Iterable[Sequence[Record]], names: Sequence[str]) -> list[str]:
    """The cells to show when no line holds all of `names`."""

    def merit(record: Record) -> tuple[int, bool, int]:
        filled = sum(map(bool, record.cells))
        return _held(names, record.cells) * (filled > 1), record.separator != " ", filled

    records = [record for splits in lines for record in splits if any(record.cells)]
    if not records:
        raise InputError("the table is empty")
    split = [record for record in records if len(record.cells) > 1] or records
    cells = max(split, key=merit).cells
    if all(is_quantity(cell) for cell in cells if cell):
        raise InputError(f"the table has no header; add a first line that names {listing(names)}")
    return cells


def is_units(records: Sequence[Record], na: frozenset[str]) -> bool:
    """Whether the first record is all words of its own, and one of them stands above numbers."""
    if len(records) < 2:
        return False
    words = {index: cell for index, cell in enumerate(records[0].cells) if cell not in na}
    below = {(index, cell) for record in records[1:50] for index, cell in enumerate(record.cells)}
    return (
        not any(re.search(r"(?<![\w^-])\d+(?![\d/])", word) for word in words.values())
        and not any(is_quantity(word) for word in words.values())
        and below.isdisjoint(words.items())
        and any(index in words and is_quantity(cell) for index, cell in below)
    )


def refuse_totals(records: Sequence[Record], place: str) -> None:
    """Refuse a row near the end with a word such as Total that no other row has in that column."""
    for record in records[-4:]:
        words = (pair for pair in enumerate(record.cells) if pair[1] and not is_quantity(pair[1]))
        index, word = next(words, (0, ""))
        if _SUMMARY.fullmatch(word.rstrip(": ")):
            alone = sum(other.cells[index : index + 1] == [word] for other in records) == 1
            if alone and ("total" in word.lower() or record is records[-1]):
                raise InputError(
                    f"{place.format(record.line)}: {word!r} marks a row of totals, not a "
                    "measurement; delete the row, or change the word if it is data"
                )
