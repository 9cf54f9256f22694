"""A model's log density and its gradient as one quick function of one vector.

PyTensor caches its machine code on disk, whereas `nutpie.compile_pymc_model` compiles its wrappers
for seconds on every call. Within a process, each kind of model is rewritten for it only once.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace, rewrite_graph

from ..problem.checks import Array, Indices

_compiled: dict[Hashable, tuple[Any, list[str]]] = {}


def density(model: pm.Model, origin: Array, unit: Array, ends: Indices) -> Callable[[Array], Any]:
    """The log density and its gradient at u.

    The value variables are the pieces of origin + unit·u between the `ends`.
    """
    graph: list[Any] = list(ancestors([*model.basic_RVs, *model.potentials]))
    kind = _kind(graph)
    if kind not in _compiled:
        _compiled[kind] = _compile(model)
    function, names = _compiled[kind]
    given = {v.name: v.get_value() for v in graph if v.name and hasattr(v, "get_value")}
    given |= {"origin": origin, "unit": unit, "ends": ends}
    data = [given[name] for name in names]
    function(np.zeros(len(origin)), *data)  # compile here, where Ctrl-C is heard
    return lambda point: function(point, *data)


def _kind(graph: list[Any]) -> Hashable:
    """All that there is to a model but the values of its data."""
    places = {variable: place for place, variable in enumerate(graph)}
    return tuple(
        (v.name, v.type, v.owner and (str(v.owner.op), *map(places.get, v.owner.inputs)))
        + ((repr(v.data),) if hasattr(v, "data") else ())
        for v in graph
    )


def _compile(model: pm.Model) -> tuple[Any, list[str]]:
    """A Numba function of u and the data, and the data's names."""
    inputs: list[Any] = [*map(pt.dvector, ["u", "origin", "unit"]), pt.lvector("ends")]
    u, origin, unit, ends = inputs
    flat = origin + unit * u
    pieces = {
        v: flat[ends[i] : ends[i + 1]] if v.ndim else flat[ends[i]]
        for i, v in enumerate(model.value_vars)
    }
    rewrites = ["canonicalize", "stabilize", "local_remove_check_parameter"]
    logp: Any = rewrite_graph(graph_replace(model.logp(), pieces), include=rewrites)
    gradient: Any = pt.grad(logp, u)
    function: Any = pytensor.function(inputs, [logp, gradient], mode="NUMBA")
    return function.vm.jit_fn, [given.variable.name for given in function.maker.inputs[1:]]
