"""How does maximising the evidence prune a coefficient?

Bayesian Learning, homework 1 (2016): automatic relevance determination.
"""

from typing import Any

import numpy as np

from .. import analytic, compare
from ..compare import plots
from ..problem import Known, Normal, Regression
from .result import Result, vector

NOISE = Known(variance=1)
SQUARES = np.array([0, 1, 1.5, 2])
TRUTH = np.array([2, 0, 0, -1.5, 0, 0, 0, 1, 0, 0])


def free_energy(y: float, c2: float) -> Any:
    one = Regression([[1]], [y], prior=Normal(0, variance=c2), noise=NOISE)
    return -np.array(analytic.posterior(one).log_evidence)


def on_identity(y: Any) -> Any:
    return analytic.empirical_bayes(Regression(np.eye(len(y)), y, noise=NOISE), ard=True)


def free_energy_figure(learned: Any) -> Any:
    figure, (left, right) = plots.figure(1, 2)
    grid = np.linspace(1e-9, 3, 100)
    for square, best in zip(SQUARES, learned, strict=True):
        curve = [free_energy(square**0.5, c2) for c2 in grid]
        left.plot(grid, curve, color=plots.EXACT, label="exact")
        left.plot(best, np.interp(best, grid, curve), "o", color=plots.OTHER, label="the optimiser")
        left.annotate(f"y² = {square:g}", (3.05, curve[-1]), va="center", fontsize=10)
    left.set(xlabel="prior variance c²", ylabel="free energy F", xlim=(-0.1, 3.7))
    y, tried = np.linspace(-4, 4, 400), np.linspace(-4, 4, 17)
    right.plot(y, y, ":", color=plots.GUIDE, label="least squares")
    right.plot(y, np.maximum(1 - 1 / y**2, 0) * y, color=plots.EXACT)
    right.plot(tried, on_identity(tried).mean, "o", color=plots.OTHER)
    right.set(xlabel="y", ylabel="estimate (1 − σ²/y²)₊ y")
    return plots.legend(figure)


def pruning_figure(dense: Any, sparse: Any) -> Any:
    places, (figure, ax) = np.arange(len(TRUTH)), plots.figure()
    ax.axhline(0, color=plots.GUIDE, linewidth=0.6)
    ax.plot(places - 0.2, dense.mean, "s", color=plots.GUIDE, label="least squares")
    style = {"fmt": "o", "color": plots.EXACT, "label": "exact ARD ± 2 sd"}
    ax.errorbar(places, sparse.mean, 2 * sparse.sd, **style)
    ax.plot(places + 0.2, TRUTH, "P", color=plots.TRUTH, label="truth")
    pairs = zip(sparse.names, sparse.sd, strict=True)
    ax.set_xticks(places, [name if sd else f"{name}\npruned" for name, sd in pairs], fontsize=9)
    ax.set(xlabel="coefficient", ylabel="value")
    return plots.legend(figure)


def run(seed: int) -> Result:
    simple = on_identity(np.sqrt(SQUARES))
    learned = simple.problem.term_prior.sd**2

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 10)) + 0.7 * rng.normal(size=(40, 1))
    dense = Regression(X, X @ TRUTH + rng.normal(size=40), noise=NOISE)
    sparse = analytic.empirical_bayes(dense, ard=True)
    pruned = sparse.sd == 0

    answers = [
        "With X = I, σ² = 1 and the prior N(0, diag(c²)), the free energy −log p(y) is a sum of "
        "terms F = ½ log 2π(c² + σ²) + ½ y²/(c² + σ²), one for each coefficient. Each is least "
        "at ĉ² = max(y² − σ², 0).",
        f"For y² = {vector(SQUARES, 1)} the optimiser lands on ĉ² = {vector(learned, 6)}. The "
        "posterior mean is then (1 − σ²/y²)₊ y: an observation that the noise alone explains is "
        "set to exactly 0, and a large one is hardly shrunk.",
        "free-energy.png",
        f"On ten correlated columns, of which {np.count_nonzero(TRUTH)} matter, ARD prunes "
        f"{(pruned & (TRUTH == 0)).sum()} of the idle ones and {(pruned & (TRUTH != 0)).sum()} of "
        "the others. An idle column survives when its chance effect is above one standard error, "
        "about one time in three.",
        "pruning.png",
    ]
    checks = {"X = I": simple, "Correlated columns": sparse}
    figures = {
        "free-energy.png": free_energy_figure(learned),
        "pruning.png": pruning_figure(analytic.posterior(dense), sparse),
    }
    return Result(
        answers,
        {title: compare.verify(exact.problem, seed=seed) for title, exact in checks.items()},
        figures,
        {"learned_variances": learned, "pruned": pruned},
    )
