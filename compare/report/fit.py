"""The exact answer on its own, as text, as JSON and as a folder."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...analytic import Answer, adequacy, loo
from ...analytic.adequacy import FitTest
from ...analytic.leave_one_out import LeaveOneOut
from ...analytic.predictive import Predictive
from ...problem import InputError
from ...problem.checks import Array, require_flag, require_kind
from ..inputs.kinds import of_model, of_regression
from ..inputs.points import point_names
from . import record
from .document import Section, as_csv, as_text
from .folder import PathLike, as_path, write_folder
from .page import as_html
from .predictions import Predictions
from .stated import stated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ADEQUACY_GUIDE = (
    "These tests ask whether the model suits the data. That is a question apart from the verdict: "
    "a sampler can be right about a model that fits badly."
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The answer `exact`, ready to be printed, shown in a notebook or saved.

    A regression may add its predictions at the points `at`, which have those `weights`, and
    `with_loo` its leave-one-out score. `source` names the file of the data or of the model.
    """

    exact: Answer
    at: object = None
    weights: object = None
    with_loo: bool = False
    source: str = ""

    def __post_init__(self) -> None:
        require_kind(self.exact, Answer, "exact", "analytic.posterior(problem)")
        require_flag(self.with_loo, "with_loo")
        as_path(self.source, "source")
        if self.weights is not None and self.at is None:
            raise InputError("weights are those of new points, so give `at` too")
        if (self.at is not None or self.with_loo) and not of_regression(self.exact):
            raise InputError("only a regression has predictions and a leave-one-out score")

    @cached_property
    def loo(self) -> LeaveOneOut | None:
        return loo(self.exact) if self.with_loo and of_regression(self.exact) else None

    @cached_property
    def predictions(self) -> Predictions | None:
        if self.at is None or not of_regression(self.exact):
            return None
        new = self.exact.predict(self.at, self.weights)
        return Predictions(new, point_names(self.at, new.points), self.at)

    @property
    def predictive(self) -> Predictive | None:
        return self.predictions and self.predictions.new

    @cached_property
    def tests(self) -> tuple[FitTest, ...]:
        """The tests of the model against the data."""
        return adequacy(self.exact) if of_regression(self.exact) else ()

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The columns of summary.csv, with an entry for every unknown."""
        each = self.exact.each
        lower, upper = each.interval()
        return {"mean": each.mean, "sd": each.sd, "lower": lower, "upper": upper}

    def posterior_section(self, facts: list[str]) -> Section:
        """The table, over those of the answer's `facts` that are not told elsewhere."""
        exact = self.exact
        design = exact.problem.design if of_regression(exact) else None
        whose = design.formula if design else self.source if of_model(exact) else ""
        score = [f"Leave-one-out: {self.loo}"] if self.loo else []
        if score and of_regression(exact) and exact.learned:
            score.append("The prior was learned from all the rows, which flatters that score.")
        title = f"Exact posterior of {whose}" if whose else "Exact posterior"
        return Section(title, facts + score, exact.table())

    def later_sections(self) -> list[Section]:
        """The predictions, and the tests of the model against the data."""
        sections = [self.predictions.section()] if self.predictions else []
        if lines := [test.sentence for test in self.tests]:
            sections.append(Section("Does the model fit the data?", lines, None, _ADEQUACY_GUIDE))
        return sections

    def _sections(self) -> list[Section]:
        # A table's notes come as it is read. A model's come from its posterior.
        notes = self.exact.notes if of_model(self.exact) else ()
        remarks = [Section("Notes on the model", notes)] if notes else []
        return [self.posterior_section(self.exact.facts()), *remarks, *self.later_sections()]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def record(self) -> dict[str, Any]:
        """The contents of report.json."""
        predictions, new = self.predictions, self.predictive
        return record.of_answer(self.exact, self.columns) | {
            "predictive": predictions.record() if predictions else [],
            "loo": self.loo and {"elpd": self.loo.elpd, "se": self.loo.se},
            "model_fit": [test._asdict() for test in self.tests],
            "summary": {"term": self.exact.unknowns, **self.columns},
            "checked": stated(self.exact, self.source) | {"against": None},
            "notes": [*self.exact.notes, *(() if new is None else new.notes)],
        }

    def figures(self) -> "dict[str, Figure]":
        """Matplotlib figures, by the names of their files."""
        from .figures.fit_figures import of_fit

        return of_fit(self.exact)

    def prediction_files(self) -> dict[str, str]:
        return {"predictions.csv": self.predictions.csv()} if self.predictions else {}

    @property
    def inputs(self) -> list[PathLike]:
        """The files that this was made from, which saving it must not replace."""
        return [path for path in (self.source, self.at) if isinstance(path, str | os.PathLike)]

    def save(self, folder: PathLike) -> Path:
        """Write report.json, summary.csv, any predictions.csv and the figures into `folder`."""
        files = {"summary.csv": as_csv({"term": self.exact.unknowns, **self.columns})}
        files |= self.prediction_files()
        return write_folder(folder, self.record(), {**files, **self.figures()}, self.inputs)
