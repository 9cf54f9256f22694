"""The exact posterior with groups or learned prior sds, through the public interface."""

import itertools
import json
import pickle
import subprocess
import sys
import tracemalloc

import arviz as az
import dask.dataframe as dd
import group_oracle as oracle
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from support import DATA, REFERENCE, ROOT, needs_reference

from conjugacy import analytic
from conjugacy import problem as P
from conjugacy.problem import Flat, HalfNormal, InputError, Known, Normal, Regression
from conjugacy.problem.rows import Batch

CASES = json.loads((DATA / "group-cases.json").read_text())
TABLE = oracle.table()
PROPER = {"prior": Normal(0, sd=5), "noise": HalfNormal(2), "group_sd": HalfNormal(2)}


def fit(formula="y ~ x + (1|g)", table=TABLE, **options):
    return analytic.posterior(Regression.from_table(formula, table, **options))


@pytest.fixture(scope="module")
def exact():
    return fit(**PROPER)


def assert_moments(found, mean, sd, tolerance):
    """`found` has that mean and that sd, to `tolerance` sds."""
    assert_allclose((found.mean - mean) / sd, 0, atol=tolerance)
    assert_allclose(found.sd, sd, rtol=tolerance)


def assert_same(first, second, tolerance=1e-6):
    order = [second.unknowns.index(name) for name in first.unknowns]
    assert len(order) == len(second.unknowns)
    assert_moments(first.each, second.each.mean[order], second.each.sd[order], tolerance)
    assert first.log_evidence == pytest.approx(second.log_evidence, abs=tolerance)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_worked_cases(case):
    stated = ("prior", "noise", "group_sd", "correlation")
    options = {name: eval(case[name], vars(P)) for name in stated if name in case}
    exact = fit(case["formula"], case["table"], weights=case.get("weights"), **options)
    expect, tolerance = case["expect"], 1e-6 if len(exact.scales) <= 2 else 1e-4
    assert set(exact.unknowns) == set(expect["moments"])
    mean, sd = np.transpose([expect["moments"][name] for name in exact.unknowns])
    assert_moments(exact.each, mean, sd, tolerance)
    assert exact.log_evidence == pytest.approx(expect["log_evidence"], abs=tolerance)
    assert exact.error < 0.003
    if case["at"]:
        predictive = exact.predict(pd.DataFrame(case["at"]))
        assert_moments(predictive, *np.transpose(expect["predictive"]), tolerance)


SCALE_PRIORS = {
    "HalfNormal": lambda u: (HalfNormal(2 * u), stats.halfnorm(scale=2 * u).logpdf),
    "HalfCauchy": lambda u: (P.HalfCauchy(u), stats.halfcauchy(scale=u).logpdf),
    "HalfStudentT": lambda u: (
        P.HalfStudentT(4, u),
        lambda s: np.log(2) + stats.t(4, scale=u).logpdf(s),
    ),
    "Exponential": lambda u: (P.Exponential(rate=1 / u), stats.expon(scale=u).logpdf),
    "Gamma": lambda u: (P.Gamma(shape=2, rate=3 / u), stats.gamma(2, scale=u / 3).logpdf),
    "LogNormal": lambda u: (P.LogNormal(np.log(u), sd=0.5), stats.lognorm(0.5, scale=u).logpdf),
    "InverseGamma": lambda u: (
        P.InverseGamma(shape=3, scale=2 * u * u),
        lambda s: stats.invgamma(3, scale=2 * u * u).logpdf(s * s) + np.log(2 * s),
    ),
    "Uniform": lambda u: (P.Uniform(0.1 * u, 0.9 * u), stats.uniform(0.1 * u, 0.8 * u).logpdf),
    "Flat": lambda u: (Flat(), np.zeros_like),
}


@pytest.mark.parametrize("kind", SCALE_PRIORS)
@settings(max_examples=2, phases=[Phase.generate])
@given(
    units=st.tuples(st.integers(-8, 8), st.integers(-8, 8)),
    model=st.sampled_from(["meta-analysis", "slopes", "centred", "ridge"]),
    other=st.sampled_from(list(SCALE_PRIORS)),
    seed=st.integers(0, 999),
)
def test_every_prior_on_a_scale_in_any_units(kind, units, model, other, seed):
    y, x = 10.0 ** np.array(units)
    table = oracle.table(seed, rows=30, groups=10)
    table = table.assign(y=table.y * y, x=table.x * x, se=table.w * y)
    slope = model in ("slopes", "ridge")
    (sd, of_sd), (noise, of_noise) = SCALE_PRIORS[kind](y / x**slope), SCALE_PRIORS[other](y)
    options = {"prior": Normal(0, sd=[3 * y, y / x], centred=model == "centred"), "noise": noise}
    formula = "y ~ x + (0 + x|g)" if slope else "y ~ x + (1|g)"
    if model == "ridge":
        formula, options["prior"] = "y ~ 0 + g:x", Normal(0, sd=sd)
    else:
        options["group_sd"] = sd
    if model == "meta-analysis":
        options |= {"noise": Known(sd=1), "weights": "1/se**2"}
    exact = fit(formula, table, **options)
    densities = [of_sd, of_noise][: len(exact.scales)]
    mean, spread, log_evidence = oracle.integrated(exact.problem, densities, [y / x**slope, y])
    assert_moments(exact.each, mean, spread, 1e-6)
    assert exact.law.log_evidence == pytest.approx(log_evidence, abs=1e-6)


def test_a_change_of_units_changes_nothing_else():
    def fitted(y, x):
        table = TABLE.assign(y=TABLE.y * y, x=TABLE.x * x)
        sds = {"1|g": HalfNormal(y), "x|g": HalfNormal(y / x)}
        return fit("y ~ x + (x|g)", table, noise=Known(sd=y / 2), group_sd=sds).each

    unit, scaled = fitted(1, 1), fitted(1e8, 1e-8)
    factors = np.r_[1e8, 1e16, [1e8] * 6, [1e16] * 6, 1e8, 1e16, 1]
    assert_moments(scaled, unit.mean * factors, unit.sd * factors, 2e-4)


def test_intervals_and_contrasts_agree_with_independent_draws(exact):
    values = exact.independent(20_000, np.random.default_rng(0))
    lower, upper = exact.each.interval(0.8)
    assert_allclose([(values < lower).mean(0), (values > upper).mean(0)], 0.1, atol=0.01)

    contrast = exact.contrast({"1|g[g0]": 1, "1|g[g4]": -1, "x": 2})
    weights = np.array([0, 2, 1, 0, 0, 0, -1, 0])
    assert_moments(contrast, weights @ exact.mean, np.sqrt(weights @ exact.cov @ weights), 1e-9)
    assert stats.kstest(values[:2000, :8] @ weights, contrast.cdf).pvalue > 0.001

    white = exact.whiten(values).values
    assert_allclose(white.mean(axis=0), 0, atol=0.03)
    assert_allclose((white.T @ white / len(white))[:8], np.eye(10)[:8], atol=0.045)


def test_a_new_group_adds_the_groups_variance_and_its_points_share_an_effect(exact):
    predictive = exact.predict({"x": [1, 1, 1, 1], "g": ["new", "new", "other", "g0"]})
    terms = exact.contrast({"Intercept": 1, "x": 1})
    between = exact["sd(1|g)"].mean ** 2 + exact["sd(1|g)"].sd ** 2
    seen = exact.contrast({"Intercept": 1, "x": 1, "1|g[g0]": 1})
    assert_allclose(predictive.mean, [terms.mean] * 3 + [seen.mean])
    line = np.array([terms.sd**2 + between] * 3 + [seen.sd**2])
    assert_allclose(predictive.line.variance, line, rtol=1e-6)
    assert_allclose(predictive.variance, line + exact.noise_variance, rtol=1e-6)
    assert "3 of the 4 points" in str(predictive)
    assert_allclose(exact.predict({"x": [1]}).sd, predictive.sd[0])

    cov = np.cov(predictive.sample(20_000, seed=0).T)
    assert_allclose(cov[0, :3], [predictive.variance[0], line[0], terms.sd**2], atol=0.08)


@pytest.mark.parametrize(
    ("formula", "options", "outlier"),
    [
        ("y ~ x + (1|g)", PROPER | {"weights": "w"}, 0),
        ("y ~ x + (1|g)", PROPER, 40),
        ("y ~ x + (1|g) + (0 + z|h)", PROPER | {"noise": Known(sd=0.5)}, 0),
        ("y ~ x + z", {"prior": Normal(0, sd=HalfNormal(1)), "noise": HalfNormal(2)}, 0),
    ],
)
def test_leave_one_out_equals_refits(formula, options, outlier):
    table = oracle.table(rows=12, groups=7)  # some groups have one row, and vanish without it
    table.loc[5, "y"] += outlier
    whole = fit(formula, table, **options)
    found = analytic.loo(whole).pointwise
    for n in (5, 11) if outlier else (0, 5):
        rest = fit(formula, table.drop(n), **options)
        assert found[n] == pytest.approx(whole.log_evidence - rest.log_evidence, abs=2e-4)
        predictive = rest.predict(table.loc[[n]])
        assert found[n] == pytest.approx(predictive.logpdf([table.y[n]])[0], abs=2e-4)


def test_a_correlated_slope_on_years_is_solved():
    """The means are from 16 million weighted draws, on a balanced design's closed form."""
    rng, (g, x) = np.random.default_rng(0), np.divmod(np.arange(80), 10)
    y = rng.normal(size=16)[g] + rng.normal(size=80)
    scales = fit("y ~ x + (x|g)", {"y": y, "x": x + 2010, "g": g}).law.marginals
    assert (np.abs(scales.mean - [2.874, 0.001422, -0.408, 0.9785]) < 0.01 * scales.sd).all()


def test_the_density_of_an_outlier_is_a_ratio_of_evidences_or_is_refused():
    exact, point = fit("y ~ x + (1|g)", oracle.table(rows=100), **PROPER), {"x": [1], "g": ["new"]}
    new = exact.predict(point)
    ys = new.mean + new.sd * [6, -30]
    expected = [exact.update(point | {"y": [y]}).log_evidence - exact.log_evidence for y in ys]
    assert_allclose(new.logpdf(ys), expected, atol=2e-3)
    with pytest.raises(P.InputError, match="each needs its own integral"):
        new.logpdf(np.full(101, ys[1]))


@pytest.mark.parametrize("formula", ["y ~ x + (1|g)", "y ~ x + (1|outer/g)"])
def test_an_update_with_new_groups_equals_the_fit_to_all_rows(formula):
    options = PROPER | {"weights": "w", "noise": Known(sd=0.5)}
    early = TABLE.g.isin(["g1", "g4", "g5"]) & (TABLE.index < 30)
    later = fit(formula, TABLE[early], **options).update(TABLE[~early])
    assert_same(later, fit(formula, TABLE, **options))


def test_without_rows_the_posterior_is_the_prior(exact):
    prior = analytic.posterior(exact.problem.head(0))
    assert_moments(prior.marginals, 0, np.array([5, 5, 2, 2, 2, 2, 2, 2]), 1e-6)
    assert prior.log_evidence == pytest.approx(0, abs=1e-6)
    assert "6 of g, 3 of them without data" in str(analytic.posterior(exact.problem.head(3)))


def test_streaming_and_dask_equal_the_table_in_memory(tmp_path, monkeypatch):
    table, formula = oracle.table(rows=600).sort_values("g"), "y ~ x + (1|g) + (0 + z|h)"
    options = PROPER | {"weights": "w", "noise": Known(sd=0.5)}
    whole = fit(formula, table, **options)
    table.to_parquet(path := tmp_path / "rows.parquet", row_group_size=100)
    monkeypatch.setattr("conjugacy.problem.tables.reading.HELD", 0)
    streamed = fit(formula, path, **options)
    assert not isinstance(streamed.problem.source, Batch)
    for other in streamed, fit(formula, dd.from_pandas(table, 4, sort=False), **options):
        assert_same(other, whole)
        assert_allclose(analytic.loo(other).pointwise, analytic.loo(whole).pointwise, atol=1e-4)
    table.assign(g=table.g.to_numpy()[::-1]).to_parquet(path, row_group_size=100)
    with pytest.raises(InputError, match="changed"):
        analytic.loo(streamed)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_takes_the_draws_and_their_log_likelihood(exact):
    pooled = fit("y ~ 1")
    trees = {"groups": exact, "pooled": pooled}
    trees = {name: each.draws(seed=0, log_likelihood=True) for name, each in trees.items()}
    effects = trees["groups"].posterior["1|g"]
    assert effects.sel(g_level="g4").mean() == pytest.approx(exact["1|g[g4]"].mean, abs=0.03)
    assert az.loo(trees["groups"]).elpd == pytest.approx(analytic.loo(exact).elpd, abs=0.5)
    expected = [analytic.loo(each).elpd for each in (exact, pooled)]
    assert az.compare(trees).index[0] == list(trees)[np.argmax(expected)]


def test_the_printed_table_has_only_the_extreme_groups():
    exact = fit(table=oracle.table(rows=200, groups=30))
    effects = exact.summary["mean"].filter(like="1|g[").sort_values().index
    assert [name in str(exact) for name in effects] == [True] * 3 + [False] * 24 + [True] * 3
    assert all(name in str(exact) for name in ("Intercept", "sd(1|g)", "sigma", "30 of g"))
    assert_allclose(pickle.loads(pickle.dumps(exact)).sd, exact.sd)


def first_groups(count):
    return TABLE[TABLE.g < f"g{count}"]


ONE_EACH = TABLE.assign(g=range(len(TABLE)))


@pytest.mark.parametrize(
    ("formula", "table", "options", "words"),
    [
        (
            "y ~ x + (1|g)",
            first_groups(2),
            {},
            r"too few groups \(2 of g\).*sd\(1\|g\).*HalfNormal",
        ),
        ("y ~ x + (0 + x|g)", first_groups(2), {}, r"too few groups.*sd\(x\|g\)"),
        ("y ~ g + (1|g)", TABLE, {}, r"sd\(1\|g\).*group_sd"),
        ("y ~ x + (1|g)", ONE_EACH, {}, r"effects of g.*each row is a group.*Known"),
        ("y ~ x + (1|g)", TABLE, {"group_sd": P.Jeffreys()}, r"near sd\(1\|g\) = 0.*Flat"),
        ("y ~ x + (1|g)", TABLE.assign(y=TABLE.g.str[1].astype(int)), {}, "perfect fit"),
        ("y ~ 0 + x", TABLE, {"prior": Normal(0, sd=Flat())}, r"too few terms.*sd\(prior\)"),
        ("y ~ x + I(2*x) + (1|g)", TABLE, {}, r"I\(2 ?\* ?x\)"),
    ],
)
def test_an_improper_posterior_names_the_term_and_the_mend(formula, table, options, words):
    with pytest.raises(InputError, match=f"improper.*{words}"):
        fit(formula, table, **options)


def test_a_group_for_each_row_is_fine_under_proper_priors():
    exact = fit(table=ONE_EACH, **PROPER)
    assert exact["sd(1|g)"].mean == pytest.approx(exact["sigma"].mean, rel=1e-5)


@pytest.mark.parametrize(("count", "moments"), [(3, 0), (4, 1), (5, 2)])
def test_a_moment_that_does_not_exist_is_said_not_to(count, moments):
    """With J groups and a flat intercept, the density of a flat sd falls as sd^(1 − J)."""
    exact = fit(table=first_groups(count))
    new, seen = exact.predict({"x": [1], "g": ["new"]}), exact.predict({"x": [1], "g": ["g0"]})
    for heavy in exact["sd(1|g)"], exact["Intercept"], exact["1|g[g0]"], new:
        assert np.isfinite([heavy.mean, heavy.sd]).sum() == moments
        assert np.isfinite(heavy.interval()).all()
    for light in exact["x"], exact["sigma"], seen, exact.contrast({"1|g[g0]": 1, "1|g[g1]": -1}):
        assert np.isfinite([light.mean, light.sd]).all()
    assert any("too heavy for sd(1|g)" in note for note in exact.notes) == (moments < 2)


def test_a_missing_label_is_a_missing_value(tmp_path):
    holed = TABLE.assign(g=TABLE.g.mask(TABLE.index < 2))
    holed.to_csv(tmp_path / "holed.csv", index=False)
    complete = fit(table=TABLE[2:], **PROPER)
    for table in holed, tmp_path / "holed.csv":
        exact = fit(table=table, **PROPER)
        assert exact.problem.rows_dropped == 2
        assert_same(exact, complete)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda e: e.predict([[1, 2]]), "which groups"),
        (lambda e: e.update([[1, 2]], [3]), "which groups"),
        (lambda e: e.contrast({"sd(1|g)": 1}), "not scales"),
        (lambda e: e.problem.assuming(group_sd={"x|g": Flat()}), r"x\|g, but there is 1\|g"),
        (lambda e: e.problem.assuming(group_sd=1), "group_sd must be"),
        (lambda e: e.problem.assuming(correlation=2), "LKJ"),
        (lambda e: e.problem.assuming(correlation=P.LKJ(2)), "g has no correlated effects"),
        (lambda e: fit("y ~ (x||g)", correlation={"g": P.LKJ(2)}), "g has no correlated effects"),
        (lambda e: P.LKJ("2"), "eta"),
        (lambda e: fit("y ~ (x + z + w + I(x*z)|g)", **PROPER), "16 unknown scales.*12"),
    ],
)
def test_a_bad_question_is_an_input_error(exact, ask, words):
    with pytest.raises(InputError, match=words):
        ask(exact)


def test_input_past_a_limit_is_refused():
    rows = np.arange(12_000)
    table = {"y": np.sin(rows), "g": rows // 2, "h": (rows + 1) // 2}
    with pytest.raises(InputError, match=r"crossed with h \(g\).*limit is 3,000"):
        fit("y ~ (1|g) + (1|h)", table)
    with pytest.raises(InputError, match=r"1,001 terms.*limit is 1,000"):
        analytic.posterior(Regression(np.eye(2, 1001), [1, 2], prior=Normal(0, sd=HalfNormal(1))))
    exact = fit("y ~ (1|g)", table, noise=Known(sd=1), group_sd=Known(sd=1))
    with pytest.raises(InputError, match="limit of 5,000"):
        _ = exact.cov
    with pytest.raises(InputError, match="all of the effects, or none"):
        exact.only(np.arange(6001) < 2000)


def test_eight_scales_of_a_balanced_design():
    """Orthogonal slopes under known noise make each sd's posterior an integral of its own."""
    rng, levels = np.random.default_rng(0), 30
    signs = np.array(list(itertools.product([-1.0, 1], repeat=3)))
    Z = np.stack([(signs ** np.array(p)).prod(1) for p in itertools.product([0, 1], repeat=3)], 1)
    y = rng.normal(size=(levels, 8)) * np.linspace(0.4, 2, 8) @ Z.T + rng.normal(size=(levels, 8))
    columns = {f"z{k}": np.tile(Z[:, k], levels) for k in range(8)}
    table = {"y": y.ravel(), "g": np.repeat(range(levels), 8), **columns}
    formula = f"y ~ 0 + (0 + {' + '.join(columns)}||g)"
    exact = fit(formula, table, noise=Known(sd=1), group_sd=HalfNormal(2))

    sd = np.linspace(0, 6, 1201)[1::2]
    each = stats.norm.logpdf((y @ Z / 8)[..., None], scale=np.sqrt(sd**2 + 1 / 8)).sum(axis=0)
    weights = special.softmax(each + stats.halfnorm.logpdf(sd, scale=2), axis=1)
    mean = weights @ sd
    assert_moments(exact.law.marginals, mean, np.sqrt(weights @ sd**2 - mean**2), 0.003)


def test_memory_grows_as_the_levels_do():
    def peak(levels):
        rng, g = np.random.default_rng(0), np.arange(3 * levels) % levels
        table = {"g": g, "y": 2 * rng.normal(size=levels)[g] + rng.normal(size=len(g))}
        problem = Regression.from_table("y ~ (1|g)", table)
        tracemalloc.start()
        summary = analytic.posterior(problem).summary
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert summary["mean"]["sd(1|g)"] == pytest.approx(2, abs=4 * summary.sd["sd(1|g)"])
        return most

    assert peak(100_000) < min(5 * peak(25_000), 500e6)


@needs_reference
def test_the_crossed_factors_of_insteval():
    """So many levels fix the scales, and the means are close to a ridge fit at those."""
    exact = fit("y ~ service + (1|s) + (1|d)", REFERENCE / "groups" / "InstEval.csv")
    rows, (*sds, sigma) = exact.problem.data(), exact.law.marginals.mean
    members = [sparse.csr_array((Z[:, 0], (range(len(Z)), codes))) for codes, Z in rows.groups]
    A = sparse.hstack([sparse.csr_array(rows.X), *members], format="csr")
    penalty = np.repeat([0, *(sigma / np.array(sds)) ** 2], [2, 2972, 1128])
    ridge, _ = sparse.linalg.cg(A.T @ A + sparse.diags_array(penalty), A.T @ rows.y, rtol=1e-9)
    assert_allclose(exact.mean, ridge, atol=0.002)


def test_a_fit_with_groups_never_imports_pymc():
    script = (
        "import sys; from conjugacy.cli import main; main(sys.argv[1:]); "
        "assert not {'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules)"
    )
    words = ["fit", ROOT / "examples" / "growth.csv", "--formula", "height ~ week + (1|plant)"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, check=True)
    assert b"sd(1|plant)" in done.stdout
