"""The report on a comparison, whatever was compared."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...analytic import Answer
from ...analytic.text import Table
from ...problem import InputError
from ...problem.checks import Array
from ..diagnosis.mistake import Mistake
from ..evidence.density import DensityTest
from ..evidence.draw_test import DrawTest
from ..evidence.sampled import Sampled
from ..inputs.kinds import of_model
from .beside import Beside
from .captions import OF_DRAWS, OF_FINDING, OF_FIT
from .document import Section, as_csv, as_text
from .fit import Fit
from .folder import PathLike, png, write_folder
from .page import as_html, as_page
from .predictions import Predictions
from .stated import model_in_words, stated

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from xarray import DataTree

_JUDGES_THE_SAMPLER = (
    "This judges the sampler, since the exact answer was read from the model itself. Check below "
    "that it is the model you meant."
)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """`verdict` is "agree", "disagree" or "inconclusive", for `reason`, after so many `runs`.

    On "disagree", `mistake` has a `kind` and a `sentence`. `subject` says in words what was held
    against the answer `exact`: the draws in `sampled`, a model's `density`, or a `derivation`,
    which is a table of a user's own figures. `at` holds new points, whose predictive is shown.
    `draws` is the DataTree, if we drew it. `source` names the file of the data or of the model.
    """

    verdict: str
    reason: str
    mistake: Mistake | None
    notes: tuple[str, ...]
    exact: Answer
    subject: str = ""
    sampled: Sampled | None = None
    density: DensityTest | None = None
    derivation: Table | None = None
    at: object = None
    draws: "DataTree | None" = None
    runs: int = 1
    source: str = ""

    @cached_property
    def fit(self) -> Fit:
        """The exact side on its own."""
        return Fit(self.exact, self.at, source=self.source)

    @cached_property
    def _beside(self) -> Beside | None:
        return self.sampled and Beside(self.sampled)

    @property
    def test(self) -> DrawTest | None:
        return self.sampled and self.sampled.test

    @property
    def p_value(self) -> float:
        return 1.0 if self.test is None else self.test.p_value

    @property
    def divergences(self) -> int | None:
        return self.sampled and self.sampled.draws.divergences

    @property
    def labels(self) -> list[str]:
        return self.sampled.labels if self.sampled else list(self.exact.unknowns)

    @property
    def columns(self) -> dict[str, Array]:
        """The columns of summary.csv, with an entry for each of `labels`."""
        if self._beside:
            return self._beside.columns
        return {"exact_mean": self.exact.each.mean, "exact_sd": self.exact.each.sd}

    @property
    def summary(self) -> "DataFrame":
        """A pandas table of the exact moments, beside the draws' figures as ArviZ names them."""
        import pandas as pd

        return pd.DataFrame(self.columns, index=pd.Index(self.labels, name="term"))

    @property
    def checked(self) -> dict[str, str | None]:
        """In words: the `model`, the `data`, the `priors`, and what was held `against` them."""
        against = self.subject or "a model's log density"
        if self.sampled:
            shape = "{} × {:,} draws".format(*self.sampled.values.shape[:2])
            if self.draws is not None and not of_model(self.exact):
                shape += " of conjugacy's own PyMC model (the twin)"
            against = f"{shape} from {self.subject}" if self.subject else shape
        return stated(self.exact, self.source) | {"against": against}

    def _heading(self) -> Section:
        mistake = (
            [f"Mistake ({self.mistake.kind}): {self.mistake.sentence}"] if self.mistake else []
        )
        scope = [_JUDGES_THE_SAMPLER] if self.sampled and of_model(self.exact) else []
        return Section(f"Verdict: {self.verdict}", [self.reason, *mistake, *self.notes, *scope])

    def _checked_section(self) -> Section:
        titles = {"model": "Model", "data": "Data", "priors": "Priors", "against": "Checked"}
        lines = {key: f"{titles[key]}: {words}" for key, words in self.checked.items() if words}
        notes = [f"Note: {note}" for note in self.exact.notes]
        if not of_model(self.exact):
            return Section("What was checked", [*lines.values(), *notes])
        model = model_in_words(self.exact.problem)
        return Section("What was checked", [lines["model"], *model, lines["against"], *notes])

    def _main_section(self) -> Section:
        if self.derivation:
            return Section("Your figures beside the exact ones", (), self.derivation)
        # A model's facts open with its likelihoods, which stand under "What was checked" here.
        told = len(self.exact.problem.likelihoods) if of_model(self.exact) else 0
        facts = self.exact.facts()[told:]
        if self._beside is None:
            return self.fit.posterior_section(facts)
        return self._beside.section(self.runs, len(self.fit.predictive or ()), facts)

    def table(self) -> Table:
        """The main table, as rows of text under a header."""
        return self._main_section().table or []

    def sections(self) -> list[Section]:
        """The verdict, what was checked, the main table, and what there is to say of the model."""
        later = [] if self.derivation else self.fit.later_sections()
        return [self._heading(), self._checked_section(), self._main_section(), *later]

    def __repr__(self) -> str:
        heading, checked, *rest = self.sections()
        # Whoever prints a report has just stated the problem, unless it was read from a model.
        return as_text([heading, checked, *rest] if of_model(self.exact) else [heading, *rest])

    def _repr_html_(self) -> str:
        return as_html(self.sections(), self.verdict)

    def _page(self, images: dict[str, bytes]) -> str:
        """A missed tail comes right after the verdict, and each other figure after its subject."""
        heading, checked, main, *later = self.sections()

        def shown(captions: dict[str, tuple[str, str]]) -> list[Section]:
            return [
                Section(title, guide=guide, picture=images[name])
                for name, (title, guide) in captions.items()
                if name in images
            ]

        of_sampler = [heading, *shown(OF_FINDING), checked, main, *shown(OF_DRAWS)]
        return as_page([*of_sampler, *later, *shown(OF_FIT)], self.verdict)

    def record(self) -> dict[str, Any]:
        """The contents of report.json."""
        record, test, beside = self.fit.record(), self.test, self._beside
        new = self.sampled and self.sampled.draws.predicted
        if self.at is None and new:
            record["predictive"] = Predictions(new.exact, new.names).record()
        chains, length = self.sampled.values.shape[:2] if self.sampled else (None, None)
        header, *rows = self.derivation or [[]]
        return record | {
            "verdict": self.verdict,
            "reason": self.reason,
            "mistake": self.mistake and asdict(self.mistake),
            "runs": self.runs,
            "checked": self.checked,
            "p_value": test and test.p_value,
            "bounds": test and test.bounds,
            "kl": test and test.kl,
            "kl_floor": test and test.kl_floor,
            "ess_min": beside and beside.least_ess,
            "r_hat_max": beside and beside.largest_r_hat,
            "summary": {"term": self.labels, **self.columns},
            "chains": chains,
            "draws": length,
            "divergences": self.divergences,
            "approximation": self.sampled and self.sampled.draws.approximation,
            "density_residual": self.density and self.density.spread,
            "derivation": [dict(zip(header, row, strict=True)) for row in rows] or None,
            "notes": [*record["notes"], *self.notes],
        }

    def trace(self) -> "Figure":
        """The chains of a few scales and of the worst quantities, beside their densities."""
        from .figures.draw_figures import trace

        if self.sampled is None or not self.sampled.values.size:
            raise InputError("this report has no draws to trace")
        return trace(self.sampled)

    def figures(self) -> "dict[str, Figure]":
        """Matplotlib figures, by the names of their files."""
        if self.derivation:
            return {}
        from .figures.draw_figures import of_draws
        from .figures.fit_figures import of_fit

        drawn = of_draws(self._beside) if self._beside else {}
        return drawn | of_fit(self.exact, self.sampled if drawn else None)

    def save(self, folder: PathLike) -> Path:
        """Write report.html, report.json, the tables and the figures, and any draws of our own."""
        images = {name: png(figure) for name, figure in self.figures().items()}
        files = {
            "report.html": self._page(images),
            "summary.csv": as_csv({"term": self.labels, **self.columns}),
            **self.fit.prediction_files(),
            **images,
            **({} if self.draws is None else {"draws.nc": self.draws}),
        }
        paths = self.sampled.draws.paths if self.sampled else ()
        return write_folder(folder, self.record(), files, [*self.fit.inputs, *paths])
