"""The report on draws, or on a model, of a regression."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..analytic import Posterior
from ..analytic.distribution import Distribution
from ..analytic.text import Table, digits, facts, marginal_table, posterior_table
from ..problem.checks import Array
from .density import DensityTest
from .document import Section
from .draw_test import DrawTest
from .fit import Fit, bare_record
from .judging import DISAGREE
from .sampled import Sampled
from .verdict import Verdict

_IN_ORDER = 12  # a longer table shows the worst first


@dataclass(frozen=True, eq=False, repr=False)
class Report(Verdict):
    """`at` holds new points, whose exact predictive is shown."""

    exact: Distribution = field(kw_only=True)
    sampled: Sampled | None = None
    density: DensityTest | None = None
    at: Any = None

    @cached_property
    def fit(self) -> Fit | None:
        if not isinstance(self.exact, Posterior):
            return None
        stored = self.sampled.new if self.sampled and self.at is None else None
        return stored or Fit(self.exact, self.at)

    @property
    def test(self) -> DrawTest | None:
        return self.sampled and self.sampled.test

    @property
    def is_final(self) -> bool:
        return self.verdict == DISAGREE and self.mistake is not None and self.mistake.certain

    @property
    def divergences(self) -> int | None:
        return self.sampled and self.sampled.draws.divergences

    @property
    def labels(self) -> list[str]:
        return self.sampled.labels if self.sampled else list(self.exact.names)

    @cached_property
    def columns(self) -> dict[str, Array]:
        if self.sampled is None:
            return {"exact_mean": self.exact.mean, "exact_sd": self.exact.sd}
        return self.sampled.table

    def table(self) -> Table:
        exact, sampled, fit = self.exact, self.sampled, self.fit
        if sampled is None:
            return (
                posterior_table(fit.exact)
                if fit
                else marginal_table("term", exact.names, exact.marginals)
            )
        header = ["term", "exact mean", "sampled", "±", "exact sd", "sampled", "±", "ESS", "R-hat"]
        rows = [[label, *self._cells(index)] for index, label in enumerate(self.labels)]
        if fit:
            priors = [row[-1] for row in posterior_table(fit.exact)]
            header.append(priors[0])
            for index, row in enumerate(rows, 1):
                row.append(priors[index] if index < len(priors) else "")
        order = sampled.worst_first if len(rows) > _IN_ORDER else range(len(rows))
        return [header, *(rows[index] for index in order)]

    def _cells(self, index: int) -> list[str]:
        row = {name: float(values[index]) for name, values in self.columns.items()}
        scale = row["exact_sd"] if row["exact_sd"] < np.inf else row["sd"]

        def cell(name: str) -> str:
            if np.isnan(row[name]) and not name.startswith("exact"):
                return "-"
            if name in ("ess_bulk", "r_hat"):
                return f"{row[name]:.{3 * (name == 'r_hat')}f}"
            return digits(row[name], scale, 4)

        names = "exact_mean mean mcse_mean exact_sd sd mcse_sd ess_bulk r_hat"
        return [cell(name) for name in names.split()]

    def sampling(self) -> list[str]:
        """How the sampler did, in two lines."""
        if self.sampled is None or (test := self.test) is None:
            return []
        chains, length = self.sampled.draws.sigma.shape
        parts = [f"{chains} × {length:,} draws" + (f" (run {self.runs})" if self.runs > 1 else "")]
        if not np.isnan(ess := self.extreme("ess_bulk", np.min)):
            parts.append(f"least ESS {ess:,.0f}")
        if not np.isnan(r_hat := self.extreme("r_hat", np.max)):
            parts.append(f"largest R-hat {r_hat:.3f}")
        if self.divergences is not None:
            parts.append(f"{self.divergences} divergences")
        kl = f"KL divergence: {test.kl:.2g}; a perfect sampler averages {test.kl_floor:.2g}"
        return [f"Sampling: {', '.join(parts)}", kl]

    def sections(self) -> list[Section]:
        fit, sampled = self.fit, self.sampled
        title = "Exact beside sampled (± Monte Carlo error)" if sampled else "Exact posterior"
        if sampled and len(self.labels) > _IN_ORDER:
            title += ", the worst first"
        lines = self.sampling() + (facts(fit.exact) if fit else [])
        sections = [self.heading(), Section(title, lines, self.table())]
        if fit and self.at is not None:
            sections += fit.prediction_sections()
        return sections + (fit.adequacy_sections() if fit else [])

    def record(self) -> dict[str, Any]:
        exact = self.fit.record() if self.fit else bare_record(self.exact)
        chains, length = self.sampled.draws.sigma.shape if self.sampled else (None, None)
        return (exact | super().record()) | {
            "chains": chains,
            "draws": length,
            "divergences": self.divergences,
            "density_residual": self.density and self.density.spread,
            "notes": [*exact.get("notes", ()), *self.notes],
        }

    def trace(self) -> Any:
        """ArviZ's trace plot of the worst few quantities, under the exact densities."""
        from . import figures

        assert self.sampled is not None
        return figures.trace(self.sampled)

    def figures(self) -> dict[str, Any]:
        from . import figures

        of_draws = figures.of_draws(self.sampled) if self.sampled else {}
        return of_draws | (self.fit.figures() if self.fit else {})
