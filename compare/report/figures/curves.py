"""Plots of a regression over its data: points, curves, bands and residuals."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ....analytic import Answer, Posterior
from ....analytic.marginals import Marginals
from ....problem import InputError, Regression
from ....problem.checks import Array, Seed, finite, numbers, whole_number
from ....problem.rows import Batch, Membership, Points
from ...inputs.kinds import of_regression
from .style import DATA, EXACT, GUIDE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Features = Callable[[Array], object] | None

MOST_POINTS = 2000
"""More would only blacken a scatter plot."""


def regression_of(exact: object) -> Regression:
    if not (isinstance(exact, Answer) and of_regression(exact)):
        raise InputError("exact must be the posterior of a Regression, from analytic.posterior")
    return exact.problem


def centres(each: Marginals) -> Array:
    """The means, or the medians where a mean does not exist."""
    missing = np.isnan(each.mean)
    return np.where(missing, each.at_score(0), each.mean) if missing.any() else each.mean


def _inputs(x: ArrayLike) -> Array:
    if (values := finite(x, "x")).ndim != 1:
        raise InputError(f"x must be a list of numbers, but its shape is {values.shape}")
    return values


def _points(
    problem: Regression, x: Array, features: Features, weights: ArrayLike | None = None
) -> Points:
    if features is not None and not callable(features):
        raise InputError("features must be a function that turns x into rows of the design")
    if features is not None:
        at = features(x)
    elif problem.design is None:
        at = np.vander(x, len(problem.names), increasing=True)
    elif len(variables := problem.design.variables) == 1:
        at = dict.fromkeys(variables, x)
    else:
        raise InputError("the formula needs exactly one column; else pass features=lambda x: {...}")
    points = problem.points(at, weights)
    if len(points.X) != len(x):
        raise InputError(f"features must give a row for each of {len(x)} values of x")
    return points


def _of_the_curve(problem: Regression, points: Points) -> Points:
    """The `points` with each new group as the average one, whose effects are zero."""
    groups = []
    for term, (codes, Z) in zip(problem.groups, points.groups, strict=True):
        seen = codes < len(term.levels)
        groups.append(Membership(codes * seen, Z * seen[:, None]))
    return Points(points.X, np.ones(len(points.X)), tuple(groups))


def data(x: ArrayLike, y: ArrayLike, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """The points (`x`, `y`). `style` goes to Matplotlib's `scatter`."""
    y = numbers(y, "y")
    if not y.ndim or np.array(x, dtype=object).size != y.size:
        raise InputError("x and y must be lists of the same length")
    ax, size = axes(ax), 16 if y.size <= 200 else 4
    style = {"s": size, "color": DATA, "zorder": 3, "label": "data"} | style
    ax.scatter(x, y, **style)  # type: ignore[arg-type]
    return ax


def lines(
    exact: Posterior,
    x: ArrayLike,
    *,
    features: Features = None,
    count: int = 10,
    seed: Seed = None,
    ax: "Axes | None" = None,
    label: str = "exact draws of the line",
) -> "Axes":
    """`count` curves drawn from `exact`. For the prior's, pass `posterior(problem.head(0))`.

    With groups they are the average group's, unless `features` names a group.
    """
    problem, x = regression_of(exact), _inputs(x)
    X, _, groups = _of_the_curve(problem, _points(problem, x, features))
    draws = exact.sample(whole_number(count, "count", 1), seed)
    curves, ax = problem.fitted(Batch(X, x, None, groups), draws), axes(ax)
    ax.plot(x, curves.T, color=EXACT, alpha=0.6, linewidth=1.1)[0].set_label(label)
    return ax


def band(
    exact: Posterior,
    x: ArrayLike,
    *,
    features: Features = None,
    level: float = 0.95,
    weights: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The fitted curve, inside the intervals at `level` of the line alone and of a new y.

    If the rows have weights, a new y needs its `weights` too; without them it is left out. With
    groups, the line is the average group's and a new y is in a new group, unless `features` names
    a group.
    """
    problem, x = regression_of(exact), _inputs(x)
    points = _points(problem, x, features, weights)
    line = exact.predict(_of_the_curve(problem, points)).line
    terms = zip(problem.groups, points.groups, strict=True)
    new_group = any((codes >= len(term.levels)).any() for term, (codes, _) in terms)
    name = "the average group's line" if new_group else "the line"
    bands = [(line, 0.33, f"{name} alone, noise left out" if points.line_alone else name)]
    if not points.line_alone:
        bands.insert(0, (exact.predict(points), 0.13, "a new y" + " in a new group" * new_group))
    ax = axes(ax)
    for which, alpha, name in bands:
        lower, upper = which.interval(level)
        label = f"exact {level * 100:g}% of {name}"
        ax.fill_between(x, lower, upper, color=EXACT, alpha=alpha, lw=0, label=label)
    ax.plot(x, centres(line), color=EXACT, zorder=4, label="exact mean")
    return ax


def residuals(exact: Posterior, *, ax: "Axes | None" = None) -> "Axes":
    """Each row's residual, scaled by its weight, against its fitted value.

    The fitted value includes the effects of the row's groups.
    """
    rows = regression_of(exact).data(MOST_POINTS)
    fitted, ax = exact.problem.fitted(rows, centres(exact.marginals)), axes(ax)
    ax.axhline(0, color=GUIDE, linewidth=1)
    data(fitted, (rows.y - fitted) * np.sqrt(rows.row_weights), ax=ax)
    ax.set(xlabel="fitted value", ylabel="residual" + " × √weight" * (rows.weights is not None))
    return ax
