"""What a report shows and saves."""

import html
import io
import json
import re
import subprocess
import sys

import arviz as az
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_cases import SCHOOLS, TABLE, fitted, rows_of, without_the_neck
from support import chains, q2, simulated

from conjugacy import analytic, compare, models
from conjugacy.analytic.text import digits
from conjugacy.problem import Choice, HalfNormal, InputError, Known, Regression

HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$", "=cmd|x\x1b[2J"]


@pytest.mark.parametrize(("length", "correlation"), [(1000, 0.5), (101, 0)])
def test_the_summary_is_arvizs(length, correlation):
    exact = analytic.posterior(simulated())
    draws = chains(exact, length=length, correlation=correlation)
    theirs = az.summary(az.from_dict({"posterior": draws}), round_to="none")
    ours = compare.check(exact, draws).summary
    for column in ["mean", "mcse_mean", "mcse_sd", "ess_bulk", "r_hat"]:
        assert ours[column].to_numpy() == pytest.approx(theirs[column].to_numpy(), rel=1e-3)
    tail = az.ess(az.from_dict({"posterior": draws}), method="tail", prob=(0.05, 0.95))
    assert ours["ess_tail"].tolist() == pytest.approx(
        [*tail["w"].values, tail["sigma"].item()], 1e-3
    )


def test_a_fit_loads_nothing_that_judges():
    code = (
        "import sys; from conjugacy import analytic, compare;"
        "str(compare.Fit(analytic.Gaussian([0], [[1]])));"
        "sys.exit('conjugacy.compare.evidence.sampled' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert set(compare.__all__) <= set(dir(compare))


def test_tiny_units_keep_their_ess():
    base = simulated()
    exact = analytic.posterior(Regression(base.X, base.y * 1e-20))
    assert compare.check(exact, chains(exact, correlation=0.8)).record()["ess_min"] < 800


def test_names_stay_text_everywhere(tmp_path):
    exact = analytic.posterior(simulated(names=HOSTILE, noise=HalfNormal(1)))
    report = compare.check(exact, chains(exact))
    report.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page + report._repr_html_()
    assert page.index("Verdict: agree") < page.index("&lt;script") < page.index("data:image/png")
    assert "\x1b" not in str(report)
    assert rows_of(tmp_path / "summary.csv")[2]["term"].startswith("'=cmd")
    assert json.loads((tmp_path / "report.json").read_text())["names"] == HOSTILE


def test_json_is_strict_where_moments_do_not_exist(tmp_path):
    compare.Fit(analytic.posterior(simulated(4)), at=[[1, 2, 3]]).save(tmp_path)
    record = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert record["mean"] == [None] * 3
    assert record["predictive"][0]["variance"] is None
    assert record["predictive"][0]["lower"] < record["predictive"][0]["upper"]


@given(st.floats(-1e6, 1e6), st.integers(-14, 14))
def test_printed_digits_suit_the_uncertainty(score, power):
    sd = 1.5 * 10.0**power
    assert abs(float(digits(score * sd, sd)) - score * sd) <= 0.004 * sd


def page_of(report, folder):
    return html.unescape((report.save(folder) / "report.html").read_text(encoding="utf-8"))


def test_the_page_says_what_was_checked_and_how_to_read_each_figure(tmp_path):
    exact, draws = without_the_neck(0.8)
    draws.to_netcdf(tmp_path / "mine.nc", engine="h5netcdf")
    page = page_of(compare.check(exact, tmp_path / "mine.nc"), tmp_path / "out")
    order = [
        "Verdict: disagree",
        "The part of the posterior that the draws miss",
        "Model: y ~ 1 + (1 | school)",
        "Data: 8 weighted rows",
        "Normal(0, sd=5) on Intercept",
        "mine.nc",
        "<table>",
    ]
    assert sorted(order, key=page.index) == order
    captioned = re.findall(r'<p class="guide">[^<]{80,}</p><img', page)
    assert len(captioned) == len(list((tmp_path / "out").glob("*.png"))) == 6


def test_a_table_of_many_groups_leads_with_the_terms_and_holds_the_worst_effect():
    exact = fitted("y ~ x + (1 | g)", group_sd=HalfNormal(2))
    hidden = exact.unknowns[int(exact.printed.argmin())]
    draws = exact.draws(seed=1)["posterior"].to_dataset()
    draws["1|g"].loc[..., hidden[4:-1]] += exact[hidden].sd
    report = compare.check(exact, draws)
    terms = [row[0] for row in report.table()[1:]]
    assert terms[:4] == ["Intercept", "x", "sd(1|g)", "sigma"]
    assert hidden in terms
    assert len(terms) < len(report.summary) == 24
    traced = [ax.get_xlabel() for ax in report.trace().axes[::2]]
    assert (set(traced[:2]), traced[2]) == ({"sd(1|g)", "sigma"}, hidden)


def test_a_report_on_a_model_prints_it_and_says_that_it_judges_the_sampler():
    import pymc as pm

    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5), shape=8)
        pm.Normal("unused", 0, 1)
        pm.Normal("y", theta, SCHOOLS["se"], observed=SCHOOLS["y"])
    exact = analytic.posterior(models.read(model))
    report = compare.check(exact, exact.draws(200, seed=1))
    text = " ".join(str(report).split())
    assert "This judges the sampler" in text
    assert "mu ~ Normal(0, sd=5)" in text
    assert re.search(r"tau ~ HalfNormal\(5\), sd 3.01 .*theta \(8\) ~ Normal\(mu, sd=tau\)", text)
    assert [text.count(fact) for fact in exact.facts()] == [1] * 3
    assert text.count("8 observations") == 1
    [note] = exact.notes
    assert note in text
    assert note in " ".join(str(compare.Fit(exact)).split())


def test_a_choice_has_a_table_and_a_record_of_probabilities(tmp_path):
    exact = analytic.posterior(Choice({"red": 1, "mixed": 0.5, "white": 0}))
    report = compare.check(exact, exact.draws(seed=1))
    header, *rows = report.table()
    assert header == ["hypothesis", "exact probability", "sampled", "±"]
    assert [row[1] for row in rows] == ["0.6667", "0.3333", "0.0000"]
    record = compare.read_record(report.save(tmp_path))
    assert (record["names"], record["files"][-1]) == (["red", "mixed", "white"], "trace.png")
    assert record["probabilities"] == pytest.approx([2 / 3, 1 / 3, 0])


def test_an_approximation_has_densities_and_no_diagnostics_of_chains():
    exact = fitted()
    draws = exact.draws(chains=1, seed=1)
    draws["posterior"].attrs["inference_method"] = "advi"
    report = compare.check(exact, draws)
    assert "R-hat" not in str(report)
    assert {"densities.png", "trace.png", "rank.png"} & report.figures().keys() == {"densities.png"}
    errors = report.summary["mcse_mean"]
    assert errors.to_numpy() == pytest.approx(exact.each.sd / 1000**0.5, rel=0.1)


def test_a_derivation_is_saved_with_its_figures_beside_the_exact_ones(tmp_path):
    exact = analytic.posterior(q2())
    page = page_of(compare.check(exact, analytic.Gaussian(exact.mean, 2 * exact.cov)), tmp_path)
    assert "Checked: your derivation" in page
    first = compare.read_record(tmp_path)["derivation"][0]
    assert float(first["yours"]) == pytest.approx(2 * float(first["exact"]))


@pytest.mark.parametrize("spoil", ["short", "constant"])
def test_draws_that_cannot_be_judged_are_still_saved(tmp_path, spoil):
    exact = fitted()
    draws = chains(exact, length=3 if spoil == "short" else 100)
    draws["w"][..., 0] = 1
    assert "Verdict: inconclusive" in page_of(compare.check(exact, draws), tmp_path)
    assert rows_of(tmp_path / "summary.csv")[0]["r_hat"] == ""


def test_a_prediction_without_its_error_bar_is_the_line_alone_and_says_so():
    exact = fitted(table=TABLE.assign(err=0.001), weights="1/err**2", noise=Known(sd=1))
    fit = compare.Fit(exact, {"x": [3]})
    with pytest.warns(UserWarning, match="line alone"):
        [point] = fit.record()["predictive"]
    assert point["line_alone"]
    assert point["variance"] == point["line_variance"] < 1e-6
    assert "Predictions of the line alone, noise left out" in str(fit)
    [point] = compare.Fit(exact, {"x": [3], "err": [2]}).record()["predictive"]
    assert (point["line_alone"], point["variance"]) == (False, pytest.approx(4))


def test_no_sentence_describes_rows_that_are_gone():
    exact = fitted(table=TABLE.assign(x=TABLE["x"].where(TABLE.index < 57)))
    assert "Left out 3" in compare.Fit(exact).record()["notes"][0]
    first = compare.Fit(analytic.posterior(exact.problem.head(10)))
    assert (first.record()["notes"], first.record()["checked"]["data"]) == ([], "10 rows")
    learned = analytic.empirical_bayes(exact.problem)
    assert "maximises" in str(compare.Fit(learned))
    assert "maximises" not in str(compare.Fit(learned.update(TABLE)))


def test_everything_prints_under_cp1252_and_is_a_table_in_a_notebook(monkeypatch):
    exact = fitted("y ~ 温度", TABLE.rename(columns={"x": "温度"}), noise=Known(sd=1))
    new, report = exact.predict({"温度": [1]}), compare.check(exact, chains(exact, length=100))
    marked = compare.check(exact, analytic.Gaussian(exact.mean, exact.cov))
    results = [exact, exact["温度"], new, analytic.loo(exact), compare.Fit(exact), report, marked]
    assert all("<table>" in result._repr_html_() for result in results)
    assert "σ²" in str(report)
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", console)
    print(*results)
    assert "sigma²".encode("cp1252") in console.buffer.getvalue()
    assert compare.encodable("Σ₀⁻¹μ₀ ± 温") == r"Sigma0^-¹mu0 ± \u6e29"


@pytest.mark.parametrize(
    "call",
    [
        lambda exact: compare.Fit(exact.problem),
        lambda exact: compare.Fit(exact, weights=[1]),
        lambda exact: compare.Fit(exact, with_loo="yes"),
        lambda exact: compare.Fit(analytic.Gaussian([0], [1]), at=[[1]]),
        lambda exact: compare.check(exact, analytic.Gaussian(exact.mean, exact.cov)).trace(),
        lambda exact: compare.as_markdown([["a", "b"], ["c"]]),
    ],
)
def test_a_bad_value_is_refused(call):
    with pytest.raises(InputError):
        call(fitted())


def test_a_column_aligns_right_if_it_holds_a_number_whatever_its_header():
    table = [
        ["row", "prior", "remark", "sd", "rows"],
        ["1", "-0.5", "2 are off", "does not exist", "1,000"],
        ["2", "-", "", "1.2e-12", "2,000"],
    ]
    assert compare.as_markdown(table).splitlines()[1] == "| --- | ---: | --- | ---: | ---: |"


@pytest.mark.parametrize("learned", [True, False])
def test_a_score_under_a_learned_prior_is_said_to_be_flattered(learned):
    exact = (analytic.empirical_bayes if learned else analytic.posterior)(simulated())
    assert ("flatters" in str(compare.Fit(exact, with_loo=True))) == learned
