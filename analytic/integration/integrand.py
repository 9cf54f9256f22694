"""What is to be integrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...problem.checks import Array

_BATCH = 8192  # points in one call, which bounds the memory that the caller needs


@dataclass(frozen=True, eq=False)
class Integrand:
    """log p(y, θ) over unconstrained coordinates θ, and the named values that they stand for.

    Every function takes many points at once, with θ or the values along the last axis.
    """

    log_joint: Callable[[Array], Array]
    """log p(y, θ), Jacobians included. It is −inf off the support, and NaN where float64 cannot
    give it; the integral then makes sure that no mass lies there."""

    starts: Array
    """A few ordinary points, one a row, from which to look for the modes."""

    labels: tuple[str, ...]
    """What each coordinate is called in a message."""

    names: tuple[str, ...]
    """The values that θ stands for, such as sds and correlations. They may outnumber it."""

    values: Callable[[Array], Array]
    theta_of: Callable[[Array], Array]

    log_jacobian: Callable[[Array], Array]
    """log |d values / dθ|."""

    tails: Array | None = None
    """For each value, the power below which its moments exist. If None, they are estimated."""

    watched: Callable[[Array], tuple[Array, Array]] | None = None
    """The means and sds, given θ, of Gaussian quantities whose error counts too."""

    worth_thinning: bool = True
    """Whether the Gaussian quantities take longer at a node than a search for fewer nodes does."""

    dear: bool = False
    """Whether a point takes milliseconds, so that only a few hundred can be afforded."""

    concurrent: bool = False
    """Whether two rules may be worked out at once, on two threads."""

    other_modes: bool = True
    """Whether there may be modes that none of the `starts` leads to, so that they are sought."""

    proper: bool = False
    """Whether the posterior is known to be proper, so that no refusal may doubt it."""

    enough: float = 0.0
    """An error, in sds, below which no more digits are worth their time. By default the goal is
    1e-6 with up to two coordinates and 1e-4 with up to four, where the nodes allow."""

    @property
    def dimension(self) -> int:
        return len(self.labels)

    def at(self, theta: Array) -> Array:
        """`log_joint` for any shape of `theta`, without warnings. It is never +inf."""
        points = theta.reshape(int(np.prod(theta.shape[:-1])), self.dimension)
        result = np.full(len(points), np.nan)
        usable = np.flatnonzero(np.isfinite(points).all(axis=1))
        with np.errstate(all="ignore"):
            for start in range(0, len(usable), _BATCH):
                batch = usable[start : start + _BATCH]
                result[batch] = self.log_joint(points[batch])
        return np.where(result == np.inf, np.nan, result).reshape(theta.shape[:-1])


def or_nothing(log_density: Array) -> Array:
    """`log_density` with no mass wherever it is NaN."""
    return np.where(np.isnan(log_density), -np.inf, log_density)
