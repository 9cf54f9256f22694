"""Equations (4) to (8) as a student works them: term by term, with plain inverses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...problem import Known, Regression
from ...problem.checks import Array
from ...problem.rows import Points
from ..inputs.working import COV, MEAN, NEW_MEAN, NEW_VARIANCE

type Steps = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Terms:
    """XᵀX (`gram`), Xᵀy, Σ₀⁻¹, Σ₀⁻¹μ₀ and σ², and the new points of (7) and (8) if any."""

    gram: Array
    xy: Array
    prior_precision: Array
    prior_term: Array
    noise: float
    points: Points | None

    @classmethod
    def of(cls, problem: object, points: Points | None) -> "Terms | None":
        """None unless the equations hold as they stand: for known noise and no other scale."""
        if not (isinstance(problem, Regression) and problem.is_plain):
            return None
        prior, noise, factor = problem.term_prior, problem.noise, problem.factor
        if not isinstance(noise, Known) or prior.pruned:
            return None
        root = prior.root / (noise.sd if prior.scaled else 1)
        on_w = (
            root if prior.centring is None else root @ prior.centring.stated(np.eye(len(root.T))).T
        )
        data = factor.R.T @ factor.R, factor.R.T @ factor.z
        return cls(*data, on_w.T @ on_w, on_w.T @ root @ prior.mean, noise.variance, points)

    def for_mixed(self, mixing: Array) -> "Terms":
        """The terms for coefficients v, where these are for w = mixing·v."""
        gram, precision = (mixing.T @ each @ mixing for each in (self.gram, self.prior_precision))
        vectors = {"xy": self.xy @ mixing, "prior_term": self.prior_term @ mixing}
        return replace(self, gram=gram, prior_precision=precision, **vectors)

    @cached_property
    def precision(self) -> Array:
        """The bracket of (4)."""
        return self.gram / self.noise + self.prior_precision

    @cached_property
    def bracket(self) -> Array:
        """The bracket of (5)."""
        return self.xy / self.noise + self.prior_term

    @cached_property
    def cov(self) -> Array:
        """NaN if the precision has no inverse."""
        try:
            return np.linalg.inv(self.precision)
        except np.linalg.LinAlgError:
            return np.full_like(self.gram, np.nan)

    @cached_property
    def mean(self) -> Array:
        return self.cov @ self.bracket

    def steps(self, cov: Array | None = None, mean: Array | None = None) -> Steps:
        """All the equations, carried on from `cov` and `mean` where those are given."""
        cov = self.cov if cov is None else cov
        mean = cov @ self.bracket if mean is None else mean
        if self.points is None:
            return {COV: cov, MEAN: mean}
        X = self.points.X
        variance = np.vecdot(X @ cov, X) + self.noise / self.points.weights
        return {COV: cov, MEAN: mean, NEW_MEAN: X @ mean, NEW_VARIANCE: variance}
