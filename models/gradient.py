"""The twin's log density and its gradient as one quick function of one vector.

It rests on one name that PyTensor does not document, `Function.vm.jit_fn`: the Numba function
behind a compiled graph, which nutpie reads too. A call of it on 17 coefficients takes 0.6 of the
time of `Function` with `trust_input`, and threads may share it. pyproject.toml caps the version.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.tensor.math import Dot

from ..problem.checks import Array
from .coordinates import Coordinates
from .interrupts import held_back
from .twin import Twin

type Density = Callable[[Array], tuple[Array, Array]]

_compiled: dict[Hashable, Any] = {}
"""By `Twin.kind`. Only twins come here, since a user's model has constants in its graph."""


def density(twin: Twin, coordinates: Coordinates) -> Density:
    """The log density and its gradient, as a function of the position in `coordinates`."""
    data = [variable.get_value(borrow=True) for variable in _data(twin)]
    with held_back():
        if twin.kind not in _compiled:
            _compiled[twin.kind] = _compile(twin)
        function = partial(_compiled[twin.kind], *data, *coordinates)
        function(np.zeros(len(coordinates.origin)))  # Numba compiles on the first call
    return function


def _data(twin: Twin) -> list[Any]:
    return [*twin.model.data_vars, *twin.model.dim_lengths.values()]


@node_rewriter([Dot])
def _without_blas(_: Any, node: Any) -> list[Any] | None:
    """A matrix times a vector as a plain loop.

    That runs as fast as BLAS does, and each process spends 0.1 s less on loading the function.
    """
    matrix, column = node.inputs
    return [(matrix * column.T).sum(axis=1)[:, None]] if column.broadcastable[1] else None


def _compile(twin: Twin) -> Any:
    """A Numba function of the model's data, the coordinates and the position."""
    coordinates: list[Any] = [pt.dmatrix(), pt.dvector(), pt.dvector(), pt.lvector()]
    mixing, origin, unit, ends = coordinates
    position: Any = pt.dvector()
    mixed = position[: mixing.shape[0]]
    values = origin + unit * mixed.set(pt.dot(mixing, mixed))
    pieces = {
        variable: values[ends[i] : ends[i + 1]] if variable.ndim else values[ends[i]]
        for i, variable in enumerate(twin.model.value_vars)
    }
    data = {variable: variable.type() for variable in _data(twin)}
    logp: Any = graph_replace(twin.model.logp(), pieces | data, strict=False)
    logp = rewrite_graph(logp, include=[], custom_rewrite=in2out(_without_blas))
    logp = rewrite_graph(
        logp, include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    inputs = [*data.values(), *coordinates, position]
    outputs: Any = [logp, pt.grad(logp, position)]
    function: Any = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
    return function.vm.jit_fn
