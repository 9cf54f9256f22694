"""The same problem as a PyMC model, and NUTS on it. It never sees the exact answer.

PyMC loads on the first call.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..problem import Choice, InputError, Regression
from ..problem.checks import whole_number
from ..problem.regression import require_problem

if TYPE_CHECKING:
    from pymc import Model
    from xarray import DataTree

__all__ = ["SamplerFailed", "build", "sample"]


class SamplerFailed(RuntimeError):
    """The sampler gave up before it had draws."""


def build(problem: Regression) -> "Model":
    """A plain `pm.Model` with the variables `w` and `sigma`."""
    require_problem(problem)
    from . import twin

    return twin.build(problem)


def sample(
    problem: Regression | Choice,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    sampler: str = "nutpie",
    at: Any = None,
    tune: int | None = None,
    target_accept: float = 0.8,
) -> "DataTree":
    """NUTS draws of `w` and, unless it is known, `sigma`.

    `sampler` is "nutpie" (low-rank adaptation) or "pymc". With `at`, new points as for `predict`,
    the group `predictions` holds `y_new`, drawn from the PyMC model.
    """
    if not isinstance(problem, Choice):
        require_problem(problem)
    if not 0 < target_accept < 1:
        raise InputError(f"target_accept must lie between 0 and 1; got {target_accept}")
    if tune is None:
        tune = 1000 if sampler == "pymc" else 400 + len(problem.names)
    rng = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
    sizes = whole_number(draws, "draws", 1), whole_number(tune, "tune", 1)
    chains = whole_number(chains, "chains", 1)

    from .nuts import Settings
    from .sampling import sample_choice, sample_regression

    settings = Settings(*sizes, chains, target_accept, int(rng.integers(1, 2**31)))
    if isinstance(problem, Choice):
        return sample_choice(problem, settings)
    return sample_regression(problem, settings, sampler, at)
