"""Matrices in the shape of an arrow: small blocks down the diagonal, and a dense border.

A hierarchical model's precision has this shape, with a block for each group. So has a random
walk's, once every few steps one is put in the border. A dense matrix is all border.

No two blocks share a column, so row j of all of them fits in one row. A matrix is held as these
`depth` shared rows and then the border's rows, with a first axis over θ. That is all of a lower
triangular matrix, and enough of a symmetric one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...problem.checks import Array, Indices, Mask
from ...problem.stacks import inverse_factors, solve_triangular

DEPTHS = (1, 2, 3, 4, 8, 16, 32)  # the largest sizes of a block that are tried
_SMALL = 4  # a larger block repays a call to BLAS of its own


@dataclass(frozen=True, eq=False)
class Arrow:
    """`count` blocks of `depth` columns each, then `border` columns. `slots` places w among them.

    Column j of block k is number j·count + k. A block with fewer unknowns has spare columns, which
    stand for independent N(0, 1) unknowns and so change nothing.
    """

    depth: int
    count: int
    border: int
    slots: Indices

    @classmethod
    def dense(cls, size: int) -> "Arrow":
        return cls(0, 0, size, np.arange(size))

    @classmethod
    def fitting(cls, linked: Mask) -> "Arrow":
        """The cheapest arrow found that holds the entries where the matrix `linked` is true.

        Blocks that save little are not used, since a dense matrix needs no check that it fits.
        """
        arrows, dense = [], cls.dense(len(linked))
        for depth in DEPTHS:
            arrows.append(cls._of(_blocks(linked, depth)))
            if arrows[-1].border <= depth:  # larger blocks would add more rows than they save
                break
        best = min(arrows, key=lambda arrow: arrow.cost)
        return best if best.cost < 0.7 * dense.cost else dense

    @classmethod
    def _of(cls, labels: Indices) -> "Arrow":
        """From a label of each unknown's block, which is −1 in the border."""
        inner = np.flatnonzero(labels >= 0)
        inner = inner[labels[inner].argsort(kind="stable")]
        _, first, block = np.unique(labels[inner], return_index=True, return_inverse=True)
        place = np.arange(len(inner)) - first[block]
        depth, count, border = int(place.max(initial=-1)) + 1, len(first), len(labels) - len(inner)
        slots = np.empty(len(labels), np.intp)
        slots[inner], slots[labels < 0] = place * count + block, depth * count + np.arange(border)
        return cls(depth, count, border, slots)

    @property
    def inner(self) -> int:
        """The number of the blocks' columns."""
        return self.depth * self.count

    @property
    def shape(self) -> tuple[int, int]:
        return self.depth + self.border, self.inner + self.border

    @property
    def cost(self) -> float:
        """About the nanoseconds that `inverse_root` takes. BLAS does the border's share."""
        rows, columns = self.shape
        blocks = (2 * rows * min(self.depth, _SMALL) + 20 * self.depth) * self.inner
        return 12 * rows * columns + blocks + self.border**2 * (3 * self.inner + self.border) / 25

    @cached_property
    def block_of(self) -> Indices:
        """Each unknown's block, or −1 in the border."""
        return np.where(self.slots < self.inner, self.slots % max(self.count, 1), -1)

    @cached_property
    def diagonal(self) -> tuple[Indices, Indices]:
        """The row and the column at which each entry of the diagonal is held."""
        rows = np.r_[np.arange(self.depth).repeat(self.count), self.depth : self.shape[0]]
        return rows, np.arange(self.shape[1])

    @cached_property
    def identity(self) -> Array:
        matrix = np.zeros((1, *self.shape))
        matrix[0][self.diagonal] = 1
        return matrix

    def to_columns(self, w: Array, spare: Array | float = 0.0) -> Array:
        """Vectors like w in the order of the columns, with `spare` in the spare ones."""
        if not self.inner:
            return w
        columns = np.empty((*w.shape[:-1], self.shape[1]))
        if self.shape[1] > len(self.slots):
            columns[:] = spare
        columns[..., self.slots] = w
        return columns

    def to_w(self, columns: Array) -> Array:
        return columns.take(self.slots, axis=-1) if self.inner else columns

    def _by_block(self, vectors: Array) -> Array:
        """The blocks' columns, as (θ, vector, column within the block, block)."""
        return vectors[..., : self.inner].reshape(*vectors.shape[:2], self.depth, self.count)

    def block_product(self, matrix: Array, vectors: Array, transposed: bool = False) -> Array:
        """The blocks of `matrix` times `vectors`, which are (θ, vector, column)."""
        blocks, parts = self._by_block(matrix[:, : self.depth]), self._by_block(vectors)
        blocks = blocks.swapaxes(1, 2) if transposed else blocks
        if self.depth <= _SMALL:
            product = np.einsum("tijk,tvjk->tvik", blocks, parts)
        else:
            stacks = np.moveaxis(parts, -1, 1).copy() @ blocks.swapaxes(1, -1).copy()
            product = np.moveaxis(stacks, 1, -1)
        return product.reshape(*product.shape[:2], self.inner)

    def times(self, lower: Array, vectors: Array) -> Array:
        """lower·v for each v of `vectors`."""
        parts = self.block_product(lower, vectors), vectors @ lower[:, self.depth :].mT
        return np.concatenate(parts, axis=-1)

    def combine(self, lower: Array, vectors: Array) -> Array:
        """lowerᵀ·v for each v of `vectors`: the rows of `lower`, in the amounts v."""
        product = vectors[..., self.inner :] @ lower[:, self.depth :]
        product[..., : self.inner] += self.block_product(lower, vectors, transposed=True)
        return product

    def amounts(self, lower: Array, vectors: Array) -> Array:
        """The inverse of `combine`."""
        side, corner = np.split(lower[:, self.depth :], [self.inner], axis=-1)
        last = solve_triangular(corner.mT, vectors[..., self.inner :].mT, lower=False).mT
        rest = self._by_block(vectors[..., : self.inner] - last @ side).swapaxes(1, -1)
        blocks = self._by_block(lower[:, : self.depth]).swapaxes(1, -1)
        first = solve_triangular(blocks, rest, lower=False).swapaxes(1, -1)
        return np.concatenate([first.reshape(*last.shape[:2], self.inner), last], axis=-1)

    def inverse_root(self, symmetric: Array) -> Array:
        """The inverse of the lower Cholesky factor; NaN where there is none.

        The blocks are eliminated first, which leaves their Schur complement in the corner.
        """
        depth, inner = self.depth, self.inner
        if not inner:
            return inverse_factors(symmetric)
        root = np.zeros(symmetric.shape)
        blocks = np.moveaxis(self._by_block(symmetric[:, :depth]), -1, 1)
        blocks = np.moveaxis(inverse_factors(blocks), 1, -1)
        root[:, :depth, :inner] = blocks.reshape(len(root), depth, inner)
        side = self.block_product(root, symmetric[:, depth:])
        corner = inverse_factors(symmetric[:, depth:, inner:] - side @ side.mT)
        root[:, depth:, :inner] = -corner @ self.block_product(root, side, transposed=True)
        root[:, depth:, inner:] = corner
        return root


def _blocks(linked: Mask, depth: int) -> Indices:
    """Labels of blocks of at most `depth` unknowns, no two of which are linked; −1 for the rest.

    Those with the fewest links go first. Each joins its neighbours' blocks into one, if it can.
    """
    labels, members = np.full(len(linked), -1), dict[int, list[int]]()
    for unknown in linked.sum(axis=1).argsort(kind="stable").tolist():
        near = set(labels[linked[unknown] & (labels >= 0)].tolist())
        if sum(len(members[label]) for label in near) < depth:
            members[unknown] = [unknown, *(each for label in near for each in members.pop(label))]
            labels[members[unknown]] = unknown
    return labels
