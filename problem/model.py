"""A user's own model, as `models.read` leaves it: plain records and NumPy functions.

Its free variables are split in two. The log density is quadratic in w, and θ is all the rest. Both
are flat vectors in the model's unconstrained coordinates, along the last axis of an array. The
functions take many points at once, and broadcast the other axes of w against those of θ.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .checks import Array, listing

MOST_DIMENSIONS = 12
"""Of θ. With more, too few of the points that an integral can afford land where the mass is."""

type AtPoints[T] = Callable[[Array, Array], T]
"""A function of w and θ."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A named array. For each of its `dims`, `coords` has the labels, or else 0, 1, ..."""

    name: str
    dims: tuple[str, ...]
    coords: tuple[tuple[Any, ...], ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coords))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def elements(self) -> tuple[str, ...]:
        """Each element's name as `az.summary` has it, such as `z[0, a]`, in C order."""
        if not self.dims:
            return (self.name,)
        places = itertools.product(*self.coords)
        return tuple(f"{self.name}[{', '.join(map(str, place))}]" for place in places)


class Prior(NamedTuple):
    """A variable's prior."""

    words: tuple[str, ...]
    """For each element."""

    proper: bool = True

    normalised: bool = True
    """Whether PyMC's density has all its constants."""

    cdf: Callable[[Array], Array] | None = None
    """Of each element, if the prior is a common one that depends on no other variable."""


@dataclass(frozen=True, eq=False)
class Free(Variable):
    """A free variable in its natural units, as the user's draws hold it.

    For a Bambi model these are the effects and not their offsets, and the intercept at zero.
    """

    prior: Prior

    coordinates: int
    """How many entries of w or θ it takes. A simplex, say, takes one fewer than its size."""

    optional: bool = False
    """Whether draws may leave it out, as they may a group's effects or imputed values."""

    reached: bool = True
    """Whether any data bear on it."""

    constrained: bool = False
    """Whether a transform that the user added, such as `ordered`, may cut off part of its prior."""


@dataclass(frozen=True, eq=False)
class Observed(Variable):
    """An observed variable. `words` is its likelihood."""

    data: np.ndarray
    words: str

    terms: Variable
    """The layout of its pointwise log likelihood."""

    log_likelihood: AtPoints[Array]

    normal: AtPoints[list[Array]] | None = None
    """The mean and the sd of each term, if it is Normal."""

    noise_is_known: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class ModelProblem:
    """What `models.read` found in a PyMC or a Bambi model. Later changes to that do not reach it.

    `gaussian` are the variables that make up w, and `others` those that make up θ.
    """

    gaussian: tuple[Free, ...]
    others: tuple[Free, ...]
    observed: tuple[Observed, ...]
    potentials: tuple[str, ...]

    log_joint: AtPoints[Array]
    """log p(y, w, θ), with the Jacobians of the model's transforms."""

    gradient: AtPoints[Array]
    """Of `log_joint`, in w."""

    gaussian_values: AtPoints[Array]
    """The elements of the `gaussian` variables. They are affine in w."""

    w_of: AtPoints[Array]
    """The inverse of `gaussian_values`, given θ."""

    gaussian_log_jacobian: Callable[[Array], Array]
    """log |d gaussian_values / dw|, at θ."""

    other_values: Callable[[Array], Array]
    """The elements of the `others`, at θ."""

    theta_of: Callable[[Array], Array]

    other_log_jacobian: Callable[[Array], Array]
    """log |d other_values / dθ|."""

    starts: Array
    """Values of θ that the priors find ordinary, one a row. The first is their centre."""

    work: int
    """About how many additions take as long as one evaluation of `log_joint`."""

    deterministics: tuple[tuple[Variable, AtPoints[Array]], ...]
    constants: tuple[tuple[Variable, np.ndarray], ...]
    """The model's `pm.Data`."""

    source: Any
    """What `models.sample` needs of the model itself. Nothing else looks inside."""

    @property
    def variables(self) -> tuple[Free, ...]:
        """The free variables, in the order of `unknowns`."""
        return self.gaussian + self.others

    @cached_property
    def unknowns(self) -> tuple[str, ...]:
        return tuple(name for variable in self.variables for name in variable.elements)

    @property
    def rows(self) -> int:
        """The number of observations."""
        return sum(variable.size for variable in self.observed)

    @property
    def likelihoods(self) -> list[str]:
        """Each observed variable in words, and then the potentials."""
        lines = [
            f"Observed: {v.name} ~ {v.words}, {v.size:,} observation{'s' * (v.size != 1)}"
            for v in self.observed
        ]
        if self.potentials:
            lines.append(f"Potentials: {listing(self.potentials)} (counted as likelihood)")
        return lines

    def __repr__(self) -> str:
        names = listing(variable.name for variable in self.variables)
        return f"<a model of {self.rows:,} observations, with the free variables {names}>"
