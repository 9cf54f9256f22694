"""The figures of draws beside the exact answer."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from ...evidence.draw_test import LEAST_EFFECTIVE, LEVEL
from ...evidence.regions import missed_tail
from ...evidence.sampled import Sampled
from ...inputs.kinds import of_choice
from ..beside import Beside
from . import densities
from .canvas import BESIDE, canvas, in_pairs, room_for
from .fit_figures import density_grid
from .style import CHAINS, EXACT, GUIDE, SAMPLED, legend, literal
from .tails import draw_tail

_PANELS = 4  # quantities that are traced
_ROWS = 20  # quantities whose errors are plotted
_MOST_TRACED = 1000  # draws of a chain: a panel is fewer pixels wide than that
_CHAIN_LABEL = "a shade for each chain"


def of_draws(beside: Beside) -> dict[str, Figure]:
    """The figures that apply, with the one that says most first."""
    sampled, figures = beside.sampled, {}
    if sampled.test is None:
        return figures
    if tail := missed_tail(sampled):
        made, ((ax,),) = canvas(left=0.45, height=2.8, top=0.5)
        draw_tail(sampled, tail.position, tail, ax)
        figures["tail.png"] = legend(made)
    usable = sampled.scored & (sampled.each.sd < np.inf)
    if shown := [index for index in sampled.worst_first if usable[index]][:_ROWS]:
        figures["errors.png"] = _errors(beside, shown)
    figures["trace.png" if beside.has_chains else "densities.png"] = trace(sampled)
    if sampled.worst_pair and np.isfinite(sampled.each.sd[list(sampled.worst_pair)]).all():
        made, ((ax,),) = canvas()
        densities.joint(sampled.exact, sampled.values, pair=sampled.worst_pair, ax=ax)
        figures["joint.png"] = legend(made)
    if beside.has_chains and len(sampled.values) > 1 and sampled.scored.any():
        figures["rank.png"] = _rank(beside)
    return figures


def _traced(sampled: Sampled) -> list[int]:
    """The worst few quantities, after the worst of θ, which is where samplers go wrong first.

    If that is all of them, they keep their own order.
    """
    order = [index for index in sampled.worst_first if sampled.free[index]]
    if len(order) <= _PANELS:
        return sorted(order)
    theta = [index for index in order if sampled.in_theta[index]][: _PANELS // 2]
    return [*theta, *(index for index in order if index not in theta)][:_PANELS]


def _errors(beside: Beside, shown: list[int]) -> Figure:
    """The table's errors, with intervals that hold at 99% for all the quantities together."""
    sampled, table = beside.sampled, {key: each[shown] for key, each in beside.columns.items()}
    reach = -special.ndtri(LEVEL / (4 * sampled.scored.sum()))  # two sides of a mean and an sd
    names = [literal(sampled.labels[index], 24) for index in shown]
    made, (panels,) = canvas(1, 2, 0.3 + 0.23 * len(shown), left=room_for(names), gap=0.45)
    rows, unit = np.arange(len(shown)), table["exact_sd"]
    gaps = table["mean"] - table["exact_mean"]
    for ax, values, error, right, label in [
        (panels[0], gaps, "mcse_mean", 0, "error of the mean, in sds"),
        (panels[1], table["sd"], "mcse_sd", 1, "sampled sd / exact sd"),
    ]:
        middle, half = values / unit, np.nan_to_num(reach * table[error] / unit)
        ax.axvline(right, color=EXACT, label="exact")
        ax.hlines(rows, middle - half, middle + half, color=SAMPLED, label="99% for all together")
        ax.plot(middle, rows, "o", color=SAMPLED, label="sampled")
        ax.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5), yticks=[])
    panels[0].set_yticks(rows, names)
    return legend(made)


def _chains(values: np.ndarray, ax: Axes) -> None:
    step = -(-values.shape[1] // _MOST_TRACED)
    for number, chain in enumerate(values[:, ::step]):
        style = {"color": CHAINS[number % len(CHAINS)], "lw": 0.5, "alpha": 0.7}
        ax.plot(step * np.arange(len(chain)), chain, **style)
    ax.plot([], [], color=CHAINS[1], label=_CHAIN_LABEL)
    ax.set_xlabel("draw")


def trace(sampled: Sampled) -> Figure:
    """The worst few quantities: their densities, and their chains if the draws have any."""
    if of_choice(sampled.exact):
        return _choice_trace(sampled)
    shown = _traced(sampled)
    if sampled.draws.approximation:
        return density_grid(sampled.each, sampled.labels, shown, sampled.values)
    made, panels = canvas(len(shown), 2, 1.15, left=0.45, gap=0.85)
    for (left, right), index in zip(panels, shown, strict=True):
        densities.density(sampled.each, sampled.values[..., index], index=index, ax=left)
        left.set(xlabel=literal(sampled.labels[index], 30), yticks=[])
        _chains(sampled.values[..., index], right)
    return legend(made)


def _choice_trace(sampled: Sampled) -> Figure:
    names, places = [literal(name, 14) for name in sampled.labels], np.arange(len(sampled.labels))
    room = room_for(names)
    made, ((left, right),) = canvas(1, 2, max(1.6, 0.2 * len(names)), left=room, gap=room)
    left.barh(places, sampled.mean, color=SAMPLED, height=0.6, label="sampled")
    left.vlines(sampled.each.mean, places - 0.4, places + 0.4, color=EXACT, lw=2.5, label="exact")
    left.set_xlabel("probability")
    _chains(sampled.values[:, :100].argmax(axis=-1), right)  # more jumps would fill the panel
    for ax in (left, right):
        ax.set_yticks(places, names)
        ax.set_ylim(len(names) - 0.5, -0.5)
    return legend(made)


def _rank(beside: Beside) -> Figure:
    """Each chain's ECDF of its fractional ranks, less the uniform one.

    The band is Kolmogorov's, for as many independent draws as are effective. Its width is capped,
    since chains that are apart have a low ESS for that very reason.
    """
    sampled, shown = beside.sampled, _traced(beside.sampled)
    chains = len(sampled.values)
    reach = np.sqrt(np.log(2 * chains * len(shown) / LEVEL) / 2)
    ess = np.fmin(beside.columns["ess_bulk"], beside.columns["ess_tail"])
    made, panels = in_pairs(len(shown), 1.3, left=BESIDE, gap=0.75)
    shares = np.linspace(0, 1, 101)
    for ax, index in zip(panels, shown, strict=True):
        ordered = np.sort(sampled.values[..., index], axis=1)
        edges = np.quantile(ordered, shares)
        below = np.array([chain.searchsorted(edges, "right") / len(chain) for chain in ordered])
        half = reach * np.sqrt((chains - 1) / np.fmax(ess[index], LEAST_EFFECTIVE))
        ax.fill_between([0, 1], -half, half, color=GUIDE, alpha=0.2, lw=0, label="chance, 99%")
        for number, gaps in enumerate(below - below.mean(axis=0)):
            label = None if number else _CHAIN_LABEL
            ax.plot(shares, gaps, color=CHAINS[number % len(CHAINS)], lw=1.2, label=label)
        ax.set(xlabel=f"rank in {literal(sampled.labels[index], 22)}", xticks=[0, 0.5, 1])
    for ax in panels[::2]:
        ax.set_ylabel("ECDF − even")
    return legend(made)
