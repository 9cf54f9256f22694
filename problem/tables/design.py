"""A formula with all that it learned from its table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from ..checks import InputError, Mask, frozen, listing
from ..groups import GroupTerm
from ..rows import Batch, Points, stack
from .encoding import Encoder
from .frames import Table
from .header import matches
from .opening import open_table
from .reading import Clean, Reading
from .tally import Tally, thinned
from .weights import WEIGHTS, Weights, as_weights


@dataclass(frozen=True, eq=False)
class Design:
    """Turns new rows into rows of X, with the levels and transforms of the fitted table.

    `formula` is as it was written, `response` names its left side, and `groups` has a term for
    each grouping of each bracket.
    """

    formula: str
    response: str
    groups: tuple[GroupTerm, ...] = field(repr=False)
    _encoder: Encoder = field(repr=False)
    _reading: Reading = field(repr=False)
    _tally: Tally | None = field(repr=False)  # None once the rows are not those of a table
    _remarks: tuple[str, ...] = field(repr=False)

    @property
    def variables(self) -> dict[str, tuple[float, float] | list[object]]:
        """The range or the levels of each predictor; an empty list if the rows do not tell."""
        categories, tally = self._encoder.categories(), self._tally

        def described(name: str) -> tuple[float, float] | list[object]:
            if name in categories:
                return list(categories[name].shown)
            if tally and name in tally.extents:
                return float(tally.extents[name][0]), float(tally.extents[name][1])
            return sorted(set(tally.sample[name])) if tally else []

        return {name: described(name) for name in self._encoder.formula.predictors}

    @property
    def sample(self) -> dict[str, np.ndarray]:
        """The `response` and the `variables` on rows spread over the table, if those are known."""
        if self._tally is None:
            return {}
        rows = thinned(self._tally.sample)
        columns = {name: np.asarray(rows[name]) for name in self._encoder.formula.predictors}
        for name, category in self._encoder.categories().items():
            if name in columns and name in self._reading.labels:
                columns[name] = np.array(category.shown)[category.levels.codes(columns[name])]
        columns = {self.response: self._encoder.response(rows)} | columns
        return {name: frozen(column) for name, column in columns.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about how the present rows were read."""
        return (*self._remarks, *(self._tally.left_out() if self._tally else ()))

    @property
    def kept(self) -> Mask | None:
        """For each row of the table, and of those added since, whether the problem has it."""
        return None if self._tally is None else self._tally.kept

    def without_rows(self) -> "Design":
        """For a problem whose rows are no longer those of its tables, as when arrays are added."""
        return replace(self, _tally=None)

    def head(self, rows: int) -> "Design":
        """For the problem on its first `rows`."""
        if self._tally and rows >= self._tally.rows:
            return self
        tally = self._tally and self._tally.head(rows)
        return replace(self, _tally=tally, _remarks=tuple(self._encoder.notes()))

    def require_point(self, names: Sequence[str]) -> None:
        """Refuse a typed point that lacks a column, or has one that would go unused."""
        formula, own = self._encoder.formula, self._reading.weights
        weighing = own.names if own else ()
        used = list(dict.fromkeys([*formula.predictors, *formula.grouping, *weighing]))
        if (unused := [name for name in names if not matches(name, used)]) and used:
            raise InputError(f"--at gives {listing(unused)}, but only {listing(used)} can be given")
        if lacking := [name for name in formula.predictors if not matches(name, names)]:
            raise InputError(f"--at must also give {listing(lacking)}")

    def _read(
        self, table: Table, names: Sequence[str], weights: Weights, points: bool
    ) -> list[Clean]:
        """New rows, in which each column is of the kind that it was in the fitted table."""
        fitted = self._reading
        reading = Reading.of(table, names, weights, fitted.na, fitted.labels, settled=True)
        for note in table.notes:
            warnings.warn(note, stacklevel=2)
        pieces = list(reading.all(table, weights, points=points))
        if not any(len(clean.rows) for clean in pieces):
            lack = "no rows to predict at" if points else "no complete rows to add"
            raise InputError(f"there are {lack}")
        return pieces

    def points(self, table: object, weights: object = None, otherwise: float = 1.0) -> Points:
        """A point for every row of `table`, which may be anything that was fitted from.

        A group that was not seen is a new one, and so is each point's if its column is absent.
        Without `weights`, those of the fit are computed if `table` has their columns. Failing
        that, each is `otherwise`.
        """
        formula, own = self._encoder.formula, self._reading.weights
        opened = open_table(table, formula.predictors, self._reading.na)
        given = as_weights(weights, opened)
        if weights is None and own and all(matches(name, opened.header) for name in own.names):
            given = own
        present = [name for name in formula.grouping if matches(name, opened.header)]
        pieces = self._read(opened, [*formula.predictors, *present], given, points=True)
        rows = pd.concat(clean.rows for clean in pieces)
        encoder = self._encoder.extended(rows)
        found = np.full(len(rows), rows.get(WEIGHTS, otherwise), dtype=float)
        return Points(encoder.matrix(formula.right, rows), found, encoder.memberships(rows))

    def rows(self, table: object, weights: object = None) -> tuple[Batch, "Design", int]:
        """More rows to fit, the design of old and new together, and how many were left out.

        New groups come after the old ones, whose codes stay.
        """
        names = self._encoder.formula.used
        opened = open_table(table, names, self._reading.na)
        given = self._reading.weights if weights is None else as_weights(weights, opened)
        pieces = self._read(opened, names, given, points=False)
        rows = pd.concat(clean.rows for clean in pieces)
        encoder, added = self._encoder.extended(rows), reduce(Tally.merge, map(Tally.of, pieces))
        groups = tuple(
            replace(term, levels=tuple(grouping.names))
            for term, grouping in zip(self.groups, encoder.groupings, strict=True)
        )
        tally = self._tally and self._tally.merge(added)
        design = replace(self, groups=groups, _encoder=encoder, _tally=tally)
        return stack(encoder.batches(rows)), design, added.dropped
