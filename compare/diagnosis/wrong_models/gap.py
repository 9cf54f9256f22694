"""The gap between a user's log density and the exact one, and the parameters read off it.

Most mistakes with a parameter add a multiple of some known function to the log density. A prior
mean that is off by d, say, adds d·(w − μ₀)/sd². Least squares then finds the multiple.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....problem import Regression
from ....problem.checks import Array, Indices, Mask
from ...evidence.density import DensityTest
from .log_density import DensityAt

ROUNDING = 1e-6
"""A parameter that is off by a smaller share has passed through float32, which is no mistake."""

CLEAR = 10
"""Tolerances. A smaller gap has too little shape to tell its cause."""

POINTS_A_PARAMETER = 3
"""With fewer, free parameters could fit a gap of another shape."""


@dataclass(frozen=True, eq=False)
class Gap:
    """The residual of a failed `test` of a regression's density, `at` that test's points."""

    test: DensityTest

    @property
    def problem(self) -> Regression:
        return self.test.exact.problem

    @cached_property
    def at(self) -> DensityAt:
        return DensityAt(self.test.exact, self.test.kept, self.test.values)

    def multiples(self, features: Array) -> tuple[Array, Array]:
        """`regress`, at all the points, and apart from what the gap is allowed to hold."""
        test = self.test
        return regress(test.varying(np.atleast_2d(features)), test.residual, test.tolerance)

    def line(self, unknowns: Indices) -> Mask:
        """The points along those `unknowns`: the first, and those moved from it along one.

        Draws have no such points, so all of them stand in.
        """
        places = self.test.places
        first = np.arange(len(places.along)) == 0
        return places.drawn if places.drawn.all() else first | np.isin(places.along, unknowns)

    def is_made_of(self, features: Array, points: Mask) -> bool:
        """Whether at `points` the gap is a constant plus multiples of the rows of `features`."""
        gap, tolerance = self.test.residual[points], self.test.tolerance[points]
        design = np.vstack([np.ones(len(points)), features])[:, points]
        return bool((abs(gap - regress(design, gap, tolerance)[0] @ design) <= tolerance).all())

    def varies(self, points: Mask) -> bool:
        gap, tolerance = self.test.residual[points], self.test.tolerance[points]
        return bool((abs(gap - gap[0]) > tolerance + tolerance[0]).any())


def regress(features: Array, gap: Array, tolerance: Array) -> tuple[Array, Array]:
    """The multiples of `features` (feature, point) that add up to `gap`, and their errors.

    The errors are worst cases, if each point is off by up to five times what the fit leaves.
    """
    design = features / tolerance
    lengths = np.maximum(np.linalg.norm(design, axis=1), 1e-300)
    if not np.isfinite(lengths).all():
        return lengths * np.nan, lengths * np.nan
    inverse = np.linalg.pinv(design / lengths[:, None]) / lengths
    slopes = gap / tolerance @ inverse
    left = abs(gap / tolerance - slopes @ design).max()
    return slopes, min(5 * left, 1) * abs(inverse).sum(axis=0) + 1e-12 * abs(slopes)


@np.vectorize
def sure_digits(value: float, edge: float) -> float:
    """`value` in the fewest digits that stay within its error bar, which ends at `edge`."""
    rounded = [float(f"{value:.{digits}g}") for digits in range(1, 7)]
    return next((r for r in rounded if abs(r - value) <= abs(edge - value) < np.inf), rounded[-1])
