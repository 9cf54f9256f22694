"""The figures of an exact answer."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from ....analytic import Answer, Posterior
from ....analytic.marginals import Marginals
from ....problem import InputError, Regression
from ....problem.checks import Array
from ....problem.rows import Batch, Points
from ....problem.spacing import evenly_spread
from ...evidence.sampled import Sampled
from ...inputs.kinds import of_model, of_regression
from . import curves, densities
from .canvas import BESIDE, canvas, in_pairs, room_for
from .style import EXACT, legend, literal

_MOST_DENSITIES = 12  # panels in a figure, which is then about a page high
_ALONG_A_CURVE = 200  # points, between which it looks smooth
_MOST_KEYS = 6  # kinds of effect, each of which takes a panel


def of_fit(exact: Answer, sampled: Sampled | None = None) -> dict[str, Figure]:
    """The densities of the scales have the draws of `sampled` under them."""
    theta = np.flatnonzero(exact.in_theta)
    if of_model(exact) and sampled is None:
        others = np.flatnonzero(exact.printed & ~exact.in_theta & (exact.each.variance > 0))
        return {"densities.png": density_grid(exact.each, exact.unknowns, np.r_[theta, others])}
    if not of_regression(exact):
        return {}
    problem, figures = exact.problem, {}
    if len(theta) and not problem.is_plain:
        figures["scales.png"] = _scales(exact, sampled)
    if problem.groups:
        figures["groups.png"] = _groups(exact)
    # With a level for each row, as in a meta-analysis, a residual only shows the shrinkage.
    most_levels = max((len(term.levels) for term in problem.groups), default=0)
    if problem.source is not None and problem.rows > most_levels:
        residuals, panels = canvas(legend_rows=0)
        curves.residuals(exact, ax=panels[0, 0])
        figures |= {"fit.png": _fit(exact), "residuals.png": residuals}
    return figures


def density_grid(
    each: Marginals,
    names: Sequence[str],
    shown: Sequence[int] | np.ndarray,
    draws: Array | None = None,
) -> Figure:
    """A panel for each of the first few quantities `shown`, over any `draws` (..., quantity)."""
    shown = shown[:_MOST_DENSITIES]
    made, panels = in_pairs(len(shown), 1.6, left=0.45, gap=0.6)
    for ax, index in zip(panels, shown, strict=True):
        densities.density(each, None if draws is None else draws[..., index], index=index, ax=ax)
        ax.set(xlabel=literal(names[index], 30), yticks=[])
    return legend(made)


def _scales(exact: Answer, sampled: Sampled | None) -> Figure:
    if sampled is None:
        return density_grid(exact.each, exact.unknowns, np.flatnonzero(exact.in_theta))
    shown = np.flatnonzero(sampled.in_theta)
    return density_grid(sampled.each, sampled.labels, shown, sampled.values)


def _groups(exact: Posterior) -> Figure:
    kinds = [(key, term.levels) for term in exact.problem.groups for key in term.keys][:_MOST_KEYS]
    named = [levels for _, levels in kinds if len(levels) <= densities.MOST_NAMED]
    room = max([BESIDE, *(room_for([literal(name, 16) for name in levels]) for levels in named)])
    height = max([1.5 if len(named) == len(kinds) else 3, *(0.2 * len(each) for each in named)])
    made, panels = in_pairs(len(kinds), height, left=room, gap=room)
    for ax, (key, _) in zip(panels, kinds, strict=True):
        densities.groups(exact, key, ax=ax)
    return legend(made)


def _fit(exact: Posterior) -> Figure:
    """The curve with its bands if there is one numeric column; else observed against fitted."""
    problem, design = exact.problem, exact.problem.design
    made, ((ax,),) = canvas(legend_rows=2)
    response = literal(design.response) if design else "y"
    rows = problem.data(curves.MOST_POINTS)
    weight = float(np.median(rows.row_weights))
    if design and (column := _one_column(problem)):
        name, grid = column
        curves.band(exact, grid, weights=weight, ax=ax)
        curves.data(design.sample[name], design.sample[design.response], ax=ax)
        ax.set(xlabel=literal(name), ylabel=response)
    else:
        _against_fitted(exact, rows, weight, ax)
        ax.set(xlabel=f"fitted {response}", ylabel=f"observed {response}")
    if rows.weights is not None:
        ax.set_title("A new y has the median weight", color="#666", size=10, loc="right", y=1)
    return legend(made, 2)


def _one_column(problem: Regression) -> tuple[str, Array] | None:
    """The name of the formula's only predictor and a grid over its range, if a curve suits it."""
    design = problem.design
    if design is None or problem.groups or not design.sample or len(design.variables) != 1:
        return None
    [(name, extent)] = design.variables.items()
    if not isinstance(extent, tuple):
        return None
    grid = np.linspace(*extent, _ALONG_A_CURVE)
    try:
        problem.points({name: grid})
    except InputError:  # the formula takes no values between those in the table, as with C(x)
        return None
    return name, grid


def _against_fitted(exact: Posterior, rows: Batch, weight: float, ax: Axes) -> None:
    """The `rows` over their fitted values, and the band of a new y with that `weight`."""
    fitted = exact.problem.fitted(rows, curves.centres(exact.marginals))
    if exact.problem.groups:  # each group has its own uncertainty, which no one band could show
        ends = np.array([fitted.min(), fitted.max()])
        sigma = exact.noise_interval(1e-3).lower  # its median, which always exists
        half = special.ndtri(0.975) * sigma / np.sqrt(weight)
        style = {"color": EXACT, "alpha": 0.13, "lw": 0, "label": "95% of the noise"}
        ax.fill_between(ends, ends - half, ends + half, **style)
        ax.plot(ends, ends, color=EXACT, zorder=4, label="exact mean, with the groups' effects")
    else:
        some = fitted.argsort()[evenly_spread(len(fitted), _ALONG_A_CURVE)]
        points = Points(rows.X[some], np.full(len(some), weight))
        curves.band(exact, fitted[some], features=lambda _: points, ax=ax)
    curves.data(fitted, rows.y, ax=ax)
