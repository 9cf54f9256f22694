"""θ for a regression with several scales: its unconstrained coordinates, and its prior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...problem import Known, Regression
from ...problem.checks import Array
from ...problem.groups import GroupTerm
from ...problem.scales import ScalePrior
from ..unbounding import Unbounding


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ has a coordinate for each of the problem's `unknown_scales`, in their order.

    An sd's is its log or its logit, as `Unbounding` has it. A correlation's is the atanh of
    the partial correlation of the same pair given all earlier columns. Under LKJ those are
    independent beta variables (Lewandowski, Kurowicka and Joe 2009, the C-vine method).
    """

    problem: Regression

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.problem.unknown_scales)}

    @cached_property
    def _priors(self) -> dict[str, ScalePrior]:
        scales = self.problem.scales
        return {name: prior for name, prior in scales.items() if isinstance(prior, ScalePrior)}

    def _pairs(self, term: GroupTerm) -> list[int]:
        """The coordinates of a bracket's correlations."""
        return [self.place[name] for name in term.correlation_names]

    def sd(self, name: str, theta: Array) -> Array:
        """The sd of that `name` at each θ, whether or not it is known."""
        prior = self.problem.scales[name]
        if isinstance(prior, Known):
            return np.full(theta.shape[:-1], prior.sd)
        return Unbounding(*prior.support).scale(theta[..., self.place[name]])

    def root(self, term: GroupTerm, theta: Array) -> Array:
        """The lower Cholesky factor Λ of the covariance of one level's effects, at each θ."""
        sds = np.stack([self.sd(name, theta) for name in term.sd_names], axis=-1)
        return sds[..., None] * self._correlation_root(term, theta)

    def _correlation_root(self, term: GroupTerm, theta: Array) -> Array:
        size = len(term.columns)
        t = np.zeros((*theta.shape[:-1], size, size))
        if term.correlation_names:
            first, second = np.triu_indices(size, 1)
            t[..., second, first] = theta[..., self._pairs(term)]
        # Entry (i, j) is the partial correlation tanh(t), times the sd that columns before j leave.
        sech = 1 / np.cosh(t)
        unexplained = np.cumprod(sech, axis=-1) / sech
        return unexplained * (np.tanh(t) + np.eye(size))

    def values(self, theta: Array) -> Array:
        """The sds and the correlations that θ stands for."""
        values = np.empty(theta.shape)
        for name in self._priors:
            values[..., self.place[name]] = self.sd(name, theta)
        for term in self.problem.groups:
            if pairs := self._pairs(term):
                root = self._correlation_root(term, theta)
                values[..., pairs] = (root @ root.mT)[..., *np.triu_indices(len(term.columns), 1)]
        return values

    @np.errstate(divide="ignore", invalid="ignore")
    def theta_of(self, values: Array) -> Array:
        """The inverse of `values`. It is NaN for values off the priors' support."""
        theta = np.empty(values.shape)
        for name, prior in self._priors.items():
            place = self.place[name]
            theta[..., place] = Unbounding(*prior.support).t(values[..., place])
        for term in self.problem.groups:
            if pairs := self._pairs(term):
                partial = _partial_correlations(values[..., pairs], len(term.columns))
                theta[..., pairs] = np.arctanh(partial)
        return theta

    def starts(self, values: Array) -> Array:
        """The θ from which to look for modes, given some guesses at the `values`."""
        return self.theta_of(values)

    def log_jacobian(self, theta: Array) -> Array:
        """log |d values / dθ|."""
        total = self._sd_jacobian(theta)
        for term in self.problem.groups:
            if pairs := self._pairs(term):
                total = total + _log_sech(theta[..., pairs]) @ (2 + _later(term))
        return total

    def _sd_jacobian(self, theta: Array) -> Array:
        total = np.zeros(theta.shape[:-1])
        for name, prior in self._priors.items():
            total += Unbounding(*prior.support).log_slope(theta[..., self.place[name]])
        return total

    def log_prior(self, theta: Array) -> Array:
        """The log prior density of θ itself."""
        total = self._sd_jacobian(theta)
        for name, prior in self._priors.items():
            total += prior.logpdf(self.sd(name, theta))
        for term, lkj in zip(self.problem.groups, self.problem.correlations, strict=True):
            if pairs := self._pairs(term):
                shape = lkj.eta + _later(term) / 2
                total += _log_sech(theta[..., pairs]) @ (2 * shape)
                total -= special.betaln(0.5, shape).sum()
        return total


def _log_sech(t: Array) -> Array:
    return (math.log(2) - np.logaddexp(t, -t)).astype(float, copy=False)


def _later(term: GroupTerm) -> Array:
    """For each pair of columns, how many others come after its first."""
    size = len(term.columns)
    return (size - 2 - np.triu_indices(size, 1)[0]).astype(float)


def _partial_correlations(correlations: Array, size: int) -> Array:
    """Each pair's correlation given the columns before its first."""
    upper = np.triu_indices(size, 1)
    matrix = np.zeros((*correlations.shape[:-1], size, size))
    matrix[..., *upper] = correlations
    for given in range(size - 2):
        r = matrix[..., given, given + 1 :]
        left = np.sqrt(1 - r**2)
        rest = matrix[..., given + 1 :, given + 1 :]
        rest -= r[..., :, None] * r[..., None, :]
        rest /= left[..., :, None] * left[..., None, :]
    return matrix[..., *upper]
