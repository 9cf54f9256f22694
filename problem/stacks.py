"""Linear algebra on stacks of matrices, where one bad matrix gives NaN and spares the rest."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from .checks import Array
from .factor import triangular


def each_or_nan(function: Callable[[Array], Array], matrices: Array) -> Array:
    """`function`, such as `np.linalg.cholesky`, of each square matrix; NaN where it fails."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        if len(stack) == 1:
            return np.full(matrices.shape, np.nan)
        parts = np.array_split(stack, min(len(stack), 8))
        return np.concatenate([each_or_nan(function, p) for p in parts]).reshape(matrices.shape)


def lower_cholesky(matrices: Array, overwrite: bool = False) -> Array:
    """The lower Cholesky factors. One that does not exist has NaN on its diagonal."""
    size = matrices.shape[-1]
    if size > 48:  # by then working in place, which NumPy cannot, repays a call for each matrix
        lower = np.array(matrices, float, order="C", copy=None if overwrite else True)
        for each in lower.reshape(-1, size, size):
            if lapack.dpotrf(each.T, overwrite_a=True)[1]:  # pyright: ignore
                each[:] = np.nan
        return lower
    if size > 4:  # below that, a call to LAPACK for each matrix costs more than its arithmetic
        return each_or_nan(np.linalg.cholesky, matrices)
    lower = np.zeros(matrices.shape)
    for j in range(size):
        column = matrices[..., j:, j]
        for i in range(j):
            column = column - lower[..., j:, i] * lower[..., j, i, None]
        lower[..., j:, j] = column / np.sqrt(column[..., :1])
    return lower


def triangular_each(rows: Array) -> Array:
    """For each of a stack of matrices, the square R of its QR, with no negative diagonal entry."""
    count, height, width = rows.shape
    upper = np.zeros((count, width, width))
    if height * width > 48**2:  # by then LAPACK's blocked QR repays a call for each matrix
        for each, matrix in zip(upper, rows, strict=True):
            each[:height] = triangular(matrix)
    elif rows.size:
        upper[:, :height] = np.linalg.qr(rows, mode="r")
    return upper * np.where(np.linalg.diagonal(upper) < 0, -1, 1)[..., None]


def solve_triangular(matrices: Array, right: Array, lower: bool = True) -> Array:
    """The x for which matrices @ x = right. The two stacks broadcast against each other."""
    size = matrices.shape[-1]
    stack = np.broadcast_shapes(matrices.shape[:-2], right.shape[:-2])
    x = np.array(np.broadcast_to(right, (*stack, *right.shape[-2:])), float)
    if not x.size:
        return x
    if matrices.size == size * size:
        columns = np.moveaxis(x, -2, 0)
        solved = _solve_one(matrices.reshape(size, size), columns.reshape(size, -1), lower)
        return np.moveaxis(solved.reshape(columns.shape), 0, -2)
    if size > 24:  # by then LAPACK's speed repays a call for each matrix
        matrices = np.broadcast_to(matrices, (*stack, size, size))
        for place in np.ndindex(stack):
            x[place] = _solve_one(matrices[place], x[place], lower)
        return x
    for count, i in enumerate(range(size) if lower else reversed(range(size))):
        done = slice(i) if lower else slice(i + 1, None)
        if count:
            x[..., i, :] -= np.einsum("...j,...jk->...k", matrices[..., i, done], x[..., done, :])
        x[..., i, :] /= matrices[..., i, i, None]
    return x


def _solve_one(matrix: Array, right: Array, lower: bool) -> Array:
    # The transpose is in Fortran's order already, which saves a copy.
    x, singular = lapack.dtrtrs(matrix.T, right, lower=not lower, trans=1)  # pyright: ignore
    return np.full(right.shape, np.nan) if singular else x


def inverse_factors(matrices: Array) -> Array:
    """The inverses of the lower Cholesky factors. One that does not exist holds NaN."""
    size = matrices.shape[-1]
    # A call to LAPACK for each matrix costs more than its arithmetic, if they are small and many.
    if size <= 12 and matrices.size >= size**4:
        return _inverse_factors_together(matrices)
    inverses = lower_cholesky(matrices)
    for inverse in inverses.reshape(-1, size, size):
        if lapack.dtrtri(inverse.T, overwrite_c=True)[1]:  # pyright: ignore
            inverse[:] = np.nan
    return inverses


def _inverse_factors_together(matrices: Array) -> Array:
    """Row by row, with the stack along the last axes, where NumPy's loops are long."""
    lower = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    inverse = np.zeros(lower.shape)
    for i in range(len(lower)):
        lower[i:, i] -= np.einsum("jk...,k...->j...", lower[i:, :i], lower[i, :i])
        lower[i:, i] /= np.sqrt(lower[i, i])
        inverse[i, :i] = -np.einsum("k...,kj...->j...", lower[i, :i], inverse[:i, :i])
        inverse[i, i] = 1
        inverse[i, : i + 1] /= lower[i, i]
    return np.moveaxis(inverse, (0, 1), (-2, -1)).copy()
