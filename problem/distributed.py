"""Rows that live on Dask's workers. Jobs go to them, and only the results come back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .checks import InputError, numbers
from .fingerprints import fingerprint, unchanged
from .rows import Batch, as_batch, row_weights


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def on_workers[T](run: Callable[..., list[T]], arguments: Iterable[tuple[Any, ...]]) -> list[T]:
    """All that `run` returns for each tuple of arguments, in order, under the current scheduler."""
    from dask.base import compute
    from dask.delayed import delayed

    task = delayed(run, pure=False)
    return [result for part in compute(*(task(*each) for each in arguments)) for result in part]


@dataclass(frozen=True)
class Blocks:
    """Each of `parts` is the delayed X, y and weights of some consecutive rows.

    The first pass leaves a fingerprint of each in `prints`, and every later pass must match them.
    """

    parts: tuple[tuple[Any, Any, Any], ...]
    prints: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "Blocks":
        X = _array(X, "X")
        if X.ndim != 2 or X.shape[0] == 0:
            raise InputError(f"X must be a matrix with a row for each point, not {X.shape}")
        X = X.rechunk({1: -1})
        rows, blocks = X.shape[0], X.to_delayed().ravel()

        def alongside(values: Any, name: str) -> Any:
            values = _array(values, name)
            if values.shape not in ((rows,), (rows, 1)):
                raise InputError(
                    f"{name} must have one entry for each of {rows} rows, not {values.shape}"
                )
            return values.reshape(rows).rechunk((X.chunks[0],)).to_delayed()

        if weights is None or isinstance(weights, int | float):
            row_weights(weights, 0)
            shares = [weights] * len(blocks)
        else:
            shares = alongside(weights, "weights")
        return cls(tuple(zip(blocks, alongside(y, "y"), shares, strict=True)))

    def map[T](self, job: Callable[[Batch], T]) -> Iterable[T]:
        def run(X: Any, y: Any, weights: Any) -> list[tuple[int, list[T]]]:
            if not len(X):
                return [(0, [])]
            batch = as_batch(X, y, weights)
            return [(fingerprint([*batch.X.T, batch.y, batch.row_weights]), [job(batch)])]

        results = on_workers(run, self.parts)
        if not self.prints:
            self.prints.extend(mark for mark, _ in results)
        return unchanged(results, self.prints)


def _array(values: Any, name: str) -> Any:
    """A Dask array whose blocks have known sizes."""
    from dask.array.core import from_array

    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    if not is_dask(values):
        return from_array(numbers(values, name))
    return values.copy().compute_chunk_sizes() if values.size != values.size else values
