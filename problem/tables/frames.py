"""Tables in memory or on a cluster: pandas, Polars, Arrow and Dask frames, and mappings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Array, InputError
from ..distributed import on_workers
from . import table
from .cells import Chunk, Column, Reading, Text, as_text
from .files import blamed_on


def _column(values: Any) -> Column:
    """A series, an array, a list or a scalar."""
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    if not hasattr(values, "dtype") and not hasattr(values, "type"):
        values = np.asarray(values, dtype=object)
    if isinstance(values, np.ndarray | np.generic):
        values = np.atleast_1d(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"its shape is {values.shape}")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Text.of_booleans(values) if dtype.kind == "b" else np.asarray(values, dtype=float)
    if isinstance(values, np.ndarray):
        cells = values.astype(str).tolist() if values.dtype.kind in "mMS" else values.tolist()
        if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in cells):
            return np.array(cells, dtype=float)
        return Text.of(map(as_text, cells))
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _column(values.to_numpy(na_value=None))

    import pyarrow as pa

    from .arrow import from_arrow

    from_pandas = hasattr(values, "iloc")
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)
    return from_arrow(values, ordered=from_pandas)


class Frame(table.Table):
    def __init__(self, frame: Any, place: str = "row {}") -> None:
        self._frame, self._place = frame, place
        keys = "column_names" if hasattr(type(frame), "column_names") else "columns"
        self._keys = list(frame if isinstance(frame, Mapping) else getattr(frame, keys))
        self.header = [str(key) for key in self._keys]
        self._columns: dict[int, Column] = {}

    def whole(self, positions: dict[str, int]) -> Chunk:
        for name, index in positions.items():
            if index not in self._columns:
                with blamed_on(f"column {name!r} must hold one number or label a row"):
                    self._columns[index] = _column(self._frame[self._keys[index]])
        columns = {name: self._columns[index] for name, index in positions.items()}
        sizes = {
            name: len(column.codes if isinstance(column, Text) else column)
            for name, column in columns.items()
        }
        if not isinstance(self._frame, Mapping):
            return Chunk(columns, np.arange(len(self._frame)) + 1, self._place)
        single = {n for n in sizes if np.ndim(self._frame[self._keys[positions[n]]]) == 0}
        lengths = {size for name, size in sizes.items() if name not in single}
        if len(lengths) > 1:
            counts = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise InputError(f"the columns differ in length: {counts}")
        if not positions:
            lengths = {np.size(values) for values in self._frame.values()}
        rows = max(lengths, default=1)
        once = Chunk({name: columns[name] for name in single}, np.ones(1, dtype=int), self._place)
        columns |= once.take(np.zeros(rows, dtype=int)).columns
        return Chunk(columns, np.arange(rows) + 1, self._place)

    def raw(self, positions: dict[str, int], reading: Reading | None) -> Iterator[Chunk]:
        whole = self.whole(positions)
        size = max(table.CHUNK // max(len(positions), 1), 1)
        return (whole.take(slice(start, start + size)) for start in range(0, len(whole), size))


class DaskFrame(table.Table):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.header = [str(key) for key in frame.columns]

    def _parts(self, positions: dict[str, int]) -> tuple[Any, dict[str, int]]:
        """The frame with only these columns, and their positions in it."""
        used = sorted(set(positions.values()))
        frame = self._frame[[self._frame.columns[index] for index in used]]
        return frame, {name: used.index(index) for name, index in positions.items()}

    def raw(self, positions: dict[str, int], reading: Reading | None) -> Iterator[Chunk]:
        frame, positions = self._parts(positions)
        if reading is None and all(dtype.kind in "iuf" for dtype in frame.dtypes):
            yield Frame(frame._meta).whole(positions)
            return
        for index in range(frame.npartitions):
            part = frame.partitions[index]
            part = part.compute() if reading else part.map_partitions(_first_rows).compute()
            yield from Frame(part, _place(index)).raw(positions, reading)

    def chunks(self, reading: Reading, weights: Array | None) -> table.Chunks:
        if weights is not None:
            raise InputError("with a Dask frame, weights must be a column or an expression")
        frame, positions = self._parts(reading.positions)
        sample = -(-table.SAMPLE // frame.npartitions)
        return _Partitions(tuple(frame.to_delayed()), positions, reading, sample)


def _first_rows(part: Any) -> Any:
    return part.dropna().head(1000)


def _place(partition: int) -> str:
    return f"partition {partition}, row {{}}"


@dataclass
class _Partitions:
    parts: tuple[Any, ...]
    positions: dict[str, int]
    reading: Reading
    sample: int
    rows: int | None = None

    def map[T](self, job: Callable[[Chunk], T]) -> Iterable[T]:
        positions, reading = self.positions, self.reading

        def run(index: int, part: Any) -> list[T]:
            return [job(reading.clean(Frame(part, _place(index)).whole(positions)))]

        return on_workers(run, enumerate(self.parts))
