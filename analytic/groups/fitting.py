"""From a regression with several scales to its conditional and the law of θ."""

import math
from functools import partial

import numpy as np

from ...problem import InputError, Known, Regression
from ...problem.checks import Array
from ...problem.model import MOST_DIMENSIONS
from ...problem.spacing import evenly_spread
from ...problem.threads import threads_for
from ..integration import Integrand, integrate
from ..plain.propriety import require_identified
from ..protocols import Law
from .centred import Centred, can_centre, offsets
from .combinations import Combinations
from .conditional import Grouped
from .coordinates import Coordinates
from .layout import Layout
from .propriety import require_proper
from .reduction import Reduction
from .solver import Solver
from .tails import HeavyTails

_WATCHED = 6  # so many terms count towards the integral's error


def solve(problem: Regression) -> tuple[Grouped, Law]:
    """The coefficients given θ, and θ's posterior."""
    conditional = condition(problem)
    try:
        return conditional, integrate(integrand(conditional))
    except InputError as error:
        if not (far := offsets(problem)):
            raise
        raise InputError(
            f"{error}. A slope whose column lies far from 0 ties its correlation to ±1, so first "
            f"try center({far[0].furthest}) in the bracket"
        ) from None


def condition(problem: Regression) -> Grouped:
    """The coefficients given θ. Raises if the posterior is improper or past a limit."""
    if problem.term_prior.pruned:
        raise InputError("a prior that prunes terms needs σ to be the only scale; drop those terms")
    if problem.groups and problem.observed.pooled is None:
        raise InputError("this problem keeps only the factor of its rows, which lacks the groups")
    if (count := len(problem.unknown_scales)) > MOST_DIMENSIONS:
        raise InputError(
            f"there are {count} unknown scales, and the limit is {MOST_DIMENSIONS}; write || for | "
            "to drop a bracket's correlations, or give some sds as Known(sd=...)"
        )
    layout, far = Layout.of(problem), tuple(o for o in offsets(problem) if can_centre(problem, o))
    coordinates = Centred(problem, far) if far else Coordinates(problem)
    with threads_for(layout.size + layout.dense**2):
        require_identified(problem, 0.0)
        reduction, tails = Reduction.of(problem, layout), HeavyTails.of(problem, layout)
        require_proper(problem, reduction, tails)
        return Grouped(Solver.of(coordinates, reduction), tails, np.arange(layout.size))


def integrand(conditional: Grouped) -> Integrand:
    """p(y, θ) as the integrator takes it."""
    solver = conditional.solver
    coordinates, names = solver.coordinates, solver.problem.unknown_scales
    return Integrand(
        log_joint=partial(_log_joint, solver),
        starts=coordinates.starts(_starts(solver)),
        labels=names,
        names=names,
        values=coordinates.values,
        theta_of=coordinates.theta_of,
        log_jacobian=coordinates.log_jacobian,
        tails=np.array([conditional.tails.powers[name] for name in names]),
        watched=partial(_moments, solver, _watched(solver)),
        dear=solver.dear,
        other_modes=not solver.dear,  # `_starts` has one for each way that a conflict can go
    )


def _log_joint(solver: Solver, theta: Array) -> Array:
    """log p(y, θ), or NaN where float64 cannot give it."""
    total, usable = np.full(len(theta), np.nan), np.flatnonzero(solver.resolves(theta))
    for some, given in solver.over(theta[usable]):
        total[usable[some]] = given.log_evidence
    prior = solver.coordinates.log_prior(theta)
    return np.where(prior == -np.inf, prior, total + prior)


def _watched(solver: Solver) -> Combinations:
    """Some terms, and the effects that depend on θ the most: those of each factor's levels with
    the least and the most data, and with the lowest and the highest residuals."""
    layout, pooled = solver.layout, solver.problem.observed.pooled
    positions = [evenly_spread(layout.terms, _WATCHED)]
    for grouping in layout.groupings:
        assert pooled is not None
        codes, Z = grouping.membership(pooled.cells)
        y = pooled.cells.y - pooled.cells.X @ solver.terms.origin
        data = np.bincount(codes, Z[:, 0] ** 2, grouping.levels)
        residual = np.bincount(codes, Z[:, 0] * y, len(data)) / np.sqrt(np.where(data, data, 1))
        levels = np.unique([data.argmin(), data.argmax(), residual.argmin(), residual.argmax()])
        positions.append(grouping.places[levels].ravel())
    return Combinations.selecting(layout, np.concatenate(positions))


def _moments(solver: Solver, watched: Combinations, theta: Array) -> tuple[Array, Array]:
    """The means and sds given θ of the `watched` coefficients, and of a new group's row."""
    mean, variance = np.empty((2, len(theta), len(watched)))
    for some, given in solver.over_nodes(theta, watched.entries):
        mean[some], variance[some] = watched.mean(given).T, watched.variance(given).T
    problem = solver.problem
    new = solver.coordinates.sd("sigma", theta) ** 2
    for name in (name for term in problem.groups for name in term.sd_names):
        new += (solver.coordinates.sd(name, theta) * solver.column_sizes[name]) ** 2
    return np.c_[mean, 0 * new], np.sqrt(np.c_[variance, new])


def _starts(solver: Solver) -> Array:
    """Values of the scales: as the residuals suggest, and as the gap from the prior's mean does.

    The two differ when prior and data conflict, and the posterior may then have a mode near each.
    """
    problem, reduction = solver.problem, solver.reduction
    factor, prior, rows = problem.factor, problem.term_prior, max(problem.rows, 1)
    rank, within = reduction.least_squares(problem)
    overall = math.sqrt(factor.least_squares[1] / rows)  # the residual sd without any groups
    sigma = math.sqrt(within / max(rows - rank, 1)) or overall
    centre = np.where(prior.flat, reduction.origin, solver.terms.unstated @ prior.mean)
    gap = math.sqrt(factor.rss(centre) / rows)

    def values(spread: float, noise: float) -> list[float]:
        """The scales at which σ is `noise`, and each other sd adds `spread` to a row."""
        guess = {name: spread / size for name, size in solver.column_sizes.items() if size}
        if prior.scaled and noise:
            guess |= {sd.name: guess.get(sd.name, 0) / noise for sd in prior.learned}
        guess["sigma"] = noise
        return [_within(problem, name, guess.get(name, 0)) for name in problem.unknown_scales]

    starts = [values(overall / 2, sigma)]
    if gap > 3 * overall:  # any closer, and one climb finds the same peak
        starts += [values(gap, sigma), values(overall / 2, gap)]
    return np.array(starts).reshape(len(starts), -1)


def _within(problem: Regression, name: str, guess: float) -> float:
    """`guess` if the prior allows it, or else what it finds ordinary; 0 for a correlation."""
    prior = problem.scales.get(name)
    if prior is None or isinstance(prior, Known):
        return 0.0
    lower, upper = prior.support
    return guess if lower < guess < upper else prior.typical or 1.0
