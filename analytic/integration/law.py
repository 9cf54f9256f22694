"""The law of θ that an integral has found."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...problem import InputError
from ...problem.checks import Array, frozen, listing
from ..caching import cached_property
from ..marginals import Marginals
from ..tails import Tails
from .curves import Curve, Tabulated, from_points
from .integrand import Integrand, or_nothing
from .peaks import climb
from .proposal import Blend, Part
from .rule import Rule
from .survey import Survey

_CLIPPED = 2e-4  # the mass that rejection may misplace: 64,000 draws cannot show so little
_UNCOVERED = np.log(100)  # where the density is so far above the proposal, no node stands for it


@dataclass(frozen=True, eq=False)
class Integrated:
    """A `Law`. θ's own distribution comes from the whole `rule`; `nodes` are a few of its nodes.

    `survey` is of `integrand` itself or, if that is dear, of a stand-in for it.
    """

    integrand: Integrand
    survey: Survey
    rule: Rule
    nodes: Array
    weights: Array
    error: float
    df = np.inf

    @property
    def log_evidence(self) -> float:
        return self.rule.log_evidence

    @property
    def tails(self) -> Tails:
        return self.survey.tails

    def values(self, theta: Array) -> Array:
        return self.integrand.values(theta)

    def theta_of(self, values: Array) -> Array:
        return self.integrand.theta_of(values)

    def logpdf(self, theta: Array) -> Array:
        return self.integrand.at(theta) - self.integrand.log_jacobian(theta) - self.log_evidence

    def scores(self, theta: Array) -> Array:
        return self.rule.scores(theta)

    @cached_property
    def marginals(self) -> Marginals:
        weighted, exist = self.survey.weighted(self.rule), self.survey.moments
        values, (mean, variance) = weighted.mean, weighted.moments()
        constant = np.ptp(values, axis=0) == 0  # as a correlation matrix's diagonal is
        mean[constant], variance[constant] = values[0, constant], 0
        lacking = np.where((values >= 0).all(axis=0), np.inf, np.nan)
        moments = [np.where(exist > 0, mean, lacking), np.where(exist > 1, variance, np.inf)]
        curves = tuple(self._curve(index, column) for index, column in enumerate(values.T))
        return Tabulated(np.array(moments), curves)

    def _curve(self, index: int, at_nodes: Array) -> Curve:
        if (axis := self.survey.axes[index]) < 0:
            return from_points(at_nodes, self.rule.weights)
        curve = self.rule.curves[axis]
        theta = np.tile(self.survey.peaks.theta[0], (len(curve.x), 1))
        theta[:, axis] = curve.x
        return curve.through(self.survey.values(theta)[:, index])

    @cached_property
    def score_products(self) -> tuple[Array, Array]:
        z, weights = self.scores(self.rule.nodes).clip(-8, 8), self.rule.weights
        mean, square = z.T * weights @ z, (z**2).T * weights @ z**2
        np.fill_diagonal(mean, 1)
        np.fill_diagonal(square, 3)
        return frozen(mean), frozen(np.sqrt(square - mean**2))

    def _log_ratio(self, integrand: Integrand, theta: Array, heights: Array | None = None) -> Array:
        """The log of the posterior density over the proposal's."""
        heights = or_nothing(integrand.at(theta)) if heights is None else heights
        with np.errstate(all="ignore"):
            return or_nothing(heights - self.log_evidence - self.rule.proposal.logpdf(theta))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """By rejection, under a bound that is learned from the proposals themselves."""
        theta, ratios, luck = np.empty((0, self.nodes.shape[1])), np.empty(0), np.empty(0)
        more, accepted = max(size * 3 // 2, 1000), np.empty(0, int)
        while len(accepted) < size:
            if len(theta) + more > 10**6 + 300 * size:
                raise InputError(
                    f"the posterior of {listing(self.integrand.labels)} is too irregular to draw "
                    "from; its moments and intervals still hold"
                )
            new = self.rule.proposal.draw(more, rng)
            theta, luck = np.r_[theta, new], np.r_[luck, rng.random(more)]
            ratios = np.r_[ratios, np.exp(self._log_ratio(self.survey.integrand, new))]
            accepted = np.flatnonzero(luck * _bound(ratios) < ratios)
            short = 1.1 * size / max(len(accepted), 1) - 1
            more = int(len(theta) * min(short, 3)) + 100
        return theta[accepted[:size]]

    @np.errstate(all="ignore")
    def unseen(self, theta: Array) -> float:
        """Integrates afresh around those of `theta` where the rule has no nodes to speak of."""
        integrand, d = self.integrand, self.integrand.dimension
        theta = np.unique(theta.reshape(-1, d), axis=0)
        theta = theta[np.isfinite(theta).all(axis=1)]
        if integrand.dear:  # only the few that lie furthest out, where draws would be rare
            distance = np.abs(self.scores(theta)).max(axis=1)
            theta = theta[[k for k in np.argsort(-distance)[:4] if distance[k] > 5]]
        else:  # so many show any part that holds a few thousandths of them
            theta = theta[:: 1 + len(theta) // 2000]
        heights = or_nothing(integrand.at(theta))
        strays = np.flatnonzero(self._log_ratio(integrand, theta, heights) > _UNCOVERED)
        if not len(strays):
            return 0.0
        highest = strays[np.argsort(-heights[strays])]
        starts = highest[:1] if integrand.dear else highest[:: 1 + len(highest) // 8]
        peaks = climb(integrand, theta[starts])
        parts = [Part.gaussian(*peak) for peak in zip(peaks.theta, peaks.root, strict=True)]
        if len(strays) > 2 * d:
            around = Part.gaussian(
                theta[strays].mean(axis=0),
                np.diag(theta[strays].std(axis=0) + 1e-3 * peaks.widths[0]),
            )
            parts.append(around.refitted(theta[strays], np.ones(len(strays))))
        blend = Blend(tuple(parts), np.full(len(parts), 1 / len(parts)))
        points = blend.draw(32 if integrand.dear else 4096, np.random.default_rng(0))
        heights = or_nothing(integrand.at(points))
        missed = self._log_ratio(integrand, points, heights) > _UNCOVERED
        masses = np.where(missed, heights - blend.logpdf(points), -np.inf) - self.log_evidence
        return float(np.exp(min(special.logsumexp(masses) - np.log(len(points)), 700)))


def _bound(ratios: Array) -> float:
    """The least of `ratios` above which they exceed it by only `_CLIPPED` of their sum."""
    falling = np.sort(ratios)[::-1]
    excess = falling.cumsum() - falling * np.arange(1, len(falling) + 1)
    return float(falling[np.searchsorted(excess, _CLIPPED * ratios.sum(), side="right") - 1])
