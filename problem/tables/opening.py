"""Which reader a table needs. Each is imported only then, since imports outlast a small fit."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..checks import InputError
from ..distributed import is_dask
from .files import File
from .header import position
from .table import Table


def open_table(table: Any, names: Sequence[str], na: frozenset[str]) -> Table:
    """`table`, which must have a column for each of `names`."""
    is_path = isinstance(table, str | os.PathLike)
    opened = _file(File(table), names, na) if is_path else _frame(table)
    for name in names:
        position(name, opened.header)
    return opened


def _file(file: File, names: Sequence[str], na: frozenset[str]) -> Table:
    with file.open() as (stream, _):
        magic = stream.read(4)
    if magic == b"PAR1":
        from .arrow import Parquet

        return Parquet(file)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from .workbook import Workbook

        return Workbook(file, names, na)
    from .text import Delimited

    return Delimited(file, names, na)


def _frame(table: Any) -> Table:
    from .frames import DaskFrame, Frame

    if isinstance(table, np.ndarray) and table.dtype.names:
        return Frame({name: table[name] for name in table.dtype.names})
    if type(table).__name__ == "LazyFrame":
        raise InputError("call collect() on a LazyFrame first, or pass the path of its file")
    if hasattr(table, "columns"):
        return DaskFrame(table) if is_dask(table) else Frame(table)
    if isinstance(table, Mapping):
        return Frame(table)
    if hasattr(table, "iloc"):  # one row of a pandas frame
        return Frame(dict(table))
    raise InputError(
        f"a table must be a path, a data frame or a mapping of columns, not {type(table).__name__}"
    )
