"""Predictions at new points: as a section, as a part of report.json, and as predictions.csv."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analytic.predictive import Predictive
from ...problem.checks import Array
from .document import Section, as_csv

_MOST_PRINTED = 100  # a longer list is no longer read on a screen
_FIRST = 10  # rows that are printed of such a list


@dataclass(frozen=True, eq=False)
class Predictions:
    """`new` at points that are called `names`, and that the user gave as `at`."""

    new: Predictive
    names: Sequence[str]
    at: object = None

    @property
    def line_alone(self) -> bool:
        return self.new.points.line_alone

    def section(self) -> Section:
        title = "Predictions, noise included"
        if self.line_alone:
            title = "Predictions of the line alone, noise left out"
        count = len(self.new)
        if count <= _MOST_PRINTED:
            return Section(title, self.new.notes, self.new.table("at", self.names))
        rest = f"... and {count - _FIRST:,} more, which --out or save() writes to predictions.csv."
        return Section(
            title, [rest, *self.new.notes], self.new[:_FIRST].table("at", self.names[:_FIRST])
        )

    @cached_property
    def _figures(self) -> dict[str, Array]:
        new, (lower, upper) = self.new, self.new.interval()
        moments = {"mean": new.mean, "variance": new.variance, "line_variance": new.line.variance}
        return moments | {"lower": lower, "upper": upper}

    def record(self) -> list[dict[str, object]]:
        """An entry for each point."""
        keys = "at", *self._figures
        rows = zip(self.names, *(column.tolist() for column in self._figures.values()), strict=True)
        return [dict(zip(keys, row, strict=True), line_alone=self.line_alone) for row in rows]

    def csv(self) -> str:
        """The input's columns, and then ours. One of the input's yields its name to ours."""
        figures = self._figures
        ours = {
            "mean": figures["mean"],
            "sd": np.sqrt(figures["variance"]),
            "lower": figures["lower"],
            "upper": figures["upper"],
            "line_sd": np.sqrt(figures["line_variance"]),
            "predicts": ["the line alone" if self.line_alone else "a new y"] * len(self.new),
        }
        theirs = {}
        for name, cells in self._given():
            while name in ours or name in theirs:
                name += " (input)"
            theirs[name] = cells
        return as_csv(theirs | ours)

    def _given(self) -> list[tuple[str, Iterable[object]]]:
        """The columns of `at`, with each cell as it was typed."""
        problem, count = self.new.problem, len(self.new)
        if self.at is None:
            return [("at", self.names)]
        if problem.design is None or isinstance(self.at, np.ndarray | list | tuple):
            return list(zip(problem.names, self.new.points.X.T, strict=True))
        from ...problem.tables import read_cells

        table = read_cells(self.at, wanted=list(problem.design.variables), text=True)
        columns = []
        for name, column in table.frame.items():
            cells = column.tolist()[-count:]  # a row of units, under the header, is no point
            if table.decimal == "," and not any(c and np.isnan(table.number(c)) for c in cells):
                cells = [cell.replace(",", ".") for cell in cells]
            columns.append((str(name), cells))
        return columns
