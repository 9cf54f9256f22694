"""Plots of the unknowns: exact densities over draws, a pair's ellipses, and groups' intervals."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ....analytic import Answer, Posterior
from ....analytic.marginals import Marginals
from ....problem import InputError
from ....problem.checks import Array, finite, listing, require_flag, require_kind
from ....problem.spacing import evenly_spread
from .curves import MOST_POINTS, centres, regression_of
from .style import EXACT, GUIDE, SAMPLED, axes, figure, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 40
"""Levels whose names fit beside a plot of their intervals."""

_MOST_LEVELS = 200  # intervals, beyond which their lines would merge
_SCORES = -3.5, -1, 0, 1, 3.5  # normal scores of the quantiles that frame a density
_FURTHEST = 5  # times a side's own spread: a heavy tail is cut there, or it would hide the peak


def _reach(quantiles: Array) -> Array:
    """The ends of a plot of a distribution, from its quantiles at `_SCORES`."""
    lowest, low, middle, high, highest = quantiles
    cut = middle - _FURTHEST * (middle - low), middle + _FURTHEST * (high - middle)
    return np.array([max(lowest, cut[0]), min(highest, cut[1])])


def histogram(draws: Array, ends: Array) -> tuple[Array, Array]:
    """The density of `draws` between `ends`, as steps: the edges, and the height after each."""
    counts, edges = np.histogram(draws, np.linspace(ends[0], ends[1], 45))
    return edges, np.append(counts, 0) / (draws.size * (edges[1] - edges[0]))


def bars(edges: Array, heights: Array, ax: "Axes") -> None:
    ax.fill_between(edges, heights, step="post", color=SAMPLED, alpha=0.65, lw=0, label="sampled")


def _curve(
    quantiles: Array,
    logpdf: Callable[[Array], Array],
    draws: ArrayLike | None,
    ax: "Axes",
    style: dict[str, Any],
) -> "Axes":
    if draws is not None and (draws := finite(draws, "draws")).size:
        own = _reach(np.quantile(draws, special.ndtr(_SCORES)))
        if own[0] < own[1]:
            bars(*histogram(draws, own), ax)
        else:
            ax.axvline(own[0], color=SAMPLED, label="sampled")
    start, stop = _reach(quantiles)  # the grid is finest in the middle, where a peak may be sharp
    grid = np.interp(np.linspace(0, 4, 141), range(5), [start, *quantiles[1:4], stop])
    style = {"color": EXACT, "lw": 2, "label": "exact"} | style
    ax.plot(grid, np.exp(logpdf(grid)), **style)[0].sticky_edges.y.append(0)
    ax.update_datalim([(grid[0], 0)])
    ax.set_ylabel("density")
    return ax


def density(
    marginals: Marginals,
    draws: ArrayLike | None = None,
    *,
    index: int = 0,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Entry `index` of `exact.marginals` or of `exact.predict(...)`, over a histogram of `draws`.

    `style` goes to Matplotlib's `plot`.
    """
    require_kind(marginals, Marginals, "marginals", "exact.marginals or exact.predict(...)")
    if not isinstance(index, int | np.integer) or not -len(marginals) <= index < len(marginals):
        raise InputError(f"index must be a whole number below {len(marginals)}; got {index!r}")
    one = marginals[int(index)]
    if not one.variance[0] > 0:
        raise InputError(f"entry {index} is exactly {one.mean[0]:g}, so it has no density")
    quantiles = np.concatenate([one.at_score(score) for score in _SCORES])
    return _curve(quantiles, one.logpdf, draws, axes(ax), style)


def noise(
    exact: Posterior,
    draws: ArrayLike | None = None,
    *,
    squared: bool = False,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """The density of σ, or of σ² if `squared`, over a histogram of `draws` of σ."""
    regression_of(exact)
    require_flag(squared, "squared")
    power = 2 if squared else 1

    def logpdf(value: Array) -> Array:
        sigma = value ** (1 / power)
        return exact.noise_logpdf(sigma) - (power - 1) * np.log(2 * sigma)

    exact.noise_logpdf(1.0)  # which refuses a known noise
    sigma = exact.each[-1]
    quantiles = np.concatenate([sigma.at_score(score) for score in _SCORES]) ** power
    draws = None if draws is None else finite(draws, "draws") ** power
    return _curve(quantiles, logpdf, draws, axes(ax), style)


def scales(exact: Answer, draws: Any = None, *, ax: Any = None) -> np.ndarray:
    """The density of each unknown sd and correlation, on an array of axes with one for each.

    `draws` maps some of their names to draws, as `tree.posterior` does.
    """
    require_kind(exact, Answer, "exact", "analytic.posterior(problem)")
    if not len(shown := np.flatnonzero(exact.in_theta)):
        raise InputError("this posterior has no unknown scale")
    if draws is not None and not hasattr(draws, "get"):
        raise InputError("draws must map the scales' names to their draws, as tree.posterior does")
    if ax is None:
        columns = min(len(shown), 3)
        rows = -(-len(shown) // columns)
        ax = figure(rows, columns, (3.4 * columns, 2.6 * rows), squeeze=False)[1].ravel()
        for spare in ax[len(shown) :]:
            spare.remove()
    if len(panels := np.array(ax, dtype=object).ravel()[: len(shown)]) < len(shown):
        raise InputError(f"ax must hold {len(shown)} axes, one for each unknown scale")
    for panel, index in zip(panels, shown.tolist(), strict=True):
        name = exact.unknowns[index]
        own = None if draws is None else draws.get(name)
        density(exact.each, own, index=index, ax=panel).set_xlabel(literal(name))
    return panels


def groups(
    exact: Posterior, key: str | None = None, *, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """The effects of `key`, such as "1|g", in order, with their intervals at `level`.

    By default it is the first. Of more than 200 levels, that many are spread over the order.
    """
    problem = regression_of(exact)
    levels = {key: term.levels for term in problem.groups for key in term.keys}
    if not levels:
        raise InputError("this problem has no groups")
    key = next(iter(levels)) if key is None else key
    if not isinstance(key, str) or key not in levels:
        raise InputError(f"key must be one of {listing(levels)}, not {key!r}")
    names = levels[key]
    start = exact.names.index(f"{key}[{names[0]}]")
    middles = centres(exact.marginals)[start : start + len(names)]
    ranks = evenly_spread(len(names), _MOST_LEVELS)
    shown, ax = middles.argsort()[ranks], axes(ax)
    lower, upper = exact.marginals.take(start + shown).interval(level)
    named = len(names) <= MOST_NAMED
    ax.axvline(0, color=GUIDE, linewidth=1)
    label = f"exact {level * 100:g}% interval"
    ax.hlines(
        ranks + 1, lower, upper, color=EXACT, lw=1.5 if named else 0.7, alpha=0.6, label=label
    )
    ax.plot(middles[shown], ranks + 1, "o", color=EXACT, ms=4 if named else 2, label="exact mean")
    ax.set_xlabel(literal(key))
    if named:
        ax.set_yticks(ranks + 1, [literal(names[index], 16) for index in shown])
    else:
        part = f"{len(shown)} of " if len(shown) < len(names) else ""
        ax.set_ylabel(f"rank ({part}{len(names):,} levels)")
    return ax


def two_positions(pair: object, count: int) -> list[int]:
    """`pair`, checked to be two of so many coefficients."""
    places = np.array(pair, dtype=object)
    if places.shape != (2,) or not all(
        isinstance(place, int | np.integer) and -count <= place < count for place in places
    ):
        raise InputError(f"pair must be two whole numbers below {count}; got {pair!r}")
    return places.tolist()


def joint(
    exact: Answer,
    draws: ArrayLike | None = None,
    *,
    pair: Sequence[int] = (0, 1),
    ax: "Axes | None" = None,
) -> "Axes":
    """Two coefficients' 50%, 90% and 99% ellipses, over `draws` of shape (..., coefficients).

    They are those of a Gaussian with the exact mean and covariance.
    """
    require_kind(exact, Answer, "exact", "analytic.posterior(problem)")
    pair, ax = two_positions(pair, len(exact.names)), axes(ax)
    if draws is not None:
        draws = finite(draws, "draws")
        if draws.ndim < 2 or draws.shape[-1] <= max(pair):
            raise InputError("draws must have the coefficients on their last axis")
        points = draws[..., pair].reshape(-1, 2)
        points = points[:: 1 + len(points) // (2 * MOST_POINTS + 1)]
        ax.plot(*points.T, "o", color=SAMPLED, ms=2.4, mew=0, alpha=0.45)
        ax.plot([], [], "o", color=SAMPLED, ms=4, label="sampled")
    sd = exact.sd[pair]
    r = np.clip(exact.cov[pair[0], pair[1]] / sd.prod(), -1, 1)
    angle = np.linspace(0, 2 * np.pi, 200)
    circle = np.c_[np.cos(angle), np.cos(angle - np.arccos(r))] * sd
    for mass in (0.5, 0.9, 0.99):
        outline = exact.mean[pair] + np.sqrt(-2 * np.log1p(-mass)) * circle
        ax.plot(*outline.T, color=EXACT, linewidth=1.2, label="exact 50%, 90%, 99%")
        if draws is None:
            ax.fill(*outline.T, color=EXACT, alpha=0.2, linewidth=0)
    ax.set(xlabel=literal(exact.names[pair[0]]), ylabel=literal(exact.names[pair[1]]))
    return ax
