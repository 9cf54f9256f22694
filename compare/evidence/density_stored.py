"""What was saved with draws: a log density, and only so many digits."""

import numpy as np

from ...analytic import Answer
from ...problem import Choice, Regression
from ...problem.checks import EPS, FLOAT32, Array
from ...problem.model import ModelProblem
from ..inputs.draws import Draws
from ..inputs.thinning import thinned
from .density import DensityTest, Rounding, magnitudes
from .density_points import Places

_MOST_POINTS = 96  # far more than any named mistake has parameters; each may cost a factorisation
_LEAST_DISTINCT = 10  # with fewer values, a stuck chain would fit any mistake
_INSPECTED = 200  # numbers: so many do not all have short digits by chance


def stored_density(exact: Answer, draws: Draws) -> DensityTest | None:
    """The test of the log density that a sampler stored; None if there is none to use.

    A model that was read has none: it is the sampler's own model, in coordinates of any kind.
    """
    natural = draws.lp_is_natural and not isinstance(exact.problem, ModelProblem)
    if draws.lp is None or not draws.kept.all() or not (natural or _scale_is_known(exact)):
        return None
    values, lp = thinned(draws.values, _MOST_POINTS), thinned(draws.lp, _MOST_POINTS).astype(float)
    if not np.isfinite(lp).all() or len(np.unique(lp)) < _LEAST_DISTINCT:
        return None
    with np.errstate(all="ignore"):
        exact_lp = exact.log_density(values)
    if not np.isfinite(exact_lp).all():  # the test of draws sees those outside the support
        return None
    # PyTensor keeps short constants in float32, and the model is not here to be inspected.
    saved = Rounding() if natural else Rounding(rounding_of(values), FLOAT32, rounding_of(lp))
    return DensityTest(exact, draws.kept, Places.of(values), lp, exact_lp, saved, not natural)


def _scale_is_known(exact: Answer) -> bool:
    """Whether a sampler's usual Jacobians are all powers of θ, which the test can allow for."""
    problem = exact.problem
    if isinstance(problem, Regression):
        return not any(term.correlation_names for term in problem.groups)
    return problem is None


def rounding_of(values: Array) -> float:
    """The relative precision that `values` were saved with: float32, or so many digits."""
    sample = values.ravel()[:: 1 + values.size // _INSPECTED]
    sample = sample[np.isfinite(sample) & (sample != 0)]
    if not len(sample):
        return EPS
    exact_at = (d for d in range(1, 15) if all(float(f"{v:.{d}g}") == v for v in sample))
    digits = next(exact_at, 17)
    with np.errstate(over="ignore"):  # float32 is also written out in up to nine digits
        single = digits <= 9 or (sample.astype(np.float32) == sample).all()
    return max(5 * 10.0**-digits, 4 * FLOAT32 if single else EPS)


def blur_of_draws(exact: Answer, draws: Draws) -> float:
    """How far the rounding of the draws may move them, in the posterior's narrowest widths."""
    if isinstance(exact.problem, Choice):
        return 0.0
    exact, values = exact.only(draws.kept), thinned(draws.values, _MOST_POINTS)
    squares = np.nanmedian(magnitudes(exact, values)[0] ** 2)
    if exact.in_theta.any():
        theta = exact.each.take(np.flatnonzero(exact.in_theta))
        squares += ((2 * theta.at_score(0) / (theta.at_score(1) - theta.at_score(-1))) ** 2).sum()
    return rounding_of(draws.values) * float(np.sqrt(squares))
