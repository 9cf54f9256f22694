"""A calculation as a graph of NumPy calls, which runs on many points at once.

Every array has two leading axes over the points, of length 1 where it does not vary along them.
So what depends on θ alone is computed once for all w, and the other way round.

PyTensor's `vectorize_graph` could evaluate many points too. Uncompiled it is several times slower,
it keeps a model's float32, and one point that fails a check ends the whole batch.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...problem.checks import Array

_BLOCK = 60_000  # entries of the largest working array, which then stays in the processor's cache
_serials = itertools.count()


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """`run(*args)`, or else a constant or an input. `example` is its value at one point.

    With the other arguments held, it is affine in those at the positions `linear`: in all of them
    together, or, if it is a `product`, in each on its own. Each entry of its result takes as long
    as `cost` additions.
    """

    example: Any
    varies: bool = False
    run: Callable[..., Any] | None = None
    args: tuple["Node", ...] = ()
    linear: Collection[int] = ()
    product: bool = False
    cost: float = 1
    serial: int = field(default_factory=lambda: next(_serials))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.example.shape[2:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def value(self) -> Any:
        """`example` without the axes over points."""
        return self.example[0, 0, ...] if isinstance(self.example, np.ndarray) else self.example

    def is_all(self, number: float) -> bool:
        return not self.varies and bool((self.example == number).all())


def constant(value: Any) -> Node:
    """A copy of a number or an array, with floats as float64. Other objects pass as they are."""
    if not isinstance(value, np.ndarray | np.generic | int | float):
        return Node(value)
    array = np.array(value)
    return Node((array.astype(float, copy=False) if array.dtype.kind == "f" else array)[None, None])


def unknown(example: Array) -> Node:
    """An input."""
    return Node(np.array(example, float)[None, None], varies=True)


def call(
    run: Callable[..., Any],
    *args: Node,
    linear: Collection[int] = (),
    product: bool = False,
    cost: float = 1,
) -> Node:
    """The node `run(*args)`. It is a constant if they all are."""
    example = run(*(arg.example for arg in args))
    if not any(arg.varies for arg in args):
        return Node(example)
    return Node(example, True, run, args, linear, product, cost)


def _in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that `outputs` need, each after its arguments."""
    found, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.args
    return sorted(found, key=lambda node: node.serial)


def degree(outputs: Sequence[Node], inputs: Collection[Node]) -> float:
    """A bound on the degree of `outputs` as polynomials in `inputs`; inf if they may be none.

    It holds for every value of the other inputs. A bound on an input is a comparison, which is
    not linear, so it makes the degree inf.
    """
    degrees: dict[Node, float] = {}
    for node in _in_order(outputs):
        own = [degrees[arg] for arg in node.args]
        if node in inputs:
            degrees[node] = 1
        elif any(d and position not in node.linear for position, d in enumerate(own)):
            degrees[node] = math.inf
        else:
            degrees[node] = sum(own) if node.product else max(own, default=0)
    return max((degrees[node] for node in outputs), default=0)


class Program:
    """Computes `outputs` from flat vectors, each of which holds one group of `inputs`."""

    def __init__(self, inputs: Sequence[Sequence[Node]], outputs: Sequence[Node]) -> None:
        nodes = _in_order(outputs)
        self._inputs, self._outputs = inputs, outputs
        self._constants = {node: node.example for node in nodes if not node.varies}
        last_use = {arg: node for node in nodes for arg in node.args if arg not in outputs}
        self._steps = [
            (node, node.run, {arg for arg in node.args if last_use.get(arg) is node})
            for node in nodes
            if node.run is not None
        ]
        self.work = int(sum(node.size * node.cost for node, *_ in self._steps))
        self._largest = [_largest_from(group, nodes) for group in inputs]

    def __call__(self, *vectors: Array) -> list[Array]:
        """Each output. The other axes of the `vectors` broadcast, and lead the results."""
        leading = np.broadcast_shapes(*(vector.shape[:-1] for vector in vectors))
        if len(leading) == 2:
            grid, vectors = leading, tuple(v[(None,) * (3 - v.ndim)] for v in vectors)
        else:
            grid = math.prod(leading), 1
            whole = (np.broadcast_to(v, (*leading, v.shape[-1])) for v in vectors)
            vectors = tuple(v.reshape(*grid, v.shape[-1]) for v in whole)
        results = [np.empty((*grid, *node.shape), node.example.dtype) for node in self._outputs]
        down, across = self._block(grid, vectors)
        with np.errstate(all="ignore"):
            for i, j in itertools.product(range(0, grid[0], down), range(0, grid[1], across)):
                block = slice(i, i + down), slice(j, j + across)
                parts = self._run([_part(vector, block) for vector in vectors])
                for result, part in zip(results, parts, strict=True):
                    result[block] = part
        return [result.reshape(leading + result.shape[2:]) for result in results]

    def _block(self, grid: tuple[int, ...], vectors: Sequence[Array]) -> tuple[int, int]:
        """How many points of the `grid` to take at once: first across it, and then down."""
        pairs = zip(self._largest, vectors, strict=True)
        varying = max((size for size, vector in pairs if vector.shape[1] > 1), default=1)
        across = max(min(grid[1], _BLOCK // varying), 1)
        return max(_BLOCK // max(varying * across, *self._largest), 1), across

    def _run(self, vectors: list[Array]) -> list[Array]:
        values = dict(self._constants)
        for group, vector in zip(self._inputs, vectors, strict=True):
            start = 0
            for node in group:
                piece = vector[..., start : (start := start + node.size)]
                values[node] = piece.reshape(vector.shape[:2] + node.shape)
        for node, run, spent in self._steps:
            values[node] = run(*[values[arg] for arg in node.args])
            for arg in spent:
                del values[arg]
        return [values[node] for node in self._outputs]

    def only(self, *vectors: Array) -> Array:
        """The one output."""
        (result,) = self(*vectors)
        return result


def _largest_from(inputs: Sequence[Node], nodes: Sequence[Node]) -> int:
    """The most entries of any of `nodes`, which are in order, that depends on `inputs`."""
    reached = set(inputs)
    for node in nodes:
        if not reached.isdisjoint(node.args):
            reached.add(node)
    return max([1, *(node.size for node in reached)])


def _part(vector: Array, block: tuple[slice, slice]) -> Array:
    return vector[
        tuple(b if n > 1 else slice(None) for b, n in zip(block, vector.shape[:2], strict=True))
    ]
