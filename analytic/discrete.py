"""Bayes' rule over a short list of hypotheses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..problem import Choice
from ..problem.checks import Array


@dataclass(frozen=True, eq=False)
class Categorical:
    """The exact posterior of a `Choice`: a probability for each of `names`."""

    names: tuple[str, ...]
    probabilities: Array

    def whiten(self, draws: Any) -> Array:
        """Draws of the index mapped to what must be N(0, 1), through the randomised CDF."""
        jitter = np.random.default_rng(0).random(np.shape(draws))
        cdf = self.probabilities.cumsum()[draws] - jitter * self.probabilities[draws]
        return special.ndtri(cdf.clip(1e-15, 1 - 1e-15))


def categorical(problem: Choice) -> Categorical:
    joint = problem.prior * problem.likelihood
    return Categorical(problem.names, joint / joint.sum())
