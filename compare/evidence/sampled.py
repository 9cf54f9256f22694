"""Draws beside the exact answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analytic import Answer
from ...analytic.answer import Whitened
from ...analytic.marginals import Joined, Marginals
from ...problem import InputError
from ...problem.checks import EPS, Array, Mask
from ..inputs.draws import Draws
from .density_stored import rounding_of
from .draw_test import LEAST_DRAWS, DrawTest, draw_test

_MOST_PAIRED = 2000  # coefficients, whose correlations take their square in memory


@dataclass(frozen=True, eq=False)
class Sampled:
    """The quantities are the unknowns that the draws hold, and then any predictions."""

    exact: Answer
    draws: Draws

    @cached_property
    def labels(self) -> list[str]:
        unknowns, new = self.exact.unknowns, self.draws.predicted
        held = [unknowns[index] for index in np.flatnonzero(self.draws.kept)]
        if new is None:
            return held
        what = "line" if new.exact.points.line_alone else "y"
        return held + [f"{what} at {name}" for name in new.names]

    @cached_property
    def values(self) -> Array:
        """The draws of each quantity, with shape (chain, draw, quantity)."""
        values, new = self.draws.values, self.draws.predicted
        return np.concatenate([values, new.values], axis=-1) if new else values

    @cached_property
    def each(self) -> Marginals:
        """The exact distribution of each quantity."""
        kept, new = self.draws.kept, self.draws.predicted
        held = self.exact.each if kept.all() else self.exact.each.take(np.flatnonzero(kept))
        return Joined.of(held, new.exact) if new else held

    @cached_property
    def mean(self) -> Array:
        return self.values.mean(axis=(0, 1))

    @cached_property
    def sd(self) -> Array:
        return self.values.std(axis=(0, 1))

    @cached_property
    def in_theta(self) -> Mask:
        held = self.exact.in_theta[self.draws.kept]
        return np.r_[held, np.zeros(len(self.labels) - len(held), bool)]

    @cached_property
    def free(self) -> Mask:
        """The quantities that vary, unlike a pruned coefficient or an impossible hypothesis."""
        return self.each.variance > 0

    @cached_property
    def whitened(self) -> Whitened:
        with np.errstate(all="ignore"):
            whitened = self.exact.only(self.draws.kept).whiten(self.draws.values)
        if not whitened.values.shape[-1]:
            raise InputError("there is nothing to check: no coefficient is free and σ is known")
        return whitened

    @cached_property
    def scores(self) -> Array:
        """Each quantity on its own, mapped to what must be N(0, 1); NaN if it is not continuous."""
        return self.each.scores(self.values)

    @cached_property
    def scored(self) -> Mask:
        return ~np.isnan(self.scores[0, 0])

    @cached_property
    def test(self) -> DrawTest | None:
        """None if the chains are too short to test."""
        if self.values.shape[1] < LEAST_DRAWS:
            return None
        return draw_test(self.whitened, self.scores[..., self.scored], self.repeats)

    @property
    def repeats(self) -> float:
        """How often a draw occurs, on average over the draws, where no autocorrelation shows it.

        Pathfinder, importance sampling and nested sampling resample their draws in random order.
        """
        values = self.draws.values
        # Unequal weights tell the draws apart even if each is a simplex, and so sums to 1.
        sums = np.einsum("cdk,k", values, np.sqrt(2 + np.arange(values.shape[-1]))).ravel()
        if self.draws.approximation:
            counts = np.unique(sums, return_counts=True)[1]
        elif self.scored.any() and rounding_of(values) == EPS:  # or else ties come by chance
            # A chain that stays put is autocorrelated, and the commonest value may be a bound.
            moved = np.r_[True, sums[1:] != sums[:-1]]
            counts = np.unique(sums[moved], return_counts=True)[1]
            counts[counts.argmax()] = 1
        else:
            return 1.0
        return float(counts @ counts / counts.sum())

    @property
    def stuck(self) -> str | None:
        """A continuous quantity in which some chain never moves."""
        still = (np.ptp(self.values, axis=1) == 0).any(axis=0) & self.scored
        return self.labels[still.argmax()] if still.any() else None

    @cached_property
    def strays(self) -> list[str]:
        """The quantities that have one exact value, and whose draws leave it."""
        moved = (self.values != self.each.mean).any(axis=(0, 1)) & ~self.free
        return [self.labels[index] for index in np.flatnonzero(moved)]

    @cached_property
    def worst_first(self) -> list[int]:
        """The quantities' positions, ordered by how surely their means or sds are off."""
        scores = np.zeros(len(self.labels))
        if self.values.size and self.test is not None:
            mean, square = (self.test.families[name].score for name in ("mean", "square"))
            scores[self.scored] = np.maximum(abs(mean), abs(square))[self.test.whitened :]
        return np.argsort(-scores, kind="stable").tolist()

    @cached_property
    def paired(self) -> int:
        """How many of the first quantities have their correlations compared."""
        count = len(self.exact.names)
        whole = self.draws.kept.all() and count <= _MOST_PAIRED
        return count if whole and self.scored[:count].any() else 0

    @cached_property
    def correlations(self) -> tuple[Array, Array]:
        """The coefficients' correlation matrices: exact, and sampled."""
        w, sd = self.values[..., : self.paired].reshape(-1, self.paired), self.exact.sd
        with np.errstate(all="ignore"):
            return self.exact.cov / np.outer(sd, sd), np.atleast_2d(np.corrcoef(w.T))

    @cached_property
    def worst_pair(self) -> tuple[int, int] | None:
        """The two coefficients whose correlation is furthest off."""
        if self.test is None or self.paired < 2:
            return None
        exact, sampled = (np.arctanh(c.clip(-1 + 1e-15, 1 - 1e-15)) for c in self.correlations)
        gaps = np.nan_to_num(np.abs(np.triu(exact - sampled, 1)))
        first, second = np.unravel_index(gaps.argmax(), gaps.shape)
        return (int(first), int(second)) if gaps.any() else None
