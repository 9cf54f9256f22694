"""A user's PyMC model as a log density of the coefficients and σ, however it is parametrised."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError, jacobian
from pytensor.graph import ancestors, graph_replace, rewrite_graph
from pytensor.xtensor import as_xtensor

from ..problem.checks import Array, listing

INTERPRETED = Mode(linker="py", optimizer=None)  # pyright: ignore[reportArgumentType]
"""For functions that are called too seldom to repay compiling."""


class CannotJudge(Exception):
    """The model is not a density of the problem's own unknowns. Says why, and what to do."""


_SAMPLE = "; sample it and check the draws"


class Probed(NamedTuple):
    """The log density `lp` of the unknowns at the `points` reached, and its floats' epsilon."""

    points: Array
    lp: Array
    reached: Any
    epsilon: float


@contextmanager
def _blamed() -> Iterator[None]:
    """A model that PyMC builds may still fail to evaluate, most often for its shapes."""
    try:
        yield
    except (ValueError, TypeError, IndexError, NotImplementedError, AssertionError) as error:
        first = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
        hint = "; flatten y if its shape is (N, 1)" if re.search("shape|squeeze", first) else ""
        raise CannotJudge(f"PyMC cannot evaluate the model ({first}){hint}") from None


@_blamed()
def variables(model: pm.Model) -> dict[str, tuple[Any, list[Any]]]:
    """Each unobserved variable as an expression in the value variables, with its coordinates."""
    if model.discrete_value_vars or not model.value_vars:
        raise CannotJudge(f"the model has discrete variables, or no free ones{_SAMPLE}")
    named = [*model.free_RVs, *model.deterministics]
    expressions = [
        pt.as_tensor(v, allow_xtensor_conversion=True) for v in model.replace_rvs_by_values(named)
    ]
    values = _function(model.value_vars, expressions)(*_start(model))
    found = {}
    for variable, expression, value in zip(named, expressions, values, strict=True):
        dims = model.named_vars_to_dims.get(variable.name) or [None] * value.ndim
        axes = [model.coords.get(dim) or range(n) for dim, n in zip(dims, value.shape, strict=True)]
        found[variable.name] = expression, axes
    return found


def _start(model: pm.Model) -> list[Any]:
    shapes = model.eval_rv_shapes()
    return [np.zeros(shapes[v.name], v.dtype) for v in model.value_vars]


def _function(inputs: list[Any], outputs: list[Any]) -> Any:
    return pm.compile(inputs, outputs, mode=INTERPRETED, on_unused_input="ignore")


def _jacobian(unknowns: Any, values: list[Any], count: int) -> Any:
    """Variables from `pymc.dims` have no batched gradient, so plain tensors stand in for them."""
    plain = [pt.tensor(shape=v.type.shape, dtype=v.dtype) for v in values]
    pairs = zip(values, plain, strict=True)
    swaps = {v: as_xtensor(p, dims=v.dims) if hasattr(v, "dims") else p for v, p in pairs}
    lowered: Any = rewrite_graph(
        graph_replace(unknowns, swaps), include=["lower_xtensor", "canonicalize"]
    )
    try:
        blocks: Any = jacobian(lowered, plain, vectorize=True)
    except (NotImplementedError, NullTypeGradError):
        raise CannotJudge(f"the coefficients have no gradient{_SAMPLE}") from None
    return _function(plain, [pt.concatenate([b.reshape((count, -1)) for b in blocks], axis=1)])


@_blamed()
@np.errstate(all="ignore")
def probe(model: pm.Model, unknowns: Any, targets: Array, widths: Array) -> Probed:
    """The model's density of `unknowns`, a vector expression, near each row of `targets`.

    Newton's method finds the unconstrained point that gives each target, to a small part of
    `widths`, and the Jacobian of that map carries the density over.
    """
    start = _start(model)
    sizes = [value.size for value in start]
    used = set(ancestors([unknowns]))
    if sum(sizes) != targets.shape[1] or not used.issuperset(model.value_vars):
        free = [rv.name for rv in model.free_RVs]
        further = [rv.name for rv in model.free_RVs if model.rvs_to_values[rv] not in used]
        raise CannotJudge(
            f"the model has further free variables ({listing(further)}) that the problem lacks"
            + _SAMPLE
            if further
            else f"the model has {sum(sizes)} free numbers, in {listing(free)}, where the "
            f"problem has {targets.shape[1]} unknowns"
        )
    functions = [
        _function(model.value_vars, [unknowns]),
        _jacobian(unknowns, model.value_vars, targets.shape[1]),
        _function(model.value_vars, [model.logp()]),
    ]

    def call(index: int, u: Array) -> Any:
        parts = zip(np.split(u, np.cumsum(sizes)[:-1]), start, strict=True)
        return functions[index](*(p.reshape(s.shape).astype(s.dtype) for p, s in parts))[0]

    epsilon = max(float(np.finfo(value.dtype).eps) for value in start)
    u = np.concatenate([value.ravel() for value in start]).astype(float)
    points, lp = np.empty_like(targets), np.empty(len(targets))
    for n, target in enumerate(targets):
        u, points[n], gradient = _solve(call, u, target, widths)
        lp[n] = call(2, u) - np.linalg.slogdet(gradient.astype(float))[1]
    reached = (np.abs(points - targets) <= 1e-3 * widths + 8 * epsilon * np.abs(targets)).all(
        axis=1
    )
    return Probed(points, lp, reached, epsilon)


def _solve(call: Callable[[int, Array], Any], u: Array, target: Array, widths: Array) -> Any:
    """Damped Newton steps from `u`. Returns the last u, its unknowns, and their Jacobian."""
    point, gradient = call(0, u), call(1, u)
    for _ in range(60):
        try:
            step = np.linalg.solve(gradient, target - point)
        except np.linalg.LinAlgError:
            break
        if (np.abs(point - target) <= 1e-13 * (widths + np.abs(target))).all():
            break
        # A step is good if the next one, with the same Jacobian, would be shorter.
        for shrink in 0.5 ** np.arange(0, 64, 2):
            trial = call(0, u + shrink * step)
            onward = np.linalg.solve(gradient, target - trial)
            if np.linalg.norm(onward) < np.linalg.norm(step):
                break
        else:
            break
        u, point = u + shrink * step, trial
        gradient = call(1, u)
    return u, point, gradient
