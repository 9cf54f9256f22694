"""The one way in: from any problem to its exact posterior."""

from typing import TYPE_CHECKING, overload

from ..problem import Choice, InputError, ModelProblem, Regression
from .answer import Answer
from .discrete import Categorical, categorical
from .regression import Posterior

if TYPE_CHECKING:
    from .read import ModelPosterior


@overload
def posterior(problem: Regression) -> Posterior: ...
@overload
def posterior(problem: Choice) -> Categorical: ...
@overload
def posterior(problem: ModelProblem) -> "ModelPosterior": ...
def posterior(problem: Regression | Choice | ModelProblem) -> Answer:
    """The exact posterior of `problem`: in closed form, or else by an integral over θ."""
    if isinstance(problem, Regression):
        return Posterior.of(problem)
    if isinstance(problem, Choice):
        return categorical(problem)
    if isinstance(problem, ModelProblem):
        from .read import ModelPosterior  # with the integral, which a plain regression does without

        return ModelPosterior.of(problem)
    raise InputError(
        "problem must come from Regression(...), models.read(model) or a posterior's .problem, "
        f"but it is a {type(problem).__name__}"
    )
