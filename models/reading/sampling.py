"""Draws from a user's model as it is, by `pm.sample` or by Bambi's `fit`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pymc as pm
from xarray import DataTree

from ...problem import InputError
from ...problem.model import ModelProblem
from ..pymc_chains import by_pymc, call
from ..settings import Settings
from .origin import Origin, fingerprint

_DEFAULT_ACCEPT = 0.8  # PyMC's own `target_accept`


def sample_model(problem: ModelProblem, settings: Settings, sampler: str) -> DataTree:
    """The draws hold the free variables. A long run's deterministics could fill the memory."""
    origin: Origin = problem.source
    if fingerprint(origin.model) != origin.fingerprint:
        raise InputError("the model or its data have changed since it was read; read it again")
    options: dict[str, Any] = {}
    if settings.target_accept != _DEFAULT_ACCEPT:  # a model with no gradient takes none
        options["nuts"] = {"target_accept": settings.target_accept}
    if origin.bambi:
        run, options["inference_method"] = origin.bambi.fit, sampler
    else:
        run, options["var_names"] = pm.sample, [rv.name for rv in origin.model.free_RVs]
    fit = partial(run, model=origin.model, **options)
    with _quiet():
        if sampler == "pymc":  # its callback makes `pm.sample` choose PyMC's own NUTS
            return by_pymc(fit, settings)
        tree = call(fit, sampler, settings)
    sizes = tree["posterior"].sizes
    if (sizes["chain"], sizes["draw"]) != (settings.chains, settings.draws):
        raise KeyboardInterrupt  # which the samplers turn into a short run
    return tree


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Bambi's remarks, and without the warnings of the sampler's trial steps."""
    logger = logging.getLogger("bambi")
    disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = disabled
