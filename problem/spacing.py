"""A few of many, evenly spread."""

import numpy as np

from .checks import Indices


def evenly_spread(count: int, most: int) -> Indices:
    """Up to `most` of the positions below `count`. Two or more include the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)
