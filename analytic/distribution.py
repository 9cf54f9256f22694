"""An exact distribution of the coefficients: a Gaussian, mixed over a law of σ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..problem import InputError, Known, Normal, Regression
from ..problem.checks import Array, finite, frozen, positive
from .conditional import Conditional, condition
from .laws import Law, Point, normal_score
from .marginals import Marginals, draw_sigma, log_student


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A mean that does not exist is NaN, and a variance that does not exist is inf."""

    names: tuple[str, ...]
    form: Conditional
    law: Law

    @cached_property
    def marginals(self) -> Marginals:
        """Each coefficient on its own."""
        form = self.form
        return Marginals(form.origin, form.basis, np.zeros(len(self.names)), form, self.law)

    @property
    def mean(self) -> Array:
        """μ_w, equation (5)."""
        return self.marginals.mean

    @property
    def sd(self) -> Array:
        return self.marginals.sd

    @cached_property
    def cov(self) -> Array:
        """Σ_w, equation (4), as the product of a factor and its transpose."""
        if self.form.rigid and self.law.tail > 2:
            return frozen(self.form.basis @ self.form.basis.T * self.law.moment(2))
        steady, loose = self.marginals.steady, self.form.basis[:, self.form.s == 0]
        cov, second = steady @ steady.T, self.law.moment(2)
        if second < np.inf:
            return frozen(cov + second * (loose @ loose.T))
        wild, lost = np.isinf(self.sd), np.isnan(self.mean)
        cov[np.outer(wild, wild) | lost | lost[:, None]] = np.nan
        np.fill_diagonal(cov, self.marginals.variance)
        return frozen(cov)

    @property
    def noise_is_known(self) -> bool:
        return isinstance(self.law, Point)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper ends of each coefficient's central interval."""
        return self.marginals.interval(level)

    def logpdf(self, w: Any, sigma: Any = None) -> Array:
        """log p(w | y) at each row of `w`; with `sigma`, the joint density of w and σ."""
        w, form, law = finite(w, "w"), self.form, self.law
        if w.shape[-1:] != (len(self.names),):
            raise InputError(f"w has shape {w.shape}, but there are {len(self.names)} coefficients")
        if sigma is not None and not self.noise_is_known:
            sigma = positive(sigma, "sigma")
            return form.logpdf(w, sigma) + law.log_joint(sigma) - law.log_evidence
        square = (form.whiten(w[..., None, :], law.nodes) ** 2).sum(axis=-1)
        volume = np.log(form.variance(law.nodes)).sum(axis=-1) / 2 + form.log_volume
        terms = log_student(square, law.df, len(form.c)) - volume + np.log(law.weights)
        return np.logaddexp.reduce(terms, axis=-1)

    def sample(self, size: int = 1, seed: Any = None) -> Array:
        """Independent draws of w, with shape (size, coefficients)."""
        return self.sample_joint(size, seed)[0]

    def sample_joint(self, size: int = 1, seed: Any = None) -> tuple[Array, Array]:
        """Independent draws of w, and the σ that goes with each."""
        rng = np.random.default_rng(seed)
        sigma = draw_sigma(self.law, size, rng)
        return self.marginals.sample_given(sigma, rng), sigma

    def whiten(self, w: Array, sigma: Array) -> Array:
        """Draws mapped to what must be N(0, I): w given σ, then σ itself unless it is known."""
        white = self.form.whiten(w, sigma)
        if self.noise_is_known:
            return white
        return np.concatenate([white, normal_score(self.law, sigma)[..., None]], axis=-1)


class Gaussian(Distribution):
    """A claimed closed form N(mean, cov), such as your own derivation of (4) and (5)."""

    def __init__(self, mean: Any, cov: Any, *, names: Sequence[str] | None = None) -> None:
        mean, cov = finite(mean, "mean"), np.atleast_2d(finite(cov, "cov"))
        if mean.size not in (*mean.shape, 1) or len(cov) != mean.size:
            raise InputError(f"mean has shape {mean.shape}, which does not match cov's {cov.shape}")
        prior, noise = Normal(mean.ravel(), cov=cov), Known(sd=1)
        no_rows = Regression(np.empty((0, mean.size)), [], prior=prior, noise=noise, names=names)
        form = condition(no_rows, 1.0)
        super().__init__(no_rows.names, form, Point(1.0, 1.0, form.log_marginal))

    def __repr__(self) -> str:
        return f"Gaussian(mean={self.mean.tolist()}, cov={self.cov.tolist()})"
