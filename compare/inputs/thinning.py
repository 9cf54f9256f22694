"""A few of many draws, evenly spread."""

import numpy as np

from ...problem.checks import Array
from ...problem.spacing import evenly_spread


def thinned(draws: Array, most: int) -> Array:
    """Up to `most` of `draws` (chain, draw, ...), along one axis."""
    chains, length = draws.shape[:2]
    return draws[np.unravel_index(evenly_spread(chains * length, most), (chains, length))]
