"""Mistakes in the prior on the coefficients, and in what the intercept means."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....problem import InputError, Known, Regression
from ....problem.checks import Array, Mask, listing
from ....problem.priors import TermPrior
from .gap import POINTS_A_PARAMETER, ROUNDING, Gap, sure_digits
from .wrong_model import MIX_UPS, WrongModel, number


def fixed(problem: Regression) -> Iterator[WrongModel]:
    if problem.term_prior.normal.any():
        yield from _normal_prior(problem)
    yield from _centring(problem)


def _normal_prior(problem: Regression) -> Iterator[WrongModel]:
    prior = problem.term_prior
    normal, sd = prior.normal, prior.sd[prior.normal]

    def wrong(kind: str, claim: str, theirs: TermPrior) -> WrongModel:
        return WrongModel(kind, claim, problem.assuming(prior=theirs))

    def with_sd(others: Array | float) -> TermPrior:
        changed = prior.sd.copy()
        changed[normal] = others
        return prior.with_sd(changed)

    for mix_up in MIX_UPS if (sd != 1).any() else ():
        yield wrong(f"prior-{mix_up.name}", mix_up.claim("prior", sd), with_sd(sd**mix_up.power))
    claim = f"your coefficients have a flat prior, so the one with sd {number(sd)} is ignored"
    yield wrong("prior-ignored", claim, with_sd(np.inf))._replace(
        otherwise="yours is too wide to have any effect",
        covers=("prior-scale", *(f"prior-{mix_up.name}" for mix_up in MIX_UPS)),
    )
    if prior.mean[normal].any():
        claim = f"your prior mean is 0, not {number(prior.mean[normal])}"
        yield wrong("prior-mean", claim, replace(prior, mean=np.where(normal, 0, prior.mean)))
    if prior.lower is not None:
        claim = "your prior has the right variances but no correlations; use a multivariate normal"
        yield wrong("correlation-lost", claim, replace(prior, lower=None))
    if not isinstance(problem.noise, Known):
        claim = f"your prior's sd is {'not ' * prior.scaled}multiplied by σ, unlike the problem's"
        yield wrong("prior-scale", claim, replace(prior, scaled=not prior.scaled))


def _centring(problem: Regression) -> Iterator[WrongModel]:
    """The intercept that is named, and the one that has the prior, may each be centred or not."""
    prior, kind = problem.term_prior, "predictors-centred"
    try:
        centring = prior.centring or problem.observed.centring()
    except InputError:  # there is no intercept
        return
    if not centring.means.any():
        return
    name, uncentre = problem.names[centring.intercept], np.eye(len(problem.names))
    uncentre[centring.intercept] -= centring.means
    centred = problem.assuming(prior=replace(prior, centring=centring))
    has_prior = not prior.flat[centring.intercept]
    option = "state the problem's prior with centred=True"
    claim = (
        f"your predictors are centred, so your {name} is the fit at their means, not at 0; "
        "subtract the means times the slopes from it"
    )
    if has_prior and not prior.centring:
        claim += f", and {option}"
    yield WrongModel(kind, claim, centred, mixing=uncentre)
    if has_prior and prior.centring:
        claim = (
            f"your prior on {name} applies at 0, but the problem's at the predictors' means; "
            "centre them, or leave out centred=True"
        )
        yield WrongModel(kind, claim, problem.assuming(prior=replace(prior, centring=None)))
    elif has_prior:
        claim = f"your prior on {name} applies at the predictors' means, as in Bambi and brms"
        yield WrongModel(kind, f"{claim}; if you mean that, {option}", centred)


def fitted(gap: Gap) -> Iterator[WrongModel]:
    """Other prior sds, or other prior means."""
    prior, at = gap.problem.term_prior, gap.at
    offsets = prior.offsets(at.terms)
    unit = at.scales["sigma"] ** (2 * prior.scaled)  # of the prior's variances, at each point
    if (prior.normal | prior.flat).any():
        yield from _other_sds(gap, offsets, unit)
    if prior.normal.any():
        yield from _other_means(gap, offsets, unit)


def _other_sds(gap: Gap, offsets: Array, unit: Array) -> Iterator[WrongModel]:
    """A precision that is larger by p adds −p·offset²/2."""
    problem, prior = gap.problem, gap.problem.term_prior
    terms = prior.normal | prior.flat
    precision = prior.sd[terms] ** -2.0
    if prior.lower is None:
        together = precision if precision.any() else np.ones(len(precision))
        squares = -(offsets[:, terms].T ** 2) / (2 * unit)
        changes = list(_changes(gap, squares, together, squares[:0]))
    else:
        (slope,), (error,) = gap.multiples(-prior.distance(gap.at.terms) / (2 * unit))
        changes = [(slope * precision, error * precision)]
    for change, error in changes:
        changed, theirs = abs(change) > ROUNDING * precision, precision + change
        theirs[changed & (abs(theirs) <= error)] = 0
        if changed.any() and (theirs >= 0).all():
            sd = prior.sd.copy()
            sd[terms] = theirs**-0.5
            shown = sure_digits(sd[terms], (theirs + error) ** -0.5)
            claim = _differs("sd", np.array(problem.names)[terms], changed, shown, prior.sd[terms])
            yield WrongModel("prior-scale", claim, problem.assuming(prior=prior.with_sd(sd)))


def _other_means(gap: Gap, offsets: Array, unit: Array) -> Iterator[WrongModel]:
    """Means that are higher by d add d·Σ₀⁻¹·offsets, and a term that depends on `unit` alone."""
    problem, prior = gap.problem, gap.problem.term_prior
    terms = prior.normal
    features = (offsets @ prior.root.T @ prior.root)[:, terms].T / unit
    nuisance = np.array([1 / unit]) if np.ptp(unit) else features[:0]
    # A typo in y also adds a line in w, divided by σ². Only an unknown σ tells the two apart.
    like_a_typo = prior.scaled or isinstance(problem.noise, Known)
    for change, error in _changes(gap, features, np.ones(terms.sum()), nuisance):
        changed = abs(change) > ROUNDING * abs(prior.mean[terms])
        if changed.any() and np.isfinite(change).all():
            mean = prior.mean.copy()
            mean[terms] += change
            shown = sure_digits(mean[terms], mean[terms] + error) * (abs(mean[terms]) > error)
            names = np.array(problem.names)[terms]
            claim = _differs("mean", names, changed, shown, prior.mean[terms])
            wrong = problem.assuming(prior=replace(prior, mean=mean))
            yield WrongModel("prior-mean", claim, wrong, needs_constant=like_a_typo)


def _changes(
    gap: Gap, features: Array, together: Array, nuisance: Array
) -> Iterator[tuple[Array, Array]]:
    """Multiples of `features`, with errors: all in the proportions `together`, then each alone."""
    slopes, errors = gap.multiples(np.r_[[together @ features], nuisance])
    yield slopes[0] * together, errors[0] * together
    chosen, test = np.arange(len(features)), gap.test
    if POINTS_A_PARAMETER * len(features) > len(test.lp):  # then only the one that fits best
        design = test.varying(features) / test.tolerance
        match = abs(design @ (test.residual / test.tolerance)) / np.linalg.norm(design, axis=1)
        chosen = chosen[[np.nan_to_num(match).argmax()]]
    each = np.zeros((2, len(features)))
    each[:, chosen] = np.array(gap.multiples(np.r_[features[chosen], nuisance]))[:, : len(chosen)]
    yield np.where(abs(each[0]) > each[1], each[0], 0), each[1]


def _differs(what: str, names: Array, changed: Mask, theirs: Array, ours: Array) -> str:
    whose = "" if changed.all() else f" for {listing(names[changed], 4)}"
    return f"your prior {what}{whose} is {number(theirs[changed])}, not {number(ours[changed])}"
