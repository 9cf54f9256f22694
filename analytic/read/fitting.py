"""From a model that was read to its conditional, and to the integrand over θ."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ...problem import InputError
from ...problem.checks import Array, listing
from ...problem.model import Free, ModelProblem
from ..integration import Integrand
from ..integration.integrand import or_nothing
from .arrow import Arrow
from .conditional import Values
from .precision import Precision, least_border
from .solver import MOST_COST, Solver
from .span import Span

_WORTH_A_SPAN = 2_000  # nanoseconds saved at each θ; less is not worth the search for a span
_WORTH_THINNING = 8_000  # nanoseconds for a node; thinning takes nearly as long over each
_QUANTILES = 200  # nanoseconds that a node adds to the search for one value's interval
_DEAR = 1e9  # nanoseconds for a whole integral, from which it must be sparing
_INTERRUPTIBLE = 100_000  # nanoseconds for a θ. Ctrl-C waits for a second thread to end its rule
_POINTS = (1, 600, 3_000, 10_000, 30_000)  # that an integral takes, by the length of θ
_WATCHED = 12  # a variable of up to so many elements counts towards the integral's error in full


@np.errstate(all="ignore")
def prepared(problem: ModelProblem) -> tuple[Values, Integrand]:
    """w given θ, and what is left to integrate.

    Raises InputError if w's posterior is improper, or if the integral would take too long.
    """
    starts = _starts(problem)
    border = least_border(problem, starts[-1])
    _require_affordable(problem, Arrow.dense(border).cost, border)
    solver = Solver(Precision.of(problem, starts[::-1]))
    arrow = solver.precision.arrow
    if (arrow.shape[0] - 2) * problem.work > _WORTH_A_SPAN and problem.others:
        solver = replace(solver, span=Span.around(solver.precision, starts[0]))
    _require_affordable(problem, solver.cost, arrow.border)
    integrand = _integrand(solver, problem.starts)
    heights = or_nothing(integrand.at(starts))
    if not problem.gaussian or heights.max() == -np.inf:
        _require_proper(solver, starts[-1])
        return Values.of(solver), integrand
    best = starts[heights.argmax()]
    if solver.span:  # it is the most exact near where it was found, so it is found again
        best = _ascended(integrand, best)
        solver = replace(solver, span=Span.around(solver.precision, best) or solver.span)
        integrand = _integrand(solver, np.r_[problem.starts, [best]])
    values = Values.of(solver)
    worth_thinning = solver.cost + _QUANTILES * len(values.kept) > _WORTH_THINNING
    watched = _watched(values, best).moments
    return values, replace(integrand, watched=watched, worth_thinning=worth_thinning)


def _points(problem: ModelProblem) -> int:
    return _POINTS[min(problem.starts.shape[1], len(_POINTS) - 1)]


def _require_affordable(problem: ModelProblem, cost: float, border: int) -> None:
    if cost * _points(problem) > MOST_COST:
        raise InputError(
            f"the integral over {listing(v.name for v in problem.others)} could take more than "
            f"{MOST_COST / 60e9:.0f} minutes, with {problem.rows:,} observations and {border:,} "
            "Gaussian unknowns that are all tied to each other; state the model as a formula, "
            "or make it smaller"
        )


def _ascended(integrand: Integrand, theta: Array) -> Array:
    """A point within about 1 of a mode in each coordinate, by steps along the axes."""
    steps = np.concatenate(np.multiply.outer([1, -1, 4, -4], np.eye(len(theta))))
    for _ in range(20):
        tried = np.r_[[theta], theta + steps]
        heights = or_nothing(integrand.at(tried))
        if heights.max() < heights[0] + 1:
            break
        theta = tried[heights.argmax()]
    return theta


def _starts(problem: ModelProblem) -> Array:
    """The problem's own starts, and last a point near the first where nothing is 0 by chance."""
    nudge = np.random.default_rng(0).uniform(0.1, 0.3, problem.starts.shape[1])
    return np.r_[problem.starts, [problem.starts[0] + nudge]] if len(nudge) else np.empty((1, 0))


def _labels(variables: tuple[Free, ...]) -> tuple[str, ...]:
    """A name for each coordinate: its element's or, if there are fewer, its variable's."""
    return tuple(
        label
        for v in variables
        for label in (v.elements if v.coordinates == v.size else [v.name] * v.coordinates)
    )


def _integrand(solver: Solver, starts: Array) -> Integrand:
    problem = solver.precision.problem
    return Integrand(
        log_joint=solver.log_joint,
        starts=starts,
        labels=_labels(problem.others),
        names=tuple(name for variable in problem.others for name in variable.elements),
        values=problem.other_values,
        theta_of=problem.theta_of,
        log_jacobian=problem.other_log_jacobian,
        dear=solver.cost * _points(problem) > _DEAR,
        concurrent=solver.cost < _INTERRUPTIBLE,
        proper=all(v.prior.proper for v in problem.variables) and not problem.potentials,
    )


def _watched(values: Values, theta: Array) -> Values:
    """All of each small variable, and of a large one the elements that depend on θ the most."""
    variables = values.solver.precision.problem.gaussian
    if all(variable.size <= _WATCHED for variable in variables):
        return values
    mean, sd = values.moments(np.r_[[theta], theta + 0.3 * np.eye(len(theta))])
    changes = np.nan_to_num(np.r_[(mean - mean[0]) / sd[0], np.log(sd / sd[0]), sd[:1]])
    chosen = []
    for own in np.split(values.kept, np.cumsum([variable.size for variable in variables])[:-1]):
        extremes = own if len(own) <= _WATCHED else own[np.abs(changes[:, own]).argmax(axis=1)]
        chosen.append(extremes)
    return replace(values, kept=np.unique(np.concatenate(chosen)))


def _require_proper(solver: Solver, theta: Array) -> None:
    """Raise if Q is singular at `theta`, and name the unknowns along which it is."""
    arrow, problem = solver.precision.arrow, solver.precision.problem
    quadratic = solver.precision.at(theta[None])
    if not problem.gaussian or not np.isfinite(quadratic.matrix).all():
        return
    loose = ~(quadratic.doubt[0] > 0)
    if not loose.any():
        errors = solver.first_root(quadratic.matrix, quadratic.doubt)[1][0]
        loose = ~(errors < 1e-6)  # the others' shares are near the rounding error
    if loose.any():
        names = dict.fromkeys(compress(_labels(problem.gaussian), loose[arrow.slots]))
        raise InputError(
            f"the posterior is improper: neither the data nor the priors pin down "
            f"{'' if len(names) == 1 else 'a combination of '}{listing(names, 6)}, as far as "
            "float64 can tell; give a proper prior there, or drop what is redundant"
        )
