"""A formula with all that it learned from its table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import Array, InputError, frozen, listing, positive
from ..rows import Batch, row_weights, stack
from . import table as limits
from .cells import Chunk, Reading, Text
from .formula import Formula, Weights, refuse_too_many
from .header import matches, position
from .opening import open_table
from .table import Table

if TYPE_CHECKING:
    from .encoding import Encoder


@dataclass(frozen=True)
class Recipe:
    """How a clean chunk becomes rows. A sum of numeric columns needs no `encoder`."""

    formula: Formula
    encoder: "Encoder | None"
    weights: Weights | None

    def matrix(self, terms: tuple[tuple[str, ...], ...], chunk: Chunk) -> tuple[Array, list[str]]:
        """The terms' columns and their names."""
        if self.encoder is None:
            names = [self.formula.spelt(code) if code != "1" else "Intercept" for (code,) in terms]
            values = np.empty((len(chunk), len(terms)), order="F")
            for index, (code,) in enumerate(terms):
                values[:, index] = 1 if code == "1" else chunk.columns[names[index]]
            return values, names
        return self.encoder.matrix(terms, chunk)

    def checked(self, terms: tuple[tuple[str, ...], ...], chunk: Chunk) -> Array:
        values, names = self.matrix(terms, chunk)
        if self.encoder is not None and not np.isfinite(values).all():
            row, index = np.argwhere(~np.isfinite(values))[0]
            raise chunk.take([row]).error(
                True, f"{names[index]} is {values[row, index]}; change the term or the row"
            )
        return values

    def row_weights(self, chunk: Chunk) -> Array | None:
        if self.weights is None:
            return chunk.weights
        columns = [chunk.columns[name] for name in self.weights.names]
        if any(isinstance(column, Text) for column in columns):
            raise InputError(f"the weights {self.weights.text!r} must be numbers, not labels")
        values = self.weights(columns)
        if values.shape not in ((), (len(chunk),)):
            raise InputError(f"the weights {self.weights.text!r} must give one number a row")
        values = np.full(len(chunk), values)
        if (faulty := ~(np.isfinite(values) & (values > 0))).any():
            weight = f"the weight {self.weights.text} is {values[faulty][0]:g}"
            raise chunk.error(faulty, f"{weight}, and must be positive and finite")
        return values

    def batch(self, chunk: Chunk) -> Batch:
        y = self.checked((self.formula.left,), chunk)
        if y.shape[1] != 1:
            raise InputError("the left side of the formula must be one column of numbers")
        X, weights = self.checked(self.formula.right, chunk), self.row_weights(chunk)
        return Batch(frozen(X), frozen(y[:, 0]), None if weights is None else frozen(weights))

    def names(self, chunk: Chunk) -> list[str]:
        names = self.matrix(self.formula.right, chunk.take(slice(1)))[1]
        refuse_too_many(len(names))
        return names

    def width(self, chunk: Chunk) -> int:
        return len(self.names(chunk))

    def batches(self, chunk: Chunk) -> Iterator[Batch]:
        """Pieces of bounded size, however many columns the categories make."""
        if len(chunk):
            width = max(self.width(chunk), 1)
            size = max(2 * limits.CHUNK // width, 2 * width)
            for start in range(0, len(chunk), size):
                yield self.batch(chunk.take(slice(start, start + size)))


def split_weights(weights: Any, header: Sequence[str]) -> tuple[Weights | None, Array | None]:
    """The user's `weights` as an expression or as an array."""
    if weights is None or isinstance(weights, str):
        return None if weights is None else Weights.parse(weights, header), None
    array = positive(weights, "weights")
    if array.ndim == 0:
        return Weights.parse(repr(float(array)), ()), None
    return None, row_weights(array.copy(), len(array))


def positions(names: Sequence[str], weights: Weights | None, table: Table) -> dict[str, int]:
    used = (*names, *(weights.names if weights else ()))
    return {name: position(name, table.header) for name in used}


@dataclass(frozen=True, eq=False)
class Design:
    """Turns new rows into rows of X, with the levels and transforms of the fitted table.

    `variables` gives the range or the levels of each column on the right side. `sample` holds
    those columns, and the response under the key `response`, for rows spread over the table.
    """

    formula: str
    response: str
    variables: dict[str, tuple[float, float] | list[Any]]
    sample: dict[str, Any] = field(repr=False)
    _recipe: Recipe = field(repr=False)
    _reading: Reading = field(repr=False)

    def _read(self, table: Table, names: Sequence[str], weights: Weights | None) -> Reading:
        used = positions(names, weights, table)
        reading = table.reading(used, self._reading.na, labels=self._reading.labels & used.keys())
        for note in table.notes:
            warnings.warn(note, stacklevel=2)
        return reading

    def require_point(self, names: Sequence[str]) -> None:
        """Refuse a typed point that lacks a column, or has one that would go unused."""
        own = self._recipe.weights
        used = [*self.variables, *(own.names if own else ())]
        lacking = [name for name in self.variables if not matches(name, names)]
        if (unused := [name for name in names if not matches(name, used)]) and used:
            raise InputError(f"--at gives {listing(unused)}, but only {listing(used)} can be given")
        if lacking:
            raise InputError(f"--at must also give {listing(lacking)}")

    def inputs(self, table: Any, weights: Any = None) -> tuple[Array, Array | None]:
        """A row of X for every row of `table`, and the weights if they are given or follow."""
        formula, own = self._recipe.formula, self._recipe.weights
        table = open_table(table, formula.predictors, self._reading.na)
        expression, array = split_weights(weights, table.header)
        if weights is None and own and all(matches(name, table.header) for name in own.names):
            expression = own
        recipe = replace(self._recipe, weights=expression)
        reading = self._read(table, formula.predictors, expression)
        chunks = [reading.clean(raw, drop=False) for raw in table.raw(reading.positions, reading)]
        if not (chunks := [chunk for chunk in chunks if len(chunk)]):
            raise InputError("there are no rows to predict at")
        X = np.concatenate([recipe.checked(formula.right, chunk) for chunk in chunks])
        if expression is None:
            return X, row_weights(array, len(X))
        parts: list[Any] = [recipe.row_weights(chunk) for chunk in chunks]
        return X, np.concatenate(parts)

    def rows(self, table: Any, weights: Any = None) -> tuple[Batch, int]:
        """More rows to fit, and the number left out for a missing value."""
        names = self._recipe.formula.columns(*self._recipe.formula.factors)
        table = open_table(table, names, self._reading.na)
        expression, array = split_weights(weights, table.header)
        recipe = self._recipe if weights is None else replace(self._recipe, weights=expression)
        chunks = table.chunks(self._read(table, names, recipe.weights), array)
        parts = list(chunks.map(lambda chunk: (list(recipe.batches(chunk)), chunk.dropped)))
        if not (batches := [batch for batches, _ in parts for batch in batches]):
            raise InputError("the table has no complete row to add")
        return stack(batches), sum(dropped for _, dropped in parts)
