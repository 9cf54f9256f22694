"""What formulaic's stateful transforms would learn from a whole column, found chunk by chunk.

Each transform has a `summary` of one chunk's values, and a `state` made of all the summaries
in the form that formulaic keeps. Both take the call's other arguments by name.
"""

from collections.abc import Callable
from math import comb
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import TRANSFORMS

from ..checks import Array
from ..factor import COLLINEAR, MAX_COEFFICIENTS, triangular

MAX_DEGREE = 30

type Options = dict[str, Any]


class Powers(NamedTuple):
    """The triangular factor of the columns (x − mean)^k for k = 0, 1, ..."""

    rows: int
    mean: float
    root: Array

    @classmethod
    def of(cls, x: Array, options: Options) -> "Powers":
        degree = options.get("degree", 1)
        if not isinstance(degree, int) or not 1 <= degree <= MAX_DEGREE:
            raise ValueError(f"the degree must be a whole number from 1 to {MAX_DEGREE}")
        mean = float(x.mean())
        return cls(len(x), mean, triangular(np.vander(x - mean, degree + 1, increasing=True)))

    @classmethod
    def merged(cls, parts: list["Powers"]) -> "Powers":
        rows = sum(part.rows for part in parts)
        mean = parts[0].mean + sum(p.rows * (p.mean - parts[0].mean) for p in parts) / rows
        span = range(parts[0].root.shape[1])

        def moved(part: Powers) -> Array:  # by the binomial theorem
            shift = part.mean - mean
            return part.root @ [[comb(k, j) * shift ** abs(k - j) for k in span] for j in span]

        padding = np.zeros((len(span), len(span)))
        return cls(rows, mean, triangular(np.concatenate([*map(moved, parts), padding])))


def _scale(name: str, parts: list[Powers], options: Options) -> Options:
    rows, mean, root = Powers.merged(parts)
    center = options.get("center", True)
    state = {"center": mean if center is True else float(center)}
    if options.get("scale", options.get("rescale")) is True:
        squares = root[1, 1] ** 2 + rows * (mean - state["center"]) ** 2
        if np.sqrt(squares / rows) <= 1e-15 * abs(mean):
            raise ValueError("its values are all the same")
        state["scale"] = np.sqrt(squares / (rows - options["ddof"]))
    return state


def _poly(name: str, parts: list[Powers], options: Options) -> Options:
    """The three-term recurrence, read from the factor as in Golub and Welsch."""
    if options["raw"]:
        return {}
    _, mean, root = Powers.merged(parts)
    pivots = root.diagonal()
    if (np.abs(pivots) <= COLLINEAR * np.linalg.norm(root, axis=0)).any():
        raise ValueError("the degree must be below the number of distinct values")
    alpha = mean + np.diff(root.diagonal(1) / pivots[:-1], prepend=0)
    return {"alpha": dict(enumerate(alpha)), "norms2": dict(enumerate(pivots**2))}


def _spline_values(x: Array, options: Options) -> Array:
    """Knots at quantiles and a centring constraint need every value; all else only the ends."""
    if (options["df"] or 0) > MAX_COEFFICIENTS:
        raise ValueError(f"df may be at most {MAX_COEFFICIENTS:,}")
    if options["df"] or isinstance(options.get("constraints"), str):
        return x.copy()
    return np.array([x.min(), x.max()])


def _spline(name: str, parts: list[Array], options: Options) -> Options:
    x = np.concatenate(parts)
    parts.clear()
    x.sort()
    options = dict(options)
    for bound, end in (("lower_bound", x[0]), ("upper_bound", x[-1])):
        options[bound] = float(end if options[bound] is None else options[bound])
    bounds = np.array([options["lower_bound"], options["upper_bound"]])
    constraints: Any = options.get("constraints")
    if (df := options.pop("df")) is not None:
        if options["knots"] is not None:
            raise ValueError("give df or knots, not both")
        inside = x[x.searchsorted(bounds[0]) : x.searchsorted(bounds[1], "right")]
        if name == "bs":
            inner = df - options["degree"] - options["include_intercept"]
            inside = x if options["extrapolation"] == "extend" else inside
        else:
            inner = df - 2 + (name == "cc")
            inner += 0 if constraints is None else len(np.atleast_2d(constraints))
            inside = inside[np.concatenate([[True], inside[1:] != inside[:-1]])]
        if inner < 0:
            raise ValueError(f"df must be at least {df - inner}")
        at = np.linspace(0, 1, inner + 2)[1:-1] * (len(inside) - 1)
        below, above = inside[np.floor(at).astype(int)], inside[np.ceil(at).astype(int)]
        options["knots"] = (below + (above - below) * (at % 1)).tolist()
    if isinstance(constraints, str) and constraints == "center":
        free, total = options | {"constraints": None}, 0.0
        for block in np.array_split(x, len(x) // 100_000 + 1):
            total += np.array([c.sum() for c in TRANSFORMS[name](block, **free).values()])
        options["constraints"] = np.atleast_2d(total / len(x))
    state: Options = {}
    TRANSFORMS[name](bounds, **options, _state=state)
    return state


class Learner(NamedTuple):
    summary: Callable[[Array, Options], Any]
    state: Callable[[str, list[Any], Options], Options]


LEARNERS = {
    **dict.fromkeys(("center", "scale", "standardize"), Learner(Powers.of, _scale)),
    "poly": Learner(Powers.of, _poly),
    **dict.fromkeys(("bs", "cr", "cs", "cc"), Learner(_spline_values, _spline)),
}
