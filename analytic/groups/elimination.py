"""The effects integrated out at each θ, by rotations, which keep their digits at any θ.

`roots` always has Λ for each of the layout's groupings, as a block that serves all the levels.
"""

from typing import NamedTuple

import numpy as np

from ...problem.checks import Array
from ...problem.factor import blas
from ...problem.pooled import qr_by_level
from ...problem.stacks import solve_triangular, triangular_each
from . import blocks
from .layout import Layout
from .reduction import Reduction
from .sparse import as_dense


class Eliminated(NamedTuple):
    """The triangular factor of the least-squares problem at each θ, before the terms' prior.

    Its rows for the dense part are, over the crossed effects' u and then [X y],

        [ crossed  coupling ]
        [    0      terms   ]

    `log_det` is that of all the effects' rows. The innermost factor's rows are cheap to make
    again, so they are not kept. `outer` has those of each further nested factor, as blocks, before
    its own prior. If there is a `blend`, then `crossed` is not at these θ but at a few others, and
    row n of `blend` has the weights that interpolate between those at θ[n].
    """

    log_det: Array
    crossed: Array
    coupling: Array
    terms: Array
    outer: tuple[Array, ...] = ()
    blend: Array | None = None

    @classmethod
    def of(cls, top: Array, terms: Array, nested_log_det: Array) -> "Eliminated":
        """`top` is [crossed coupling]."""
        crossed, coupling = np.split(top, [top.shape[1]], axis=2)
        log_det = nested_log_det + np.log(np.abs(np.linalg.diagonal(crossed))).sum(axis=1)
        return cls(log_det, crossed, coupling, terms)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """The four that have an entry for each θ, if there is no `blend`."""
        return self.log_det, self.crossed, self.coupling, self.terms

    def part(self, some: slice) -> "Eliminated":
        """At `some` of the θ, of one that has a `blend`."""
        assert self.blend is not None
        parts = self.log_det[some], self.crossed, self.coupling[some], self.terms[some]
        return Eliminated(*parts, blend=self.blend[some])

    def crossed_times(self, u: Array) -> Array:
        """`crossed`·u, for a row of `u` at each θ."""
        if self.blend is None:
            return np.matvec(self.crossed, u)
        total = np.zeros(u.shape)
        for share, upper in zip(self.blend.T, self.crossed, strict=True):
            total += blas.dtrmm(1, upper.T, (share[:, None] * u).T, lower=True, trans_a=True).T
        return total

    def crossed_solve(self, right: Array) -> Array:
        """`crossed`⁻¹·right, for a matrix `right` at each θ."""
        if self.blend is None:
            return solve_triangular(self.crossed, right, lower=False)
        total = np.zeros(right.shape)
        for share, upper in zip(self.blend.T, self.crossed, strict=True):
            total += share[:, None, None] * solve_triangular(upper, right, lower=False)
        return total


class Rotated(NamedTuple):
    """A level's rows R·Λu + c and its prior's rows u, rotated to `own`·u + `gain`·c and `left`·c.

    Here c is what all other coefficients and y add to those rows. `own` is upper triangular. The
    second set of rows is free of u, and is all that the level leaves to the other coefficients.
    """

    own: Array
    gain: Array
    left: Array


def rotate(R: Array, root: Array) -> Rotated:
    """Givens rotations take [I 0; RΛ I] to [own gain; 0 left], for all levels and θ at once."""
    product = blocks.multiply(R, root)
    levels, width, _, count = product.shape
    top, low = np.zeros((2, levels, width, 2 * width, count))
    low[:, :, :width] = product
    for j in range(width):
        top[:, j, j] = low[:, j, width + j] = 1
    for i in range(width):
        for j in range(width):
            length = np.sqrt(top[:, j, j] ** 2 + low[:, i, j] ** 2)
            cos, sin = (top[:, j, j] / length)[:, None], (low[:, i, j] / length)[:, None]
            a, b = (rows[:, j + 1 : width + i + 1] for rows in (top[:, j], low[:, i]))
            a[:], b[:] = cos * a + sin * b, cos * b - sin * a
            top[:, j, j] = length
    return Rotated(top[:, :, :width], top[:, :, width:], low[:, :, width:])


def by_rotations(reduction: Reduction, roots: list[Array]) -> Eliminated:
    """From the inside out. The rows that a level leaves join those of its parent, and those that
    the outermost levels leave join the dense part."""
    layout, count = reduction.layout, roots[0].shape[-1]
    log_det, outer = np.zeros(count), []
    left, owners = np.zeros(0), np.zeros(0, np.intp)  # the rows left so far, and their levels
    for depth, (local, dense) in enumerate(reduction.nested):
        levels, width = local.shape[:2]
        R = np.concatenate([local, as_dense(dense).reshape(levels, width, -1)], axis=2)[..., None]
        own_levels = np.repeat(np.arange(levels), width)
        if depth:
            own = np.repeat(R.reshape(levels * width, -1, 1), count, axis=2)
            owners = np.r_[layout.parents[depth - 1][owners], own_levels]
            _, R, left = qr_by_level(np.r_[left, own], owners, levels, width, ranked=False)
            outer.append(R)
        rotated = rotate(R[:, :, :width], roots[depth])
        log_det += blocks.log_det(rotated.own)
        more = blocks.multiply(rotated.left, R[:, :, width:]).reshape(levels * width, -1, count)
        if depth:
            left, owners = np.r_[left, more], np.r_[owners, own_levels]
        else:
            left, owners = more, own_levels

    size = layout.crossed_size
    bottom = np.broadcast_to(reduction.bottom, (count, *reduction.bottom.shape))
    rows = np.concatenate([bottom, np.moveaxis(left, -1, 0)], axis=1)
    scale_columns(rows, layout, roots)
    prior = np.broadcast_to(np.eye(size, layout.dense + 1), (count, size, layout.dense + 1))
    upper = triangular_each(np.concatenate([rows, prior], axis=1))
    eliminated = Eliminated.of(upper[:, :size], upper[:, size:, size:], log_det)
    return eliminated._replace(outer=tuple(outer))


def scale_columns(matrices: Array, layout: Layout, roots: list[Array]) -> None:
    """Turn the crossed effects' columns Z of each θ's matrix into ZΛ, in place."""
    for place, root in zip(layout.crossed_slices, roots[len(layout.nested) :], strict=True):
        Z, width = matrices[..., place], root.shape[1]
        for j in range(width):  # Λ is lower triangular, so column j needs only those after it
            Z[..., j::width] *= root[0, j, j, :, None, None]
            for i in range(j + 1, width):
                Z[..., j::width] += Z[..., i::width] * root[0, i, j, :, None, None]
