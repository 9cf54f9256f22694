"""When does a summary of fixed size say all that the data do?

Edinburgh MLPR, tutorial 6.
"""

from typing import Any

import numpy as np
from scipy.spatial import HalfspaceIntersection

from .. import compare
from ..compare import plots
from ..problem import InverseGamma, Known, Normal, Regression
from .result import Result

PRIOR = Normal(0, sd=10)
STYLES: Any = {
    "narrow": {"label": "exact, narrow sample", "lw": 1.5},
    "wide": {"label": "exact, wide sample", "lw": 3.5, "ls": ":"},
}
CENTRE = np.array([1.2, 0.8])
COUNTS = (3, 6, 12)


def feasible(x: Any, labels: Any) -> Any:
    """The corners, in order, of the weights for which sign(w·x + 1) gives every label."""
    corners = HalfspaceIntersection(
        -labels[:, None] * np.c_[x, np.ones(len(x))], CENTRE
    ).intersections
    return corners[np.arctan2(*(corners - CENTRE).T).argsort()]


def run(seed: int) -> Result:
    rng = np.random.default_rng(seed)
    z = rng.normal(size=10)
    z = (z - z.mean()) / z.std()
    samples = {"narrow": 3 + 0.5 * z, "wide": 3 + 3 * z}
    noises = {"σ² known": Known(variance=4), "σ² unknown": InverseGamma(shape=2, scale=2)}

    checks, (main, panels) = {}, plots.figure(1, 2, sharex=True, sharey=True)
    for ax, (case, noise) in zip(panels, noises.items(), strict=True):
        for spread, y in samples.items():
            problem = Regression(np.ones((10, 1)), y, prior=PRIOR, noise=noise, names=["mu"])
            report = checks[f"{case}, {spread} sample"] = compare.verify(problem, seed=seed)
            plots.density(report.exact.marginals, ax=ax, **STYLES[spread])
        ax.set(xlabel="μ", title=case, xlim=(0, 6))
    sds = [report.exact.sd[0] for report in checks.values()]

    # Each point is placed so that its constraint touches one circle of weights.
    turns = np.array([0, 4, 8, 2, 6, 10, 1, 3, 5, 7, 9, 11]) + rng.uniform(-0.25, 0.25, 12)
    normals = np.c_[np.cos(turns * np.pi / 6), np.sin(turns * np.pi / 6)]
    offsets = normals @ CENTRE + 0.5
    x, labels = -normals / offsets[:, None], np.sign(offsets)
    regions = [feasible(x[:n], labels[:n]) for n in COUNTS]

    classifier, panels = plots.figure(1, 3, (11, 4.3), sharex=True, sharey=True)
    for ax, n, corners in zip(panels, COUNTS, regions, strict=True):
        for normal in normals[:n]:
            touch, along = CENTRE + 0.5 * normal, normal[::-1] * [1, -1]
            ax.axline(
                touch, touch + along, color=plots.GUIDE, lw=0.7, label="one point's constraint"
            )
        ax.fill(*corners.T, color=plots.EXACT, alpha=0.5, label="weights that fit every point")
        ax.set(xlabel="w₁", ylabel="w₂", title=f"{n} points, {len(corners)} edges", aspect="equal")
        ax.set(xlim=CENTRE[0] + [-1.3, 1.3], ylim=CENTRE[1] + [-1.3, 1.3])

    edges = [len(corners) for corners in regions]
    answers = [
        "Two samples of ten share the mean 3, with sds 0.5 and 3. If σ² is known they give one "
        f"posterior for μ (sd {sds[0]:.4f} and {sds[1]:.4f}): the count and the mean suffice. "
        f"If it is not, they differ (sd {sds[2]:.4f} and {sds[3]:.4f}), and the sum of squares is "
        "needed too. Either way the summary does not grow with the data.",
        "same-mean.png",
        "A hard classifier sign(w·x + 1) has no such summary. Each point rules out a half-plane "
        "of weights, and the posterior is the prior cut down to the polygon that is left. With "
        f"these points it has {edges[0]}, {edges[1]} and then {edges[2]} edges. Any new point may "
        "add one, so no fixed list of numbers describes every posterior.",
        "classifier.png",
    ]
    figures = {"same-mean.png": plots.legend(main), "classifier.png": plots.legend(classifier)}
    return Result(answers, checks, figures, {"sds": sds, "edges": edges})
