"""The problem that the options state."""

from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .. import analytic, models
from ..problem import InputError, Normal, Regression
from ..problem.priors import stem
from .model_file import load_model
from .output import note
from .priors import parse_correlation, parse_group_sd, parse_noise, parse_prior
from .usage import given

_PARSERS: dict[str, Callable[[str], Any]] = {
    "prior": parse_prior,
    "noise": parse_noise,
    "group_sd": parse_group_sd,
    "correlation": parse_correlation,
}


def _assumptions(arguments: Namespace) -> dict[str, Any]:
    return {name: _PARSERS[name](text) for name, text in given(arguments, *_PARSERS).items()}


def _read(arguments: Namespace, formula: str, table: object, **assumptions: Any) -> Regression:
    na = arguments.na and [word.strip() for text in arguments.na for word in text.split(",")]
    return Regression.from_table(formula, table, weights=arguments.weights, na=na, **assumptions)


def of_model(arguments: Namespace) -> analytic.Answer:
    return analytic.posterior(models.read(load_model(arguments.model)))


def of_table(arguments: Namespace) -> analytic.Posterior:
    problem = _read(arguments, arguments.formula[0], arguments.data, **_assumptions(arguments))
    for text in problem.notes:  # first, since they may explain an error that follows
        note(text)
    if arguments.empirical_bayes:
        exact = analytic.empirical_bayes(problem, ard=arguments.empirical_bayes == "ard")
    else:
        exact = analytic.posterior(problem)
    for text in exact.notes[len(problem.notes) :]:
        note(text)
    return exact


def of_formulas(arguments: Namespace, table: object) -> dict[str, Regression]:
    """A problem for each formula. Each takes what the options say of its own terms and groups."""
    assumed = _assumptions(arguments)
    problems = {formula: _read(arguments, formula, table) for formula in arguments.formula}
    uses = {formula: _uses(problem) for formula, problem in problems.items()}
    for formula, problem in problems.items():
        own = {}
        for option, value in assumed.items():
            here = uses[formula][option]
            elsewhere = set().union(*(each[option] for each in uses.values())) - here
            if here or not elsewhere:  # what no formula has a use for stays, and is refused
                own[option] = _without(value, elsewhere)
        try:
            problems[formula] = problem.assuming(**own)
        except InputError as error:
            raise InputError(f"{formula}: {error}") from None
    return problems


def _uses(problem: Regression) -> dict[str, set[str]]:
    """For each option, the names that it applies to, without their spaces."""
    names = {
        "prior": [*problem.names, *map(stem, problem.names)],
        "noise": ["sigma"],
        "group_sd": list(problem.effects),
        "correlation": [term.factor for term in problem.groups if term.correlation_names],
    }
    return {option: {name.replace(" ", "") for name in own} for option, own in names.items()}


def _without(value: Any, keys: Collection[str]) -> Any:
    """An option's `value`, with the `keys` taken out of any mapping in it."""
    if isinstance(value, Normal):
        spread = {value.kind: _without(value.spread, keys)}
        return Normal(
            _without(value.mean, keys), **spread, scaled=value.scaled, centred=value.centred
        )
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if key.replace(" ", "") not in keys}
    return value
