"""How fast is a Gaussian's mean learned?

Machine Learning I, sheet 6/7.
"""

import numpy as np

from .. import analytic, compare
from ..compare import plots
from ..problem import Known, Normal, Regression
from .result import Result

COUNTS = (1, 10, 100, 500)


def run(seed: int) -> Result:
    y = np.random.default_rng(seed).normal(2, 2, 500)
    prior, noise = Normal(0, variance=8), Known(variance=4)
    problem = Regression(np.ones((500, 1)), y, prior=prior, noise=noise, names=["mu"])
    checks = {f"N = {n}": compare.verify(problem.head(n), at=[[1]], seed=seed + n) for n in COUNTS}

    main, ax = plots.figure()
    for n, alpha in zip((0, *COUNTS), (0.6, 0.3, 0.5, 0.75, 1), strict=True):
        marginals = analytic.posterior(problem.head(n)).marginals
        label, dashes = (f"N = {n}", "-") if n else ("prior", ":")
        plots.density(marginals, ax=ax, alpha=alpha, label=label, linestyle=dashes)
    ax.axvline(2, color=plots.TRUTH, linewidth=1, linestyle="--", label="true mean")
    ax.set(xlabel="μ", xlim=(-3, 6))

    N = np.arange(1, 501)
    variance = 1 / (1 / 8 + N / 4)
    mean = variance * y.cumsum() / 4
    some = np.unique(np.geomspace(1, 500, 16).round().astype(int))
    fits = [analytic.posterior(problem.head(n)) for n in some]
    found = np.array([[f.mean[0], f.cov[0, 0], f.predict([[1]]).variance[0]] for f in fits]).T
    formulas = np.array([mean, variance, 4 + variance])
    gap = np.abs(found - formulas[:, some - 1]).max()

    limits, panels = plots.figure(1, 3, (11, 3.8))
    names = [
        "posterior mean $μ_N$",
        "posterior variance $σ_N^2$",
        "predictive variance $σ^2 + σ_N^2$",
    ]
    for ax, formula, values, limit, name in zip(
        panels, formulas, found, (2, 0, 4), names, strict=True
    ):
        ax.axhline(limit, color=plots.TRUTH, linestyle="--", label="limit")
        ax.plot(N, formula, color=plots.GUIDE, label="formula")
        ax.plot(some, values, "o", color=plots.EXACT, label="exact")
        ax.set(xlabel="N", ylabel=name, xscale="log")

    answers = [
        "The data are N(2, variance 4) and the prior on their mean is N(0, variance 8). After N "
        "points the posterior has variance σ_N² = 1/(1/8 + N/4) and mean μ_N = σ_N² Σy/4.",
        "posteriors.png",
        f"The regression on one constant column matches these formulas to {gap:.0e}. At N = 500, "
        f"μ_N = {mean[-1]:.4f} beside a sample mean of {y.mean():.4f}, and "
        f"σ_N² = {variance[-1]:.5f}.",
        "As N grows, μ_N tends to the sample mean and σ_N² to 0, as 4/N. The predictive variance "
        f"σ² + σ_N² falls only to the noise's 4: it is {4 + variance[0]:.3f} after one point and "
        f"{4 + variance[-1]:.3f} after 500. With no data, the prior stands.",
        "limits.png",
    ]
    figures = {"posteriors.png": plots.legend(main, 3), "limits.png": plots.legend(limits)}
    return Result(answers, checks, figures, {"largest_gap": gap})
