"""The plot of a tail that the draws miss, such as the neck of a funnel."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ....problem.checks import Array
from ...evidence.findings import tail_words
from ...evidence.regions import MissedTail
from ...evidence.sampled import Sampled
from .densities import bars, histogram
from .style import EXACT, MISSED, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REACH = 3.0  # as a normal score: the plot leaves out about a thousandth at each end


def draw_tail(sampled: Sampled, index: int, missed: MissedTail | None, ax: "Axes") -> "Axes":
    """The exact density of the quantity `index` over its draws, with the `missed` part shaded.

    A positive quantity that spans a factor of ten gets a log axis, which opens up a funnel's neck.
    """
    one, draws = sampled.each[index], sampled.values[..., index]
    scores = np.array([-_REACH, -2, 2, _REACH])
    if missed:  # go on until nine tenths of the missed part are in view
        further = max(_REACH, -special.ndtri(max(missed.mass, 1e-9) / 10))
        scores[0 if missed.below else -1] *= further / _REACH
    lowest, low, high, highest = (float(one.at_score(score)[0]) for score in scores)
    is_log = min(lowest, draws.min()) > 0 and high > 10 * low
    to_axis, from_axis = (np.log, np.exp) if is_log else (np.asarray, np.asarray)

    def curve(start: float, stop: float) -> tuple[Array, Array]:
        grid = from_axis(np.linspace(to_axis(start), to_axis(stop), 200))
        return grid, np.exp(one.logpdf(grid)) * (grid if is_log else 1)

    seen = max(lowest, draws.min()), min(highest, draws.max())
    edges, heights = histogram(to_axis(draws), to_axis(seen if seen[0] < seen[1] else (low, high)))
    bars(from_axis(edges), heights, ax)
    ax.plot(*curve(lowest, highest), color=EXACT, lw=2, label="exact")
    if missed:
        style = {"facecolor": f"{MISSED}40", "edgecolor": MISSED, "hatch": "////", "lw": 1}
        part = curve(missed.edge, lowest if missed.below else highest)
        ax.fill_between(*part, **style, label="missed by the draws")
        words = tail_words(sampled, missed)
        ax.set_title(literal(words[0].upper() + words[1:], 140), size=11, wrap=True)
    ax.set(xlabel=literal(sampled.labels[index]), yticks=[], ylim=(0, None), ylabel="density")
    if is_log:
        ax.set(xscale="log", ylabel="density of the log")
        ax.xaxis.set_major_formatter("{x:g}")
    return ax
