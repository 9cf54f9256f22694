"""nutpie's NUTS on a plain function.

It rests on two names that nutpie does not export: `compiled_pyfunc.from_pyfunc`, and the raw
trace's `get_arrow_trace`. The public `compile_pymc_model` compiles two more Numba functions that
it cannot cache, and its DataTree needs ArviZ: a small run's whole process then takes over twice as
long. pyproject.toml caps the version.
"""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compiled_pyfunc import from_pyfunc

from ..problem.checks import Array
from ..problem.progress import progress
from .gradient import Density
from .settings import STATISTICS, SamplerFailed, Settings

_THEIR_NAMES = {"lp": "logp", "tree_depth": "depth"}

_AS_DRAW = partial(dict.fromkeys, ["u"])
"""u → {"u": u}. A Python function would cost 15 µs more at each call from nutpie's thread."""


class Chains(NamedTuple):
    """The positions `u`, of shape (chain, draw, coordinate), and NUTS's statistics by name."""

    u: Array
    stats: dict[str, Array]


def run(density: Density, start: Array, settings: Settings, depth: int, *, skip: int) -> Chains:
    """Chains on `density` that take fewer than 2**depth steps a draw, but for their first `skip`.

    One chain begins at `start`. Several are spread around it, so that they can be seen to meet.
    """
    spread = 1 if settings.chains > 1 else 0
    compiled = from_pyfunc(
        len(start),
        lambda: density,
        lambda *_: _AS_DRAW,
        [np.dtype(float)],
        [start.shape],
        ["u"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(
            start - spread, start + spread
        ),
    )
    total = settings.chains * (settings.tune + settings.draws)
    with progress("Sampling" if skip == settings.tune else "Warming up") as show:
        running: Any = nutpie.sample(
            compiled,
            **settings._asdict(),
            maxdepth=depth,
            cores=1,  # the density holds the GIL, so more threads would only queue for it
            return_raw_trace=True,
            progress_bar=False,
            progress_callback=lambda chains: show(sum(c.finished_draws for c in chains) / total),
            blocking=False,  # blocking would turn Ctrl-C into a short trace
        )
        draws, stats = _finish(running).get_arrow_trace()

    def kept(chains: Any, name: str) -> Any:
        columns = (pa.array(chain.column(name))[skip:] for chain in chains)
        return np.array([(c.flatten() if name == "u" else c).to_numpy(False) for c in columns])

    u = kept(draws, "u").reshape(settings.chains, -1, len(start))
    return Chains(u, {name: kept(stats, _THEIR_NAMES.get(name, name)) for name in STATISTICS})


def _finish(running: Any) -> Any:
    try:
        return running.wait()
    except BaseException as error:  # a panic in Rust is no `Exception`
        with suppress(BaseException):
            running.cancel()
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise SamplerFailed.of("nutpie", error) from None
