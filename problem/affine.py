"""The slopes of a model's functions that are affine in w, to full accuracy."""

import numpy as np

from .checks import Array
from .model import AtPoints

_FAR = 2.0**200  # a step beside which any offset in the data rounds away; its square is finite
_AT_ONCE = 256  # directions, so that no identity matrix of all of w is needed


def affine_parts(function: AtPoints[Array], directions: Array, theta: Array) -> tuple[Array, Array]:
    """For a `function` that is affine in w: its value at 0, and its slope in each direction.

    `directions` are (θ, direction, w), or (1, direction, w) if all θ share them. An affine function
    has the same slope over any step, and over a very long one no digits are lost in the difference.
    """
    points = np.zeros(np.add(directions.shape, (0, 1, 0)))
    np.multiply(directions, _FAR, out=points[:, 1:])
    values = function(points, theta[:, None])
    slopes = values[:, 1:] - values[:, :1]
    slopes *= 1 / _FAR
    return values[:, 0], slopes


def jacobian(function: AtPoints[Array], size: int, theta: Array) -> Array:
    """The slopes of an affine `function` at one θ, with a row for each of w's `size` entries."""
    steps = (np.eye(min(_AT_ONCE, size - k), size, k) for k in range(0, max(size, 1), _AT_ONCE))
    return np.concatenate([affine_parts(function, step[None], theta[None])[1][0] for step in steps])
