"""A user's model, matched to the unknowns of an exact answer, and the test of its density."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ...analytic import Answer
from ...problem import Regression
from ...problem.checks import EPS, FLOAT32, Array, Indices, Mask
from ..inputs.matching import Match
from ..inputs.matching.matched import Reading, Tensor
from ..inputs.matching.scales import keys_for
from .density import Rounding, shows_float32
from .density_points import Places, are_sds, places
from .density_verdict import ModelTest

if TYPE_CHECKING:
    from ...models.probe import Density, Probe

_ROWS_INSPECTED = 100  # float32 shows in nearly every number that has passed through it


@dataclass(frozen=True, eq=False)
class MatchedModel:
    """The model in `probe`, as a density of the unknowns that are `kept`.

    `match` holds positions among the model's elements. It may have found more than are kept.
    """

    exact: Answer
    probe: "Probe"
    match: Match
    kept: Mask

    @cached_property
    def places(self) -> Places:
        return places(self.exact, self.kept)

    @cached_property
    def free(self) -> Mask:
        """Which of the kept unknowns vary, unlike a pruned coefficient."""
        return np.ptp(self.places.values[self.places.drawn], axis=0) > 0

    @cached_property
    def _density(self) -> "Density":
        from ...models.probe import Density

        in_theta, positive = self.exact.in_theta[self.kept], are_sds(self.exact)[self.kept]
        chosen = np.flatnonzero(self.kept[self.match.kept])[self.free]

        def convert(raw: Tensor, library: ModuleType) -> Tensor:
            return self.match.convert(raw, library)[chosen]

        return Density(
            self.probe, self.match.raw, convert, positive[self.free], in_theta[self.free]
        )

    def at(self, values: Array) -> tuple[Array, Array]:
        """The points reached near `values`, and the log density there; NaN if out of reach."""
        widths, reached = self.places.values[self.places.drawn].std(axis=0), values.copy()
        reached[:, self.free], lp = self._density.at(values[:, self.free], widths[self.free])
        return reached, lp

    def test(self, roles: Indices | None = None) -> ModelTest:
        """The test at `places`. With `roles`, the model's unknown k is taken for our `roles[k]`."""
        roles = np.arange(self.kept.sum()) if roles is None else roles
        reached, lp = self.at(self.places.values[:, roles])
        where = self.places._replace(values=reached[:, roles.argsort()])
        proved = self._density.proved_gaussian
        return ModelTest(self.exact, self.kept, where, lp, self._rounding, proved)

    def without_effects(self) -> "MatchedModel":
        """The same with all that is optional integrated out, on both sides."""
        return replace(self, kept=self.kept & ~self.exact.optional)

    def with_other_guesses(self) -> Iterator["MatchedModel"]:
        """A scale that was found by a customary name, such as tau, may be no sd after all."""
        for index, part in enumerate(self.match.parts):
            source = self.match.sources[self.match.slices[part.name].start]
            for key, power in keys_for(part.name).items() if part.guessed else ():
                if power != 1:
                    parts, reading = list(self.match.parts), f"{source} was taken for {key}."
                    parts[index] = part._replace(readings=(Reading(reading, power),))
                    yield replace(self, match=replace(self.match, parts=tuple(parts)))

    def best_reading(self) -> "MatchedModel":
        """Of the forms that hand-named effects may have, the one that suits the density best."""
        from ...models.probe import CannotJudge

        draws = self.places.values[:6]  # enough: a wrong form is off by many nats at each
        exact_lp = self.exact.only(self.kept).log_density(draws)

        def misfit(match: Match) -> float:
            other = replace(self, match=match)
            try:
                spread = float(np.std(other.at(draws)[1] - exact_lp))
            except CannotJudge:
                return np.inf
            return spread if np.isfinite(spread) else np.inf

        with np.errstate(invalid="ignore"):
            return replace(self, match=self.match.best(misfit, at_once=1))

    @property
    def _rounding(self) -> Rounding:
        """float32 where the model or the problem shows some, a few times over, else float64."""
        problem, numbers = self.exact.problem, self.probe.constants
        if isinstance(problem, Regression) and problem.source is not None:
            rows = problem.data(most=_ROWS_INSPECTED)
            numbers = [*numbers, rows.X, rows.y, rows.row_weights, problem.term_prior.sd]
        return Rounding(4 * FLOAT32 if any(map(shows_float32, numbers)) else EPS)
