"""The look that all figures share, in Okabe and Ito's colours for colour-blind readers."""

from typing import TYPE_CHECKING, Any

from ....analytic.text import printable
from ....problem import InputError
from ....problem.checks import positive, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

EXACT = "#0072B2"
SAMPLED = "#E69F00"
DATA = "#1c1c1c"
TRUTH = "#009E73"
OTHER = "#CC79A7"
GUIDE = "#999999"
MISSED = "#D55E00"
CHAINS = ["#E69F00", "#B86B00", "#F2C14E", "#7F4A00"]


def figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> "tuple[Figure, Any]":
    """A figure and its axes, as from `plt.subplots`, in the shared style and outside pyplot.

    `size` is in inches, and the `options` go to `subplots`.
    """
    from matplotlib import rc_context

    from .canvas import RC, Canvas

    rows, columns = whole_number(rows, "rows", 1), whole_number(columns, "columns", 1)
    size = (2.6 + 4.4 * columns, 1.2 + 3.2 * rows) if size is None else size
    if positive(size, "size").shape != (2,):
        raise InputError("size must be a width and a height, in inches")
    with rc_context(RC):
        made = Canvas(figsize=size, layout="constrained")
        return made, made.subplots(rows, columns, **options)


def legend(figure: "Figure", columns: int = 4) -> "Figure":
    """One legend in so many `columns` for all the axes, under them and so off the data."""
    if not hasattr(figure, "savefig"):
        raise InputError(f"figure must be a Matplotlib figure, not {type(figure).__name__}")
    entries = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    place = "outside lower center" if figure.get_constrained_layout() else "lower center"
    ncols = whole_number(columns, "columns", 1)
    figure.legend(entries.values(), entries.keys(), loc=place, ncols=ncols, frameon=False)
    return figure


def axes(ax: "Axes | None") -> "Axes":
    """`ax`, or pyplot's current axes."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.gca()
    if not hasattr(ax, "fill_between"):
        raise InputError(f"ax must be one Matplotlib axes, not {type(ax).__name__}")
    return ax


def literal(name: str, most: int = 36) -> str:
    """A user's name as Matplotlib text that is shown as it is, and cut short if it is long."""
    name = printable(name)
    half = most // 2
    return (name if len(name) <= most else f"{name[:half]}…{name[1 - half :]}").replace("$", r"\$")
