"""What to call the points of a prediction."""

from collections.abc import Mapping

import numpy as np

from ...problem.rows import Points

_MOST_SPELT = 4  # a longer row of the design is too wide for a table's first column


def point_names(at: object, points: Points) -> list[str]:
    """A name for each of `points`, which the user gave as `at`."""
    count, width = points.X.shape
    if isinstance(at, Mapping) and at:
        cells = [[f"{k}={v}" for v in np.broadcast_to(vs, count)] for k, vs in at.items()]
        return [", ".join(point) for point in zip(*cells, strict=True)]
    if isinstance(at, np.ndarray | list | tuple) and width <= _MOST_SPELT:
        return [f"[{', '.join(f'{value:g}' for value in row)}]" for row in points.X]
    return [f"row {index + 1}" for index in range(count)]
