"""The causes that draws and their stored log density are blamed on."""

import draw_mistakes
import numpy as np
import pymc as pm
import pytest
from support import chains, simulated

from conjugacy import analytic, compare, models
from conjugacy.problem import Flat, HalfNormal, Known, Normal, Regression

rng = np.random.default_rng(0)
X = np.c_[np.ones(30), rng.uniform(0, 6, 30)]
Y = X @ [3, -0.8] + rng.normal(size=30)
PROBLEM = Regression(X, Y, prior=Normal(0, sd=10), noise=HalfNormal(2))
EXACT = analytic.posterior(PROBLEM)


@pytest.fixture(scope="module")
def model():
    with pm.Model() as made:
        w = pm.Normal("w", 0, 10, shape=2)
        pm.Normal("y", w[0] + w[1] * X[:, 1], pm.HalfNormal("sigma", 2), observed=Y)
    return made


@pytest.mark.parametrize(("seed", "name"), list(enumerate(draw_mistakes.CASES)))
def test_no_cause_is_named_that_is_not_so(name, seed):
    known, form = seed % 2 == 0, draw_mistakes.FORMS[seed % 3]
    report = draw_mistakes.outcome([name], seed, known, form)
    report = report or draw_mistakes.outcome([name], seed, not known, form)
    assert report.verdict == "disagree"
    assert report.mistake.kind in {"unexplained", *draw_mistakes.CASES[name][0]}


@pytest.mark.parametrize(
    ("name", "form", "words"),
    [
        ("likelihood twice", "none", "twice"),
        ("weights ignored", "none", "ignores the weights"),
        ("no likelihood", "none", "leaves out the likelihood"),
        ("prior mean of 0", "none", "prior mean is 0"),
        ("noise 1.6 times too large", "none", "1.6 times σ"),
        ("prior mean too high", "PyMC", "prior mean is"),
        ("half-normal σ", "PyMC", "HalfNormal(scale=0.7)"),
        ("prior tripled", "Stan", "prior sd is"),
    ],
)
def test_a_plain_cause_is_named(name, form, words):
    mistake = draw_mistakes.outcome([name], 0, False, form).mistake
    assert mistake.kind in draw_mistakes.CASES[name][0]
    assert words in mistake.sentence
    assert mistake.certain == (form != "none")


def test_a_mistake_that_just_fits_does_not_beat_one_that_just_misses():
    report = draw_mistakes.outcome(["gamma σ", "flat prior"], 100, False, "Stan")
    assert report.mistake.kind in ("prior-ignored", "unexplained")


def test_a_stored_density_shows_another_y_that_the_draws_cannot():
    """The typo moves no mean by more than 0.052 sd, which is within the draws' bound."""
    alone, stored = (
        draw_mistakes.outcome(["typo in y"], 100, False, form) for form in ("none", "PyMC")
    )
    assert alone.verdict == "agree"
    assert alone.test.bounds["mean"] > 0.052
    assert (stored.verdict, stored.mistake.kind) == ("disagree", "unexplained")
    assert "another y" in stored.mistake.sentence
    assert "moves w4 by 0.051 sd" in stored.mistake.sentence


@pytest.mark.parametrize("rows", [30, 100_000])
def test_bounds_on_every_unknown_are_not_taken_for_another_y(rows):
    design = np.c_[np.ones(rows), np.linspace(0, 6, rows)]
    y = design @ [3, -0.8] + np.random.default_rng(1).normal(size=rows)
    problem = Regression(design, y, prior=Flat(), noise=HalfNormal(2))
    draws = draw_mistakes.saved(problem, 0, "PyMC")
    for bound in (6, 30, 1000):
        jacobian = np.log1p(-((draws["w"] / bound) ** 2)).sum(axis=-1)
        lp = draws["lp"] + jacobian + np.log1p(-draws["sigma"] / bound)
        assert compare.check(problem, draws | {"lp": lp}).verdict == "agree"


def test_shifted_draws_are_not_said_to_miss_a_tail():
    draws, exact = chains(EXACT), EXACT.mean
    moved = exact + 0.25 * EXACT.cov[1] / EXACT.sd[1] + 0.9 * (draws["w"] - exact)
    assert compare.check(EXACT, draws | {"w": moved}).mistake.kind == "unexplained"


@pytest.mark.parametrize("bound", [5, 100, 10_000])
@pytest.mark.parametrize("faulty", [False, True])
def test_the_jacobian_of_a_harmless_bound_is_no_prior(bound, faulty):
    problem = simulated(prior=Flat(), noise=Known(sd=1))
    exact = analytic.posterior(problem)
    w = exact.mean + (chains(exact)["w"] - exact.mean) * (1.08 if faulty else 1)
    lp = exact.logpdf(w) + np.log1p(-((w / bound) ** 2)).sum(axis=-1)
    report = compare.check(exact, {"w": w, "lp": lp})
    assert report.verdict == ("disagree" if faulty else "agree")
    assert not faulty or report.mistake.kind == "unexplained"


def test_a_rounded_density_does_not_make_a_laplace_prior_a_normal_one():
    X = np.c_[np.ones(400), np.random.default_rng(0).normal(size=400)]
    y = X @ [30, 20] + np.random.default_rng(1).normal(size=400)
    exact = analytic.posterior(Regression(X, y, prior=Flat(), noise=Known(sd=1)))
    w = chains(exact)["w"] - exact.cov @ [10, 10]  # exact under a Laplace prior of scale 0.1
    lp = exact.logpdf(w) - 10 * abs(w).sum(axis=-1)
    report = compare.check(exact, {"w": w, "lp__": np.char.mod("%.6g", lp).astype(float)})
    assert report.mistake.kind == "unexplained"


def test_draws_that_agree_overrule_a_stored_likelihood():
    problem = PROBLEM.assuming(prior=Normal(0, sd=0.3))
    draws = chains(analytic.posterior(problem))
    lp = problem.assuming(prior=Flat()).log_joint(draws["w"], draws["sigma"])
    report = compare.check(problem, draws | {"lp": lp})
    assert report.verdict == "agree"
    assert "does not decide" in report.notes[-1]


def test_a_model_that_was_read_is_never_the_wrong_model(model):
    twice = Regression(np.r_[X, X], np.r_[Y, Y], prior=PROBLEM.prior, noise=PROBLEM.noise)
    draws = draw_mistakes.saved(twice, 0, "PyMC")
    assert compare.check(EXACT, draws).mistake.kind == "likelihood-twice"
    assert compare.check(model, draws).mistake.kind == "unexplained"


def test_mean_field_advi_has_lost_the_correlation(model):

    draws = pm.fit(40_000, model=model, random_seed=1, progressbar=False).sample(
        1000, random_seed=1
    )
    for exact in (EXACT, analytic.posterior(models.read(model))):
        report = compare.check(exact, draws)
        assert report.mistake.kind == "correlation-lost"
        assert not {"tune", "longer"} & set(str(report).replace(".", " ").split())


def test_a_funnel_is_named_in_a_model_that_was_read():
    with pm.Model() as made:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=6)
        pm.Normal("y", theta, 10, observed=[20, 8, -3, 7, -1, 1])
    exact = analytic.posterior(models.read(made))
    drawn = exact.draws(5000, chains=1, seed=0).posterior
    kept = np.flatnonzero(drawn["tau"][0] > exact["tau"].interval(0.8)[0])[:4000].reshape(4, -1)
    report = compare.check(exact, {name: drawn[name].values[0][kept] for name in drawn.data_vars})
    assert report.mistake.kind == "funnel-missed"
    assert "where 10% of the posterior is" in report.mistake.sentence
