"""From θ to the Gaussian of the coefficients, by the quickest way that keeps its digits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...problem import InputError, Regression
from ...problem.checks import Array, Mask, listing
from ...problem.factor import COLLINEAR
from ...problem.threads import threads_for
from .coordinates import Coordinates
from .elimination import Eliminated, by_rotations
from .gaussians import Gaussians
from .interpolation import interpolated
from .layout import Layout
from .reduction import Reduction
from .sums import Sums
from .terms import Terms

MOST_ROTATED = 30_000_000
"""The most entries that rotations take at one θ. With their copies they fill a gigabyte."""

_WORKING = 250_000  # entries of a working array over several θ, which then stays in the cache
_DEAR = 1e6  # nanoseconds for each θ, from which an integral's thousands of them take too long
_MANY = 100  # with fewer θ, factorising at each costs little more than interpolating
_BLENDED = 2_000_000  # entries at a time, so that many θ share each reading of the factors
_KEPT = 15_000_000  # entries of the dear factors at a few θ, such as a law's nodes: 120 MB
_SETS_KEPT = 2  # the integral tries the nodes that it keeps, and then others beside them


@dataclass(frozen=True, eq=False)
class Solver:
    """All that does not depend on θ. `sums` is None if that shortcut does not apply."""

    problem: Regression
    coordinates: Coordinates
    reduction: Reduction
    sums: Sums | None
    terms: Terms
    _kept: dict[bytes, list[tuple[slice, Gaussians]]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, coordinates: Coordinates, reduction: Reduction) -> "Solver":
        """Raises if one θ would need too much memory."""
        problem, layout = coordinates.problem, reduction.layout
        terms = Terms.of(coordinates, reduction.origin)
        solver = cls(problem, coordinates, reduction, Sums.of(reduction), terms)
        if solver.sums is None and solver._rotated_entries > MOST_ROTATED:
            factors = listing(grouping.name for grouping in layout.nested)
            raise InputError(
                f"{layout.size - layout.dense:,} effects of {factors} by {layout.dense:,} other "
                f"coefficients pass the limit of {MOST_ROTATED:,} numbers; drop terms or factors"
            )
        return solver

    @property
    def layout(self) -> Layout:
        return self.reduction.layout

    @cached_property
    def column_sizes(self) -> dict[str, float]:
        """For each sd but σ, the root mean square of what it multiplies in a weighted row."""
        problem = self.problem
        columns = {sd.name: problem.factor.R[:, sd.terms] for sd in problem.term_prior.learned}
        if pooled := problem.observed.pooled:
            for term, (_, Z) in zip(problem.groups, pooled.cells.groups, strict=True):
                columns |= dict(zip(term.sd_names, Z.T, strict=True))
        rows = max(problem.rows, 1)
        return {name: float(np.linalg.norm(each)) / rows**0.5 for name, each in columns.items()}

    def resolves(self, theta: Array) -> Mask:
        """Whether σ stands clear of the rounding error in what the other sds add to a row."""
        added = np.zeros(len(theta))
        for name, size in self.column_sizes.items():
            added += self.coordinates.sd(name, theta) * size
        return COLLINEAR * added < self.coordinates.sd("sigma", theta)

    @property
    def _rotated_entries(self) -> int:
        """The size of the matrix that rotations work on at one θ."""
        return (self.layout.size + self.layout.dense + 1) * (self.layout.dense + 1)

    @property
    def _entries(self) -> int:
        """The size of the largest array that one θ needs."""
        if self.sums is None:
            return self._rotated_entries
        return max(self.sums.entries, 2 * (self.layout.dense + 1) ** 2)

    @property
    def dear(self) -> bool:
        """Whether each θ takes a millisecond or more, by rough costs of each entry."""
        levels = 20 * self.sums.entries if self.sums else 100 * self._rotated_entries
        return levels + 12 * self.layout.dense**2 > _DEAR

    def at(self, theta: Array) -> Gaussians:
        """The Gaussian at each row of `theta`."""
        roots = self._roots(theta)
        return self._finished(theta, roots, self._eliminate(roots, len(theta)))

    def over(self, theta: Array, entries: int = 0) -> Iterator[tuple[slice, Gaussians]]:
        """`at` for a few rows at a time, for a job that needs so many `entries` at each θ."""
        with threads_for(_WORKING + self.layout.dense**2):
            for some in _batches(len(theta), max(self._entries, entries)):
                yield some, self.at(theta[some])

    def over_nodes(self, theta: Array, entries: int) -> Iterable[tuple[slice, Gaussians]]:
        """As `over`, for θ that will be asked for again. If dear and few, the last are kept."""
        if not (self.dear and self.layout.crossed) or len(theta) * self.layout.dense**2 > _KEPT:
            return self.over(theta, entries)
        if (kept := self._kept.get(key := theta.tobytes())) is None:
            kept = self._kept[key] = list(self.over(theta, _WORKING))  # one θ at a time
            for old in list(self._kept)[:-_SETS_KEPT]:
                self._kept.pop(old, None)
        return kept

    def over_draws(self, theta: Array, entries: int) -> Iterator[tuple[slice, Gaussians]]:
        """As `over`, for a job on one vector at each θ. Dear factors may be interpolated."""
        blended = None
        if self.dear and self.sums and self.layout.crossed and len(theta) >= _MANY:
            roots = self._roots(theta)
            if all(np.isfinite(root).all() for root in roots):
                blended = interpolated(lambda r: self._eliminate(r, 1), roots, self.layout.dense**2)
        if blended is None:
            yield from self.over(theta, entries)
            return
        for some in _batches(len(theta), entries, _BLENDED):
            yield some, self._finished(theta[some], self._roots(theta[some]), blended.part(some))

    def _roots(self, theta: Array) -> list[Array]:
        """Λ for each grouping: the Cholesky factor of a level's covariance, over σ."""
        roots, sigma = [], self.coordinates.sd("sigma", theta)
        for grouping in self.layout.groupings:
            root, start = np.zeros((1, grouping.width, grouping.width, len(theta))), 0
            for bracket in grouping.brackets:
                block = self.coordinates.root(self.problem.groups[bracket], theta)
                own = slice(start, start + block.shape[-1])
                root[0, own, own], start = np.moveaxis(block, 0, -1), own.stop
            roots.append(root / sigma)
        return roots

    def _eliminate(self, roots: list[Array], count: int) -> Eliminated:
        """By sums where they keep their digits, else by rotations, and NaN if neither can."""
        if not roots:
            bottom = np.broadcast_to(self.reduction.bottom, (count, *self.reduction.bottom.shape))
            return Eliminated.of(bottom[:, :0], bottom, np.zeros(count))
        if self.sums is None:
            return by_rotations(self.reduction, roots)
        eliminated, accurate = self.sums.eliminate(roots)
        lost = np.flatnonzero(~accurate)
        eliminated.terms[lost] = np.nan
        if self._rotated_entries <= MOST_ROTATED:
            for some in _batches(len(lost), self._rotated_entries):
                again = by_rotations(self.reduction, [root[..., lost[some]] for root in roots])
                for part, better in zip(eliminated.arrays, again.arrays, strict=True):
                    part[lost[some]] = better
        return eliminated

    def _finished(self, theta: Array, roots: list[Array], effects: Eliminated) -> Gaussians:
        sigma, fit = self.coordinates.sd("sigma", theta), self.terms.fit(effects.terms, theta)
        return Gaussians(self.reduction, self.terms, sigma, roots, effects, fit)


def _batches(count: int, entries: int, room: int = _WORKING) -> Iterator[slice]:
    """Slices of `count` points, as many at a time as fit in the `room` with their `entries`."""
    step = max(1, room // max(entries, 1))
    return (slice(start, start + step) for start in range(0, count, step))
