"""Q(θ), the precision of w given θ, from the gradient of the log density."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...problem.affine import affine_parts, jacobian
from ...problem.checks import Array, Indices, Mask
from ...problem.model import ModelProblem
from ...problem.spacing import evenly_spread
from .arrow import DEPTHS, Arrow

ROUNDING = 1e-13
"""A bound on the error of an entry of Q, relative to the diagonal. It is a sum over many rows."""

_NO_LINK = 1e-50  # so little of a slope is the rounding of an offset in the data
_STRAY = 1e-10  # an entry outside the arrow that is this large is not rounding


class Quadratic(NamedTuple):
    """At each θ: the `gradient` at w = 0, Q as a `matrix`, and the `doubt` in Q's diagonal.

    `strays` marks each θ at which Q links two blocks, so that the matrix is not all of it.
    """

    gradient: Array
    matrix: Array
    doubt: Array
    strays: Mask


@dataclass(frozen=True, eq=False)
class Precision:
    """Gives Q in the shape `arrow`. Vectors are in the order of its columns.

    Each of the problem's Gaussian values depends on the border and on one block, its `owner`.
    """

    problem: ModelProblem
    arrow: Arrow
    owner: Indices

    @classmethod
    def of(cls, problem: ModelProblem, theta: Array) -> "Precision":
        """With an arrow that holds Q at all of the points `theta`."""
        size = sum(variable.coordinates for variable in problem.gaussian)
        depends = jacobian(problem.gaussian_values, size, theta[0]) != 0
        shared = depends[:, depends.sum(axis=0) > 1].astype(np.float32)
        linked = shared @ shared.T > 0
        while True:
            hessian = np.abs(jacobian(problem.gradient, size, theta[0]))
            scale = np.sqrt(hessian.diagonal())
            linked |= hessian > _NO_LINK * np.outer(scale, scale)
            arrow = Arrow.fitting(linked | linked.T)
            owners = [arrow.block_of[column].max(initial=-1) for column in depends.T]
            precision = cls(problem, arrow, np.array(owners, np.intp))
            if not arrow.inner:
                return precision
            theta = theta[1:][precision.at(theta[1:]).strays]
            if not len(theta):
                return precision

    @property
    def dense(self) -> "Precision":
        """With all of w in the border, which holds any Q."""
        arrow = Arrow.dense(len(self.arrow.slots))
        return Precision(self.problem, arrow, np.full(len(self.owner), -1))

    def times(self, vectors: Array, theta: Array) -> tuple[Array, Array]:
        """The gradient at w = 0, and Q·v for each v of `vectors`, which are (θ, vector, column)."""
        arrow = self.arrow
        gradient, slopes = affine_parts(self.problem.gradient, -arrow.to_w(vectors), theta)
        return arrow.to_columns(gradient), arrow.to_columns(slopes, spare=vectors)

    def gradient(self, columns: Array, theta: Array) -> Array:
        return self.arrow.to_columns(self.problem.gradient(self.arrow.to_w(columns), theta))

    @cached_property
    def _directions(self) -> Array:
        """The arrow's rows and, if it has blocks, a random direction within those."""
        arrow = self.arrow
        trial = np.zeros((1, min(arrow.inner, 1), arrow.shape[1]))
        trial[..., : arrow.inner] = np.random.default_rng(0).uniform(1, 2, arrow.inner)
        return np.concatenate([arrow.identity, trial], axis=1)

    def at(self, theta: Array) -> Quadratic:
        """By one gradient for each row of the arrow, and a random one that shows any strays."""
        arrow, (rows, _) = self.arrow, self.arrow.shape
        gradient, products = self.times(self._directions, theta)
        matrix, trial = products[:, :rows], self._directions[:, rows:]
        matrix[:, : arrow.depth, arrow.inner :] = 0
        missed = products[:, rows:, : arrow.inner] - arrow.block_product(matrix, trial)
        strays = np.abs(missed) > _STRAY * arrow.block_product(np.abs(matrix), trial)
        doubt = ROUNDING * matrix[:, *arrow.diagonal]
        return Quadratic(gradient, matrix, doubt, strays.any(axis=(1, 2)))


def least_border(problem: ModelProblem, theta: Array) -> int:
    """About the smallest border that Q could have, from a few of its columns at one `theta`."""
    size = sum(variable.coordinates for variable in problem.gaussian)
    directions = evenly_spread(max(size, 1), 9)[:, None] == np.arange(size)
    slopes = affine_parts(problem.gradient, directions[None] * 1.0, theta[None])[1][0]
    links = np.abs(slopes) > _STRAY * np.abs(slopes).max(axis=1, keepdims=True, initial=0)
    return max(int(np.median(links.sum(axis=1))) - max(DEPTHS), 0)
