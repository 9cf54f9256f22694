"""The exact posterior of a user's own model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...problem import InputError
from ...problem.checks import Array, Mask, listing, require_room
from ...problem.model import ModelProblem, Variable
from ...problem.threads import one_thread
from ..answer import Group
from ..integration import Integrand, integrate
from ..joint import Joint
from ..marginals import Marginals
from .conditional import Sums, Values
from .fitting import prepared
from .notes import notes_on

_MOST_PRINTED = 12  # of a longer variable, a printed table has only the extremes
_EXTREME = 3


@dataclass(frozen=True, eq=False, repr=False)
class ModelPosterior(Joint):
    """The posterior of the free variables of `problem`, named as ArviZ names them.

    `names` are the elements that are Gaussian given the rest, and `scales` are that rest.
    """

    conditional: Values
    problem: ModelProblem
    integrand: Integrand

    @classmethod
    def of(cls, problem: ModelProblem) -> "ModelPosterior":
        with one_thread():  # which does best on many small matrices
            values, integrand = prepared(problem)
            law = integrate(integrand)
        if not np.isfinite(law.log_evidence):
            raise InputError("the model's density is 0 or NaN; see what model.debug() says")
        names = problem.unknowns[: len(values.kept)]
        return cls(names, integrand.names, values, law, problem, integrand)

    @property
    def why_no_evidence(self) -> str | None:
        problem = self.problem
        if improper := [v.name for v in problem.variables if not v.prior.proper]:
            return f"the prior on {listing(improper, 4)} is improper"
        if bare := [v.name for v in problem.variables if not v.prior.normalised]:
            return f"PyMC leaves the constants out of the prior on {listing(bare, 4)}"
        if cut := [v.name for v in problem.variables if v.constrained]:
            return f"the transform of {listing(cut, 4)} may cut off a part of its prior"
        return None if problem.observed or problem.potentials else "there are no data"

    @property
    def log_evidence(self) -> float | None:
        """log p(y) with every constant, where potentials count as likelihood."""
        return None if self.why_no_evidence else self.law.log_evidence

    @property
    def optional(self) -> Mask:
        variables = self.problem.variables
        return np.repeat([v.optional for v in variables], [v.size for v in variables])

    def _coordinates(self, values: Array) -> tuple[Array, Array]:
        """The model's own w and θ."""
        gaussian, theta = self.split(values)
        return self.problem.w_of(gaussian, theta), theta

    @np.errstate(all="ignore")
    def log_density(self, values: Array) -> Array:
        """The model's own density over the evidence, which needs no factorisation."""
        problem, (w, theta) = self.problem, self._coordinates(values)
        log_jacobian = problem.gaussian_log_jacobian(theta) + problem.other_log_jacobian(theta)
        density = problem.log_joint(w, theta) - log_jacobian - self.law.log_evidence
        return np.where(np.isfinite(theta).all(axis=-1), density, -np.inf)

    def independent(self, size: int, rng: np.random.Generator) -> Array:
        self.conditional.solver.require_affordable(size)
        return super().independent(size, rng)

    def combination(self, weights: Array) -> Marginals:
        """One that involves θ takes an integral of its own, which makes sure of its error."""
        gaussian, others = np.split(weights[None], [len(self.names)], axis=1)
        if not others.any():
            return self.conditional.combinations(gaussian, self.law)
        if gaussian.any():
            sums = Sums(self.conditional, self.law, gaussian, others)
            return replace(sums, law=integrate(replace(self.integrand, watched=sums.given)))

        def values(theta: Array) -> Array:
            each = self.integrand.values(theta)
            return np.concatenate([each, each @ others.T], axis=-1)

        names = (*self.scales, "the contrast")
        law = integrate(replace(self.integrand, names=names, values=values, watched=None))
        return law.marginals[-1]

    def groups(self, values: Array, log_likelihood: bool) -> dict[str, Group]:
        problem, (w, theta), count = self.problem, self._coordinates(values), values[..., 0].size
        derived = sum(variable.size for variable, _ in problem.deterministics)
        require_room(count * derived, "the deterministics", "ask for fewer draws")
        ends = np.cumsum([variable.size for variable in problem.variables])[:-1]
        free = zip(problem.variables, np.split(values, ends, axis=-1), strict=True)
        posterior = [(v, part.reshape(*part.shape[:-1], *v.shape)) for v, part in free]
        posterior += [(v, function(w, theta)) for v, function in problem.deterministics]
        groups = {
            "posterior": posterior,
            "observed_data": [(v, v.data.copy()) for v in problem.observed],
            "constant_data": [(v, data.copy()) for v, data in problem.constants],
        }
        if log_likelihood:
            if not problem.observed:
                raise InputError("the model has no observed variable, and so no log likelihood")
            terms = sum(observed.terms.size for observed in problem.observed)
            require_room(count * terms, "the log likelihood", "ask for fewer draws")
            pointwise = [(v.terms, v.log_likelihood(w, theta)) for v in problem.observed]
            groups["log_likelihood"] = pointwise
        return {name: _labelled(arrays) for name, arrays in groups.items() if arrays}

    @cached_property
    def notes(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return notes_on(self.problem, self)

    @property
    def priors(self) -> tuple[str, ...]:
        return tuple(words for variable in self.problem.variables for words in variable.prior.words)

    @property
    def printed(self) -> Mask:
        """Of each long variable, only the lowest and the highest few elements."""
        shown, start = np.ones(len(self.unknowns), bool), 0
        for variable in self.problem.gaussian:
            if variable.size > _MOST_PRINTED:
                means = (
                    self.law.weights
                    @ self.marginals.components(slice(start, start + variable.size))[0]
                )
                shown[start + means.argsort()[_EXTREME:-_EXTREME]] = False
            start += variable.size
        return shown

    def facts(self) -> list[str]:
        problem = self.problem
        lines = problem.likelihoods
        if long := [f"{v.name} ({v.size:,})" for v in problem.gaussian if v.size > _MOST_PRINTED]:
            lines.append(f"Shown in part, with the {_EXTREME} lowest and highest: {listing(long)}")
        if problem.others:
            names = listing(variable.name for variable in problem.others)
            lines.append(f"Integral: over {names}; its error is about {self.error:.0e} sd")
        return [*lines, self._evidence_line()]


def _coordinate(labels: tuple[Any, ...]) -> list[Any] | np.ndarray:
    """A MultiIndex's labels are tuples, which xarray would take for a further axis."""
    nested = any(isinstance(label, tuple) for label in labels)
    return np.fromiter(labels, object) if nested else list(labels)


def _labelled(arrays: list[tuple[Variable, np.ndarray]]) -> Group:
    """Arrays with their dims and coordinates. Any further axes are the chain and the draw."""
    group: Group = {}
    for variable, array in arrays:
        leading = ("chain", "draw")[: array.ndim - len(variable.dims)]
        group[variable.name] = (*leading, *variable.dims), array
    for variable, _ in arrays:
        group |= {
            dim: (dim, _coordinate(labels))
            for dim, labels in zip(variable.dims, variable.coords, strict=True)
        }
    return group
