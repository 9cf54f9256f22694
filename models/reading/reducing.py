"""The density of many Normal observations with one sd, from a few rows that stand for them all.

If the residuals are B·c + b, for constants B and b and a short vector c of unknown parts, their sum
of squares is that of R·(c, 1), where R is the triangle of a QR factorisation of (B, b). The density
and its gradient then cost the same for any number of observations.
"""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...problem.affine import jacobian
from ...problem.checks import MOST_NUMBERS, Array
from ...problem.factor import triangular
from .arrays import end_to_end
from .confirming import same_sums
from .coordinates import Coordinates
from .internals import family_of
from .nodes import Program, degree, unknown
from .tracing import Tracer, lowered, stabilised
from .wording import parameters_of

_FEW = 80  # observations; fewer take less time in a whole integral than their reduction does
_LEAST_GAIN = 3  # times fewer rows; a smaller gain does not repay the product with R


def reduced_density(at: Coordinates, rv: Any) -> Any | None:
    """The sum of the log density of the observed `rv` as a quicker expression, if it has one."""
    term = at.tensors[rv]
    if family_of(rv) != "Normal" or (count := at.trace([term])[0].size) < _FEW:
        return None
    data, mean, sd = lowered([at.values[rv], *at.in_values(parameters_of(rv))])
    residuals = data - mean
    if [node.size for node in at.trace([residuals, sd])] != [count, 1]:
        return None
    parts = _parts(at.trace, residuals)
    width = sum(node.size for node in at.trace(parts))
    if not 0 < width < min(count / _LEAST_GAIN, MOST_NUMBERS / count):
        return None
    rows = _fewer_rows(_design(at.trace, parts, residuals))
    if len(rows) > count / _LEAST_GAIN:
        return None
    used = np.flatnonzero(rows[:, :-1].any(axis=0))  # an entry that no row uses may be NaN
    entries: Any = pt.concatenate([part.ravel() for part in parts])
    few = pt.dot(rows[:, used], entries[used]) + rows[:, -1]
    (density,) = stabilised([_normal_density(few, sd.sum().astype("float64"), count)])
    # They differ if the user has scaled the term, or if a constant is not finite.
    return density if same_sums(at, term, density) else None


def _normal_density(residuals: Any, sd: Any, count: int) -> Any:
    """Of `count` observations, whose residuals have the same sum of squares as these."""
    density = -((residuals / sd) ** 2).sum() / 2 - count * (pt.log(sd) + np.log(2 * np.pi) / 2)
    return pt.where(sd > 0, density, -np.inf)


def _parts(trace: Tracer, expression: Any) -> list[Any]:
    """The earliest expressions in which `expression` is affine, with constant coefficients."""
    parts, seen, waiting = [], set(), [expression]
    while waiting:
        variable = waiting.pop()
        if variable in seen or not (node := trace.known[variable]).varies:
            continue
        seen.add(variable)
        inputs = variable.owner.inputs if variable.owner else []
        varying = [each for each in inputs if trace.known[each].varies]
        tensors = varying and all(isinstance(each, pt.TensorVariable) for each in varying)
        if tensors and degree([node], {trace.known[each] for each in varying}) <= 1:
            waiting += varying
        else:
            parts.append(variable)
    return parts


def _design(trace: Tracer, parts: list[Any], residuals: Any) -> Array:
    """(B, b), with a row for each of the `residuals`."""
    inputs = [unknown(node.value) for node in trace(parts)]
    # A constant may be written in terms of an unknown that is no part, as its shape is.
    constants = {variable: node for variable, node in trace.known.items() if not node.varies}
    outputs = Tracer(constants | dict(zip(parts, inputs, strict=True)))([residuals])
    function, no_theta = Program([inputs, []], [end_to_end(outputs)]).only, np.empty(0)
    size = sum(node.size for node in inputs)
    return np.r_[jacobian(function, size, no_theta), [function(np.zeros(size), no_theta)]].T


def _fewer_rows(design: Array) -> Array:
    """Rows with the same sums of squares and products as those of `design`.

    Rows are only combined with those that have zeros in the same columns. So the effects of one
    group are never tied to those of another, not even by rounding.
    """
    patterns = np.packbits(design[:, :-1] != 0, axis=1).copy(order="C")
    _, kinds, counts = np.unique(
        patterns.view(f"V{patterns.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    kept, leftover = [], np.zeros((1, design.shape[1]))
    for own in np.split(kinds.argsort(kind="stable"), counts.cumsum()[:-1]):
        columns = np.r_[np.flatnonzero(design[own[0], :-1]), design.shape[1] - 1]
        rows = np.zeros((min(len(own), len(columns)), design.shape[1]))
        rows[:, columns] = triangular(design[np.ix_(own, columns)])
        kept.append(rows[: len(columns) - 1])
        # The last row of a whole triangle holds only what no value of c can fit.
        leftover[0, -1] = math.hypot(leftover[0, -1], *rows[len(columns) - 1 :, -1])
    return np.concatenate([*kept, leftover])
