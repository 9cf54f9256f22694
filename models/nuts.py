"""NUTS on a PyMC model, by nutpie or by PyMC itself. Both give unconstrained draws by name."""

import ctypes
import os
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pymc as pm
from pymc.exceptions import SamplingError

from ..problem.checks import Array
from ..problem.progress import progress
from . import SamplerFailed
from .gradient import density

type Units = dict[str, tuple[Array, Array]]

_STATISTICS = {  # by PyMC's name, and nutpie's
    "lp": "logp",
    "tree_depth": "depth",
    **{name: name for name in ("diverging", "energy", "step_size", "n_steps")},
}


class Settings(NamedTuple):
    draws: int
    tune: int
    chains: int
    target_accept: float
    seed: int


class Run(NamedTuple):
    """Arrays of shape (chain, draw, ...): the model's value variables, and NUTS's statistics."""

    values: dict[str, Array]
    stats: dict[str, Any]


def by_nutpie(model: pm.Model, units: Units, settings: Settings) -> Run:
    """nutpie with low-rank adaptation."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    origin, unit = (np.concatenate([units[v.name][i] for v in model.value_vars]) for i in (0, 1))
    ends = np.cumsum([0] + [len(units[v.name][0]) for v in model.value_vars])
    gradient = density(model, origin, unit, ends)

    def in_a_chains_thread() -> Any:
        # Python would make a state for this thread on every call, and free it again, which takes
        # longer than the gradient. One more claim on that state keeps it.
        ctypes.pythonapi.PyGILState_Ensure()
        return gradient

    compiled = from_pyfunc(
        len(origin),
        in_a_chains_thread,
        lambda *_: lambda u: {"u": u},
        [np.dtype(float)],
        [origin.shape],
        ["u"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, len(origin)),
    )
    total = settings.chains * (settings.tune + settings.draws)
    with progress("Sampling") as show:
        running: Any = nutpie.sample(
            compiled,
            **settings._asdict(),
            adaptation="low_rank",
            cores=min(1 + len(origin) // 16, os.cpu_count() or 1),  # short steps queue for the GIL
            return_raw_trace=True,
            progress_bar=False,
            progress_callback=lambda chains: show(sum(c.finished_draws for c in chains) / total),
            blocking=False,  # blocking would turn Ctrl-C into a short trace
        )
        draws, stats = _finish(running).get_arrow_trace()

    def kept(chains: Any, name: str) -> Any:
        columns = (pa.array(chain.column(name))[settings.tune :] for chain in chains)
        return np.array([(c.flatten() if name == "u" else c).to_numpy(False) for c in columns])

    u = kept(draws, "u").reshape(settings.chains, settings.draws, -1)
    parts = np.split(origin + unit * u, ends[1:-1], axis=-1)
    values = {
        str(v.name): part if v.ndim else part[..., 0]
        for v, part in zip(model.value_vars, parts, strict=True)
    }
    return Run(values, {name: kept(stats, theirs) for name, theirs in _STATISTICS.items()})


def _finish(running: Any) -> Any:
    try:
        return running.wait()
    except BaseException as error:  # a panic in Rust is no `Exception`
        with suppress(BaseException):
            running.cancel()
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise SamplerFailed(f"nutpie failed: {str(error).splitlines()[0]}") from None


def by_pymc(model: pm.Model, _: Units, settings: Settings) -> Run:
    """PyMC's own NUTS with its default start and adaptation."""
    trace = pymc_sample(
        model,
        settings,
        nuts_sampler="pymc",
        target_accept=settings.target_accept,
        idata_kwargs={"include_transformed": True},
    )
    found = {name: v.values for group in trace.children.values() for name, v in group.items()}
    values = {str(v.name): found[v.name] for v in model.value_vars}
    return Run(values, {name: found[name] for name in _STATISTICS})


def pymc_sample(model: pm.Model, settings: Settings, **options: Any) -> Any:
    """`pm.sample`, quiet, with our progress bar, and ended by Ctrl-C."""
    length = settings.tune + settings.draws
    total, done = settings.chains * length, 0

    def count(draw: Any, **_: Any) -> None:
        nonlocal done
        if done < draw.chain * length:  # on Ctrl-C, PyMC only moves on to the next chain
            raise KeyboardInterrupt
        done += 1
        show(done / total)

    with progress("Sampling") as show:
        try:
            trace = pm.sample(
                settings.draws,
                tune=settings.tune,
                chains=settings.chains,
                cores=1,
                random_seed=settings.seed,
                callback=count,
                quiet=True,
                compute_convergence_checks=False,
                model=model,
                **options,
            )
        except (ValueError, SamplingError) as error:
            if "Not enough samples" in str(error):  # Ctrl-C during warm-up
                raise KeyboardInterrupt from None
            raise SamplerFailed(f"PyMC failed: {str(error).splitlines()[0]}") from None
    if done < total:  # Ctrl-C after warm-up
        raise KeyboardInterrupt
    return trace
