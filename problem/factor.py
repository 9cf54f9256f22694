"""Any number of rows, reduced to one small triangular matrix."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import linalg

from .checks import EPS, Array, InputError, finite, frozen
from .rows import Batch
from .threads import one_thread, threads_for

# SciPy makes these modules' routines as it loads, so a type checker cannot see them.
blas: Any = linalg.blas
lapack: Any = linalg.lapack

MAX_COEFFICIENTS = 5_000

COLLINEAR = 1e-13
"""Unit-length columns with a singular value below this are collinear as far as float64 can tell."""

NARROW = 64
"""With fewer columns than this, a block of rows is too little work to share between threads."""

_GRAM_CONDITION = 300  # squaring it costs at most five of sixteen digits
_BLOCK = 4096  # rows, which then stay in the processor's cache
_BELOW = np.tri(32, k=-1, dtype=bool)  # made once, as that takes longer than a tiny QR


@dataclass(frozen=True, eq=False)
class Factor:
    """All that the likelihood needs of the data.

    `root` = [R z] is the triangular factor of the weighted [X y], with min(N, K + 1) rows,
    so that Σ weights[n] (y[n] − x[n]·w)² = ‖z − Rw‖².
    """

    root: Array
    rows: int
    log_weights: float = 0.0
    weighted: bool = False

    @classmethod
    def of(cls, batch: Batch) -> "Factor":
        rows, columns = batch.X.shape
        if columns > MAX_COEFFICIENTS:
            raise InputError(
                f"X has {columns:,} columns, and the limit is {MAX_COEFFICIENTS:,}; "
                "check that its rows are the points"
            )
        if rows <= max(_BLOCK, 8 * columns):
            root = triangular(_joined(batch), overwrite=True)
        else:
            with one_thread() if columns < NARROW else nullcontext():
                root = _by_gram(batch)
                root = _by_reflections(batch) if root is None else root
        if root.size and not blas.dasum(root.ravel("K")) < 1e150:  # NaN and inf spread to the root
            finite(batch.X, "X")
            finite(batch.y, "y")
            raise InputError("X or y has values near 1e150, whose squares overflow; rescale")
        log_weights = 0.0 if batch.weights is None else float(np.log(batch.weights).sum())
        weighted = batch.weights is not None and bool((batch.weights != 1).any())
        return cls(frozen(root), rows, log_weights, weighted)

    def merge(self, other: "Factor") -> "Factor":
        """The factor of both sets of rows."""
        root = frozen(triangular(np.concatenate([self.root, other.root])))
        sums = self.rows + other.rows, self.log_weights + other.log_weights
        return Factor(root, *sums, self.weighted or other.weighted)

    def widened(self, batch: Batch, columns: Array) -> "Factor":
        """The factor of `batch` with more `columns` after X. It is quick if this is batch's own.

        What X can fit is taken out of the new columns by the normal equations, twice over. That
        is as accurate as a QR while the square of X's condition is far from 1/EPS.
        """
        K, wide = self.R.shape[1], batch._replace(X=np.c_[batch.X, columns])
        if not 100 < K < self.rows == len(batch.y) or _condition(unit_columns(self.R[:K])) > 1e6:
            return Factor.of(wide)
        X, y = wide.whitened()
        X, rest, root = X[:, :K], np.c_[X[:, K:], y], np.zeros((X.shape[1] + 1,) * 2)
        root[:K, :K] = R = self.R[:K]
        for _ in range(2):
            along = linalg.solve_triangular(R, X.T @ rest, trans=1, check_finite=False)
            rest = rest - X @ linalg.solve_triangular(R, along, check_finite=False)
            root[:K, K:] += along
        root[K:, K:] = triangular(rest)
        return replace(self, root=frozen(root))

    @staticmethod
    def merged(factors: Iterable["Factor"]) -> "Factor":
        return reduce(Factor.merge, factors)

    @property
    def R(self) -> Array:
        return self.root[:, :-1]

    @property
    def z(self) -> Array:
        return self.root[:, -1]

    def rss(self, w: Array) -> Array:
        """The weighted residual sum of squares at each row of `w`."""
        return ((self.z - w @ self.R.T) ** 2).sum(axis=-1)

    def log_likelihood(self, w: Array, sigma: Array) -> Array:
        """log p(y | w, σ), equation (1)."""
        constant = self.log_weights / 2 - self.rows * np.log(np.sqrt(2 * np.pi) * sigma)
        return constant - self.rss(w) / (2 * sigma**2)

    @cached_property
    def least_squares(self) -> tuple[int, float]:
        """The rank of X, and the least residual sum of squares: exactly 0 for a perfect fit."""
        unit, z = unit_columns(self.R), self.z
        rank = min(unit.shape)
        if rank == 0:
            return 0, float(z @ z)
        # The margin of 1,000 covers the error of the estimate.
        if _condition(square := unit[:rank, :rank]) < 1e-3 / COLLINEAR:
            fit, rss = blas.dtrsv(square, z[:rank]), float(z[rank:] @ z[rank:])
        else:
            left, values, _ = np.linalg.svd(unit, full_matrices=len(unit) > unit.shape[1])
            rank, parts = int((values > COLLINEAR).sum()), z @ left
            fit, rss = parts[:rank] / values[:rank], float(parts[rank:] @ parts[rank:])
        rounding = 4 * EPS * (np.linalg.norm(z) + np.linalg.norm(fit))
        return rank, rss if rss > rounding**2 else 0.0


def triangular(matrix: Array, *, overwrite: bool = False) -> Array:
    """R of a QR factorisation."""
    rows, width = min(matrix.shape), matrix.shape[1]
    if rows == 0:
        return matrix[:0]
    if rows < 32:
        root = lapack.dgeqrf(matrix, overwrite_a=overwrite)[0][:rows].copy()
        root[_BELOW[:rows, :width] if width < 32 else np.tri(rows, width, -1, bool)] = 0
        return root
    with threads_for(matrix.size):
        return np.triu(
            lapack.dgeqrt(32 if rows < 1000 else 128, matrix, overwrite_a=overwrite)[0][:rows]
        )


def stacked(root: Array, rows: Array, *, upper: bool) -> Array:
    """`triangular` of a triangular `root` above `rows`, which may be `upper` triangular too."""
    height, width = root.shape
    if width < 64:  # too few columns to repay skipping the zeros
        return triangular(np.concatenate([root, rows]))
    square = np.zeros((width, width), order="F")
    square[:height] = root
    with threads_for(square.size):
        square = lapack.dtpqrt(len(rows) * upper, 32, square, rows, overwrite_a=True)[0]
    return square[: height + len(rows)]


def _condition(triangle: Array) -> float:
    """LAPACK's estimate of an upper triangle's condition, which takes no factorisation."""
    return 1 / max(lapack.dtrcon(triangle)[0], 1e-300)


def _joined(batch: Batch) -> Array:
    """The weighted [X y], laid out for LAPACK."""
    joined = np.empty((len(batch.y), batch.X.shape[1] + 1), order="F")
    joined[:, :-1], joined[:, -1] = batch.whitened()
    return joined


def unit_columns(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def _well_conditioned(R: Array) -> bool:
    if not (R.size and np.isfinite(R).all()):
        return False
    with threads_for(R.size):
        values = np.linalg.svd(unit_columns(R), compute_uv=False)
    return values[-1] * _GRAM_CONDITION > values[0]


@np.errstate(all="ignore")
def _by_gram(batch: Batch) -> Array | None:
    """The factor by a Cholesky of XᵀX, at a third of QR's cost, or None if that would lose digits.

    A thin sample of the rows predicts the condition. Its fit is taken out of y first, so that
    the residual sum of squares is not a small difference of large numbers.
    """
    rows, K = batch.X.shape
    sample = batch.take(slice(None, None, rows // (2 * K + 256)))
    pilot = triangular(_joined(sample), overwrite=True)
    if not _well_conditioned(pilot[:K, :K]):
        return None
    rough = blas.dtrsv(pilot[:K, :K], pilot[:K, K])
    gram = np.zeros((K + 1, K + 1))
    for block in batch.blocks(_BLOCK):
        X, y = block.whitened()
        gram[:K, :K] += X.T @ X
        rest = y - X @ rough
        gram[:K, K] += rest @ X
        gram[K, K] += rest @ rest
    with threads_for(gram.size):
        root, failed = lapack.dpotrf(gram)
    if failed or not _well_conditioned(root):
        return None
    root[:, K] += root[:, :K] @ rough
    return root


def _by_reflections(batch: Batch) -> Array:
    """Householder QR over blocks that fit the cache."""
    width = batch.X.shape[1] + 1
    root = np.zeros((width, width), order="F")
    for block in batch.blocks(_BLOCK):
        panel = min(width, 4 if width < NARROW else 16)
        root = lapack.dtpqrt(0, panel, root, _joined(block), overwrite_a=True, overwrite_b=True)[0]
    return root
