"""Anyone's draws, in one checked form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...analytic import Answer
from ...analytic.predictive import Predictive
from ...problem import InputError, Regression
from ...problem.checks import Array, Indices, Mask, require_room
from ...problem.model import ModelProblem
from ...problem.rows import Membership, Points
from .chains import require_independent
from .formats import Expected, Run, opened, paths_in
from .kinds import of_choice, of_regression
from .matching.picking import pick
from .matching.spellings import bare
from .names import Names
from .points import point_names
from .settling import require_sound, settled
from .variables import inventory


class Predicted(NamedTuple):
    """Predictive draws `values` (chain, draw, point) at points `names`, and what they should be."""

    values: Array
    names: Sequence[str]
    exact: Predictive


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays with axes (chain, draw, ...). `values` holds the answer's unknowns that are `kept`.

    `lp` is a stored log density. It is on the sampler's own scale unless `lp_is_natural`.
    `approximation` names the method, such as "ADVI", if these are no Markov chains.
    `source` says where they came from, and `paths` are the files that were read.
    `sources` holds the user's name for each column of `values`. Each entry of `unlabelled` is a
    set of columns that only their position pairs with the unknowns. `other_data` names those of
    a model's data that were saved with the draws and now have other values.
    """

    values: Array
    kept: Mask
    lp: Array | None = None
    lp_is_natural: bool = False
    diverging: NDArray[np.number | np.bool_] | None = None
    predicted: Predicted | None = None
    approximation: str | None = None
    source: str = ""
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    unlabelled: tuple[Indices, ...] = ()
    other_data: tuple[str, ...] = ()

    @property
    def divergences(self) -> int | None:
        return None if self.diverging is None else int(np.count_nonzero(self.diverging))


def read(source: object, exact: Answer, names: Names) -> Draws:
    """The draws of `exact`'s unknowns in `source`, which is in any format that `opened` takes."""
    with opened(source, _expected(exact)) as run:
        if not run.variables:
            raise InputError(
                "the draws hold no variable with a chain and a draw axis; if the two are stacked, "
                "as by az.extract, pass them unstacked"
            )
        if of_choice(exact):
            values, match = _choices(run, len(exact.unknowns), names), None
        else:
            values, match = settled(run.variables, exact, names)
        require_independent(values)
        shape = values.shape[:2]
        natural = _stat(run, shape, "log_density")
        stored = _upright(_stat(run, shape, "lp", "logp", "lp__"), _stat(run, shape, "energy"))
        return Draws(
            values,
            match.kept if match else np.ones(len(exact.unknowns), bool),
            lp=stored if natural is None else natural,
            lp_is_natural=natural is not None,
            diverging=_stat(run, shape, "diverging", "divergent__"),
            predicted=_predicted(run, exact, shape),
            approximation=run.approximation,
            source=run.source,
            paths=tuple(paths_in(source)),
            notes=run.notes + (match.notes if match else ()) + _layout(*shape),
            sources=match.sources if match else (),
            unlabelled=match.unlabelled if match else (),
            other_data=_other_data(run, exact.problem),
        )


def _other_data(run: Run, problem: object) -> tuple[str, ...]:
    """Another library may have held the same data in another order, or in float32."""
    if not isinstance(problem, ModelProblem):
        return ()
    changed = []
    for variable, now in [*((v, v.data) for v in problem.observed), *problem.constants]:
        then = np.asarray(run.data.get(variable.name, now))
        if then.dtype.kind in "biuf":
            then, now = (np.sort(each, axis=None).astype(float) for each in (then, now))
            if len(then) != len(now) or not np.allclose(then, now, 1e-6, 0, equal_nan=True):
                changed.append(variable.name)
    return tuple(changed)


def _expected(exact: Answer) -> Expected:
    problem = exact.problem
    if isinstance(problem, ModelProblem):
        shapes = {variable.name: variable.shape for variable in problem.variables}
        return Expected(shapes.__contains__, shapes)
    terms = problem.names if isinstance(problem, Regression) else exact.names
    dotted = {bare(term) for term in terms if "." in term}

    def is_term(column: str) -> bool:
        return "[" not in column and bare(column.removeprefix("b_")) in dotted

    return Expected(is_term, {})


def _choices(run: Run, count: int, names: Names) -> Array:
    """A row for each draw, which is 1 for the hypothesis drawn and 0 for the others."""
    if not names.listed and "choice" not in run.variables and len(run.variables) > 1:
        raise InputError(
            f"no variable is named choice; {inventory(run.variables)}. Name the one that holds "
            "the hypothesis's index with coefficients="
        )
    name, *others = names.listed or [
        "choice" if "choice" in run.variables else next(iter(run.variables))
    ]
    picked = pick(run.variables, name)
    if picked.size != 1 or others or names.mapped:
        raise InputError("the draws of a Choice are one variable, which holds one index a draw")
    index = run.variables[picked.variable].values[..., picked.elements[0].place]
    fault = f"{name} is not a whole number from 0 to {count - 1}"
    mend = "it counts the hypotheses from 0, so subtract 1 from Stan's"
    require_sound(np.isin(index, np.arange(count)), fault, mend)
    require_room(index.size * count, "the draws", "thin them")
    return (index[..., None] == np.arange(count)).astype(float)


def _stat(run: Run, shape: tuple[int, ...], *spellings: str) -> Array | None:
    """The sampler's statistic of one of those names, if it has one number for each draw."""
    for name in spellings:
        if (stat := run.stats.get(name)) and stat.size == 1 and stat.values.shape[:2] == shape:
            return stat.values[..., 0]
    return None


@np.errstate(all="ignore")
def _upright(lp: Array | None, energy: Array | None) -> Array | None:
    """A log density falls as the energy rises. PyMC stores NumPyro's with the other sign."""
    if lp is None or energy is None or not lp.size:
        return lp
    return -lp if ((lp - lp.mean()) * (energy - energy.mean())).sum() > 0 else lp


def _layout(chains: int, draws: int) -> tuple[str, ...]:
    if chains <= draws or not draws:
        return ()
    return (
        f"The draws were read as {chains} chains of {draws} draws each. If the first axis is the "
        "steps, as in emcee, swap the first two axes.",
    )


def _predicted(run: Run, exact: Answer, shape: tuple[int, ...]) -> Predicted | None:
    if not ((stored := run.predictions) and of_regression(exact)):
        return None
    problem, y_new, X = exact.problem, stored["y_new"], stored["X_new"]
    keys = [(f"codes_new_{k}", f"Z_new_{k}") for k in range(len(problem.groups))]
    if any(codes not in stored for codes, _ in keys):
        return None
    if y_new.shape[:2] != shape or X.shape != (y_new.shape[-1], len(problem.names)):
        return None
    require_sound(np.isfinite(y_new).all(axis=-1), "a prediction is NaN or infinite")
    new = Points(
        X,
        stored["weights_new"],
        tuple(Membership(stored[c].astype(np.intp), stored[Z]) for c, Z in keys),
    )
    return Predicted(y_new, point_names(X, new), exact.predict(new))
