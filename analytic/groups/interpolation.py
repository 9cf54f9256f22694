"""The effects eliminated at thousands of draws of θ, from factorisations at a few of them.

A large dense factor takes tens of milliseconds at each θ. But many levels also fix θ closely, and
the factor is an analytic function of Λ. So a polynomial in Λ through a few of the draws gives it
at all the others. Those draws are the pivots of an LU factorisation of the polynomials' values,
which puts each where the polynomial through the earlier ones is least sure.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg

from ...problem.checks import MOST_NUMBERS, Array
from .elimination import Eliminated

_LOG_DET = 1e-4  # the error allowed in the log determinant, and so in a log density
_ENTRIES = 1e-6  # and in a column of the factor, as a share of its length
_DEGREES = 9  # if this degree does not do, θ is too spread for polynomials to pay


def interpolated(
    eliminate: Callable[[list[Array]], Eliminated], roots: list[Array], entries: int
) -> Eliminated | None:
    """What `eliminate` gives at `roots`, or None if no polynomial is found to be that exact.

    Each degree is tested at the points that the next would add. One factor has so many `entries`.
    """
    x = _principal_coordinates(roots)
    most = min(MOST_NUMBERS // entries, len(x) // 4)
    degrees = [_monomials(x, 0)]
    while len(degrees) <= _DEGREES and sum(map(len, degrees)) <= most and x.shape[1]:
        degrees.append(_monomials(x, len(degrees)))
    ends = [end for end in np.cumsum([len(each) for each in degrees]) if end <= most]
    if not ends:
        return None
    rows, lower, *_ = linalg.lu(np.concatenate(degrees)[: ends[-1]].T, p_indices=True)
    basis, pivots = lower[rows], np.argsort(rows)

    def at(point: int) -> Eliminated:
        return eliminate([root[..., [point]] for root in roots])

    first = at(pivots[0])
    known = [np.empty((ends[-1], *part.shape[1:])) for part in first.arrays]
    blend = np.zeros((len(x), 0))
    for start, end in zip([0, *ends], ends, strict=False):
        for k in range(start, end):
            for kept, part in zip(known, (at(pivots[k]) if k else first).arrays, strict=True):
                kept[k] = part[0]
        if start and _reproduces(blend[pivots[start:end]], known):
            log_det, crossed, coupling, terms = (kept[:start] for kept in known)
            log_det, coupling, terms = (
                np.tensordot(blend, p, 1) for p in (log_det, coupling, terms)
            )
            return Eliminated(log_det, crossed, coupling, terms, blend=blend)
        blend = basis[:, :end] @ np.linalg.inv(lower[:end, :end])
    return None


def _principal_coordinates(roots: list[Array]) -> Array:
    """The entries of Λ at each θ, along those of their principal axes on which they vary."""
    entries = np.concatenate([root.reshape(-1, root.shape[-1]) for root in roots]).T
    entries /= np.abs(entries).max(axis=0).clip(1e-300)
    axes, spreads, _ = np.linalg.svd(entries - entries.mean(axis=0), full_matrices=False)
    return axes[:, spreads > 1e-10] * len(axes) ** 0.5


def _monomials(x: Array, degree: int) -> Array:
    """A row for each product of `degree` of the columns of `x`."""
    picks = combinations_with_replacement(range(x.shape[1]), degree)
    return np.array([x[:, list(pick)].prod(axis=1) for pick in picks])


def _reproduces(blend: Array, known: list[Array]) -> bool:
    """Whether `blend` of the first of the `known` results gives those that come after them."""
    count, start = blend.shape
    log_det, *matrices = known
    if not np.abs(blend @ log_det[:start] - log_det[start : start + count]).max() < _LOG_DET:
        return False
    for each in matrices:
        truth = each[start : start + count]
        gaps = np.linalg.norm(np.tensordot(blend, each[:start], 1) - truth, axis=1)
        if not (gaps <= _ENTRIES * np.linalg.norm(truth, axis=1)).all():
            return False
    return True
