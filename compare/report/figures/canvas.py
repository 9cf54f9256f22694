"""The figures of a report, with margins that are set in advance.

Matplotlib's layout engines lay out every label twice more to find the margins, which takes longer
than drawing the figure.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ..folder import png

RC: Any = {
    "font.size": 11,
    "axes.titlesize": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
}

# In inches. At this width a phone still shows the text at about 8 pixels.
_WIDTH, _RIGHT, _LEGEND_ROW = 7.0, 0.25, 0.27
_UNDER = 0.65  # for the ticks and the label under a panel
BESIDE = 1.05
"""For the ticks and the label beside a panel. A tick has at most eight characters, by `RC`."""


class Canvas(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)


def canvas(
    rows: int = 1,
    columns: int = 1,
    height: float = 3.2,
    *,
    left: float = BESIDE,
    gap: float = BESIDE,
    top: float = 0.3,
    legend_rows: int = 1,
) -> tuple[Figure, np.ndarray]:
    """A figure and its grid of panels, each `height` inches high.

    There are `left` inches before the first column, `gap` between two, and `top` for a title.
    """
    width = (_WIDTH - left - _RIGHT - gap * (columns - 1)) / columns
    total = top + rows * (height + _UNDER) + legend_rows * _LEGEND_ROW + 0.1
    panels = np.empty((rows, columns), object)
    with rc_context(RC):
        made = Canvas(figsize=(_WIDTH, total))
        made.set_layout_engine("none")  # whatever the user's own settings are
        for row, column in np.ndindex(rows, columns):
            x, y = left + column * (width + gap), total - top - row * (height + _UNDER) - height
            ax = made.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
            ax.locator_params(axis="x", nbins=max(3, round(width / 0.7)))
            ax.locator_params(axis="y", nbins=max(3, int(height / 0.6)))
            ax.set_title("", y=1)  # with no `y`, each drawing measures the ticks to place a title
            panels[row, column] = ax
    return made, panels


def in_pairs(count: int, height: float, *, left: float, gap: float) -> tuple[Figure, np.ndarray]:
    """A `canvas` with so many panels, two to a row, in the order of reading."""
    made, panels = canvas((count + 1) // 2, min(count, 2), height, left=left, gap=gap)
    for spare in panels.flat[count:]:
        spare.remove()
    return made, panels.ravel()[:count]


def room_for(names: Sequence[str]) -> float:
    """The inches that `names` take as ticks beside a panel."""
    font = FontProperties(size=RC["font.size"])
    widths = (text_to_path.get_text_width_height_descent(name, font, False)[0] for name in names)
    return 0.3 + max(widths) / 72
