"""A guard for rows that are not kept, and so could change between one pass and the next."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from .checks import InputError

_GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio: an odd number whose bits have no pattern


def fingerprint(columns: Iterable[np.ndarray]) -> int:
    """A hash of some rows, from their 8-byte columns.

    It ignores the order of the rows, which Dask does not keep through a shuffle.
    """
    rows = np.zeros(1, np.uint64)
    for column in columns:
        rows = _mixed(rows ^ column.view(np.uint64))
    return int(_mixed(rows).sum())


def _mixed(bits: np.ndarray) -> np.ndarray:
    """In place. After two of these, every bit has come to affect every other."""
    bits ^= bits >> 32
    bits *= _GOLDEN
    return bits


def unchanged[T](results: Iterable[tuple[int, list[T]]], prints: Sequence[int]) -> Iterator[T]:
    """The results of each piece, which comes with its fingerprint, if that is among `prints`."""
    for piece, expected in zip_longest(results, prints):
        if piece is None or piece[0] != expected:
            raise InputError(
                "the data have changed since they were first read; make the problem again, and "
                "persist() any Dask data that are random"
            )
        yield from piece[1]
