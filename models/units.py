"""The units in which NUTS works, so that a problem in nanometres samples like one in metres.

They come from the prior and from each column's magnitude alone. Nothing is solved: finding the
posterior's place, scales and correlations is left to the sampler's own warm-up.
"""

import numpy as np

from ..problem import Known, Regression
from ..problem.checks import Array


def rough_units(problem: Regression) -> dict[str, tuple[Array, Array]]:
    """An origin and a unit for each unconstrained variable that a twin may have, by its name."""
    prior, factor, noise = problem.term_prior, problem.factor, problem.noise
    rows = max(problem.rows, 1)
    spread = float(np.sqrt(factor.rss(prior.mean) / rows))
    spread = max(spread, noise.sd) if isinstance(noise, Known) else spread or noise.typical or 1.0
    with np.errstate(divide="ignore"):
        unit = spread * np.sqrt(rows) / np.linalg.norm(factor.R, axis=0)
    unit = np.minimum(unit, prior.sd * (spread if prior.scaled else 1))
    log_sigma = np.log([spread]), np.ones(1)
    return {
        "w": (prior.mean, unit),
        "w_normal": (prior.mean[prior.normal], unit[prior.normal]),
        "w_flat": (prior.mean[prior.flat], unit[prior.flat]),
        "log_sigma": log_sigma,
        "sigma_log__": log_sigma,
        "variance_log__": (2 * log_sigma[0], 2 * log_sigma[1]),
    }
