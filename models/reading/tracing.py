"""From PyTensor's graphs to nodes. Nothing is compiled, and every constant is copied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import ancestors, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Apply, Constant
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.type import XTensorType

from ...problem import InputError
from . import arrays
from .nodes import Node, constant
from .operations import point_by_point, translated


def holds_nan(expression: Any) -> bool:
    """Whether an array of data in `expression` has a NaN. A lone one may be PyMC's own constant."""
    leaves = (v for v in ancestors([expression]) if isinstance(v, Constant | SharedVariable))
    values = (np.asarray(leaf_node(leaf).value) for leaf in leaves)
    return any(a.dtype.kind == "f" and a.size > 1 and np.isnan(a).any() for a in values)


def is_random(expressions: Sequence[Any]) -> bool:
    """Whether `expressions` draw random numbers, as the density of a minibatch does."""
    return any(isinstance(variable.type, RandomType) for variable in ancestors(expressions))


def lowered(expressions: Sequence[Any]) -> list[Any]:
    """`expressions` as plain tensors, where they come from `pymc.dims`."""
    tensors = [pt.as_tensor(e, allow_xtensor_conversion=True) for e in expressions]
    if not any(v.owner and isinstance(v.type, XTensorType) for v in ancestors(tensors)):
        return tensors
    return _rewritten(tensors, include=["lower_xtensor"])


def stabilised(tensors: Sequence[Any]) -> list[Any]:
    """`tensors` in the forms that PyMC's samplers evaluate, such as softplus for log(1 + exp(x)).

    Constants are left to the `Tracer`, since PyTensor would fold some of them in float32.
    """
    return _rewritten(tensors, include=["canonicalize", "stabilize"], exclude=["constant_folding"])


def _rewritten(tensors: Sequence[Any], **query: Any) -> list[Any]:
    with pytensor.config.change_flags(on_opt_error="ignore"):
        return list(rewrite_graph(list(tensors), clone=True, **query))  # pyright: ignore


class Tracer:
    """Gives the nodes of expressions in the variables `known`.

    Random variables are drawn once from `rng`, and are then constants.
    """

    def __init__(
        self, known: Mapping[Any, Node] | None = None, rng: np.random.Generator | None = None
    ) -> None:
        self.known, self._rng = dict(known or {}), rng

    def __call__(self, expressions: Sequence[Any]) -> list[Node]:
        with np.errstate(all="ignore"):
            return self._nodes(lowered(expressions))

    def _nodes(self, variables: Sequence[Any]) -> list[Node]:
        waiting = list(variables)
        while waiting:
            variable = waiting[-1]
            if variable in self.known:
                waiting.pop()
            elif (apply := variable.owner) is None:
                self.known[variable] = leaf_node(variable)
            elif needed := [v for v in apply.inputs if v not in self.known]:
                waiting += needed
            else:
                nodes = self._outputs(apply, [self.known[v] for v in apply.inputs])
                self.known.update(zip(apply.outputs, nodes, strict=True))
        return [self.known[variable] for variable in variables]

    def _outputs(self, apply: Apply, args: list[Node]) -> list[Node]:
        op: Any = apply.op
        if nodes := translated(apply, args):
            return nodes
        if isinstance(op, RandomVariable):
            _, size, *parameters = (arg.value for arg in args)
            draw = op.rng_fn(self._rng, *parameters, None if size is None else tuple(size))
            return [args[0], constant(np.asarray(draw))]
        if isinstance(op, OpFromGraph):
            return self._inner(op, args)
        if isinstance(op, Blockwise) and isinstance(core := op.core_op, OpFromGraph):
            swaps = dict(zip(core.inner_inputs, apply.inputs, strict=True))
            nodes = self._nodes(vectorize_graph(core.inner_outputs, swaps))
            return [
                _with_axes(node, v.type.ndim) for node, v in zip(nodes, apply.outputs, strict=True)
            ]
        if isinstance(op, Scan):
            return self._unrolled(op, args)
        return point_by_point(apply, args)

    def _inner(self, op: Any, args: list[Node]) -> list[Node]:
        inner = Tracer(dict(zip(op.inner_inputs, args, strict=True)), self._rng)
        return inner._nodes(op.inner_outputs)

    def _unrolled(self, op: Scan, args: list[Node]) -> list[Node]:
        """A loop, step by step. Each step reads some rows of each history, and writes others."""
        info = op.info
        if info.as_while or args[0].varies:
            raise InputError("the model has a loop whose length is not fixed; give scan `n_steps`")
        sequences, rest = args[1 : 1 + info.n_seqs], args[1 + info.n_seqs :]
        count = len(info.tap_array)
        histories = [[arrays.row(x, i) for i in range(x.shape[0])] for x in rest[:count]]
        carried = rest[count : count + info.n_untraced_sit_sot]
        fixed = rest[len(rest) - info.n_non_seqs :]
        written = [*info.mit_mot_out_slices, *[(0,)] * (count - info.n_mit_mot)]
        collected: list[list[Node]] = [[] for _ in range(info.n_nit_sot)]
        for step in range(int(args[0].value)):
            now = [step - min(0, *taps) for taps in info.tap_array]
            given = [arrays.row(sequence, step) for sequence in sequences]
            for history, place, taps in zip(histories, now, info.tap_array, strict=True):
                given += [history[place + tap] for tap in taps]
            results = iter(self._inner(op, [*given, *carried, *fixed]))
            for history, place, taps in zip(histories, now, written, strict=True):
                for tap in taps:
                    history[place + tap] = next(results)
            for rows in collected:
                rows.append(next(results))
            carried = list(results)
        return [*map(arrays.stacked, histories + collected), *carried]


def _with_axes(node: Node, count: int) -> Node:
    return arrays.reshaped(node, (1,) * (count - len(node.shape)) + node.shape)


def leaf_node(variable: Any) -> Node:
    """A copy of the present value of a constant, or of `pm.Data`."""
    if isinstance(variable.type, RandomType):  # the user's own generators are never touched
        return constant(None)
    if not isinstance(variable, Constant | SharedVariable):
        raise InputError(f"the model uses the symbol {variable}, which has no value; use pm.Data")
    value = variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)
    return constant(value.copy() if hasattr(value, "copy") else value)
