"""The levels of a category or of a grouping factor: their order, and which one a label means."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from ..checks import Array, Indices, InputError
from .cells import factorised, labels, parsed
from .header import loose

MAX_GROUPS = 1_000_000
"""The most levels of a grouping factor. Their labels take a few hundred bytes each."""


def _values(texts: pd.Index) -> Array:
    """The number that each label spells, or NaN. From 2**53 on, a float stands for several."""
    values = parsed(texts)
    return np.where(np.abs(values) < 2.0**53, values, np.nan)


@dataclass(frozen=True)
class Levels:
    """The labels of one column, as `texts`."""

    texts: pd.Index

    @classmethod
    def sorted(cls, seen: set[str], order: Collection[str]) -> "Levels":
        """In the user's `order` if it has them all, or else by value if all are numbers."""
        if seen.issubset(order):
            return cls(pd.Index([label for label in order if label in seen], object))
        texts = pd.Index(sorted(seen), object)
        values = _values(texts)
        return cls(texts if np.isnan(values).any() else texts[values.argsort(kind="stable")])

    @cached_property
    def by_value(self) -> pd.Series:
        """The place of each number that just one label spells."""
        values = pd.Index(_values(self.texts))
        single = np.flatnonzero(values.notna() & ~values.duplicated(keep=False))
        return pd.Series(single, values[single])

    @property
    def are_numbers(self) -> bool:
        return len(self.by_value) == len(self.texts)

    def codes(self, column: object) -> Indices:
        """Each label's place, or -1. Failing the same spelling, 2.0 finds the one level 2."""
        cells, distinct = factorised(column)
        codes = self.texts.get_indexer(distinct)  # most labels are tidy text already
        if (lost := codes < 0).any():
            text = labels(distinct[lost])
            spelt = self.texts.get_indexer(text.categories)
            valued = self.by_value.reindex(_values(text.categories), fill_value=-1)
            codes[lost] = np.where(spelt < 0, valued, spelt)[text.codes]
        return codes[cells]

    def extended(self, column: pd.Series) -> "Levels":
        return Levels(self.texts.append(labels(column[self.codes(column) < 0]).categories))

    def lookalikes(self) -> Iterator[tuple[str, str]]:
        """Pairs that differ only in letter case or spacing, or that spell one number."""
        first: dict[str | float, str] = {}
        for label, value in zip(self.texts.tolist(), _values(self.texts).tolist(), strict=True):
            key = loose(label).rstrip(".") if math.isnan(value) else value
            if (other := first.setdefault(key, label)) != label:
                yield other, label


@dataclass(frozen=True)
class Grouping:
    """The groups that some columns make together. A group's name is their labels, as in "a:p"."""

    parts: dict[str, Levels]
    names: pd.Index

    def codes(self, rows: pd.DataFrame) -> Indices:
        """Each row's group, or -1. Without the columns, each row is a new group of its own."""
        if not all(name in rows for name in self.parts):
            return len(self.names) + np.arange(len(rows))
        return self.names.get_indexer(_names(self.parts, _codes(self.parts, rows)))

    def extended(self, rows: pd.DataFrame) -> "Grouping":
        """With any new groups of these rows after the old ones."""
        if not all(name in rows for name in self.parts) or (self.codes(rows) >= 0).all():
            return self
        parts = {name: levels.extended(rows.loc[:, name]) for name, levels in self.parts.items()}
        names = self.names.append(_names(parts, _codes(parts, rows))).unique()
        _refuse_many_groups(parts, len(names))
        return Grouping(parts, names)


@dataclass(frozen=True)
class GroupsSeen:
    """The `distinct` combinations of labels that some rows have in the grouping `columns`."""

    columns: tuple[str, ...]
    distinct: set[tuple[str, ...]]

    @classmethod
    def of(cls, columns: tuple[str, ...], rows: pd.DataFrame) -> "GroupsSeen":
        texts = (np.asarray(labels(c)) for _, c in rows[list(columns)].drop_duplicates().items())
        return cls(columns, set(zip(*texts, strict=True)))

    def merge(self, other: "GroupsSeen") -> "GroupsSeen":
        """In place, since a copy for each piece would take quadratic time."""
        self.distinct.update(other.distinct)
        _refuse_many_groups(self.columns, len(self.distinct))
        return self

    def fit(self, orders: dict[str, list[str]]) -> Grouping:
        """The groups in the order of the first column's levels, then of the second's."""
        _refuse_many_groups(self.columns, len(self.distinct))
        rows = pd.DataFrame(list(self.distinct), columns=list(self.columns), dtype=object)
        parts = {n: Levels.sorted(set(rows[n]), orders.get(n, ())) for n in self.columns}
        codes = _codes(parts, rows)
        for name, levels in parts.items():
            if levels.are_numbers:  # whole numbers with gaps are often saved as 1.0, 2.0
                parts[name] = Levels(levels.texts.str.replace(r"(?<=\d)\.0$", "", regex=True))
        names = _names(parts, codes)[np.lexsort(codes[::-1])]
        if not names.is_unique:
            raise InputError(
                f"two groups of {':'.join(parts)} are both called "
                f"{names[names.duplicated()][0]!r}; take the colons out of the labels"
            )
        return Grouping(parts, names)


def _codes(parts: dict[str, Levels], rows: pd.DataFrame) -> list[Indices]:
    return [levels.codes(rows[name]) for name, levels in parts.items()]


def _names(parts: dict[str, Levels], codes: list[Indices]) -> pd.Index:
    """Each row's labels as their levels are spelt, with "" for one that has no level."""
    pairs = zip(parts.values(), codes, strict=True)
    spelt = [np.append(levels.texts, "")[own] for levels, own in pairs]
    return pd.Index(reduce(lambda first, second: first + ":" + second, spelt), object)


def _refuse_many_groups(columns: Iterable[str], count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"{':'.join(columns)} has more than {MAX_GROUPS:,} groups, which is the limit; "
            "merge some, or fit a part of the table"
        )
