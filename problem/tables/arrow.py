"""Arrow's typed columns, and Parquet files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from . import table
from .cells import Chunk, Column, Reading, Text
from .files import File


def from_arrow(values: Any, *, ordered: bool = False) -> Column:
    """Numbers as float64 with NaN for null, and all else as text.

    `ordered` says that a dictionary is in the user's order, even if its type does not.
    """
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    kind = values.type
    if pa.types.is_decimal(kind):  # the direct cast is not correctly rounded
        values = values.cast(pa.string())
    if kind == pa.float64():
        return _filled(values, np.float64, np.nan)
    if kind == pa.bool_():
        return Text.of_booleans(_filled(values.cast(pa.int32()), np.int32, 2))
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if any(test(kind) for test in numeric):
        return _filled(values.cast(pa.float64(), safe=False), np.float64, np.nan)
    declared = pa.types.is_dictionary(kind)
    if not declared:
        values = values.cast(pa.large_string()).dictionary_encode()
    words, indices = values.dictionary, values.indices
    words = words if words.type == pa.string() else words.cast(pa.large_string())
    indices = indices if indices.type == pa.int32() else indices.cast(pa.int32())
    codes = _filled(indices, np.int32, len(words))
    ordered = declared and (ordered or kind.ordered)
    return Text(codes, [*(word or "" for word in words.to_pylist()), ""], declared, ordered)


def _filled(values: Any, dtype: Any, null: float) -> Any:
    """Reads the buffers, since `to_numpy` imports pandas."""
    if len(values) == 0:
        return np.empty(0, dtype)
    valid, data = values.buffers()
    start, stop = values.offset, values.offset + len(values)
    array = np.frombuffer(data, dtype, count=stop)[start:]
    if values.null_count == 0:
        return array
    present = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[start:stop]
    return np.where(present, array, null)


class Parquet(table.Table):
    def __init__(self, file: File) -> None:
        from pyarrow import parquet

        self._file = file
        with file.open() as (stream, _):
            schema = parquet.ParquetFile(stream).schema_arrow
        self._names, self._ordered = schema.names, b"pandas" in (schema.metadata or {})
        self.header = ["" if name.startswith("__index_level_") else name for name in schema.names]

    def raw(self, positions: dict[str, int], reading: Reading | None) -> Iterator[Chunk]:
        from pyarrow import parquet

        fields = {name: self._names[index] for name, index in positions.items()}
        size = max(table.CHUNK // max(len(fields), 1), 1) if reading else 5_000
        with (
            self._file.open() as (_, show),
            parquet.ParquetFile(self._file.path, pre_buffer=False, buffer_size=1 << 16) as source,
        ):
            done = 0
            for batch in source.iter_batches(size, columns=sorted(set(fields.values()))):
                columns = {
                    name: from_arrow(batch[field], ordered=self._ordered)
                    for name, field in fields.items()
                }
                yield Chunk(columns, np.arange(done, done + len(batch)) + 1, "row {}")
                done += len(batch)
                show(done / max(source.metadata.num_rows, 1))
