"""The test of a derivation: each figure against the exact one, to the digits that it was given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analytic import Answer
from ...analytic.predictive import Predictive
from ...problem.checks import Array
from ..inputs.working import COV, MEAN, NEW_MEAN, NEW_VARIANCE, STEPS, Working
from .equations import Steps, Terms
from .verdict import AGREE, DISAGREE, INCONCLUSIVE, Judgement

_COARSE = 0.25
"""Figures whose rounding is over this share of their size could hide any slip."""

_BUILDS_ON = {MEAN: COV, NEW_MEAN: MEAN, NEW_VARIANCE: COV}


@dataclass(frozen=True, eq=False)
class Key:
    """The right figures: those of `exact`, and of its predictive `new` if there is one."""

    exact: Answer
    new: Predictive | None = None

    @cached_property
    def terms(self) -> Terms | None:
        return Terms.of(self.exact.problem, None if self.new is None else self.new.points)

    @cached_property
    def right(self) -> Steps:
        steps = {COV: self.exact.cov, MEAN: self.exact.mean}
        if self.new is None:
            return steps
        return steps | {NEW_MEAN: self.new.mean, NEW_VARIANCE: self.new.variance}

    @cached_property
    def sizes(self) -> Steps:
        """What an error in each figure is small or large beside."""
        sd = self.exact.sd
        sizes = {COV: np.outer(sd, sd), MEAN: np.maximum(np.abs(self.exact.mean), sd)}
        if self.new is None:
            return sizes
        new = np.maximum(np.abs(self.new.mean), self.new.sd)
        return sizes | {NEW_MEAN: new, NEW_VARIANCE: self.new.variance}

    @cached_property
    def condition(self) -> float:
        """How far a plain inverse magnifies rounding, whatever the coefficients' units."""
        free = self.exact.sd > 0
        correlation = (self.right[COV][free][:, free]) / self.sizes[COV][free][:, free]
        return float(np.linalg.cond(correlation)) if free.any() else 1.0


@dataclass(frozen=True, eq=False)
class DerivationTest:
    """Someone's `working` against the `key`."""

    key: Key
    working: Working

    @cached_property
    def steps(self) -> list[str]:
        return [step for step in STEPS if step in self.working]

    @cached_property
    def _tolerances(self) -> dict[str, tuple[Array, Array]]:
        """The rounding, and the likely one, with what floating point and our integral may add."""
        found = {}
        for step, figures in self.working.items():
            # Sums over the rows and a plain inverse lose up to a hundred roundings between them.
            share = max(100 * figures.epsilon * self.key.condition, 1e-10, 3 * self.key.exact.error)
            arithmetic = share * np.maximum(self.key.sizes[step], np.abs(figures.values))
            found[step] = figures.rounding + arithmetic, figures.likely + arithmetic
        return found

    def tolerance(self, step: str, *, likely: bool = False) -> Array:
        return self._tolerances[step][likely]

    def misses(self, step: str, values: Array, *, likely: bool = False) -> Array:
        """How far each given figure is from `values`, in tolerances; infinite from a NaN."""
        gap = np.abs(self.working[step].values - values) / self.tolerance(step, likely=likely)
        return np.fmin(gap, np.inf)

    def matches(self, step: str, values: Array, *, likely: bool = False) -> bool:
        return bool(self.misses(step, values, likely=likely).max(initial=0) <= 1)

    @cached_property
    def errors(self) -> Steps:
        """How far each given figure is from the right one, in tolerances."""
        return {step: self.misses(step, self.key.right[step]) for step in self.steps}

    @cached_property
    def likely_errors(self) -> Steps:
        """The same in the finer tolerances that hold if zeros at the end were dropped."""
        return {step: self.misses(step, self.key.right[step], likely=True) for step in self.steps}

    @cached_property
    def _right(self) -> list[str]:
        return [step for step in self.steps if self.errors[step].max(initial=0) <= 1]

    def _carried(self, step: str) -> tuple[Array, Array] | None:
        """`step` worked rightly from the given step before it, and what rounding that may add."""
        terms, before = self.key.terms, _BUILDS_ON.get(step)
        if terms is None or before is None or before not in self.working:
            return None
        values, rounding = self.working[before].values, self.tolerance(before)
        if step == MEAN:
            return values @ terms.bracket, rounding @ np.abs(terms.bracket)
        assert terms.points is not None
        X = np.abs(terms.points.X)
        if step == NEW_MEAN:
            return terms.steps(mean=values)[step], X @ rounding
        return terms.steps(cov=values)[step], np.vecdot(X @ rounding, X)

    def from_rounded(self, step: str) -> bool:
        """Whether `step` is what the given step before it yields, taken just as it is written."""
        return (carried := self._carried(step)) is not None and self.matches(step, carried[0])

    def follows(self, step: str) -> str | None:
        """The step that is off and that `step` follows from, before or after it was rounded."""
        if _BUILDS_ON.get(step) not in self.off or (carried := self._carried(step)) is None:
            return None
        gap = np.abs(self.working[step].values - carried[0])
        return _BUILDS_ON[step] if (gap <= self.tolerance(step) + carried[1]).all() else None

    @cached_property
    def rounded_early(self) -> list[str]:
        """The steps that are off only because a right step before them was rounded."""
        found = []
        for step in (step for step in self.steps if step not in self._right):
            if _BUILDS_ON.get(step) in self._right + found and self.from_rounded(step):
                found.append(step)
        return found

    @cached_property
    def off(self) -> list[str]:
        return [step for step in self.steps if step not in self._right + self.rounded_early]

    @cached_property
    def coarse(self) -> list[str]:
        """The steps that have too few digits, or that were worked from too few."""

        def too_coarse(step: str) -> bool:
            figures, size = self.working[step], self.key.sizes[step]
            error = np.maximum(figures.likely, np.abs(figures.values - self.key.right[step]))
            return bool(((error > _COARSE * size) & (size > 0)).any())

        return [step for step in self.steps if too_coarse(step)]


def numbered(steps: list[str]) -> str:
    """Such as "(4), (5) and (8)"."""
    *first, last = (step.split()[0] for step in steps)
    return f"{', '.join(first)} and {last}" if first else last


def are(steps: list[str]) -> str:
    return f"{numbered(steps)} {'is' if len(steps) == 1 else 'are'}"


def judge_derivation(test: DerivationTest) -> Judgement:
    notes = ()
    if test.key.terms is None and test.key.exact.in_theta.any():
        notes = ("The exact answer is no Gaussian here, so only its moments are compared.",)
    if test.off:
        sound = [step for step in test.steps if step not in test.off]
        right = f", and {are(sound)} right" if sound else ""
        return Judgement(DISAGREE, f"Your {are(test.off)} off{right}.", notes)
    if test.coarse:
        reason = f"Your {are(test.coarse)} rounded too far to tell. Keep four digits throughout."
        return Judgement(INCONCLUSIVE, reason, notes)
    if test.rounded_early:
        notes += (f"Your {are(test.rounded_early)} worked from rounded figures, so less exact.",)
    return Judgement(AGREE, f"Your {are(test.steps)} right to the digits given.", notes)
