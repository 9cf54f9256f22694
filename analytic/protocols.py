"""The one idea: a problem is Gaussian in its coefficients w, given a few other unknowns θ.

So an answer has two parts: a `Conditional`, which is w given θ, and a `Law`, which is θ's own
posterior. θ is the last axis of an array. It has length 0 if the noise is known, and length 1 for
a plain regression with unknown σ. Its coordinates are whatever suits the two parts, such as logs.
"""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..problem.checks import Array, Mask
from ..problem.rows import Points
from .marginals import Marginals
from .tails import Tails

if TYPE_CHECKING:
    from .mixed import Mixed, NewRows


class Law(Protocol):
    """p(θ | y).

    Whatever is Gaussian given θ is, over θ, a mixture with one component for each of the `nodes`,
    in proportion to its `weights`. The components are Student's t with `df` degrees of freedom,
    which is inf, and so Gaussian, unless σ was integrated in closed form.
    """

    @property
    def nodes(self) -> Array: ...
    @property
    def weights(self) -> Array: ...
    @property
    def df(self) -> float: ...

    @property
    def log_evidence(self) -> float:
        """log p(y). An improper prior counts as its bare density."""
        ...

    @property
    def error(self) -> float:
        """The estimated error of the integral, in posterior sds."""
        ...

    @property
    def marginals(self) -> Marginals:
        """Each of the values that θ stands for, such as an sd or a correlation, on its own."""
        ...

    @property
    def tails(self) -> Tails:
        """Where θ's density falls so slowly that a quantity may lack a mean or a variance."""
        ...

    def values(self, theta: Array) -> Array:
        """The values that θ stands for."""
        ...

    def theta_of(self, values: Array) -> Array:
        """The inverse of `values`."""
        ...

    def logpdf(self, theta: Array) -> Array:
        """The log posterior density of `values(theta)`."""
        ...

    def scores(self, theta: Array) -> Array:
        """Each coordinate sent through its own CDF and then Φ⁻¹, so that it is N(0, 1)."""
        ...

    @property
    def score_products(self) -> tuple[Array, Array]:
        """The mean and the sd of the product of each pair of `scores`, as two matrices."""
        ...

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws of θ."""
        ...

    def unseen(self, theta: Array) -> float:
        """The mass around the points `theta` that the integral missed, over the mass it found."""
        ...


class Conditional(Protocol):
    """p(w | θ, y), which is equations (4) and (5) at each θ."""

    def whiten(self, w: Array, theta: Array) -> tuple[Array, Array]:
        """w mapped to what must be N(0, I) given θ, and half the log determinant of Σ_w there."""
        ...

    def coefficients(self, law: Law) -> "Mixed":
        """Each coefficient, mixed over `law`."""
        ...

    def combinations(self, weights: Array, law: Law) -> "Mixed":
        """Each entry of weights·w, mixed over `law`."""
        ...

    def covariance(self, law: Law) -> Array:
        """The covariance of w, mixed over `law`."""
        ...

    def only(self, kept: Mask) -> "Conditional":
        """The conditional of some coefficients, with the others integrated out."""
        ...


class RegressionConditional(Conditional, Protocol):
    """A regression's `Conditional`, which can also predict."""

    def predictive(self, points: Points, law: Law) -> "NewRows":
        """A new y at each point, mixed over `law`."""
        ...
