"""Coefficients, contrasts and predictions of a regression with several scales, mixed over θ."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...problem import InputError
from ...problem.checks import Array, Indices, frozen
from ...problem.rows import Membership
from ..caching import cached_property
from ..integration import integrate
from ..integration.law import Integrated
from ..mixed import NewRows
from ..mixture import Average
from ..protocols import Law
from .combinations import Combinations
from .gaussians import Gaussians
from .solver import Solver
from .tails import HeavyTails

_PAGE = 5_000_000  # nodes × quantities that are kept at a time: 80 MB of means and sds

# Up to these tilts, which are met about 4 and 7 sds out, a log density is within about 0.002.
_TILT_OF_NODES = 10.0  # less if they are few, since the tilt that they can show is then small too
_TILT_OF_RULE = 1e3
_MOST_INTEGRALS = 100  # each takes as long as the fit did
_POINTS_EACH = 300  # about as many as an integral takes where points are dear


class Page(NamedTuple):
    """The means and sds, at every node, of the quantities from `start` on."""

    start: int
    mean: Array
    sd: Array


@dataclass(frozen=True, eq=False, repr=False)
class Quantities(NewRows):
    """Each entry of `weights`·w, plus new groups' effects, plus noise of variance `noise`·σ².

    `new` is empty, or has an entry for each of the layout's groupings, whose Z is 0 where the
    group is not new. The last `Page` is kept, since an interval reads the same nodes many times.
    """

    solver: Solver
    tails: HeavyTails
    law: Law
    weights: csr_array
    noise: Array
    new: tuple[Membership, ...] = ()
    _page: list[Page] = field(default_factory=list, init=False)

    def __len__(self) -> int:
        return len(self.noise)

    def take(self, positions: Indices) -> "Quantities":
        new = tuple(Membership(codes[positions], Z[positions]) for codes, Z in self.new)
        some = replace(self, weights=self.weights[positions], noise=self.noise[positions], new=new)
        if page := self._whole_page:
            some._page.append(Page(0, page.mean[:, positions], page.sd[:, positions]))
        return some

    @property
    def _whole_page(self) -> Page | None:
        """The page that is kept, if it has all the quantities."""
        return next((page for page in self._page if page.mean.shape[1] == len(self)), None)

    @property
    def line(self) -> "Quantities":
        return replace(self, noise=np.zeros(len(self)))

    @cached_property
    def _combinations(self) -> Combinations:
        return Combinations(self.solver.layout, self.weights)

    def _new_loadings(self, given: Gaussians) -> list[tuple[Indices, Array]]:
        """For each factor, the new groups' codes, and the loadings on their u as (point, u, θ)."""
        return [
            (codes, np.einsum("pi,ijn->pjn", Z, root[0] * given.sigma))
            for (codes, Z), root in zip(self.new, given.roots, strict=False)
            if Z.any()
        ]

    def given(self, theta: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        if rows.indices(len(self)) != (0, len(self), 1):
            return self.take(np.arange(len(self))[rows]).given(theta)
        points = theta.reshape(int(np.prod(theta.shape[:-1])), theta.shape[-1])
        mean, variance = np.empty((2, len(points), len(self)))
        for some, given in self.solver.over_nodes(points, self._combinations.entries):
            total = self._combinations.variance(given) + self.noise[:, None] * given.sigma**2
            for _, loadings in self._new_loadings(given):
                total += (loadings**2).sum(axis=1)
            mean[some], variance[some] = self._combinations.mean(given).T, total.T
        shape = *theta.shape[:-1], len(self)
        return mean.reshape(shape), np.sqrt(variance, out=variance).reshape(shape)

    def components(self, rows: slice) -> tuple[Array, Array]:
        start, stop, _ = rows.indices(len(self))
        page = next(iter(self._page), None)
        if page is None or start < page.start or stop > page.start + page.mean.shape[1]:
            size = _PAGE // len(self.law.weights)
            first = 0 if len(self) <= size else start
            page = Page(first, *self.given(self.law.nodes, slice(first, max(stop, first + size))))
            self._page[:] = [page]
        within = slice(start - page.start, stop - page.start)
        return page.mean[:, within], page.sd[:, within]

    @cached_property
    def existing(self) -> Array:
        return self.tails.moments(self.weights, self.noise, self.new)

    @cached_property
    def mean(self) -> Array:
        """By a pass of its own, since the means of many effects cost far less than their sds."""
        mean, nodes, weights = np.zeros(len(self)), self.law.nodes, self.law.weights
        if page := self._whole_page:
            mean = weights @ page.mean
        else:
            entries = max(len(self), self.solver.layout.size)
            for some, given in self.solver.over_nodes(nodes, entries):
                mean += self._combinations.mean(given) @ weights[some]
        return frozen(np.where(self.existing > 0, mean, np.nan))

    @property
    def _most_tilt(self) -> float:
        return min(_TILT_OF_NODES, len(self.law.weights) / 30)

    def _far_logpdf(self, positions: Indices, values: Array) -> Array:
        """By the law's whole rule, and where that cannot follow either, by an integral each."""
        law, result = self.law, np.full(len(values), np.nan)
        assert isinstance(law, Integrated)  # no other has several nodes
        if not self.solver.dear or len(law.rule.nodes) < _POINTS_EACH * len(values):
            size = 1 + _PAGE // len(law.rule.nodes)
            for some in (slice(start, start + size) for start in range(0, len(values), size)):
                each = self.take(positions[some])._log_given(law.rule.nodes, values[some])
                log_mean, tilt = Average.of(each, law.rule.weights)
                result[some] = np.where(tilt < _TILT_OF_RULE, log_mean, np.nan)
        if len(left := np.flatnonzero(np.isnan(result))) > _MOST_INTEGRALS:
            raise InputError(
                f"{len(left):,} values lie so far from their predictions that each needs its own "
                f"integral, and the limit is {_MOST_INTEGRALS}; check their units, or take fewer"
            )
        for k in left:
            result[k] = self.take(positions[[k]])._by_own_integral(law, values[k])
        return result

    def _by_own_integral(self, law: Integrated, value: float) -> float:
        """log p(y, value) − log p(y), for the one quantity."""

        def log_joint(theta: Array) -> Array:
            total = law.integrand.log_joint(theta)
            usable = np.isfinite(total)
            total[usable] += self._log_given(theta[usable], value)[:, 0]
            return total

        best = (np.log(law.weights) + self._log_given(law.nodes, value)[:, 0]).argmax()
        starts = np.r_[law.integrand.starts, law.nodes[[best]]]
        with_it = replace(
            law.integrand, log_joint=log_joint, starts=starts, watched=None, enough=1e-3
        )
        return integrate(with_it).log_evidence - law.log_evidence

    def sample_given(self, theta: Array, rng: np.random.Generator) -> Array:
        draws, size = np.empty((len(theta), len(self))), self.solver.layout.size
        for some, given in self.solver.over_draws(theta, max(size, len(self))):
            count = len(given.sigma)
            total = self.weights @ given.colour(rng.standard_normal((count, size))).T
            for codes, loadings in self._new_loadings(given):
                labels, group = np.unique(codes, return_inverse=True)
                u = rng.standard_normal((len(labels), *loadings.shape[1:]))
                total += (loadings * u[group]).sum(axis=1)
            if self.noise.any():
                sd = np.sqrt(self.noise)[:, None] * given.sigma
                total += sd * rng.standard_normal(total.shape)
            draws[some] = total.T
        return draws
