"""The slips in a derivation that have names. Each gives the figures that its maker would get."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...problem import Regression
from ..evidence.equations import Steps, Terms
from ..inputs.working import COV, NEW_VARIANCE
from . import wrong_models
from .wrong_models.wrong_model import number


class Slip(NamedTuple):
    """A slip is `whole` if it is made wherever it can be, and not if only in one equation.

    It is `fitted` if it has a parameter that was chosen to suit the figures.
    """

    kind: str
    claim: str
    steps: Steps
    whole: bool = True
    row: int | None = None
    fitted: bool = False


def slips(problem: Regression, terms: Terms) -> Iterator[Slip]:
    """The slips that have no free parameter. Of two with the same figures, the first is meant."""
    yield from _in_the_algebra(terms)
    yield from _in_the_predictive(terms)
    for kind, claim, wrong in _in_the_terms(problem, terms):
        yield Slip(kind, claim, wrong.steps())
        yield from _in_one_equation(kind, claim, terms, wrong)


def _in_the_algebra(terms: Terms) -> Iterator[Slip]:
    cov, precision = terms.cov, terms.precision
    variances, mean = np.diag(cov.diagonal()), terms.mean
    sds = np.sqrt(variances)
    for kind, claim, wrong in [
        ("inverse-forgotten", "your Σ_w is the precision; (4) is its inverse", precision),
        ("correlation-lost", "your Σ_w has the variances but no covariances", variances),
        ("correlation-lost", "you inverted only the diagonal", np.diag(1 / precision.diagonal())),
        ("sd-for-variance", "your Σ_w has sds where the variances belong", cov - variances + sds),
        ("sd-for-variance", "your Σ_w holds the sds, not the variances and covariances", sds),
    ]:
        yield Slip(kind, claim, terms.steps(wrong))
        yield Slip(kind, claim, terms.steps(wrong, mean))
        yield Slip(kind, claim, terms.steps() | {COV: wrong})
    claim = "your (5) multiplies by the precision, not by its inverse Σ_w"
    yield Slip("inverse-forgotten", claim, terms.steps(mean=precision @ terms.bracket))
    claim = "your (5) leaves out the prior's term, Σ₀⁻¹μ₀"
    yield Slip("prior-mean-dropped", claim, replace(terms, prior_term=0 * terms.xy).steps())


def _in_the_predictive(terms: Terms) -> Iterator[Slip]:
    if terms.points is None:
        return
    right, noise = terms.steps(), terms.noise / terms.points.weights
    variance = right[NEW_VARIANCE]
    for kind, claim, wrong in [
        ("noise-left-out", "your (8) is the variance of the line alone; add σ²", variance - noise),
        ("line-doubt-left-out", "your (8) is σ² alone; add x♭ᵀΣ_w x♭ for the line", noise),
        ("sd-for-variance", "your (8) is the sd; square it", np.sqrt(variance)),
    ]:
        yield Slip(kind, claim, right | {NEW_VARIANCE: wrong})


def _in_the_terms(problem: Regression, terms: Terms) -> Iterator[tuple[str, str, Terms]]:
    claim = f"you left out σ² = {number(terms.noise)}, as if it were 1"
    yield "noise-left-out", claim, replace(terms, noise=1.0)
    if problem.term_prior.normal.all():
        cov = np.linalg.inv(terms.prior_precision)
        wrong = replace(terms, prior_precision=cov, prior_term=cov @ cov @ terms.prior_term)
        yield "prior-not-inverted", "you used Σ₀ where its inverse belongs", wrong
    for suspect in wrong_models.fixed(problem):
        if wrong := Terms.of(suspect.problem, terms.points):
            wrong = wrong if suspect.mixing is None else wrong.for_mixed(suspect.mixing)
            yield suspect.kind, suspect.hedged, wrong


def _in_one_equation(kind: str, claim: str, terms: Terms, wrong: Terms) -> Iterator[Slip]:
    cov, mean = wrong.cov, wrong.mean
    yield Slip(kind, f"in (4), {claim}", terms.steps(cov), whole=False)
    yield Slip(kind, f"in (4) and (5), {claim}", terms.steps(cov, mean))
    if wrong.noise != terms.noise or kind == "prior-not-inverted":
        in_the_mean = terms.steps(mean=terms.cov @ wrong.bracket)
        yield Slip(kind, f"in (5), {claim}", in_the_mean, whole=False)
        in_the_predictive = wrong.steps(terms.cov, terms.mean)
        yield Slip(kind, f"in (8), {claim}", in_the_predictive, whole=False)


def scalings(problem: Regression, terms: Terms) -> Iterator[Callable[[float], Slip]]:
    """The slips that multiply an sd, as functions of that multiple."""

    def noise(times: float) -> Slip:
        sd = np.sqrt(terms.noise)
        claim = f"your noise sd is about {sd * times:.3g}, not {number(sd)}"
        return Slip(
            "noise-scale", claim, replace(terms, noise=terms.noise * times**2).steps(), fitted=True
        )

    def prior(which: np.ndarray, whose: str) -> Callable[[float], Slip]:
        def slip(times: float) -> Slip:
            narrower = np.where(which, 1 / times, 1)
            precision = terms.prior_precision * np.outer(narrower, narrower)
            wrong = replace(terms, prior_precision=precision, prior_term=precision @ stated.mean)
            claim = f"your prior sd{whose} is about {times:.3g} times what it should be"
            return Slip("prior-scale", claim, wrong.steps(), fitted=True)

        return slip

    stated = problem.term_prior
    yield noise
    if stated.normal.any() and stated.centring is None:
        yield prior(stated.normal, "")
        for k in np.flatnonzero(stated.normal) if stated.normal.sum() > 1 else ():
            yield prior(np.arange(len(stated.sd)) == k, f" for {problem.names[k]}")


def dropped_rows(problem: Regression, terms: Terms) -> Iterator[Slip]:
    rows = problem.data()
    for n, (x, y) in enumerate(zip(*rows.whitened(), strict=True)):
        wrong = replace(terms, gram=terms.gram - np.outer(x, x), xy=terms.xy - x * y)
        claim = f"you left out row {n + 1} of {problem.rows} (y = {number(rows.y[n])})"
        yield Slip("row-dropped", claim, wrong.steps(), row=n)
