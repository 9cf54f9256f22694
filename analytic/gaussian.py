"""A claimed closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from ..problem import InputError
from ..problem.checks import Array, cholesky, distinct_names, finite, frozen
from ..problem.labels import row_names
from .caching import cached_property
from .joint import Joint
from .plain.diagonal import Diagonal
from .plain.laws import KnownNoise


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Gaussian(Joint):
    """N(`mean`, `cov`), such as your own derivation of (4) and (5). `names` label its entries.

    `cov` may also list the variances alone. It need not be a valid covariance until it is used as
    a distribution, so that a wrong one can be marked.
    """

    problem = None
    given: tuple[Array, Array]
    labelled: bool

    def __init__(
        self, mean: ArrayLike, cov: ArrayLike, *, names: Sequence[str] | None = None
    ) -> None:
        of_mean, of_cov = row_names(mean, words_only=True), row_names(cov, words_only=True)
        labels = (of_mean or of_cov) if names is None else names
        if of_mean and of_cov and of_mean != of_cov:
            raise InputError("mean and cov must have the same labels, in the same order")
        mean, cov = finite(mean, "mean"), finite(cov, "cov")
        if not mean.size:
            raise InputError("mean must have at least one entry")
        cov = np.diag(cov.ravel()) if cov.ndim < 2 else cov
        if mean.size not in (*mean.shape, 1) or cov.shape != (mean.size, mean.size):
            raise InputError(f"mean has shape {mean.shape}, which does not match cov's {cov.shape}")
        object.__setattr__(self, "names", distinct_names(labels, mean.size))
        object.__setattr__(self, "scales", ())
        object.__setattr__(self, "law", KnownNoise(np.zeros_like, 1.0, 1.0))
        object.__setattr__(self, "given", (frozen(mean.flatten()), frozen(cov.copy())))
        object.__setattr__(self, "labelled", labels is not None)

    @cached_property
    def conditional(self) -> Diagonal:  # pyright: ignore[reportIncompatibleVariableOverride]
        lower = cholesky(self.cov, "cov")
        whitener = solve_triangular(lower, np.eye(len(lower)), lower=True)
        return Diagonal.fixed(self.mean, lower, whitener, float(np.log(lower.diagonal()).sum()))

    @property
    def mean(self) -> Array:
        return self.given[0]

    @cached_property
    def cov(self) -> Array:
        return self.given[1]

    def __repr__(self) -> str:
        return f"Gaussian(mean={self.mean.tolist()}, cov={self.cov.tolist()})"
