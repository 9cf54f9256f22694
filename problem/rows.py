"""A problem's rows, wherever they live: in memory, in a file or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from .checks import Array, Indices, InputError, frozen, numbers, positive

SMALL = 1_000_000
"""An X with up to this many entries is copied; a larger one is only viewed."""

MOST_SAMPLED = 20_000
"""Work that some rows will do for, such as the test of curvature, takes up to this many."""

_ROUNDING = 1e-11  # sums over many rows agree to about 1e-14, in whatever order they are taken


class Rows(Protocol):
    def map[T](self, job: Callable[["Batch"], T]) -> Iterable[T]:
        """Run `job` on each batch where that batch lives, and give the results in row order."""
        ...


class Membership(NamedTuple):
    """The rows' part in one `GroupTerm`: row n adds Z[n] · (the effects of level codes[n]).

    At prediction, a code past the term's last level is a new group, one for each such code.
    """

    codes: Indices
    Z: Array

    def take(self, index: Any) -> "Membership":
        return Membership(self.codes[index], self.Z[index])


class Batch(NamedTuple):
    """Rows in memory. Row n has noise variance σ²/weights[n]. `groups` has an entry a term."""

    X: Array
    y: Array
    weights: Array | None = None
    groups: tuple[Membership, ...] = ()

    def map[T](self, job: Callable[["Batch"], T]) -> Iterable[T]:
        return (job(self),)

    def take(self, index: Any) -> "Batch":
        weights = None if self.weights is None else self.weights[index]
        groups = tuple(term.take(index) for term in self.groups)
        return Batch(self.X[index], self.y[index], weights, groups)

    def blocks(self, size: int) -> Iterator["Batch"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self.y), size))

    def whitened(self) -> tuple[Array, Array]:
        """X and y scaled so that every row has noise variance σ²."""
        if self.weights is None:
            return self.X, self.y
        root = np.sqrt(self.weights)
        return self.X * root[:, None], self.y * root

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights


class Points(NamedTuple):
    """New points to predict at. Point n has noise variance σ²/weights[n].

    A weight of inf leaves the noise out, for a point whose error bar is not known.
    """

    X: Array
    weights: Array
    groups: tuple[Membership, ...] = ()

    def take(self, index: Any) -> "Points":
        groups = tuple(term.take(index) for term in self.groups)
        return Points(self.X[index], self.weights[index], groups)

    @property
    def line_alone(self) -> bool:
        return bool(self.weights.size and self.weights[0] == np.inf)


@dataclass(frozen=True)
class Chain:
    """Several sources of rows, one after another."""

    links: tuple[Rows, ...]

    def map[T](self, job: Callable[[Batch], T]) -> Iterable[T]:
        return (result for link in self.links for result in link.map(job))

    def sample(self, most: int) -> Batch | None:
        """If all are in memory, the rows that one batch would give, wherever the links end."""
        batches = [link for link in self.links if isinstance(link, Batch)]
        if len(batches) < len(self.links):
            return None
        *starts, rows = accumulate((len(batch.y) for batch in batches), initial=0)
        step = max(1, -(-rows // most))
        pairs = zip(batches, starts, strict=True)
        return stack(batch.take(slice(-start % step, None, step)) for batch, start in pairs)


@dataclass(frozen=True)
class Viewed:
    """A batch whose X is the user's own array, which they could change after it was reduced.

    Every pass first takes one random combination of the columns, and compares its products with
    itself and with y against those that the factor `root` gives. A fit that needs no second pass
    pays nothing for this.
    """

    batch: Batch
    root: Array

    def map[T](self, job: Callable[[Batch], T]) -> Iterable[T]:
        R = self.root[:, :-1]
        lengths = np.linalg.norm(R, axis=0)
        probe = np.random.default_rng(0).uniform(1, 2, len(lengths))
        probe /= np.where(lengths > 0, lengths, 1)
        line, was = self.batch.X @ probe, R @ probe
        weighted = line * self.batch.row_weights
        y_length = np.linalg.norm(self.root[:, -1]) or 1.0
        changes = (
            weighted @ line - was @ was,
            (weighted @ self.batch.y - was @ self.root[:, -1]) / y_length,
        )
        if not np.abs(changes).max() <= _ROUNDING * max(was @ was, len(probe)):
            raise InputError(
                "X has changed since the problem was made, and it was too large to be copied; "
                "make the problem again, or pass X.copy()"
            )
        return self.batch.map(job)


def guarded(batch: Batch, root: Array) -> Rows:
    """What `as_batch` gave, with a guard if X was not copied. `root` is its factor."""
    return Viewed(batch, root) if batch.X.size > SMALL else batch


def stack(batches: Iterable[Batch]) -> Batch:
    parts = list(batches)
    if len(parts) == 1:
        return parts[0]
    weighted = any(part.weights is not None for part in parts)

    def joined(arrays: Iterable[Any]) -> Any:
        return frozen(np.concatenate(list(arrays)))

    terms = zip(*(part.groups for part in parts), strict=True)
    return Batch(
        joined(part.X for part in parts),
        joined(part.y for part in parts),
        joined(part.row_weights for part in parts) if weighted else None,
        tuple(Membership(joined(m.codes for m in ms), joined(m.Z for m in ms)) for ms in terms),
    )


def extend(rows: Rows, more: Rows) -> Rows:
    """`rows` followed by `more`. Small batches join, so that updating stays cheap."""
    *earlier, last = rows.links if isinstance(rows, Chain) else (rows,)
    links = (*earlier, last, more)
    if isinstance(last, Batch) and isinstance(more, Batch) and last.X.size < SMALL // 10:
        links = (*earlier, stack([last, more]))
    return links[0] if len(links) == 1 else Chain(links)


def design_matrix(X: Any, name: str) -> Array:
    X = numbers(X, name)
    if X.ndim != 2:
        raise InputError(
            f"{name} must be a matrix with a row for each point and a column for each "
            f"coefficient, but its shape is {X.shape}; for one column pass x[:, None]"
        )
    return X


def column(values: Any, name: str, rows: int) -> Array:
    """One number a row. Shape (N, 1) means the same as (N,)."""
    array = numbers(values, name)
    if (array.shape or (1,)) not in ((rows,), (rows, 1)):
        raise InputError(f"{name} must have one entry for each of {rows} rows, not {array.shape}")
    return array.reshape(rows)


def row_weights(weights: Any, rows: int) -> Array | None:
    if weights is None:
        return None
    weights = positive(weights, "weights")
    return np.full(rows, weights) if weights.ndim == 0 else column(weights, "weights", rows)


def as_batch(X: Any, y: Any, weights: Any = None) -> Batch:
    """Users' arrays with their shapes checked. Reducing them finds any NaN in X or y."""
    X = design_matrix(X, "X")
    y = column(y, "y", len(X))
    weights = row_weights(weights, len(X))
    X = X.copy() if X.size <= SMALL else X
    return Batch(frozen(X), frozen(y.copy()), None if weights is None else frozen(weights.copy()))
