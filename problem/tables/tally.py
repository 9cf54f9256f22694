"""What is told about the rows besides their fit: those left out, the ranges, and a sample."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import listing
from .cells import Chunk, Text


class Tally(NamedTuple):
    """Of one chunk. `sample` holds its rows number `picked`, and its missing values' counts."""

    rows: int
    picked: np.ndarray
    sample: Chunk
    numbers: dict[str, tuple[float, float, float]]  # least, greatest and sum
    labels: dict[str, set[str]]

    @classmethod
    def of(cls, chunk: Chunk, most: int) -> "Tally":
        picked = _spread(len(chunk), most)
        sample, numbers, labels = chunk.take(picked), {}, {}
        for name, column in chunk.columns.items() if len(chunk) else ():
            if isinstance(column, Text):
                labels[name] = set(column.compact().values)
            else:
                with np.errstate(all="ignore"):
                    numbers[name] = float(column.min()), float(column.max()), float(column.sum())
        return cls(len(chunk), picked, sample, numbers, labels)


def _spread(rows: int, most: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(int)


def extent(tallies: Sequence[Tally], name: str) -> tuple[float, float] | list[str]:
    """A numeric column's range, or the labels of another."""
    if ends := [tally.numbers[name] for tally in tallies if name in tally.numbers]:
        return min(end[0] for end in ends), max(end[1] for end in ends)
    return sorted(set().union(*(tally.labels.get(name, ()) for tally in tallies)))


def joined_sample(tallies: Sequence[Tally], most: int) -> Chunk:
    """Up to `most` rows, spread evenly over the whole table."""
    starts = np.cumsum([0, *(tally.rows for tally in tallies)])
    places = np.concatenate([t.picked + start for t, start in zip(tallies, starts, strict=False)])
    chosen = np.unique(places.searchsorted(_spread(starts[-1], most)).clip(max=len(places) - 1))
    samples = [tally.sample for tally in tallies]

    def joined(parts: list) -> Any:
        if isinstance(parts[0], Text):
            cells = [part.values[code] for part in parts for code in part.codes.tolist()]
            return Text.of(cells[index] for index in chosen)
        return np.concatenate(parts)[chosen]

    columns = {name: joined([s.columns[name] for s in samples]) for name in samples[0].columns}
    weights = None if samples[0].weights is None else joined([s.weights for s in samples])
    return Chunk(columns, joined([s.lines for s in samples]), samples[0].place, weights=weights)


def missing_values(tallies: Sequence[Tally]) -> str:
    """Such as: 2 in x (empty), 9 in sex ('NA')."""
    counts = sum((Counter(tally.sample.missing) for tally in tallies), Counter())

    def described(name: str) -> str:
        spellings = set().union(*(tally.sample.spellings.get(name, ()) for tally in tallies))
        words = ", ".join(repr(word) if word else "empty" for word in sorted(spellings))
        return f"{counts[name]:,} in {name}" + (f" ({words})" if words else "")

    return listing(map(described, counts))


def totals_note(tallies: Sequence[Tally]) -> list[str]:
    """A note if the last row is the sum of the others in every numeric column."""
    filled = [tally for tally in tallies if tally.rows]
    if sum(tally.rows for tally in filled) < 4 or filled[-1].picked[-1] != filled[-1].rows - 1:
        return []
    last = filled[-1].sample
    for name, column in last.columns.items():
        if not isinstance(column, Text):
            total = sum(tally.numbers[name][2] for tally in filled)
            if not abs(total - 2 * float(column[-1])) < 1e-9 * abs(total):
                return []
    place = last.place.format(last.lines[-1]).capitalize()
    return [f"{place} equals the sum of the rows above it. If it is a row of totals, delete it."]
