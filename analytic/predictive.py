"""A prediction: the distribution of a new y at each of some points."""

from dataclasses import dataclass, replace

import numpy as np

from ..problem import Regression
from ..problem.checks import Array, Indices, Seed
from ..problem.rows import Points
from .marginals import Marginals
from .mixed import NewRows
from .text import Table

LINE_ALONE = (
    "The rows have weights but the new points have none, so their noise is unknown and the "
    "prediction is of the line alone. Give the points their weights, or the columns that make them."
)


@dataclass(frozen=True, eq=False, repr=False)
class Predictive(Marginals):
    """Equations (6) to (8) at `points`, under the posterior of `problem`."""

    problem: Regression
    points: Points
    mixed: NewRows

    @property
    def line(self) -> "Predictive":
        """The same points without the noise: the distribution of x·w."""
        points = self.points._replace(weights=np.full(len(self), np.inf))
        return replace(self, points=points, mixed=self.mixed.line)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know: noise that is left out, and groups that were never seen."""
        notes = [LINE_ALONE] if self.points.line_alone and self.problem.factor.weighted else []
        for term, (codes, _) in zip(self.problem.groups, self.points.groups, strict=True):
            if count := np.count_nonzero(codes >= len(term.levels)):
                notes.append(
                    f"{count:,} of the {len(self):,} points name no {term.factor} that is in the "
                    "data, and so are predicted as new groups."
                )
        return tuple(dict.fromkeys(notes))

    def _first_rows(self) -> tuple[Table, list[str]]:
        table, lines = super()._first_rows()
        return table, [*lines, *self.notes]

    def sample(self, size: int = 1, seed: Seed = None) -> Array:
        """`size` joint draws of all the points, with shape (size, points)."""
        return self.mixed.sample(size, seed)

    def __len__(self) -> int:
        return len(self.mixed)

    def take(self, positions: Indices) -> "Predictive":
        return Predictive(self.problem, self.points.take(positions), self.mixed.take(positions))

    @property
    def mean(self) -> Array:
        return self.mixed.mean

    @property
    def variance(self) -> Array:
        return self.mixed.variance

    def at_score(self, score: float) -> Array:
        return self.mixed.at_score(score)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.mixed.interval(level)

    def _cdf(self, values: Array) -> Array:
        return self.mixed._cdf(values)

    def _logpdf(self, values: Array) -> Array:
        return self.mixed.logpdf_however_far(values)
