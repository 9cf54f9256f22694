"""Mistakes in the likelihood: in its noise, its weights and its rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ....problem import InputError, Known, Regression
from ....problem.checks import Array
from ....problem.factor import Factor
from ....problem.pooled import Pooled
from ....problem.rows import Batch
from ..mistake import UNEXPLAINED
from .gap import CLEAR, POINTS_A_PARAMETER, ROUNDING, Gap, sure_digits
from .scale_priors import raised, tilted
from .wrong_model import MIX_UPS, WrongModel, number

_SYMBOLS = {"sd": "σ", "variance": "σ²", "precision": "1/σ²"}
_MOST_SD = 1e70  # its fourth power must stay within float64
_MARGIN = 100  # see `dropped_row`
_RESCALED = ("noise-scale",)  # the kind that fits any mistake that only changes a known σ


def fixed(problem: Regression) -> Iterator[WrongModel]:
    yield from _mixed_up_noise(problem)
    if problem.rows:
        yield from _miscounted(problem)
    if problem.source is not None and problem.factor.weighted:
        yield from _weights(problem)
    if problem.source is not None and problem.rows > 1 and not problem.groups:
        yield _broadcast(problem)


def _mixed_up_noise(problem: Regression) -> Iterator[WrongModel]:
    noise = problem.noise
    for mix_up in MIX_UPS:
        kind, power, (given, wanted) = f"noise-{mix_up.name}", mix_up.power, mix_up
        if not isinstance(noise, Known):
            claim = f"your likelihood takes {_SYMBOLS[given]} as its {wanted}"
            wrong = problem.assuming(noise=raised(noise, power))
            yield WrongModel(kind, f"{claim}; pass {_SYMBOLS[wanted]}", wrong, power=power)
        elif 1 / _MOST_SD < noise.sd < _MOST_SD and noise.sd != 1:
            wrong = problem.assuming(noise=Known(sd=noise.sd**power))
            yield WrongModel(kind, mix_up.claim("noise", noise.sd), wrong, covers=_RESCALED)


def _miscounted(problem: Regression) -> Iterator[WrongModel]:
    factor, pooled, noise = problem.factor, problem.observed.pooled, problem.noise
    none = pooled and Pooled(pooled.cells.take(slice(0)), pooled.within[:0])
    yield WrongModel(
        "likelihood-missing",
        "your model leaves out the likelihood altogether; pass the data as observed=",
        problem.with_factor(Factor(factor.root[:0], 0), none),
        otherwise="its noise is so large that the data do not count",
        covers=(*_RESCALED, *(f"noise-{mix_up.name}" for mix_up in MIX_UPS)),
    )
    yield WrongModel(
        "likelihood-twice",
        "your likelihood counts twice",
        problem.with_factor(factor.merge(factor), pooled and Pooled.merged([pooled, pooled])),
        otherwise=f"your noise sd is {number(noise.sd / 2**0.5)}"
        if isinstance(noise, Known)
        else "",
        covers=_RESCALED,
    )


def _weights(problem: Regression) -> Iterator[WrongModel]:
    assert problem.source is not None
    factor, right = problem.factor, "a row's noise sd is σ/sqrt(weight)"
    if not isinstance(problem.noise, Known):  # with σ known, counts give the same posterior
        # The squares are the same. Each further row only adds a factor 1/(√(2π) σ).
        further = sum(problem.source.map(lambda batch: batch.row_weights.sum())) - factor.rows
        constant = -(further * np.log(2 * np.pi) + factor.log_weights) / 2
        counted = problem.assuming(noise=tilted(problem.noise, -further, constant))
        claim = f"your model takes the weights as counts of repeated rows, but {right}"
        yield WrongModel("weights-as-counts", claim, counted)
    for kind, power, claim in [
        ("weights-ignored", 0, "your model ignores the weights"),
        ("weights-misapplied", 2, "your model divides σ by each weight"),
        ("weights-misapplied", -1, "your model multiplies σ by the root of each weight"),
        ("weights-misapplied", -2, "your model multiplies σ by each weight"),
    ]:
        with suppress(InputError):  # such weights overflow, so nobody has used them
            wrong = _reweighted(problem, lambda weights, power=power: weights**power)
            yield WrongModel(kind, f"{claim}, but {right}", wrong)


def _reweighted(problem: Regression, change: Callable[[Array], Array]) -> Regression:
    """`problem` with a `change` made to its weights."""
    return _with_changed_rows(problem, lambda rows: rows._replace(weights=change(rows.row_weights)))


def _with_changed_rows(problem: Regression, change: Callable[[Batch], Batch]) -> Regression:
    """`problem` with a `change` made to its X, y or weights, in one pass that keeps no rows.

    A mistake in the data goes through here, so that the groups' reduction follows the change too.
    """
    assert problem.source is not None

    def reduced(batch: Batch) -> tuple[Factor, Pooled | None]:
        batch = change(batch)
        return Factor.of(batch), Pooled.of(batch) if batch.groups else None

    factors, pools = zip(*problem.source.map(reduced), strict=True)
    pooled = Pooled.merged(pools) if problem.groups else None
    return problem.with_factor(Factor.merged(factors), pooled)


def _broadcast(problem: Regression) -> WrongModel:
    """Σₘₙ (yₙ − xₘ·w)² = N Σₘ (ȳ − xₘ·w)² + N Σₙ (yₙ − ȳ)²."""
    N, source = problem.rows, problem.source
    assert source is not None
    mean = sum(source.map(lambda batch: batch.y.sum())) / N

    def levelled(batch: Batch) -> Factor:
        scatter = np.zeros((1, batch.X.shape[1] + 1))
        scatter[0, -1] = np.linalg.norm(batch.y - mean)
        return Factor.of(Batch(batch.X, np.full_like(batch.y, mean))).merge(Factor(scatter, 0))

    factor = Factor(Factor.merged(source.map(levelled)).root * np.sqrt(N), N * N)
    claim = (
        f"your likelihood broadcasts shapes ({N}, 1) and ({N},), which pairs every y with every "
        "row; flatten both"
    )
    return WrongModel("broadcast", claim, problem.with_factor(factor))


def fitted(gap: Gap) -> Iterator[WrongModel]:
    """Another multiple of σ, which multiplies the sum of squares."""
    if not gap.test.kept.all():
        return
    at, prior, known = gap.at, gap.problem.term_prior, isinstance(gap.problem.noise, Known)
    squares = at.rss + (prior.scaled and known) * prior.distance(at.terms)
    (change,), (error,) = gap.multiples(-squares / (2 * at.scales["sigma"] ** 2))
    # A precision that cannot be told from 0 is a missing likelihood, not a large sd.
    if abs(change) > ROUNDING and 1 + change > 10 * error + ROUNDING:
        yield from rescaled_noise(gap.problem, (1 + change) ** -0.5, (1 + change + error) ** -0.5)


def rescaled_noise(problem: Regression, times: float, edge: float) -> Iterator[WrongModel]:
    """A noise sd that is so many `times` as large. That figure's error bar ends at `edge`."""
    noise, share = problem.noise, f"{times**-2:.3g} times"
    if isinstance(noise, Known):
        shown = sure_digits(noise.sd * times, noise.sd * edge)
        claim = f"your noise sd is {number(shown)}, not {number(noise.sd)}"
        wrong = problem.assuming(noise=Known(sd=noise.sd * times))
        otherwise = f"your likelihood is weighted {share} as heavily in some other way"
        yield WrongModel("noise-scale", claim, wrong, otherwise=otherwise)
    elif problem.source is not None:
        claim = f"your likelihood's sd is {number(sure_digits(times, edge))} times σ"
        wrong = _reweighted(problem, lambda weights: weights / times**2)
        otherwise = f"its sum of squares is {share} as large for some other reason"
        alone = not problem.names  # then any change to the data only rescales that sum
        yield WrongModel("noise-scale", claim, wrong, otherwise=otherwise, needs_constant=alone)


def other_response(gap: Gap) -> Iterator[WrongModel]:
    """Another y for the same X. Many causes give that, so it is described and has no kind.

    The sum of squares is ‖z − Rw‖², and another y changes only z. That adds a line in w, divided
    by σ², which is told from another prior mean or a bound's Jacobian by how it varies with σ.
    """
    problem, test, factor, K = gap.problem, gap.test, gap.problem.factor, len(gap.problem.names)
    if isinstance(problem.noise, Known) or not problem.is_plain or problem.term_prior.scaled:
        return
    if problem.rows <= K or len(test.lp) < POINTS_A_PARAMETER * (K + 1):
        return
    w, precision = gap.at.terms, gap.at.scales["sigma"] ** -2.0
    apart = np.vstack([w.T, precision])
    if not test.excess(test.exact_lp + gap.multiples(apart)[0] @ apart).max() > CLEAR:
        return
    misfits = (w @ factor.R.T - factor.z)[:, :K]
    (*shift, level), _ = gap.multiples(np.vstack([misfits.T, np.ones(len(w))]) * precision)
    if (unfitted := factor.z[K] ** 2 - 2 * level - np.dot(shift, shift)) >= 0:
        root = np.c_[factor.R, np.r_[factor.z[:K] + shift, np.sqrt(unfitted)]]
        claim = (
            "the gap is what another y would give, as with a typo, rows in another order or an "
            "offset in the mean"
        )
        wrong = problem.with_factor(replace(factor, root=root))
        yield WrongModel(UNEXPLAINED, claim, wrong, needs_constant=True)


def dropped_row(gap: Gap) -> Iterator[WrongModel]:
    """The one row whose log likelihood is the gap.

    N rows in K dimensions lie about N^(−1/K) apart, so one of them comes that close to any gap.
    The gap must therefore be known `_MARGIN` times better than that.
    """
    problem, test = gap.problem, gap.test
    if problem.source is None or not test.kept.all() or problem.rows == 0:
        return
    closest = problem.rows ** (-1 / max(len(problem.names), 1))
    if closest * test.excess(test.exact_lp).max() < _MARGIN:
        return
    left = np.concatenate(list(problem.source.map(partial(_left_by_each_row, gap))))
    if left[row := int(left.argmin())] <= 1:
        claim = (
            f"your model leaves out row {row + 1} of {problem.rows} "
            f"(index {row}, y = {number(problem.y[row])})"
        )
        rest = problem.take(np.arange(problem.rows) != row)
        yield WrongModel("row-dropped", claim, rest, row=row)


def _left_by_each_row(gap: Gap, batch: Batch) -> Array:
    """What would remain of the gap, in tolerances, if that row were the cause."""
    left, test, sigma = [np.empty(0)], gap.test, gap.at.scales["sigma"]
    for block in batch.blocks(1024):
        squares = (block.y - gap.problem.fitted(block, test.values)) ** 2 * block.row_weights
        lost = squares.T / (2 * sigma**2) + np.log(sigma)
        left.append(test.excess(test.exact_lp + lost).max(axis=1))
    return np.concatenate(left)
