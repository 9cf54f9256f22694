"""The table of exact figures beside sampled ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analytic.text import Table, digits
from ...problem.checks import Array
from ..evidence.regions import missed_tail
from ..evidence.sampled import Sampled
from ..inputs.kinds import of_choice, of_model
from . import summary
from .document import Section

_IN_ORDER = 12  # rows: a longer table has the worst first, and only the worst predictions
_WORST = 5  # so many of the worst quantities have a row, even if they are a group's effects

_GUIDE = (
    "Each sampled figure is followed by its Monte Carlo error (±), and is usually within three of "
    "those of the exact figure before it."
)
_CHAINS_GUIDE = (
    " ESS counts the effective draws, and R-hat is near 1 when the chains agree with each other. "
    "Neither decides the verdict. Nor does the KL divergence, which measures how far the draws' "
    "mean and covariance are from the exact ones, and by chance is at times several times its "
    "average."
)


@dataclass(frozen=True, eq=False)
class Beside:
    """The figures of `sampled`. The sentences of a report quote the same means and sds."""

    sampled: Sampled

    @property
    def has_chains(self) -> bool:
        return not self.sampled.draws.approximation

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The columns of summary.csv, with an entry for each of `sampled.labels`."""
        if not (self.has_chains and self.sampled.values.size):
            return self._printed
        return self._printed | {"ess_tail": summary.tail_ess(self.sampled.values)}

    @cached_property
    def _printed(self) -> dict[str, Array]:
        """The `columns` but for the tails' ESS, which the table does not show."""
        sampled, values = self.sampled, self.sampled.values
        exact = {"exact_mean": sampled.each.mean, "exact_sd": sampled.each.sd}
        if not values.size:
            blank = np.full(len(sampled.labels), np.nan)
            return exact | dict.fromkeys(("mean", "sd", *summary.DIAGNOSTICS), blank)
        if self.has_chains:
            errors = summary.of_chains(values, tails=False)
        else:
            errors = summary.of_independent(values, values[..., 0].size / sampled.repeats)
        return exact | {"mean": sampled.mean, "sd": sampled.sd} | errors

    @property
    def least_ess(self) -> float:
        return float(np.fmin.reduce(self._printed["ess_bulk"]))

    @property
    def largest_r_hat(self) -> float:
        return float(np.fmax.reduce(self._printed["r_hat"]))

    @np.errstate(all="ignore")
    def _worst(self) -> list[int]:
        """The worst quantities by each measure that a sentence of the report may quote."""
        sampled, columns = self.sampled, self._printed
        if sampled.test is None:
            return []
        measures = [
            np.abs(sampled.mean - sampled.each.mean) / sampled.each.sd,
            np.abs(sampled.sd / sampled.each.sd - 1),
            np.abs(np.log(sampled.sd / sampled.each.sd)),
            -columns["ess_bulk"],
            columns["r_hat"],
        ]
        worst = [int(np.nanargmax(each)) for each in measures if not np.isnan(each).all()]
        tail = missed_tail(sampled)
        return [*sampled.worst_first[:_WORST], *worst, *([tail.position] if tail else [])]

    @cached_property
    def shown(self) -> list[int]:
        """The quantities that have a row: the answer's `printed` ones, and the worst others.

        Groups' effects come last, so that they do not bury the terms and the scales.
        """
        sampled = self.sampled
        printed = sampled.exact.printed[sampled.draws.kept]
        predictions = len(sampled.labels) - len(printed)
        chosen = np.r_[printed, np.full(predictions, predictions <= _IN_ORDER)]
        if not chosen.all():
            chosen[self._worst()] = True
        effects = np.r_[sampled.exact.optional[sampled.draws.kept], np.zeros(predictions, bool)]
        rows = []
        for part in (chosen & ~effects, chosen & effects):
            order = sampled.worst_first if part.sum() > _IN_ORDER else range(len(part))
            rows += [index for index in order if part[index]]
        return rows

    def table(self) -> Table:
        exact, labels = self.sampled.exact, self.sampled.labels
        if of_choice(exact):
            figures = np.nan_to_num([self._printed[k] for k in ("exact_mean", "mean", "mcse_mean")])
            rows = ([labels[k], *(f"{value:.4f}" for value in figures[:, k])] for k in self.shown)
            return [["hypothesis", "exact probability", "sampled", "±"], *rows]
        header = ["term", "exact mean", "sampled", "±", "exact sd", "sampled", "±"]
        header += ["ESS", "R-hat"] if self.has_chains else []
        rows = [[labels[index], *self._cells(index)] for index in self.shown]
        if exact.priors and not of_model(exact):  # a model is printed whole, above the table
            priors = dict(zip(exact.unknowns, exact.priors, strict=True))
            return [[*header, "prior"], *([*row, priors.get(row[0], "")] for row in rows)]
        return [header, *rows]

    def _cells(self, index: int) -> list[str]:
        row = {name: float(values[index]) for name, values in self._printed.items()}
        scale = row["exact_sd"] if row["exact_sd"] < np.inf else row["sd"]
        # An sd that is far too small keeps digits of its own, so that its ratio can be read off.
        narrow = row["sd"] if 0 < row["sd"] < scale / 10 else scale

        def drawn(name: str, unit: float) -> str:
            return "-" if np.isnan(row[name]) else digits(row[name], unit, 4)

        def diagnostic(name: str, places: int) -> str:
            return "-" if np.isnan(row[name]) else f"{row[name]:.{places}f}"

        return [
            *(digits(row["exact_mean"], scale, 4), drawn("mean", scale), drawn("mcse_mean", scale)),
            *(digits(row["exact_sd"], scale, 4), drawn("sd", narrow), drawn("mcse_sd", narrow)),
            *([diagnostic("ess_bulk", 0), diagnostic("r_hat", 3)] if self.has_chains else []),
        ]

    def _sampling(self, runs: int) -> list[str]:
        """How the sampler did, in two lines."""
        draws, test = self.sampled.draws, self.sampled.test
        if test is None:
            return []
        chains, length = draws.values.shape[:2]
        parts = [f"{chains} × {length:,} draws" + (f" (run {runs})" if runs > 1 else "")]
        if not self.has_chains:
            parts = [f"{chains * length:,} draws from {draws.approximation}"]
        if not np.isnan(self.least_ess):
            parts.append(f"least ESS {self.least_ess:,.0f}")
        if not np.isnan(self.largest_r_hat):
            parts.append(f"largest R-hat {self.largest_r_hat:.3f}")
        if draws.divergences is not None:
            parts.append(f"{draws.divergences} divergences")
        kl = f"KL divergence: {test.kl:.2g}; a perfect sampler averages {test.kl_floor:.2g}"
        has_kl = np.isfinite(test.kl) and not of_choice(self.sampled.exact)
        return [f"Sampling: {', '.join(parts)}", *[kl] * bool(has_kl)]

    def section(self, runs: int, points: int, facts: list[str]) -> Section:
        """The table, over how the sampler did in the last of so many `runs`, and `facts`.

        `points` counts the new points, of which only some may have been sampled.
        """
        title = "Exact beside sampled (± Monte Carlo error)"
        if len(self.shown) > _IN_ORDER and self.shown[0] == self.sampled.worst_first[0]:
            title += ", the worst first"
        lines, new = [], self.sampled.draws.predicted
        if (count := len(self.sampled.labels)) > len(self.shown):
            lines.append(
                f"All {count:,} quantities were checked, and the worst are among these "
                f"{len(self.shown)}. summary.csv has them all."
            )
        if new and len(new.names) < points:
            lines.append(f"Of the {points:,} new points, {len(new.names)} were sampled.")
        lines += self._sampling(runs) + facts
        diagnosed = self.has_chains and not of_choice(self.sampled.exact)
        return Section(
            title, lines, self.table(), _GUIDE + _CHAINS_GUIDE * diagnosed, in_threes=True
        )
