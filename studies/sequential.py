"""How does a posterior sharpen, point by point?

Machine Learning I, sheet 6/7, after Bishop's
Pattern Recognition and Machine Learning, figure 3.7.
"""

import numpy as np

from .. import analytic, compare
from ..compare import plots
from ..problem import InputError, Known, Normal, Regression
from .result import Result, vector

TRUTH = np.array([-0.3, 0.5, 0.4])
COUNTS = (0, 1, 2, 20)


def run(seed: int, alpha_is: str = "variance") -> Result:
    if alpha_is not in ("variance", "precision"):
        raise InputError(f"alpha_is must be 'variance' or 'precision', not {alpha_is!r}")
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 20)
    # Points near 0 say nothing of w₁ and w₂, so they go to the middle, between the rows shown.
    x = np.roll(x[np.argsort(abs(x) < 0.4, kind="stable")], -1)
    X = np.vander(x, 3, increasing=True)
    y = X @ TRUTH + 0.2 * rng.normal(size=20)
    prior = Normal(0, precision=2) if alpha_is == "precision" else Normal(0, variance=2)
    problem = Regression(X, y, prior=prior, noise=Known(sd=0.2))
    checks = {f"N = {n}": compare.verify(problem.head(n), seed=seed + n) for n in COUNTS}

    running, whole = analytic.posterior(problem.head(0)), analytic.posterior(problem)
    for row, value in zip(X, y, strict=True):
        running = running.update(row, value)
    gap = max(np.abs(running.mean - whole.mean).max(), np.abs(running.cov - whole.cov).max())

    figures = {}
    for pair in [(0, 1), (1, 2)]:
        grid = plots.sequential(problem, x, COUNTS, pair=pair, truth=TRUTH, seed=seed)
        figures[f"w{pair[0]}-w{pair[1]}.png"] = plots.legend(grid[0, 0].figure)
    answers = [
        f"The data come from {vector(TRUTH, 1)} on (1, x, x²) with noise sd 0.2. The sheet writes "
        "the prior as N(0, αI) with α = 2, a variance; in Bishop's book α is the precision. Here "
        f"it is the {alpha_is}, and `--alpha-is` chooses.",
        "One point's likelihood is a ridge: it fixes one combination of the weights. Multiplying "
        "it into the posterior so far gives the next posterior. The left column shows that ridge "
        "with the third weight at its true value; the middle one has the third integrated out.",
        *figures,
        f"After 20 points the mean is {vector(whole.mean, 3)} with sds {vector(whole.sd, 3)}. "
        f"Point by point and all at once differ by at most {gap:.0e}, which is rounding.",
    ]
    return Result(answers, checks, figures, {"alpha_is": alpha_is, "largest_gap": gap})
