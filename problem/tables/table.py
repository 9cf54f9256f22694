"""What every kind of table offers, and the choice between holding its rows and streaming them."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import Protocol

from ..checks import Array, InputError
from .cells import Chunk, Reading, Text, mostly_quantities, tidy

HELD = 30_000_000
"""A table with up to this many cells in use is read once and kept in memory."""

CHUNK = 2_000_000
"""About this many cells are worked on at a time."""

SAMPLE = 2_000
"""This many rows are kept for plots."""


class Chunks(Protocol):
    rows: int | None  # None unless they are all in memory
    sample: int  # how many rows of each chunk to keep for plots

    def map[T](self, job: Callable[[Chunk], T]) -> Iterable[T]:
        """Run `job` on each clean chunk where it lives, and give the results in row order."""
        ...


class Table(ABC):
    header: list[str]
    notes: tuple[str, ...] = ()

    @abstractmethod
    def raw(self, positions: dict[str, int], reading: Reading | None) -> Iterator[Chunk]:
        """The columns as they stand. Without `reading`, only the first few rows may be wanted."""

    def decimal_mark(self, cells: Collection[str]) -> str:
        return "."

    def reading(
        self,
        positions: dict[str, int],
        na: frozenset[str],
        *,
        categories: Collection[str] = (),
        labels: Collection[str] | None = None,
    ) -> Reading:
        """Settle from the first rows which columns hold `labels`, unless that is known.

        `categories` are those that the formula wraps in C(): numbers only if all of them are.
        """
        words: dict[str, set[str]] = {}
        declared, unsettled = set(), set(positions)
        for chunk in self.raw(positions, None):
            for name in tuple(unsettled):
                column = chunk.columns[name]
                if isinstance(column, Text):
                    words[name] = set(map(tidy, column.values)) - na
                    if column.declared:
                        declared.add(name)
                if words.get(name, True):
                    unsettled.remove(name)
            if not unsettled:
                break
        if labels is None:
            labels = declared | {
                name
                for name, distinct in words.items()
                if (_has_word(distinct) if name in categories else not mostly_quantities(distinct))
            }
        amounts = [cell for name in words.keys() - labels for cell in words[name]]
        return Reading(positions, frozenset(labels), na, self.decimal_mark(amounts))

    def chunks(self, reading: Reading, weights: Array | None) -> Chunks:
        return _Local(self, reading, weights)


def _has_word(cells: Iterable[str]) -> bool:
    return any(not cell.lstrip("-").replace(".", "", 1).isdecimal() for cell in cells)


class _Local:
    """Reads up to `HELD` cells at once. If more follow, each later pass reads the table again."""

    sample = SAMPLE

    def __init__(self, table: Table, reading: Reading, weights: Array | None) -> None:
        self._table, self._reading, self._weights = table, reading, weights
        self._begun: deque[Chunk] = deque()
        self._rest: Iterator[Chunk] | None = self._read()
        self.rows: int | None = None
        rows = 0
        for chunk in self._rest:
            self._begun.append(chunk)
            rows += len(chunk)
            if rows * len(reading.positions) > HELD:
                return
        self.rows, self._rest = rows, None

    def _read(self) -> Iterator[Chunk]:
        weights, done = self._weights, 0
        for raw in self._table.raw(self._reading.positions, self._reading):
            done += len(raw)
            if weights is None:
                yield self._reading.clean(raw)
            elif done <= len(weights):
                yield self._reading.clean(replace(raw, weights=weights[done - len(raw) : done]))
        if weights is not None and done != len(weights):
            raise InputError(f"there are {len(weights):,} weights for {done:,} rows")

    def _pass(self) -> Iterator[Chunk]:
        rest, self._rest = self._rest, None
        if rest is not None:
            while self._begun:
                yield self._begun.popleft()
        yield from rest or self._read()

    def map[T](self, job: Callable[[Chunk], T]) -> Iterable[T]:
        return map(job, self._pass() if self.rows is None else self._begun)
