"""Naming the slip in a derivation. One that is carried into later steps is one mistake."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ...problem import InputError
from ...problem.checks import Array, Mask, cholesky
from ..evidence.derivation import DerivationTest, Key, are, judge_derivation, numbered
from ..evidence.equations import Steps
from ..evidence.verdict import DISAGREE
from ..inputs.working import COV, NEW_VARIANCE
from .mistake import UNEXPLAINED, Conclusion, Mistake, sentence_of
from .slips import Slip, dropped_rows, scalings, slips

_LAST_DIGIT = 2
"""Tolerances. A figure that is off by less may have been cut off, not rounded, and is no slip."""

_ODDS = 20
"""A slip that is picked from many must be so many times less likely than that to fit by chance."""

_SAME = 1e-9  # relative: two ways to work out one figure differ by no more
_NEAR = 2  # a rival is at most so many times as far from the right figures as those given
_MOST_WORK = 200_000  # rows × coefficients², up to which each row is tried as the one left out
_MOST_SCALED = 20  # coefficients, up to which multiples of the sds are tried
_FITTED_SLACK = 1.5  # a least-squares fit may miss one figure by more than the true value would


@dataclass(frozen=True, eq=False)
class Marker:
    """The slips that go with one `key`, worked out once for any number of derivations."""

    key: Key

    @cached_property
    def _slips(self) -> list[Slip]:
        if self.key.terms is None:
            return []
        with np.errstate(all="ignore"):
            return list(slips(self.key.exact.problem, self.key.terms))

    @cached_property
    def _stacked(self) -> Steps:
        """Each step's figures under all the `_slips`, which are along the first axis."""
        return {
            step: np.array([slip.steps[step] for slip in self._slips]).reshape(-1, *right.shape)
            for step, right in self.key.right.items()
        }

    def _matching(self, test: DerivationTest, step: str, *, likely: bool = False) -> Mask:
        """Which of the `_slips` give the figures of `step`."""
        misses = test.misses(step, self._stacked[step], likely=likely)
        return (misses <= 1).all(axis=tuple(range(1, misses.ndim)))

    @cached_property
    def _dropped_rows(self) -> list[Slip]:
        problem, terms = self.key.exact.problem, self.key.terms
        if terms is None or problem.source is None or problem.rows * terms.gram.size > _MOST_WORK:
            return []
        return list(dropped_rows(problem, terms))

    def conclude(self, test: DerivationTest) -> tuple[Conclusion, dict[str, str]]:
        """The verdict with its mistake, and for each step that is off, the step at fault."""
        verdict, reason, notes = judge_derivation(test)
        off = test.off
        if not off and (hidden := self._hidden_by_dropped_zeros(test)):
            verdict, reason, off = DISAGREE, f"Your {are(hidden)} off.", hidden
        if verdict != DISAGREE:
            return Conclusion(verdict, reason, None, notes), {}
        found, at_fault, left = [], {}, off
        while left:
            with np.errstate(all="ignore"):
                mistake, covered = self._first_mistake(test, left)
            for step in left[1:]:
                covered += [step] if step not in covered and test.follows(step) in covered else []
            at_fault |= dict.fromkeys(covered, left[0])
            if later := [step for step in left[1:] if step in covered]:
                verb = "follows" if len(later) == 1 else "follow"
                sentence = f"{mistake} Your {numbered(later)} {verb} from that."
                mistake = Mistake(mistake.kind, sentence, True, mistake.row)
            found.append(mistake)
            left = [step for step in left if step not in covered]
        if len(found) > 1:
            found = [Mistake(UNEXPLAINED, " ".join(map(str, found)), True)]
        return Conclusion(verdict, reason, found[0], notes), at_fault

    def _hidden_by_dropped_zeros(self, test: DerivationTest) -> list[str]:
        """A variance of 8 passes for 8.3, but beside a mean of 3.697 it is 8.000, and a slip.

        One zero proves nothing, since a figure that is only shorter has it one time in ten.
        """
        loose = []
        for step, figures in test.working.items():
            two_zeros = figures.rounding > 10.1 * figures.likely
            if two_zeros.any() and (test.likely_errors[step][two_zeros] > 1).any():
                loose.append(step)
        if not loose or test.rounded_early:
            return []
        fits = np.all([self._matching(test, step, likely=True) for step in test.steps], axis=0)
        return loose if fits.any() else []

    def _first_mistake(self, test: DerivationTest, left: list[str]) -> tuple[Mistake, list[str]]:
        """The mistake in the first of the steps `left`, and the steps that it accounts for."""
        first = left[0]
        if all(test.likely_errors[step].max() < _LAST_DIGIT for step in left):
            return _cut_off(first), list(left)
        fitting = list(compress(self._slips, self._matching(test, first)))
        if not any(_accounts_for(test, slip, test.steps) for slip in fitting):
            fitting += self._searched(test, first)
        if not fitting:
            near = [step for step in left if test.errors[step].max() < _LAST_DIGIT]
            return (_cut_off(first), near) if first in near else (_unnamed(test, first), [first])
        best = _best(test, fitting)
        covered = [step for step in left if step == first or _accounts_for(test, best[0], [step])]
        claims = list({slip.kind: slip.claim for slip in reversed(best)}.values())
        if len(claims) > 1:
            sentence = f"These digits cannot tell which slip it is: {'; or '.join(claims)}."
            return Mistake(UNEXPLAINED, sentence, True), covered
        if not self._singled_out(test, best[0], covered):
            sentence = f"These digits are too few to single out a slip, but perhaps {claims[0]}."
            return Mistake(UNEXPLAINED, sentence, True), covered
        return Mistake(best[0].kind, sentence_of(claims[0]), True, best[0].row), covered

    def _singled_out(self, test: DerivationTest, slip: Slip, steps: list[str]) -> bool:
        """Whether it is beyond chance that `slip` gives the figures of `steps`.

        The slips that stay as near to the right figures are its rivals. If they are many for the
        digits given, a slip that is not listed would land on one of them too.
        """
        if slip.fitted or slip.row is not None:  # `_searched` has weighed these
            return True
        own = [step for step in steps if not test.follows(step)] or steps
        likely = all(test.matches(step, slip.steps[step], likely=True) for step in own)
        odds = _odds(test, own, likely=likely)
        if not _accounts_for(test, slip, [step for step in test.steps if step not in test.off]):
            odds = odds[:-1]  # it would have spoilt a step that is right, so one figure is too few
        bearable = float(odds.prod()) / _ODDS  # the rivals that these figures could tell it from
        return bearable > len(self._slips) or bearable > self._rivals(test)

    def _rivals(self, test: DerivationTest) -> int:
        """How many distinct sets of wrong figures the `_slips` give, about as near as `test`'s."""
        moves, reach = [], []
        for step in test.steps:
            right, unit = self.key.right[step], test.tolerance(step, likely=True)
            moves.append(((self._stacked[step] - right) / unit).reshape(len(self._slips), -1))
            reach.append(test.likely_errors[step].ravel().clip(1))
        moves = np.hstack(moves)
        near = (abs(moves) <= _NEAR * np.hstack(reach)).all(axis=1) & (abs(moves) > 1).any(axis=1)
        return max(len(np.unique(moves[near].round(), axis=0)), 1)

    def _searched(self, test: DerivationTest, first: str) -> list[Slip]:
        """The slips with a free parameter that fit every step, and too well for chance."""
        terms = self.key.terms
        if terms is None or test.off[:1] != [first]:
            return []
        found = [slip for slip in self._dropped_rows if _fits(test, slip, 1)]
        if len(found) > 1 or _odds(test, test.steps).prod() < _ODDS * len(self._dropped_rows):
            found = []
        for each in (
            scalings(self.key.exact.problem, terms) if len(terms.xy) <= _MOST_SCALED else ()
        ):
            slip = _fitted(test, each)
            # What follows from the step before would fit whatever had made that step.
            own = [s for s in test.steps if not test.follows(s)]
            if _fits(test, slip, _FITTED_SLACK) and _odds(test, own)[:-1].prod() > _ODDS:
                found.append(slip)
        return found


def _cut_off(step: str) -> Mistake:
    sentence = f"Your {numbered([step])} is off in its last digit only: round, and only at the end."
    return Mistake(UNEXPLAINED, sentence, True)


def _odds(test: DerivationTest, steps: list[str], *, likely: bool = False) -> Array:
    """For each figure, the odds against landing on it by chance, in rising order.

    A figure that is k tolerances from the right one is one of about k. A free parameter can always
    be set to hit one figure, so it uses up the last.
    """
    misses = [(test.likely_errors if likely else test.errors)[step] for step in steps]
    once = [each[np.tri(len(each), dtype=bool).T] if each.ndim == 2 else each for each in misses]
    return np.sort(np.concatenate(once).clip(1))


def _fits(test: DerivationTest, slip: Slip, slack: float) -> bool:
    return all(test.misses(step, slip.steps[step]).max() <= slack for step in test.steps)


def _accounts_for(test: DerivationTest, slip: Slip, steps: Iterable[str]) -> bool:
    """Whether each of `steps` has the slip's figures, or comes from earlier ones that do."""
    slack = _FITTED_SLACK if slip.fitted else 1
    return all(
        test.misses(step, slip.steps[step]).max() <= slack
        or (test.from_rounded(step) and test.follows(step))
        for step in steps
    )


def _best(test: DerivationTest, fitting: list[Slip]) -> list[Slip]:
    """The slips that account for the most steps; of those, the plainest and closest."""

    def rank(slip: Slip) -> tuple[int, bool, bool]:
        steps = sum(_accounts_for(test, slip, [step]) for step in test.steps)
        close = all(test.matches(step, slip.steps[step], likely=True) for step in test.steps)
        return steps, slip.whole and not slip.fitted, close or slip.fitted

    if len(fitting) == 1:
        return fitting
    ranks = list(map(rank, fitting))
    best = [slip for slip, own in zip(fitting, ranks, strict=True) if own == max(ranks)]

    def same_figures(slip: Slip) -> bool:
        pairs = ((slip.steps[step], best[0].steps[step]) for step in test.steps)
        return all((abs(own - first) <= _SAME * abs(first)).all() for own, first in pairs)

    return [best[0], *(slip for slip in best[1:] if not same_figures(slip))]


def _fitted(test: DerivationTest, slip_at: Callable[[float], Slip]) -> Slip:
    """The multiple that fits best, by Gauss-Newton in its log from the best of a coarse grid."""

    def misfit(log_times: float, units: Steps) -> Array:
        steps = slip_at(np.exp(log_times)).steps
        gaps = [(steps[step] - test.working[step].values) / units[step] for step in test.steps]
        return np.nan_to_num(np.concatenate([gap.ravel() for gap in gaps]), nan=1e100)

    # In tolerances, a figure near 0 would outweigh the rest and lead the search astray at first.
    at: float = min(range(-6, 7), key=lambda each: np.linalg.norm(misfit(each, test.key.sizes)))
    for units in test.key.sizes, {step: test.tolerance(step) for step in test.steps}:
        for _ in range(6):
            here = misfit(at, units)
            slope = (misfit(at + 1e-6, units) - here) / 1e-6
            step = float(np.clip(np.nan_to_num(-(slope @ here) / (slope @ slope)), -1, 1))
            at += step
            if abs(step) < 1e-3:  # which squares with each step
                break
    return slip_at(np.exp(at))


def _unnamed(test: DerivationTest, step: str) -> Mistake:
    """An impossible figure, or else the one that is furthest off."""
    values, right = test.working[step].values, test.key.right[step]
    if step == COV:
        tolerance = test.tolerance(step)
        uneven = np.abs(values - values.T) > tolerance + tolerance.T
        try:
            rounding = np.diag(tolerance.sum(axis=1))
            cholesky(values if uneven.any() else (values + values.T) / 2 + rounding, "Σ_w")
        except InputError as error:
            return Mistake("not-a-covariance", f"Your {error}.", True)
    if step == NEW_VARIANCE and (values < 0).any():
        return Mistake("not-a-covariance", "Your (8) is negative, which no variance is.", True)
    worst = np.unravel_index(test.errors[step].argmax(), values.shape)
    entry = f"[{', '.join(map(str, worst))}]" if values.size > 1 else ""
    sentence = f"Your {step}{entry} is {values[worst]:.8g}, not {right[worst]:.8g}"
    return Mistake(UNEXPLAINED, f"{sentence}; no known slip gives that.", True)
