"""NUTS on a PyMC model, by nutpie or by PyMC itself. Both give unconstrained draws by name."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.exceptions import SamplingError
from pytensor.graph import graph_replace, rewrite_graph

from ..problem.checks import Array
from ..problem.progress import progress
from . import SamplerFailed

type Units = dict[str, tuple[Array, Array]]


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
    """nutpie with low-rank adaptation.

    It is handed PyTensor's log density as a Python function. That one is cached on disk, whereas
    `nutpie.compile_pymc_model` compiles its wrappers for seconds on every call.
    """
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    origin, unit = (np.concatenate([units[v.name][i] for v in model.value_vars]) for i in (0, 1))
    ends = np.cumsum([0] + [len(units[v.name][0]) for v in model.value_vars])
    density = _density(model, origin, unit, ends)
    compiled = from_pyfunc(
        len(origin),
        lambda: density,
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
            cores=1 if len(origin) < 50 else None,  # short gradients only queue for the GIL
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda chains: show(sum(c.finished_draws for c in chains) / total),
            blocking=False,  # blocking would turn Ctrl-C into a short trace
        )
        trace = _finish(running)
    parts = np.split(origin + unit * trace.posterior["u"].values, ends[1:-1], axis=-1)
    values = {
        str(v.name): part if v.ndim else part[..., 0]
        for v, part in zip(model.value_vars, parts, strict=True)
    }
    return Run(values, _statistics(trace, lp="logp", tree_depth="depth"))


def _finish(running: Any) -> Any:
    try:
        return running.wait()
    except BaseException as error:  # a panic in Rust is no `Exception`
        with suppress(BaseException):
            running.cancel()
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise SamplerFailed(f"nutpie failed: {str(error).splitlines()[0]}") from None


def _density(model: pm.Model, origin: Array, unit: Array, ends: Any) -> Callable[[Array], Any]:
    """The log density and its gradient at u, where the value variables are origin + unit·u."""
    shared: Any = pytensor.shared
    u, edges = pt.dvector("u"), shared(ends)
    flat = shared(origin) + shared(unit) * u
    pieces = {
        v: flat[edges[i] : edges[i + 1]] if v.ndim else flat[edges[i]]
        for i, v in enumerate(model.value_vars)
    }
    rewrites = ["canonicalize", "stabilize", "local_remove_check_parameter"]
    logp: Any = rewrite_graph(graph_replace(model.logp(), pieces), include=rewrites)
    gradient: Any = pt.grad(logp, u)
    function: Any = pytensor.function([u], [logp, gradient], mode="NUMBA")
    compiled, data = function.vm.jit_fn, [v.get_value() for v in function.get_shared()]
    compiled(np.zeros(len(origin)), *data)  # compile here, where Ctrl-C is heard
    return lambda point: compiled(point, *data)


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
    return Run({str(v.name): found[v.name] for v in model.value_vars}, _statistics(trace))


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


def _statistics(trace: Any, **spelled: str) -> dict[str, Any]:
    names = ["lp", "diverging", "energy", "step_size", "n_steps", "tree_depth"]
    return {name: trace.sample_stats[spelled.get(name, name)].values for name in names}
