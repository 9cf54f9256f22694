"""When the twin samples the reduced likelihood, and the proof that it may."""

from functools import partial

import numpy as np

from ..problem import InputError, Regression
from ..problem.checks import EPS, Array
from ..problem.rows import Batch

_PLAIN_ROWS = 200  # up to here a gradient on the rows costs little more than the call itself
_BLOCK = 16_384  # rows at a time, which then stay in the processor's cache


def applies(problem: Regression) -> bool:
    """Whether to sample the factor in place of the rows. It holds nothing of the groups."""
    many = problem.rows > max(_PLAIN_ROWS, len(problem.names) + 1)
    return not problem.groups and (problem.source is None or many)


def confirm(problem: Regression, w: Array) -> None:
    """Check the factor against the rows at the draws `w`.

    The twin shares the factor with the exact side, so their agreement cannot vouch for it.
    """
    if problem.source is None:
        return
    factor = problem.factor
    direct, reduced = sum(problem.source.map(partial(_rss, w=w))), factor.rss(w)
    size = np.linalg.norm(factor.z) + np.abs(w) @ np.linalg.norm(factor.R, axis=0)
    rounding = 1e3 * EPS * size * np.sqrt(reduced)  # of terms of that size, which cancel
    if (np.abs(direct - reduced) > 1e-9 * reduced + rounding).any():  # a factor keeps nine digits
        raise InputError(
            "the rows no longer match their reduction: were the arrays or the file changed "
            "after the problem was made? Make it again"
        )


def _rss(batch: Batch, w: Array) -> Array:
    total = np.zeros(len(w))
    for block in batch.blocks(_BLOCK):
        total += (w @ block.X.T - block.y) ** 2 @ block.row_weights
    return total
