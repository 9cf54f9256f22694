"""w given θ, to full accuracy or else NaN.

Q squares the condition number, so a factor of Q alone loses every digit when centred effects have
a small sd, or when predictors are nearly collinear. There Q is measured again along the axes that
the first factor found, where it is nearly I. As in Cholesky QR done twice, that restores them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...problem import InputError
from ...problem.checks import EPS, Array, Indices, Mask
from ...problem.threads import threads_for
from ..mixture import LOG_2PI
from .arrow import Arrow
from .precision import ROUNDING, Precision
from .span import Span

MOST_COST = 600e9
"""The most work that one call takes on, in the units of `Solver.cost`: about ten minutes."""

_ENTRIES = 200_000  # of the matrices that are worked on together, which then stay in the cache
_TOLERANCE = 1e-7  # in log det Q: a tenth of the least error that the integral aims at
_MEAN_TOLERANCE = 1e-5  # in sds; the log density is off by only its square
_MOST_PASSES = 3  # each gains up to 13 digits of the condition number
_MOST_ERROR = 1e-5  # in log det Q; it is reached where a centred sd is about 1e-11 of its se
_MOST_DENSE = 500  # so many unknowns can be factorised whole at each θ where Q strays
_MOST_OFFSET = 1e-2 / EPS  # a mean so many sds from 0 is itself rounded by 0.01 sd


class Given(NamedTuple):
    """At each θ, w is `mean` plus the rows of `root` in independent N(0, 1) amounts.

    Both are in the order of the `arrow`'s columns, and rootᵀ·root is Σ_w of equation (4).
    """

    arrow: Arrow
    mean: Array
    root: Array

    @property
    def log_volume(self) -> Array:
        """Half the log determinant of Σ_w."""
        return np.log(self.root[:, *self.arrow.diagonal]).sum(axis=1)

    def colour(self, white: Array) -> Array:
        """w for each row of N(0, I) `white`. There is a row for each θ, unless all share one."""
        rows = self.arrow.combine(self.root, self._by_theta(self.arrow.to_columns(white)))
        return self.arrow.to_w(rows + self.mean[:, None]).reshape(white.shape)

    def whiten(self, w: Array) -> Array:
        """The inverse of `colour`."""
        rows = self._by_theta(self.arrow.to_columns(w) - self.mean)
        return self.arrow.to_w(self.arrow.amounts(self.root, rows)).reshape(w.shape)

    def _by_theta(self, rows: Array) -> Array:
        return rows.reshape(len(self.root), len(rows) // len(self.root), rows.shape[-1])


@dataclass(frozen=True, eq=False)
class Solver:
    precision: Precision
    span: Span | None = None

    @property
    def cost(self) -> float:
        """About the nanoseconds that one θ takes, if each number in the density takes one."""
        arrow, problem = self.precision.arrow, self.precision.problem
        gradients = 1 + (self.span.probes.shape[1] if self.span else arrow.shape[0])
        return arrow.cost + problem.work * (1 + gradients * bool(problem.gaussian))

    def require_affordable(self, draws: int) -> None:
        """Raise if so many draws, each with a θ of its own, would take too long."""
        if self.precision.problem.others and draws * self.cost > MOST_COST:
            raise InputError(
                f"each draw of this model takes a factorisation so large that at most "
                f"{MOST_COST / self.cost:,.0f} can be made or checked; use fewer draws"
            )

    def over(self, theta: Array, entries: int = 0) -> Iterator[tuple[Indices, Given]]:
        """w given each row of `theta`, some at a time. The caller needs `entries` for each.

        Where θ has length 0, all the rows share one `Given`.
        """
        places, arrow = np.arange(len(theta)), self.precision.arrow
        if not theta.shape[1]:
            yield places, self._fixed
            return
        step = 1 + _ENTRIES // max(math.prod(arrow.shape), entries, 1)
        for some in (places[start : start + step] for start in places[::step]):
            with threads_for(_ENTRIES + arrow.border**2):
                given, strays = self._given(theta[some])
            if not strays.any() or len(arrow.slots) > _MOST_DENSE:
                yield some, given
                continue
            if not strays.all():
                yield some[~strays], Given(arrow, given.mean[~strays], given.root[~strays])
            for part, dense in Solver(self.precision.dense).over(theta[some[strays]], entries):
                yield some[strays][part], dense

    @cached_property
    def _fixed(self) -> Given:
        return self._given(np.empty((1, 0)))[0]

    def log_joint(self, theta: Array) -> Array:
        """log p(y, θ), which is log p(y, w, θ) − log p(w | θ, y) at the mean of w."""
        problem, size = self.precision.problem, len(self.precision.arrow.slots)
        if not size:
            return problem.log_joint(np.empty(0), theta)
        result = np.empty(len(theta))
        for some, given in self.over(theta):
            # Where w is lost, the density at any w still shows whether θ is off its support.
            peak = problem.log_joint(np.nan_to_num(given.arrow.to_w(given.mean)), theta[some])
            total = peak + given.log_volume + size * LOG_2PI / 2
            result[some] = np.where(peak == -np.inf, peak, total)
        return result

    def first_root(self, matrix: Array, doubt: Array) -> tuple[Array, Array]:
        """The root for `matrix`, and each column's share in the error of its log determinant.

        The `doubt` is added to the diagonal in place, so that rounding leaves it positive definite.
        """
        arrow = self.precision.arrow
        matrix[:, *arrow.diagonal] += doubt
        root = arrow.inverse_root(matrix)
        return root, doubt * _variances(root)

    @np.errstate(all="ignore")
    def _given(self, theta: Array) -> tuple[Given, Mask]:
        """Also marks where Q strays from the arrow. There, and where digits run out, w is NaN."""
        arrow = self.precision.arrow
        gradient, matrix, doubt, strays = (self.span or self.precision).at(theta)
        root, errors = self.first_root(matrix, doubt)
        error, diagonal = errors.sum(axis=1), matrix[:, *arrow.diagonal]
        for _ in range(_MOST_PASSES):
            if not (rough := error > _TOLERANCE).any():
                break
            root[rough], error[rough] = self._refined(root[rough], theta[rough])
        # The sum of the variance inflation factors is about the condition number of Q.
        inflation = np.vecdot(diagonal, _variances(root))
        error += EPS * np.sqrt(inflation)
        root[strays | ~(error < _MOST_ERROR)] = np.nan
        mean, unsettled = self._mean(root, gradient, error, theta)
        lost = unsettled | ~(mean**2 * diagonal < _MOST_OFFSET**2).all(axis=1)
        mean[lost] = root[lost] = np.nan
        return Given(arrow, mean, root), strays

    def _refined(self, root: Array, theta: Array) -> tuple[Array, Array]:
        """A better root, from Q along the rows of this one, and the error in its log det Q."""
        arrow = self.precision.arrow
        matrix = arrow.times(root, self.precision.times(root, theta)[1])
        correction, errors = self.first_root(matrix, ROUNDING * matrix[:, *arrow.diagonal])
        return arrow.combine(root, correction), errors.sum(axis=1)

    def _mean(self, root: Array, gradient: Array, error: Array, theta: Array) -> tuple[Array, Mask]:
        """Equation (5), and where it has not settled.

        A Newton step from 0 is off by its length times the relative `error` in Q, so where the
        data have a large offset, further steps follow.
        """
        arrow, mean = self.precision.arrow, np.zeros(gradient.shape)
        moving, some = np.ones(len(theta), bool), slice(None)
        for _ in range(2 * _MOST_PASSES):
            white = arrow.times(root[some], gradient[:, None])
            mean[some] += arrow.combine(root[some], white)[:, 0]
            moving[some] = error[some] * np.linalg.norm(white[:, 0], axis=1) > _MEAN_TOLERANCE
            if not len(some := np.flatnonzero(moving)):
                break
            gradient = self.precision.gradient(mean[some], theta[some])
        return mean, moving


def _variances(root: Array) -> Array:
    return np.einsum("tij,tij->tj", root, root)
