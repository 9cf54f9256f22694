"""The smallest Bayesian question: which of a few hypotheses made what was seen?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .checks import Array, InputError, finite, frozen, positive


@dataclass(frozen=True, eq=False, init=False)
class Choice:
    """`likelihood` maps each hypothesis to the probability of what was seen under it.

    `prior` lists their weights in the same order; they are equal unless it is given.
    """

    names: tuple[str, ...]
    likelihood: Array
    prior: Array

    def __init__(self, likelihood: Mapping[str, float], prior: Any = None) -> None:
        chances = finite(list(likelihood.values()), "likelihood")
        if (chances < 0).any() or (chances > 1).any() or not chances.any():
            raise InputError("likelihood must hold probabilities from 0 to 1, not all of them 0")
        weights = np.ones_like(chances) if prior is None else positive(prior, "prior")
        if weights.shape != chances.shape:
            raise InputError(f"prior must have one weight for each of {len(chances)} hypotheses")
        self.__dict__.update(
            names=tuple(map(str, likelihood)),
            likelihood=frozen(chances),
            prior=frozen(weights / weights.sum()),
        )
