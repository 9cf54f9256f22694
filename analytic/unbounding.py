"""A scale in a coordinate t that has no bounds, so that it can be integrated over a whole line."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..problem.checks import Array


class Unbounding(NamedTuple):
    """For a prior's support: t is the log of the scale or, under a finite `upper`, the logit of
    its place between the bounds."""

    lower: float
    upper: float

    @property
    def bounded(self) -> bool:
        return self.upper < math.inf

    def scale(self, t: Array) -> Array:
        if not self.bounded:
            return self.lower + np.exp(t)
        return np.minimum(self.lower + (self.upper - self.lower) * special.expit(t), self.upper)

    @np.errstate(divide="ignore", invalid="ignore")
    def t(self, scale: Array) -> Array:
        """The inverse of `scale`. It is ±inf at the bounds, and NaN beyond them."""
        above = np.log(scale - self.lower)
        return above - np.log(self.upper - scale) if self.bounded else above

    def log_slope(self, t: Array) -> Array:
        """log |d scale / dt|."""
        if not self.bounded:
            return t
        return math.log(self.upper - self.lower) + special.log_expit(t) + special.log_expit(-t)
