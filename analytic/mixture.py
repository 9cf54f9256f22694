"""Quantiles of Gaussians that are mixed over σ."""

import math

import numpy as np
from scipy import special

from ..problem.checks import Array
from .conditional import Conditional
from .laws import Law


def few_nodes(form: Conditional, law: Law, tail: float) -> tuple[Array, Array]:
    """The values of σ, and their weights, that give a quantile at `tail` to twelve digits.

    With many rows, the Gaussian given σ hardly changes over the law. Then Gauss's rule of m nodes
    serves, whose error is about that change to the power 2m.
    """
    used = law.weights > 1e-13 * tail
    nodes, weights = law.nodes[used], law.weights[used]
    centre = weights @ np.log(nodes)
    t, middle = np.log(nodes) - centre, np.exp(centre)
    moves = ((form.shift(nodes) - form.shift(middle)) ** 2 / form.variance(middle)).sum(axis=1)
    change = math.sqrt(weights @ (t**2 + moves)) * (1 - 2 * math.log(tail))
    if not 0 < change < 0.15:
        return nodes, weights
    m = math.ceil(-6 / math.log10(change))
    Q = np.linalg.qr(np.vander(t, m, increasing=True) * np.sqrt(weights)[:, None])[0]
    points, vectors = np.linalg.eigh(Q.T * t @ Q)
    return middle * np.exp(points), vectors[0] ** 2


def mixture_quantile(mean: Array, sd: Array, weights: Array, score: float) -> Array:
    """The quantile at Φ(score) of each column's Gaussian mixture, by Newton within a bracket."""
    each = mean + score * sd
    low, high, x = each.min(axis=0), each.max(axis=0), each[weights.argmax()].copy()
    mean = np.broadcast_to(mean, sd.shape)
    todo = np.flatnonzero(low < high)
    for _ in range(200):
        if not len(todo):
            break
        z = (x[todo] - mean[:, todo]) / sd[:, todo]
        reached = special.ndtri(weights @ special.ndtr(z))
        low[todo] = np.where(reached < score, x[todo], low[todo])
        high[todo] = np.where(reached < score, high[todo], x[todo])
        with np.errstate(all="ignore"):
            slope = weights @ (np.exp((reached**2 - z**2) / 2) / sd[:, todo])
            step = x[todo] + (score - reached) / slope
        inside = (low[todo] <= step) & (step <= high[todo])
        x[todo] = np.where(inside, step, (low[todo] + high[todo]) / 2)
        todo = todo[~(inside & (np.abs(reached - score) < 1e-5))]  # the step squares that error
    return x
