"""The draw test can fail, does not cry wolf, and knows when it cannot tell."""

import re

import numpy as np
import pytest
from scipy import signal
from support import NOISES, PRIORS, chains, q2, simulated

from conjugacy import analytic, compare, models
from conjugacy.compare.evidence.autocorrelation import autocorrelation_time
from conjugacy.problem import (
    Choice,
    Flat,
    HalfCauchy,
    HalfNormal,
    Jeffreys,
    Known,
    Normal,
    Regression,
)

EXACT = analytic.posterior(q2())
W = chains(EXACT)["w"]
CENTRED = W - EXACT.mean


@pytest.mark.parametrize("rho", [-0.3, 0, 0.5, 0.9])
def test_autocorrelation_time_of_an_ar1_process(rho):
    noise = np.random.default_rng(0).normal(size=(3, 4, 20_000))
    series = signal.lfilter([1], [1, -rho], noise) * np.array([1, 1e-20, 1e20])[:, None, None]
    assert autocorrelation_time(series)[0] == pytest.approx((1 + rho) / (1 - rho), rel=0.15)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
@pytest.mark.parametrize("prior", PRIORS)
def test_exact_draws_agree(prior, noise):
    exact = analytic.posterior(simulated(prior=PRIORS[prior], noise=noise))
    report = compare.assert_agrees(exact, lambda draws, seed: chains(exact, seed, draws))
    assert "to within" in report.reason


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_false_alarms_stay_near_the_level(correlation):
    exact = analytic.posterior(simulated(noise=HalfNormal(1)))
    reports = [compare.check(exact, chains(exact, seed, 1000, correlation)) for seed in range(300)]
    assert sum(report.verdict != "agree" for report in reports) <= 8  # 3 are expected
    kl, floor = np.mean([(report.test.kl, report.test.kl_floor) for report in reports], axis=0)
    assert kl == pytest.approx(floor, rel=0.15)


def shuffled(w):
    return np.dstack([w[..., 0], np.roll(w[..., 1], 1, axis=0)])


def heavy_tailed():
    scale = np.sqrt(4 / np.random.default_rng(1).chisquare(6, (4, 1000, 1)))
    return EXACT.mean + CENTRED * scale


@pytest.mark.parametrize(
    ("w", "kind", "words"),
    [
        (chains(analytic.posterior(q2(noise=Known(sd=8))))["w"], "noise-variance-as-sd", "sqrt(8)"),
        (
            chains(analytic.posterior(q2(noise=Known(sd=4.5))))["w"],
            "noise-scale",
            "consistent with",
        ),
        (W + 0.15 * EXACT.cov[1] / EXACT.sd[1], "unexplained", "sd too high"),
        (W + np.array([0, 5]), "unexplained", "mean of w1"),
        (EXACT.mean + 1.08 * CENTRED, "unexplained", "times the exact one"),
        (shuffled(W), "correlation-lost", "not -0.857"),
        (heavy_tailed(), "unexplained", "tails"),
    ],
    ids=["sd-8", "noise-scale", "shifted", "far-off", "inflated", "uncorrelated", "heavy-tailed"],
)
def test_wrong_draws_disagree(w, kind, words):
    report = compare.check(EXACT, {"w": w})
    assert (report.verdict, report.mistake.kind) == ("disagree", kind)
    assert words in report.mistake.sentence


def test_a_typo_in_y_gets_no_name_from_draws():
    base = q2()
    for row in range(0, 30, 3):
        y = base.y + (row + 10) * (np.arange(30) == row)
        typo = analytic.posterior(Regression(base.X, y, prior=base.prior, noise=base.noise))
        assert compare.check(EXACT, chains(typo, row)).mistake.kind == "unexplained"


@pytest.mark.parametrize(
    ("theirs", "kind"),
    [({"prior": Flat()}, "prior-ignored"), ({"prior": Normal(0, sd=0.04)}, "prior-variance-as-sd")],
)
def test_a_clear_winner_is_named_from_draws(theirs, kind):
    problem = simulated(prior=Normal(0, sd=0.2), noise=HalfNormal(2))
    wrong = analytic.posterior(problem.assuming(**theirs))
    mistake = compare.check(analytic.posterior(problem), chains(wrong)).mistake
    assert (mistake.kind, mistake.certain) == (kind, False)
    assert "consistent with" in mistake.sentence


def test_the_noise_is_tested_too():
    exact = analytic.posterior(simulated(noise=Jeffreys()))
    report = compare.check(exact, chains(analytic.posterior(simulated(noise=Flat()))))
    assert report.verdict == "disagree"
    assert "sigma" in report.mistake.sentence


@pytest.mark.parametrize(
    ("w", "advice"),
    [
        (W[:, :1], "too short"),
        (W[:, :10], "too short"),
        (W[:, :60], "times as many"),
        (W[:, :60].repeat(5, axis=1), "times as long"),
        (W.transpose(1, 0, 2), "(chain, draw)"),
        (np.zeros_like(W) + EXACT.mean, "never moves"),
        (np.concatenate([W[:3], np.zeros_like(W[:1]) + EXACT.mean]), "never moves"),
        (W[:, :10].repeat(100, axis=1), "effective draws"),
        (W + 3 * EXACT.sd * np.array([0, 0, 0, 1])[:, None, None], "apart"),
    ],
)
def test_short_or_stuck_chains_are_inconclusive(w, advice):
    report = compare.check(EXACT, {"w": w})
    assert (report.verdict, report.mistake) == ("inconclusive", None)
    assert advice in report.reason
    assert "inconclusive" in str(report)


def test_a_derivation_is_checked_against_draws():
    assert compare.check(analytic.Gaussian(EXACT.mean, EXACT.cov), W).verdict == "agree"
    diagonal = compare.check(analytic.Gaussian(EXACT.mean, np.diag(EXACT.sd**2)), W)
    assert diagonal.mistake.kind == "correlation-lost"
    assert diagonal.record()["log_evidence"] is None


def test_pruned_coefficients_must_stay_put():
    problem = Regression(np.eye(3), [3, 0.1, -2], noise=Known(sd=1))
    exact = analytic.empirical_bayes(problem, ard=True)
    w = chains(exact)["w"]
    assert compare.check(exact, w).verdict == "agree"
    assert (
        "w1 vary, though it is exactly 0"
        in compare.check(exact, w + np.array([0, 0.1, 0])).mistake.sentence
    )


def test_many_coefficients():
    exact = analytic.posterior(simulated(300, 100, noise=Known(sd=1)))
    w = chains(exact)["w"]
    assert compare.check(exact, w).verdict == "agree"
    report = compare.check(exact, w + 0.3 * exact.cov[57] / exact.sd[57])
    assert report.verdict == "disagree"
    assert report.table()[1][0] == "w57"


def test_assert_agrees_retests_a_function_and_reports_a_failure():
    calls = []

    def unlucky_at_first(draws, seed):
        calls.append(draws)
        return chains(EXACT, seed, draws)["w"] + (len(calls) == 1) * 0.2 * EXACT.sd

    assert compare.assert_agrees(EXACT, unlucky_at_first).runs == 2
    assert calls == [1000, 4000]
    with pytest.raises(AssertionError, match="Verdict: disagree"):
        compare.assert_agrees(EXACT, lambda seed: chains(EXACT, seed)["w"] + 0.1 * EXACT.sd)
    with pytest.raises(AssertionError, match="Verdict: inconclusive"):
        compare.assert_agrees(EXACT, W[:, :30])


def with_lp(problem, draws, extra=0.0):
    lp = problem.log_joint(draws["w"], draws["sigma"]) + extra
    return draws | {"lp__": lp}


def test_a_stored_density_shows_what_draws_cannot():
    typed = q2(noise=Known(sd=2.83))
    report = compare.check(EXACT, with_lp(typed, chains(analytic.posterior(typed))))
    assert (report.verdict, report.mistake.kind) == ("disagree", "noise-scale")
    assert "2.83, not 2.82843" in report.mistake.sentence
    assert "+0.055%" in report.mistake.sentence


@pytest.mark.parametrize(
    "jacobian",
    [
        lambda s: 2 * np.log(s),
        lambda s: np.log(s) + np.log1p(-s / 100),
        lambda s: np.log(-np.expm1(-s)),
        lambda s: np.random.default_rng(0).normal(size=s.shape),
    ],
    ids=["variance", "interval", "softplus", "other-variables"],
)
@pytest.mark.parametrize("noise", [Flat(), HalfNormal(3)], ids=repr)
@pytest.mark.parametrize("saved", ["%.17g", "%.6g", "float32"])
def test_a_samplers_own_scale_and_rounding_are_no_mistake(jacobian, noise, saved):
    problem = simulated(prior=PRIORS["diagonal"], noise=noise)
    exact = analytic.posterior(problem)

    def sample(seed):
        draws = chains(exact, seed)
        draws = with_lp(problem, draws, jacobian(draws["sigma"]))
        if saved == "float32":
            return {name: values.astype(saved) for name, values in draws.items()}
        return {name: np.char.mod(saved, values).astype(float) for name, values in draws.items()}

    assert "stored log density" in compare.assert_agrees(exact, sample).notes[0]


def test_draws_with_too_few_digits_are_not_condemned():
    y = 1e6 + np.random.default_rng(0).normal(size=400)
    exact = analytic.posterior(Regression(np.ones((400, 1)), y, noise=Known(sd=1)))
    for rounded in (chains(exact)["w"].round(1), chains(exact)["w"].astype("f")):
        assert compare.check(exact, rounded).verdict != "disagree"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_stored_density_may_have_either_sign(sign):
    right = simulated(prior=Normal(0, sd=5), noise=Known(sd=1))
    theirs = analytic.posterior(right.assuming(prior=Normal(0, sd=7)))
    w = chains(theirs)["w"]
    lp = theirs.logpdf(w)
    energy = np.random.default_rng(1).chisquare(3, lp.shape) / 2 - lp
    report = compare.check(right, {"w": w, "lp": sign * lp, "energy": energy})
    assert report.mistake.kind == "prior-scale"


@pytest.mark.parametrize("style", ["keywords", "positional"])
def test_a_sampling_function_gets_the_length_and_the_seed(style):
    exact, calls = analytic.posterior(q2()), []

    def sample(draws, seed, /):
        calls.append(draws)
        return chains(exact, seed, length=draws // 100)

    by_keywords = {"keywords": lambda **given: sample(given["draws"], given["seed"])}
    compare.assert_agrees(exact, by_keywords.get(style, sample))
    assert calls[:3] == [1000, 4000, 16000]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("columns", [2, 20])
def test_a_missing_tail_is_seen_and_said(side, columns):
    exact = analytic.posterior(simulated(60, columns, noise=HalfNormal(2)))
    edge, sentences = exact["w1"].interval(0.98)[side < 0], []
    for seed in range(10):
        w, sigma = exact.sample_joint(5000, seed)
        kept = np.flatnonzero(side * (w[:, 1] - edge) > 0)[:4000].reshape(4, 1000)
        sentences.append(str(compare.check(exact, {"w": w[kept], "sigma": sigma[kept]}).mistake))
    words = f"o draw of w1 lies {'below' if side > 0 else 'above'}"
    assert sum(words in sentence for sentence in sentences) >= 9


def schools():
    table = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
    stated = {"prior": Normal(0, sd=5), "noise": Known(sd=1), "group_sd": HalfCauchy(5)}
    table["school"] = list("ABCDEFGH")
    return analytic.posterior(
        Regression.from_table("y ~ 1 + (1|school)", table, weights="1/se**2", **stated)
    )


def sticky(exact, stay, kept=lambda tau: tau > 0):
    """Chains of those exact draws that are `kept`, in which each is repeated `stay` times."""
    values = exact.independent(8000, np.random.default_rng(0))
    values = values[kept(values[:, -1])][: 4000 // stay].repeat(stay, axis=0).reshape(4, 1000, -1)
    return {"mu": values[..., 0], "1|school": values[..., 1:-1], "tau": values[..., -1]}


def test_a_neck_that_slow_chains_miss_is_named():
    exact = schools()
    edge = exact["sd(1|school)"].interval(0.76)[0]
    report = compare.check(exact, sticky(exact, 10, lambda tau: tau > edge))
    assert report.mistake.kind == "funnel-missed"
    assert re.search("where 1[23]% of the posterior is", report.mistake.sentence)


def test_a_thinned_neck_is_told_as_a_share():
    exact, rng = schools(), np.random.default_rng(1)
    edge = exact["sd(1|school)"].interval(0.8)[0]
    draws = sticky(exact, 1, lambda tau: (tau > edge) | (rng.random(len(tau)) < 0.5))
    sentence = compare.check(exact, draws).mistake.sentence
    assert re.search(
        r"share of the draws of sd\(1\|school\) below .* is \d.\d%, not 10.0%", sentence
    )


def test_a_sentence_gives_the_tables_figure():
    exact = analytic.posterior(simulated(noise=HalfNormal(2)))
    draws = chains(exact)
    report = compare.check(exact, {"w": draws["w"] + [0, 7, 0], "sigma": 2 * draws["sigma"]})
    row = report.summary.loc["w1"]
    shift = (row["mean"] - row["exact_mean"]) / row["exact_sd"]
    assert f"mean of w1 is {shift:.3g} sd too high" in report.mistake.sentence


def test_chains_apart_in_one_combination_are_not_said_to_have_a_low_ess():
    exact = analytic.Gaussian([0, 0], [[1, 0.9999], [0.9999, 1]])
    apart = np.array([-1, -1, 1, 1])[:, None, None] * np.array([0.01, -0.01])
    report = compare.check(exact, exact.sample(4000, seed=0).reshape(4, 1000, 2) + apart)
    assert report.verdict == "inconclusive"
    assert report.summary["ess_bulk"].min() > 1000
    assert "a combination of the unknowns" in report.reason


def test_an_inconclusive_verdict_says_what_is_plainly_off():
    report = compare.check(EXACT, W[:, :10] + [30 * EXACT.sd[0], 0])
    assert report.verdict == "inconclusive"
    assert re.search(r"Even so, the mean of w0 is (29|30)\S* sd too high", report.reason)
    assert "Even so" not in compare.check(EXACT, W[:, :10]).reason


def test_huge_draws_are_plainly_off():
    assert "Even so" in compare.check(EXACT, W * 1e100).reason


def test_independent_draws_are_not_told_to_tune():
    reason = compare.check(EXACT, W[:1, :200]).reason
    assert "times as many" in reason
    assert "tune" not in reason


def test_divergences_on_right_draws_are_harmless():
    report = compare.check(EXACT, {"w": W, "diverging": np.arange(4000).reshape(4, -1) < 7})
    assert report.verdict == "agree"
    assert "divergences (7) were harmless" in report.notes[-1]


def test_a_wrong_sampler_of_a_choice():
    choice = Choice({"a": 0.5, "b": 1, "never": 0})
    exact, rng = analytic.posterior(choice), np.random.default_rng(0)
    assert compare.check(exact, exact.draws(seed=0)).verdict == "agree"
    even = compare.check(choice, {"choice": rng.integers(0, 2, (4, 1000))})
    assert even.verdict == "disagree"
    assert re.search("share of [ab] is 0.[45]", even.mistake.sentence)
    impossible = exact.draws(seed=0).posterior["choice"].values.copy()
    impossible[0, 0] = 2
    assert "never" in compare.check(choice, {"choice": impossible}).mistake.sentence


def twin_returning(monkeypatch, sample):
    monkeypatch.setattr(models, "sample", lambda _, draws, seed, **__: sample(draws, seed))


def test_a_sampler_that_fails_gives_no_verdict(monkeypatch):
    def give_up(*_):
        raise models.SamplerFailed("nutpie failed: no start")

    twin_returning(monkeypatch, give_up)
    report = compare.verify(q2(), seed=1)
    assert (report.verdict, report.runs) == ("inconclusive", 4)
    assert "no start" in report.reason
    assert report.checked["against"].startswith("nothing")


@pytest.mark.parametrize(("divergences", "verdict"), [(0, "disagree"), (9, "inconclusive")])
def test_a_twin_that_diverges_is_not_accused(divergences, verdict, monkeypatch):
    def too_narrow(draws, seed):
        w = EXACT.mean + 0.8 * (chains(EXACT, seed, draws)["w"] - EXACT.mean)
        return {"w": w, "diverging": np.arange(4 * draws).reshape(4, -1) < divergences}

    twin_returning(monkeypatch, too_narrow)
    report = compare.verify(q2(), seed=1)
    assert report.verdict == verdict
    assert ("diverged 9 times" in report.reason) == bool(divergences)


def test_a_twin_in_a_minor_mode_is_cleared():
    y = 174 + np.random.default_rng(0).normal(size=30)
    problem = Regression(np.ones((30, 1)), y, prior=Normal(0, sd=10), noise=HalfCauchy(1))
    report = compare.verify(problem, seed=1, draws=100)
    assert report.verdict == "agree" or "model is right" in report.reason
    assert report.verdict == "agree" or "minor mode" in report.reason
