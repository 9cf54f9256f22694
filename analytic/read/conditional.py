"""The model's Gaussian variables given θ, in their natural units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...problem import InputError
from ...problem.affine import affine_parts
from ...problem.checks import Array, Indices, Mask, require_room
from ...problem.stacks import lower_cholesky, solve_triangular
from ..mixed import Mixed
from ..protocols import Law
from .solver import Solver

MOST_PARTIAL = 500
"""The most Gaussian unknowns in draws that lack others. Each draw factorises their covariance."""


class Loadings(NamedTuple):
    """Values at each θ: their `mean`, and how they load on independent N(0, 1) unknowns.

    Those are their own block's, in `own`, and the border's, in `shared`: (θ, unknown, value).
    """

    mean: Array
    own: Array
    shared: Array

    @property
    def sd(self) -> Array:
        return np.sqrt(sum(np.einsum("tuv,tuv->tv", x, x) for x in (self.own, self.shared)))


@dataclass(frozen=True, eq=False)
class Values:
    """The `Conditional` of the problem's Gaussian values at the positions `kept`."""

    solver: Solver
    kept: Indices

    @classmethod
    def of(cls, solver: Solver) -> "Values":
        return cls(solver, np.arange(len(solver.precision.owner)))

    def only(self, kept: Mask) -> "Values":
        if not kept.all() and kept.sum() > MOST_PARTIAL:
            raise InputError(
                f"the draws have {kept.sum():,} of the Gaussian unknowns but lack others, and the "
                f"limit is then {MOST_PARTIAL:,}; save all of the free variables"
            )
        return replace(self, kept=self.kept[kept])

    def _loadings(self, theta: Array, entries: int = 0) -> Iterator[tuple[Indices, Loadings]]:
        values = self.solver.precision.problem.gaussian_values
        for some, (arrow, mean, root) in self.solver.over(theta, entries):
            at = theta[some][: len(root)]
            slopes = affine_parts(values, arrow.to_w(root), at)[1][..., self.kept]
            centre = values(arrow.to_w(mean), at)[:, self.kept]
            yield some, Loadings(centre, slopes[:, : arrow.depth], slopes[:, arrow.depth :])

    def moments(self, theta: Array) -> tuple[Array, Array]:
        """The means and the sds, with a row for each θ."""
        if (last := self._last.get("moments")) and last[0] is theta:
            return last[1:]
        require_room(len(theta) * len(self.kept), "the mixtures over θ", "use fewer unknowns")
        mean, sd = np.empty((2, len(theta), len(self.kept)))
        for some, loadings in self._loadings(theta):
            mean[some], sd[some] = loadings.mean, loadings.sd
        self._last["moments"] = theta, mean, sd
        return mean, sd

    @cached_property
    def _last(self) -> dict[str, tuple[Array, Array, Array]]:
        """The integral's last look at the moments is often at the very nodes that it keeps."""
        return {}

    def moments_of_sums(self, weights: Array, theta: Array) -> tuple[Array, Array]:
        """The means and the sds of weights·values, with a row for each θ."""
        mean, sd = np.empty((2, len(theta), len(weights)))
        used = Values(self.solver, self.kept[weights.any(axis=0)])
        weights = weights[:, weights.any(axis=0)]
        owner = self.solver.precision.owner[used.kept]
        by_block = weights[:, :, None] * (owner[:, None] == np.unique(owner))
        for some, (centre, own, shared) in used._loadings(theta):
            own = np.einsum("tuv,svk->tuks", own, by_block).reshape(len(own), -1, len(weights))
            summed = Loadings(centre @ weights.T, own, shared @ weights.T)
            mean[some], sd[some] = summed.mean, summed.sd
        return mean, sd

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        """One draw for each θ."""
        values = self.solver.precision.problem.gaussian_values
        draws = np.empty((len(theta), len(self.kept)))
        for some, given in self.solver.over(theta):
            w = given.colour(rng.standard_normal((len(some), len(given.arrow.slots))))
            draws[some] = values(w, theta[some])[:, self.kept]
        return draws

    def _covariances(self, loadings: Loadings) -> Array:
        owner = self.solver.precision.owner[self.kept]
        own = (loadings.own.mT @ loadings.own) * (owner[:, None] == owner)
        return own + loadings.shared.mT @ loadings.shared

    @np.errstate(all="ignore")  # a θ off the support gives NaN
    def whiten(self, w: Array, theta: Array) -> tuple[Array, Array]:
        shape = np.broadcast_shapes(w.shape[:-1], theta.shape[:-1])
        self.solver.require_affordable(count := math.prod(shape))
        w, theta = (
            np.broadcast_to(each, (*shape, each.shape[-1])).reshape(count, each.shape[-1])
            for each in (w, theta)
        )
        whole = len(self.kept) == len(self.solver.precision.owner)
        white, log_volume = (self._whiten_all if whole else self._whiten_part)(w, theta)
        return white.reshape(*shape, white.shape[-1]), log_volume.reshape(shape)

    def _whiten_all(self, values: Array, theta: Array) -> tuple[Array, Array]:
        problem = self.solver.precision.problem
        white, log_volume = problem.w_of(values, theta), problem.gaussian_log_jacobian(theta)
        for some, given in self.solver.over(theta):
            white[some] = given.whiten(white[some])
            log_volume[some] += given.log_volume
        return white, log_volume

    @cached_property
    def _free(self) -> Mask:
        """Which kept values the others leave free. The last of a zero sum, for one, is not."""
        problem, size = self.solver.precision.problem, len(self.solver.precision.arrow.slots)
        directions = np.random.default_rng(0).standard_normal((1, len(self.kept), size))
        slopes = affine_parts(problem.gaussian_values, directions, problem.starts[:1])[1][0]
        free, basis = np.zeros(len(self.kept), bool), np.empty((0, len(self.kept)))
        for index, slope in enumerate(slopes[:, self.kept].T):
            new = slope - basis @ slope @ basis
            if np.linalg.norm(new) > 1e-9 * np.linalg.norm(slope):  # less is rounding
                free[index], basis = True, np.r_[basis, [new / np.linalg.norm(new)]]
        return free

    def _whiten_part(self, values: Array, theta: Array) -> tuple[Array, Array]:
        free, white = Values(self.solver, self.kept[self._free]), values[:, self._free]
        log_volume = np.empty(len(theta))
        for some, loadings in free._loadings(theta, len(free.kept) ** 2):
            lower = lower_cholesky(free._covariances(loadings))
            white[some] = solve_triangular(lower, (white[some] - loadings.mean)[..., None])[..., 0]
            log_volume[some] = np.log(np.linalg.diagonal(lower)).sum(axis=1)
        return white, log_volume

    def coefficients(self, law: Law) -> "Mixtures":
        return Mixtures(self, law, self.moments(law.nodes))

    def combinations(self, weights: Array, law: Law) -> "Sums":
        return Sums(self, law, weights, np.zeros((len(weights), len(law.marginals))))

    def covariance(self, law: Law) -> Array:
        """An entry that does not exist is inf on the diagonal, and NaN off it."""
        each, size = self.coefficients(law), len(self.kept)
        centred = (each.at_nodes[0] - np.nan_to_num(each.mean)) * np.sqrt(law.weights)[:, None]
        owner = self.solver.precision.owner[self.kept]
        cov, own = centred.T @ centred, np.zeros((size, size))
        for some, loadings in self._loadings(law.nodes):
            for total, part in (cov, loadings.shared), (own, loadings.own):
                rows = np.concatenate(part * np.sqrt(law.weights[some])[:, None, None])
                total += rows.T @ rows
        cov += own * (owner[:, None] == owner)
        return each.mark_missing(cov)


@dataclass(frozen=True, eq=False, repr=False)
class Mixtures(Mixed):
    """Each of the `values`, mixed over `law`. `at_nodes` are their means and sds at its nodes."""

    values: Values
    law: Law
    at_nodes: tuple[Array, Array]

    def __len__(self) -> int:
        return len(self.values.kept)

    def take(self, positions: Indices) -> "Mixtures":
        values = replace(self.values, kept=self.values.kept[positions])
        return Mixtures(values, self.law, self.components(positions))

    def given(self, theta: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        return replace(self.values, kept=self.values.kept[rows]).moments(theta)

    def components(self, rows: slice | Indices) -> tuple[Array, Array]:
        return self.at_nodes[0][:, rows], self.at_nodes[1][:, rows]

    def sample_given(self, theta: Array, rng: np.random.Generator) -> Array:
        return self.values.sample(theta, rng)


@dataclass(frozen=True, eq=False, repr=False)
class Sums(Mixed):
    """`weights` times the Gaussian `values`, plus `other_weights` times the values of θ."""

    values: Values
    law: Law
    weights: Array
    other_weights: Array

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, positions: Indices) -> "Sums":
        return Sums(self.values, self.law, self.weights[positions], self.other_weights[positions])

    def given(self, theta: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        mean, sd = self.values.moments_of_sums(self.weights[rows], theta)
        return mean + self.law.values(theta) @ self.other_weights[rows].T, sd

    @cached_property
    def _at_nodes(self) -> tuple[Array, Array]:
        return self.given(self.law.nodes)

    def components(self, rows: slice) -> tuple[Array, Array]:
        return self._at_nodes[0][:, rows], self._at_nodes[1][:, rows]

    def sample_given(self, theta: Array, rng: np.random.Generator) -> Array:
        others = self.law.values(theta) @ self.other_weights.T
        return self.values.sample(theta, rng) @ self.weights.T + others
