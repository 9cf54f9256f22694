"""Which reader a table needs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from ..distributed import is_dask
from .cells import as_text
from .files import File
from .frames import DaskFrame, Dataset, Frame, Parquet, Table
from .header import position
from .sheets import Workbook
from .text import Delimited

_FOREIGN = {
    (".rds", ".rda", ".rdata"): "an R file; in R, save it with write.csv(table, 'table.csv')",
    (".sav", ".zsav", ".por"): "an SPSS file; export it as CSV or Excel",
    (".sas7bdat", ".xpt"): "a SAS file; export it as CSV or Excel",
}


def open_table(source: object, names: Sequence[str], na: frozenset[str]) -> Table:
    """The table in `source`, which must have a column for each of `names`."""
    is_path = isinstance(source, str | os.PathLike)
    table = _file(File(source), names, na) if is_path else _frame(source)
    for name in names:
        position(name, table.header)
    return table


def _file(file: File, names: Sequence[str], na: frozenset[str]) -> Table:
    for suffixes, kind in _FOREIGN.items():
        if file.path.suffix.lower() in suffixes:
            raise InputError(f"{file.name} is {kind}")
    with file.open() as (stream, _):
        if file.path.suffix.lower() == ".dta":
            frame: Any = pd.read_stata(stream)
            return Frame((name, _stata(column)) for name, column in frame.items())
        magic = stream.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):  # zipped XML, or the older .xls
        return Workbook(file, names, na)
    return Parquet(file) if magic == b"PAR1" else Delimited(file, names, na)


def _stata(column: Any) -> Any:
    """A column that has labels for only some values, such as 99 for "refused", is no category."""
    partly = column.dtype == "category" and column.cat.categories.inferred_type != "string"
    return list(map(as_text, column)) if partly else column


def _frame(source: Any) -> Table:
    if type(source).__name__ == "LazyFrame":
        raise InputError("call collect() on a LazyFrame first, or pass the path of its file")
    if type(source).__name__ == "DataArray":
        if source.name is None:
            raise InputError("name the DataArray with rename('y'), or split it by to_dataset(dim)")
        source = source.to_dataset()
    if hasattr(type(source), "data_vars"):
        return Dataset(source)
    if isinstance(source, Mapping | pd.DataFrame | pd.Series):  # a series is one row of a frame
        return Frame(source.items())
    if isinstance(source, pa.Table | pa.RecordBatch):
        return Frame(zip(source.column_names, source.columns, strict=True))
    if is_dask(source) and hasattr(source, "columns"):
        return DaskFrame(source)
    names = (
        source.dtype.names if isinstance(source, np.ndarray) else getattr(source, "columns", None)
    )
    if names is None:
        kind = type(source).__name__
        raise InputError(
            f"a table must be a path, a data frame or a mapping of columns, not {kind}"
        )
    return Frame((name, source[name]) for name in names)
