"""The labels of pandas and xarray objects, which beat their positions.

Neither library is imported here: an object that has labels brings its own index with it.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import InputError, listing

if TYPE_CHECKING:
    from pandas import Index


def _is_xarray(value: object) -> bool:
    return hasattr(value, "dims") and hasattr(value, "indexes") and hasattr(value, "ndim")


def labels(value: Any, axis: int) -> "Index | None":
    """The labels along an `axis` of `value`, or None if it has none there."""
    if _is_xarray(value) and axis < value.ndim:
        return value.indexes.get(value.dims[axis])
    if hasattr(value, "iloc") and hasattr(value, "axes") and axis < value.ndim:
        return value.axes[axis]
    return None


def unlabelled(value: Any) -> Any:
    """The NumPy or Dask array inside an xarray object. Anything else is left as it is."""
    if hasattr(value, "data_vars"):
        raise InputError("an xarray Dataset is not an array; pass one of its variables")
    return value.data if _is_xarray(value) else value


def _only_counts(index: "Index") -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def row_names(value: Any, *, words_only: bool = False) -> tuple[str, ...] | None:
    """The row labels of a pandas object as text, unless they only count its rows."""
    index = None if _is_xarray(value) else labels(value, 0)
    if index is None or _only_counts(index):
        return None
    if words_only and not all(isinstance(label, str) for label in index):
        return None
    return tuple(map(str, index)) or None


def paired(**arguments: Any) -> list[Any]:
    """The `arguments`, with their rows in the order of the first that has labels.

    An index of 0, 1, 2, ... may be labels, or just what pandas gave to an array. So it pairs by
    position, unless the other index has the same numbers in another order: either may be meant.
    """
    first, rows, result = "", None, []
    for name, value in arguments.items():
        index = labels(value, 0)
        if index is None or rows is None:
            first, rows = (first, rows) if index is None else (name, index)
        elif len(index) == len(rows) and not index.equals(rows):
            same, counts = rows.isin(index).all(), _only_counts(rows) or _only_counts(index)
            if same and not counts and index.is_unique and rows.is_unique:
                order = index.get_indexer(rows)
                value = value[order] if _is_xarray(value) else value.iloc[order]
            elif same or not counts:
                fault = "their index in different orders" if same else "different indexes"
                raise InputError(
                    f"{first} and {name} have {fault}; pass {name}.loc[{first}.index], "
                    "or arrays to pair the rows by position"
                )
        result.append(value)
    return result


def in_order(X: Any, names: tuple[str, ...], called: str) -> Any:
    """`X`, whose last axis is the coefficients, with that axis in the order of their `names`."""
    index = labels(X, max(getattr(X, "ndim", 1) - 1, 0))
    given = [] if index is None else [str(label) for label in index]
    if len(given) != len(names) or not set(given) & set(names) or tuple(given) == names:
        return X
    if set(given) != set(names):
        raise InputError(
            f"{called} has the columns {listing(given)}, but the problem has {listing(names)}; "
            "rename them, or pass an array to pair them by position"
        )
    order = [given.index(name) for name in names]
    return X[..., order] if _is_xarray(X) else X.take(order, axis=X.ndim - 1)
