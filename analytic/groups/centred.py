"""Other coordinates for θ, which suit a correlated slope whose column lies far from 0.

With years as the column, a group's intercept is its fit in year 0. That is almost all slope, so the
two sds are tied along a thin, curved ridge, and their correlation is nearly ±1. The fit at the
column's mean has no such tie. So θ describes the covariance of that fit and the slopes. The model,
its priors and the values that θ stands for stay as they were stated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...problem import Regression
from ...problem.checks import Array
from ...problem.groups import GroupTerm
from ...problem.scales import ScalePrior
from ...problem.stacks import triangular_each
from .coordinates import Coordinates

_FAR = 5.0  # sds of a column between its mean and 0


class Offset(NamedTuple):
    """The `means` and the `sds` of the slopes' columns in the bracket `term`."""

    term: GroupTerm
    means: Array
    sds: Array

    @property
    def furthest(self) -> str:
        return self.term.columns[1 + int((np.abs(self.means) / self.sds).argmax())]


def offsets(problem: Regression) -> tuple[Offset, ...]:
    """For each correlated bracket that has an intercept, and a column far from 0."""
    found, pooled = [], problem.observed.pooled
    for term, (_, Z) in zip(problem.groups, pooled.cells.groups if pooled else (), strict=True):
        if term.correlated and term.columns[0] == "1" and (rows := Z[:, 0] @ Z[:, 0]):
            means = Z[:, 0] @ Z[:, 1:] / rows
            sds = np.linalg.norm(Z[:, 1:] - Z[:, :1] * means, axis=0) / np.sqrt(rows)
            if sds.all() and (np.abs(means) > _FAR * sds).any():
                found.append(Offset(term, means, sds))
    return tuple(found)


def can_centre(problem: Regression, offset: Offset) -> bool:
    """A known sd, or a bound on one, would be a curved wall in the other coordinates."""
    priors = (problem.scales[name] for name in offset.term.sd_names)
    return all(isinstance(p, ScalePrior) and p.support == (0, np.inf) for p in priors)


@dataclass(frozen=True, eq=False)
class Centred(Coordinates):
    """As `Coordinates`, but for the effects that the `offsets` would have if centred."""

    offsets: tuple[Offset, ...]

    @cached_property
    def _plain(self) -> Coordinates:
        return Coordinates(self.problem)

    def _moved(self, theta: Array, sign: int) -> Array:
        """θ after sign·means·slopes is added to each intercept: −1 leads to the stated effects."""
        moved = theta.copy()
        for term, means, _ in self.offsets:
            root = self._plain.root(term, theta)
            root[..., 0, :] += sign * means @ root[..., 1:, :]
            lower = triangular_each(root.reshape(-1, *root.shape[-2:]).mT).mT.reshape(root.shape)
            # Entry (i, j) is the sd of effect i that the effects before j leave unexplained.
            left = np.sqrt(np.cumsum(lower[..., ::-1] ** 2, axis=-1))[..., ::-1]
            first, second = np.triu_indices(len(term.columns), 1)
            slopes = lower[..., second, first] / left[..., second, first + 1]
            moved[..., self._places(term)] = np.log(left[..., 0])
            moved[..., self._pairs(term)] = np.arcsinh(slopes)
        return moved

    def _places(self, term: GroupTerm) -> list[int]:
        return [self.place[name] for name in term.sd_names]

    def _log_volume(self, theta: Array) -> Array:
        """log |d covariances / dθ| in the plain coordinates, up to a constant.

        Centring is a shear of the covariances, which changes no volume.
        """
        total = self._plain.log_jacobian(theta)
        for term, _, _ in self.offsets:
            total = total + len(term.columns) * theta[..., self._places(term)].sum(axis=-1)
        return total

    def sd(self, name: str, theta: Array) -> Array:
        is_moved = any(name == offset.term.sd_names[0] for offset in self.offsets)
        return self._plain.sd(name, self._moved(theta, -1) if is_moved else theta)

    def root(self, term: GroupTerm, theta: Array) -> Array:
        return self._plain.root(term, self._moved(theta, -1))

    def values(self, theta: Array) -> Array:
        return self._plain.values(self._moved(theta, -1))

    @np.errstate(all="ignore")
    def theta_of(self, values: Array) -> Array:
        return self._moved(self._plain.theta_of(values), 1)

    def log_jacobian(self, theta: Array) -> Array:
        stated = self._moved(theta, -1)
        return self._plain.log_jacobian(stated) + self._log_volume(theta) - self._log_volume(stated)

    def log_prior(self, theta: Array) -> Array:
        stated = self._moved(theta, -1)
        return self._plain.log_prior(stated) + self._log_volume(theta) - self._log_volume(stated)

    def starts(self, values: Array) -> Array:
        """Each start twice: the posterior may have a mode where the slopes hardly vary, so that the
        stated intercepts are ordinary, and one where they vary as the centred columns allow."""
        centred = self._plain.theta_of(values)
        for term, _, sds in self.offsets:
            intercept, *slopes = self._places(term)
            centred[:, slopes] = centred[:, [intercept]] - np.log(sds)
        return np.r_[self.theta_of(values), centred]
