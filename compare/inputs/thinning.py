"""A few of many, evenly spread."""

import numpy as np

from ...problem.checks import Array, Indices


def evenly_spread(count: int, most: int) -> Indices:
    """Up to `most` of the positions below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


def thinned(draws: Array, most: int) -> Array:
    """Up to `most` of `draws` (chain, draw, ...), along one axis."""
    chains, length = draws.shape[:2]
    return draws[np.unravel_index(evenly_spread(chains * length, most), (chains, length))]
