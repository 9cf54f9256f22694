"""PyTensor's operations on arrays, as nodes.

An operation that is not named here runs point by point and counts as not linear. That moves its
arguments into θ, which costs time but never truth.
"""

from functools import partial, reduce
from threading import RLock
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Apply
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import ScalarOp, ScalarType
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.subtensor import unflatten_index_variables
from scipy import sparse

from ...problem import InputError
from ...problem.checks import Array
from ...problem.stacks import each_or_nan, lower_cholesky, solve_triangular
from . import arrays
from .elementwise import cast, elementwise, numpy_function, switch
from .nodes import Node, call, constant

_PYTHON_CALL = 10_000  # the additions that NumPy does in the time of one call of an operation

_performing = RLock()  # a user's own operation may keep a state, so one thread runs it at a time

# Operations by name: those that pass their first argument on, pick entries of it, or solve with it.
_PASSING = {
    *("ScalarFromTensor", "TensorFromScalar", "TensorFromXTensor", "XTensorFromTensor"),
    *("SpecifyShape", "SpecifyAssumptions", "ViewOp", "DeepCopyOp"),
}
_PICKING = {"Subtensor", "AdvancedSubtensor", "ExtractDiag", "Split", "Repeat"}
_SOLVING = {"Solve", "SolveTriangular", "CholeskySolve"}


def core_of(op: Any) -> Any:
    """An operation without the wrapper that repeats it over further axes."""
    return getattr(op, "core_op", op)


def translated(apply: Apply, args: list[Node]) -> list[Node] | None:
    """The outputs of `apply`, if it has a form that takes many points at once."""
    if type(core_of(apply.op)).__name__ in _PICKING and _fixed(args[1:]) and args[0].varies:
        picked = perform(apply, [arrays.positions(args[0]), *(arg.value for arg in args[1:])])
        return [arrays.gathered(args[0], np.asarray(places)) for places in picked]
    node = _numeric(apply, args) or _structural(apply.op, args) or _algebraic(apply.op, args)
    return None if node is None else [node]


def _fixed(args: list[Node]) -> bool:
    return not any(arg.varies for arg in args)


def _axes(axis: Any, x: Node) -> tuple[int, ...]:
    count = len(x.shape)
    return tuple(int(a) % count + 2 for a in (range(count) if axis is None else np.ravel(axis)))


def _numeric(apply: Apply, args: list[Node]) -> Node | None:
    op: Any = apply.op
    name, dtype = type(op).__name__, getattr(apply.outputs[0].type, "dtype", "float64")
    if isinstance(op, Elemwise | ScalarOp) and len(apply.outputs) == 1:
        return elementwise(getattr(op, "scalar_op", op), args, dtype)
    if isinstance(op, CAReduce) and isinstance(ufunc := numpy_function(op.scalar_op), np.ufunc):
        x = cast(args[0], dtype)
        run = partial(ufunc.reduce, axis=(axes := _axes(op.axis, x)))
        if all(x.example.shape[axis] == 1 for axis in axes):
            return arrays.reshaped(x, run(x.example).shape[2:])
        return call(run, x, linear=[0] if ufunc is np.add else [])
    if isinstance(op, CumOp) and op.mode == "add":
        return call(partial(np.cumsum, axis=_axes(op.axis, args[0])[0]), args[0], linear=[0])
    if name == "IfElse" and len(apply.outputs) == 1:
        return switch(arrays.broadcast(args[0], args[1].shape), *args[1:])
    if isinstance(op, CheckAndRaise) and not _fixed(args[1:]):
        # A sampler takes a failed check of a distribution's parameters as a density of 0.
        impossible = isinstance(op, CheckParameterValue) and op.can_be_replaced_by_ninf
        failed = constant(np.full((1,) * len(args[0].shape), -np.inf if impossible else np.nan))
        holds = reduce(lambda a, b: call(np.logical_and, a, b), args[1:])
        return switch(arrays.reshaped(holds, failed.shape), args[0], failed)
    if isinstance(op, CheckAndRaise):
        if not all(arg.value for arg in args[1:]):
            raise InputError(f"the model fails a check of its own: {op.msg}")
        return args[0]
    return None


def _structural(op: Any, args: list[Node]) -> Node | None:
    name = type(op).__name__
    sizes = [arg.value for arg in args[1:]]
    if name in _PASSING:
        return args[0]
    if isinstance(op, DimShuffle):
        x = arrays.transposed(args[0], [*op.shuffle, *op.drop])
        return arrays.reshaped(x, [1 if a == "x" else args[0].shape[int(a)] for a in op.new_order])
    match name:
        case "Shape" | "Shape_i":
            shape = np.array(args[0].value.shape, np.int64)
            return constant(shape if name == "Shape" else shape[op.i])
        case "AllocEmpty":
            return constant(np.zeros([int(arg.value) for arg in args], op.dtype))
        case "Reshape" if _fixed(args[1:]):
            return arrays.reshaped(args[0], tuple(np.ravel(sizes)))
        case "Alloc" if _fixed(args[1:]):
            return arrays.broadcast(args[0], tuple(map(int, sizes)))
        case "Join":
            return arrays.joined(args, op.axis)
        case "MakeVector" if args:
            return cast(arrays.stacked(args), op.dtype)
        case "IncSubtensor" | "AdvancedIncSubtensor" if _fixed(args[2:]):
            x, y = args[0], cast(args[1], args[0].example.dtype)
            places = arrays.positions(x)[unflatten_index_variables(sizes[1:], op.idx_list)]
            places = np.asarray(places)
            if op.set_instead_of_inc:
                return arrays.overwritten(x, places, y)
            if not getattr(op, "ignore_duplicates", False):
                return arrays.incremented(x, places, y)
    return None


def _algebraic(op: Any, args: list[Node]) -> Node | None:
    op = core_of(op)
    name = type(op).__name__
    if name in ("Dot", "StructuredDot") and any(sparse.issparse(arg.example) for arg in args):
        return _sparse_product(*args)
    if name not in ("Dot", "Cholesky", "MatrixInverse", *_SOLVING):
        return None
    matrix = cast(args[0], "float64")
    if name == "Dot":
        return arrays.matrix_product(matrix, cast(args[1], "float64"))
    cost = 1 + matrix.shape[-1] * arrays.BLAS
    if name == "Cholesky":
        return call(
            lower_cholesky if op.lower else lambda a: lower_cholesky(a.mT).mT, matrix, cost=cost
        )
    if name == "MatrixInverse":
        return call(partial(each_or_nan, np.linalg.inv), matrix, cost=cost)
    if getattr(op, "unit_diagonal", False) or getattr(op, "assume_a", "gen")[:3] in ("dia", "tri"):
        return None  # these read only part of the matrix

    def solve(a: Array, b: Array) -> Array:
        right = b[..., None] if op.b_ndim == 1 else b
        if name == "SolveTriangular":
            x = solve_triangular(a, right, op.lower)
        elif name == "CholeskySolve":
            lower = a if op.lower else a.mT
            x = solve_triangular(lower.mT, solve_triangular(lower, right), lower=False)
        else:
            x = each_or_nan(np.linalg.inv, a) @ right
        return x[..., 0] if op.b_ndim == 1 else x

    return call(solve, matrix, args[1], linear=[1], cost=cost)


def _sparse_product(left: Node, right: Node) -> Node | None:
    if sparse.issparse(left.example) == sparse.issparse(right.example):
        return None
    if sparse.issparse(left.example):
        product = arrays.sparse_product(left.example, arrays.reshaped(right, (right.shape[0], -1)))
        return arrays.reshaped(product, (-1, *right.shape[1:]))
    columns = arrays.transposed(arrays.reshaped(left, (-1, left.shape[-1])), (1, 0))
    product = arrays.transposed(arrays.sparse_product(right.example.T, columns), (1, 0))
    return arrays.reshaped(product, (*left.shape[:-1], -1))


def perform(apply: Apply, values: list[Any]) -> list[Any]:
    """The outputs of `apply` at one point, by the operation's own Python code."""
    op: Any = apply.op
    if isinstance(op, Blockwise):  # its own `perform` may compile
        count = op.batch_ndim(apply)
        inner = [pt.tensor(dtype=v.type.dtype, shape=v.type.shape[count:]) for v in apply.inputs]
        core = op.core_op.make_node(*inner)
        stack = np.broadcast_shapes(*(value.shape[:count] for value in values))
        values = [np.broadcast_to(value, stack + value.shape[count:]) for value in values]
        each = [perform(core, [v[(*at, ...)] for v in values]) for at in np.ndindex(stack)]
        return [np.reshape(out, stack + np.shape(out[0])) for out in zip(*each, strict=True)]
    pairs = zip(values, apply.inputs, strict=True)
    storage: list[list[Any]] = [[None] for _ in apply.outputs]
    op.perform(apply, [x[()] if isinstance(v.type, ScalarType) else x for x, v in pairs], storage)
    return [cell[0] for cell in storage]


def point_by_point(apply: Apply, args: list[Node]) -> list[Node]:
    """The outputs of any `apply`."""
    examples = [constant(value) for value in perform(apply, [arg.value for arg in args])]
    if _fixed(args):
        return examples

    def run(index: int, *given: Any) -> Array:
        varying = [array for array, arg in zip(given, args, strict=True) if arg.varies]
        points = np.broadcast_shapes(*(array.shape[:2] for array in varying))
        like = examples[index]
        result = np.zeros(points + like.shape, like.example.dtype)
        for i, j in np.ndindex(points):
            values = [
                array[i % array.shape[0], j % array.shape[1], ...] if arg.varies else arg.value
                for array, arg in zip(given, args, strict=True)
            ]
            try:
                with _performing:
                    found = perform(apply, values)[index]
            except (ValueError, ArithmeticError, IndexError):  # the integral tries absurd points
                found = np.full(like.shape, np.nan)
            if np.shape(found) != like.shape:
                raise InputError(
                    f"the size of the result of {apply.op} depends on the unknowns; "
                    "use pt.where in place of a mask"
                )
            result[i, j] = found
        return result

    costs = (1 + _PYTHON_CALL / max(like.size, 1) for like in examples)
    return [call(partial(run, index), *args, cost=cost) for index, cost in enumerate(costs)]
