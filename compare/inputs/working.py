"""Someone's own figures for equations (4), (5), (7) and (8), with the digits that they gave."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ...analytic import Gaussian
from ...problem import InputError
from ...problem.checks import EPS, FLOAT32, Array, listing

COV, MEAN, NEW_MEAN, NEW_VARIANCE = "(4) Σ_w", "(5) μ_w", "(7) μ♭", "(8) σ♭²"
STEPS = COV, MEAN, NEW_MEAN, NEW_VARIANCE
"""In the order in which each builds on those before."""

_FLOAT32_DIGITS = 9  # a float32 that is widened to float64 shows more digits than this


class Figures(NamedTuple):
    """Each of `values` may be off by its `rounding`: half a unit of its last digit.

    Zeros at the end of a number are often dropped, so `likely` is the rounding if each number was
    cut like the longest one. `epsilon` is that of the floats they were computed in.
    """

    values: Array
    rounding: Array
    likely: Array
    epsilon: float


type Working = Mapping[str, Figures]


def working(
    steps: Mapping[str, Sequence[Decimal]], shapes: Mapping[str, tuple[int, ...]]
) -> Working:
    """The numbers of each step as they were written, row by row, laid out in its shape."""
    numbers = [number for each in steps.values() for number in each]
    longest = max(map(_digits, numbers), default=0)
    finest = min(map(_last_place, numbers), default=0)
    return {step: _figures(each, shapes[step], longest, finest) for step, each in steps.items()}


def _figures(
    numbers: Sequence[Decimal], shape: tuple[int, ...], longest: int, finest: int
) -> Figures:
    """`longest` is the most digits of any of someone's numbers, and `finest` the lowest place."""

    def places(number: Decimal) -> tuple[int, int]:
        """The powers of ten at which it may have been rounded, and at which it likely was."""
        last, if_longest = _last_place(number), number.adjusted() + 1 - longest
        # In 26,600 beside 1.234 the zeros only hold places, down to the fourth digit.
        last = last or max(if_longest, 0)
        # Numbers are cut at one decimal place or to one count of digits.
        return last, min(max(finest, if_longest), last)

    values, cuts = np.array([float(number) for number in numbers]), list(map(places, numbers))
    of_zero = (min(cuts)[0],) * 2  # which has no digits of its own
    cuts = [cut if value else of_zero for cut, value in zip(cuts, values, strict=True)]
    rounding, likely = (10.0 ** np.array(cuts).T / 2).reshape(2, *shape)
    single = longest > _FLOAT32_DIGITS and _fit_float32(values)
    return Figures(values.reshape(shape), rounding, likely, FLOAT32 if single else EPS)


@np.errstate(over="ignore")
def _fit_float32(values: Array) -> bool:
    return bool((values.astype(np.float32) == values).all())


def _last_place(number: Decimal) -> int:
    return int(number.as_tuple().exponent)


def _digits(number: Decimal) -> int:
    """How many it surely has. Zeros at the end of a whole number may only hold places."""
    _, digits, last = number.as_tuple()
    return len(digits if last else number.normalize().as_tuple().digits)


def _from_arrays(steps: Mapping[str, Array]) -> Working:
    """A float's digits are the fewest that give it back. The 0 in 8.0 is none of them."""
    written = {
        step: [Decimal(repr(value).removesuffix(".0")) for value in array.ravel().tolist()]
        for step, array in steps.items()
    }
    return working(written, {step: array.shape for step, array in steps.items()})


def of_posterior(claim: Gaussian, names: Sequence[str]) -> Working:
    """`claim` as equations (4) and (5) for the coefficients `names`. Its labels go first."""
    if len(claim.names) != len(names):
        raise InputError(
            f"your Gaussian has {len(claim.names)} entries, but there are {len(names)} "
            f"coefficients: {listing(names)}. For (7) and (8), check against exact.predict(...)"
        )
    order = list(range(len(names)))
    if claim.labelled:
        if set(claim.names) != set(names):
            raise InputError(
                f"your Gaussian is labelled {listing(claim.names)}, but the coefficients are "
                f"{listing(names)}; use those names, or none"
            )
        order = [claim.names.index(name) for name in names]
    return _from_arrays({COV: claim.cov[np.ix_(order, order)], MEAN: claim.mean[order]})


def of_predictive(claim: Gaussian, points: int) -> Working:
    """`claim` as equations (7) and (8) at so many `points`, each on its own."""
    if len(claim.names) != points:
        raise InputError(f"your Gaussian has {len(claim.names)} entries for {points} points")
    return _from_arrays({NEW_MEAN: claim.mean, NEW_VARIANCE: claim.cov.diagonal()})
