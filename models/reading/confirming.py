"""The checks that our forms of a model's density have the values of PyMC's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor
from pymc.logprob.utils import ParameterValueError

from ...problem import InputError
from ...problem.checks import Array, listing
from .arrays import end_to_end
from .coordinates import Coordinates

_STEPS = 0.1, 0.5, 1.0  # sds of the points around PyMC's initial point, in its coordinates

# A fault would be of the order of 1. PyMC rounds some constants to float32 even in a float64 model.
_TOLERANCE = {"float64": 1e-5, "float32": 1e-2}
_SAME_SUM = 1e-6  # relative; above those float32 constants, and below any scaling that matters


def confirm(at: Coordinates, stable: Mapping[Any, Any]) -> None:
    """Raises InputError unless our values of the `stable` terms are PyTensor's, at a few points.

    They are compared with the terms as PyMC writes them. Those can lose their digits, as
    log(1 − sigmoid(x)) does, and then PyTensor's own value of the stable term decides.
    """
    points = _trial_points(at)
    ours = dict(zip(stable, at.function(list(stable.values()))(points), strict=True))
    try:
        doubted = _differing(at, at.tensors, points, ours)
    except ValueError:  # some, such as CAR's, can be evaluated only after PyTensor's rewrites
        doubted = list(stable)
    if doubted and (wrong := _differing(at, {v: stable[v] for v in doubted}, points, ours)):
        raise InputError(
            f"the density of {listing(v.name for v in wrong)} cannot be read: our evaluation of it "
            "differs from PyMC's"
        )


def same_sums(at: Coordinates, term: Any, other: Any) -> bool:
    """Whether the entries of two terms of the density have the same sum, at a few points."""
    first, second = at.function([term.sum(), other.sum()])(_trial_points(at))
    return bool(np.isfinite(first).any()) and np.allclose(first, second, _SAME_SUM, equal_nan=True)


def _trial_points(at: Coordinates) -> Array:
    centre = end_to_end(list(at.inputs.values())).value
    normals = np.random.default_rng(0).normal(size=(len(_STEPS), len(centre)))
    return centre + np.c_[list(_STEPS)] * normals


def _differing(
    at: Coordinates, terms: Mapping[Any, Any], points: Array, ours: Mapping[Any, Array]
) -> list[Any]:
    """The variables whose `terms`, as PyTensor evaluates them, are not `ours` at the `points`."""
    values = [at.values[rv] for rv in at.inputs]
    ends = np.cumsum([node.size for node in at.inputs.values()])[:-1]
    tolerance = max(_TOLERANCE[value.dtype] for value in values)
    python: Any = pytensor.compile.mode.Mode(linker="py", optimizer=None)  # pyright: ignore
    differing = set()
    with pytensor.config.change_flags(mode="FAST_COMPILE"):  # for the inner graphs of loops
        function: Any = pytensor.function(
            values, list(terms.values()), mode=python, on_unused_input="ignore", trust_input=True
        )
        for index, point in enumerate(points):
            parts = zip(np.split(point, ends), at.inputs.values(), values, strict=True)
            try:
                theirs = function(*(x.reshape(like.shape).astype(v.dtype) for x, like, v in parts))
            except (ParameterValueError, np.linalg.LinAlgError):  # a point that the model forbids
                continue
            for variable, their in zip(terms, theirs, strict=True):
                same = np.isclose(ours[variable][index], their, tolerance, tolerance)
                if not (same | ~np.isfinite(their) & ~np.isfinite(ours[variable][index])).all():
                    differing.add(variable)
    return [variable for variable in terms if variable in differing]
