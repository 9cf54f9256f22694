"""What every kind of report offers."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..analytic.text import Table
from ..problem.checks import Array
from .document import Section, as_csv, as_html, as_page, as_text
from .draw_test import DrawTest
from .folder import png, write_folder
from .mistakes import Mistake

_CAPTIONS = {
    "errors.png": "Sampled minus exact, the worst first",
    "trace.png": "Traces, with the exact density over the sampled ones",
    "joint.png": "The draws under the exact ellipses",
    "rank.png": "Do the chains agree with each other?",
    "fit.png": "The exact fit",
    "residuals.png": "Residuals",
}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """`verdict` is "agree", "disagree" or "inconclusive", for `reason`, after so many `runs`.

    On "disagree", `mistake` has a `kind` and a `sentence`. `draws` is the DataTree, if we drew it.
    """

    verdict: str
    reason: str
    mistake: Mistake | None = None
    notes: tuple[str, ...] = ()
    runs: int = 1
    draws: Any = None
    inputs: Sequence[Path] = ()  # the files that the draws were read from

    @property
    def test(self) -> DrawTest | None:
        raise NotImplementedError

    @property
    def labels(self) -> list[str]:
        raise NotImplementedError

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The summary's columns, with an entry for each of `labels`."""
        raise NotImplementedError

    def table(self) -> Table:
        """The exact and the sampled figures side by side, as text."""
        raise NotImplementedError

    def figures(self) -> dict[str, Any]:
        """Matplotlib figures, by file name."""
        return {"trace.png": self.trace()}

    def trace(self) -> Any:
        raise NotImplementedError

    @property
    def is_final(self) -> bool:
        """Whether more draws could not change the verdict."""
        return False

    @property
    def p_value(self) -> float:
        return 1.0 if self.test is None else self.test.p_value

    @property
    def summary(self) -> Any:
        """A pandas table of the exact moments beside ArviZ's summary of the draws."""
        import pandas as pd

        return pd.DataFrame(self.columns, index=pd.Index(self.labels, name="term"))

    def extreme(self, column: str, pick: Any) -> float:
        values = self.columns.get(column, np.empty(0))
        return float(pick(values[~np.isnan(values)])) if (~np.isnan(values)).any() else np.nan

    def heading(self) -> Section:
        mistake = [f"Mistake ({self.mistake.kind}): {self.mistake}"] if self.mistake else []
        return Section(f"Verdict: {self.verdict}", [self.reason, *mistake, *self.notes])

    def sections(self) -> list[Section]:
        return [self.heading(), Section("Exact beside sampled", (), self.table())]

    def __repr__(self) -> str:
        return as_text(self.sections())

    def _repr_html_(self) -> str:
        return as_html(self.sections(), self.verdict)

    def record(self) -> dict[str, Any]:
        """What report.json holds."""
        test = self.test
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "mistake": self.mistake and asdict(self.mistake),
            "runs": self.runs,
            "p_value": test and test.p_value,
            "bounds": test and test.bounds,
            "kl": test and test.kl,
            "kl_floor": test and test.kl_floor,
            "ess_min": self.extreme("ess_bulk", np.min),
            "r_hat_max": self.extreme("r_hat", np.max),
            "summary": {"term": self.labels, **self.columns},
        }

    def summary_csv(self) -> str:
        return as_csv(self.labels, self.columns)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write report.json, report.html, summary.csv, the figures, and draws.nc if we sampled."""
        images = {name: png(figure) for name, figure in self.figures().items()}
        captioned = {_CAPTIONS[name]: image for name, image in images.items()}
        files = {
            "report.html": as_page(self.sections(), self.verdict, captioned),
            "summary.csv": self.summary_csv(),
            **images,
            **({} if self.draws is None else {"draws.nc": self.draws}),
        }
        return write_folder(folder, self.record(), files, self.inputs)
