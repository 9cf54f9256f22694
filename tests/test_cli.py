import json
import os
import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
from report_cases import TABLE, fitted, rows_of
from support import CASES, DATA, ROOT, chains

from conjugacy import analytic, compare
from conjugacy.cli import main
from conjugacy.cli.arguments import parser
from conjugacy.cli.problems import of_formulas
from conjugacy.problem import LKJ, HalfNormal, InputError, Known, Regression

CLEAN = DATA / "inputs" / "same" / "clean.csv"
LINE = [str(CLEAN), "--formula", "y ~ x"]
MODEL = """
import numpy as np, pymc as pm
print("noise from the user's file")
def make():
    with pm.Model() as model:
        mu = pm.Flat("a") + pm.Flat("b") * np.arange(5)
        pm.Normal("y", mu, 2, observed=[1.2, 2.7, 5.4, 6.8, 9.3])
    return model
ready = make()
"""


@pytest.fixture
def run(capsys):
    def call(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return call


def test_fit_prints_the_table_the_priors_and_the_predictions(run):
    prior = "Normal(0, sd={'x': 2, 'Intercept': 10})"
    status, out, err = run(
        "fit", *LINE, "--prior", prior, "--noise", "Known(sd=1)", "--at", "x=7", "--loo"
    )
    lines = {line.split()[0]: line for line in out.splitlines() if line}
    assert (status, err) == (0, "")
    assert lines["Intercept"].endswith("Normal(0, sd=10)")
    assert lines["x"].endswith("Normal(0, sd=2)")
    assert {"x=7", "Log", "Leave-one-out:"} <= lines.keys()


def test_fit_as_json(run):
    case = next(case for case in CASES if case["name"] == "half-normal-noise")
    _, out, _ = run("fit", *LINE, "--prior", case["prior"], "--noise", case["noise"], "--json")
    record = json.loads(out)
    assert (record["format"], record["rows"], record["names"]) == (1, 5, ["Intercept", "x"])
    for name in ("mean", "log_evidence", "noise_sd"):
        assert record[name] == pytest.approx(case["expect"][name], rel=1e-9)


def test_notes_go_to_standard_error(run):
    status, out, err = run("fit", CLEAN.with_name("missing-values.csv"), *LINE[1:], "--json")
    assert (status, json.loads(out)["rows_dropped"]) == (0, 2)
    assert "Left out 2" in err


@pytest.mark.parametrize("formula", ["y ~ C(x > 1)", "y ~ 1", "y ~ x + I(x**2)"])
def test_fit_writes_its_plots(run, tmp_path, formula):
    assert run("fit", CLEAN, "--formula", formula, "--weights", "x + 1", "--out", tmp_path)[0] == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        "report.json",
        "summary.csv",
        "fit.png",
        "residuals.png",
    }


def test_fit_writes_the_summary_and_predictions_beside_the_inputs_columns(run, tmp_path):
    (tmp_path / "new.csv").write_text("id;x;mean\n=1+1;1,5;a\n007;-2;\n")
    assert run("fit", *LINE, "--at", tmp_path / "new.csv", "--out", tmp_path)[0] == 0
    exact = analytic.posterior(Regression.from_table("y ~ x", CLEAN))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv", index_col=0), exact.summary)
    rows, new = rows_of(tmp_path / "predictions.csv"), exact.predict({"x": [1.5, -2]})
    given = [(row["id"], row["x"], row["mean (input)"]) for row in rows]
    assert given == [("'=1+1", "1.5", "a"), ("007", "-2", "")]
    for name, figures in {"mean": new.mean, "sd": new.sd, "upper": new.interval()[1]}.items():
        assert [float(row[name]) for row in rows] == pytest.approx(figures)


PROPER = ["--prior", "Normal(0, sd=10)", "--noise", "HalfNormal(2)", "--group-sd", "HalfNormal(2)"]


def test_fit_with_groups_prints_the_extremes_and_never_imports_pymc(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv")
    script = "import sys, conjugacy.cli as cli; cli.main(); sys.exit('pymc' in sys.modules)"
    words = ["fit", "table.csv", "--formula", "y ~ x + (1 | g)", *PROPER, "--out", "out"]
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0
    summary = pd.read_csv(tmp_path / "out" / "summary.csv", index_col=0)
    effects = summary.filter(like="1|g[", axis=0)["mean"].sort_values().index
    printed = {line.split()[0] for line in done.stdout.decode().splitlines() if line}
    extremes = {*effects[:3], *effects[-3:]}
    assert printed & set(summary.index) == {"Intercept", "x", "sd(1|g)", "sigma", *extremes}
    assert {"scales.png", "groups.png"} < set(compare.read_record(tmp_path / "out")["files"])


def test_several_formulas_are_ranked_on_the_rows_that_they_share(run, tmp_path):
    TABLE.assign(z=TABLE["z"].where(TABLE.index >= 9)).to_csv(tmp_path / "table.csv")
    formulas = ["--formula", "y ~ x + z", "--formula", "y ~ x + (1 | g)"]
    status, out, err = run("fit", tmp_path / "table.csv", *formulas, *PROPER, "--out", tmp_path)
    best, other = rows_of(tmp_path / "ranking.csv")
    exact = fitted("y ~ x + (1 | g)", TABLE[9:], group_sd=HalfNormal(2))
    assert (status, best["model"], other["rows"]) == (0, "y ~ x + (1 | g)", "51")
    assert float(best["elpd"]) == pytest.approx(analytic.loo(exact).elpd, abs=1e-3)
    assert f"{float(other['elpd_diff']):.2f}" in out
    assert "51 rows that they share" in err


@pytest.mark.parametrize("prior", ["LKJ(2)", "{'g': LKJ(2)}"])
def test_a_correlation_serves_the_formulas_that_have_one(prior):
    def stated(*brackets):
        formulas = [word for bracket in brackets for word in ("--formula", f"y ~ x {bracket}")]
        arguments = parser().parse_args(["fit", "-", *formulas, "--correlation", prior])
        return [each.correlations for each in of_formulas(arguments, TABLE).values()]

    assert stated("", "+ (1|g)", "+ (x|g)") == [(), (LKJ(1),), (LKJ(2),)]
    with pytest.raises(InputError, match="nothing to apply to"):
        stated("+ (1|g)", "+ (x||g)")


def test_a_prior_by_name_serves_the_formulas_that_have_the_name(run):
    words = ["fit", *LINE, "--formula", "y ~ 1", "--noise", "Known(sd=1)", "--json", "--prior"]
    ranking = json.loads(run(*words, "Normal(0, sd={'Intercept': 10, 'x': 2})")[1])["ranking"]
    mean = fitted("y ~ 1", CLEAN, noise=Known(sd=1))
    assert ranking[1]["log_evidence"] == pytest.approx(mean.log_evidence)
    assert run(*words, "Normal(0, sd={'Intercept': 10, 'x': 2, 'ex': 1})")[0] == 2


@pytest.mark.parametrize(
    ("slope", "verdict", "status"),
    [("2.03", "agree", 0), ("2.5", "disagree", 1), ("two", "unreadable", 3), ("", "unreadable", 3)],
)
def test_a_class_is_marked_and_its_csv_always_saved(
    run, tmp_path, monkeypatch, slope, verdict, status
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "class.csv").write_text(f"name,mean_0,mean_1\nAda,1.02,2.03\n=Bo,1.02,{slope}\n")
    found, out, _ = run("compare", *LINE, "--noise", "Known(sd=1)", "--answers", "class.csv")
    marks = [(row["name"], row["verdict"]) for row in rows_of(tmp_path / "marks" / "marks.csv")]
    assert (found, marks) == (status, [("Ada", "agree"), ("'=Bo", verdict)])
    assert out.splitlines()[2].split()[:2] == ["=Bo", verdict]


def test_the_example_class_is_marked_for_q2(run, tmp_path):
    answers = ROOT / "examples" / "answers.csv"
    assert run("study", "q2", "--answers", answers, "--out", tmp_path)[0] == 1
    verdicts = [row["verdict"] for row in rows_of(tmp_path / "q2-marks" / "marks.csv")]
    assert verdicts == ["agree"] * 2 + ["disagree"] * 4


def test_empirical_bayes(run):
    _, out, _ = run("fit", *LINE, "--empirical-bayes", "ard", "--json")
    exact = analytic.empirical_bayes(Regression.from_table("y ~ x", CLEAN), ard=True)
    assert json.loads(out)["mean"] == exact.mean.tolist()


def test_compare_samples_the_twin_and_saves_draws_that_it_accepts_again(run, tmp_path):
    words = ["compare", *LINE, "--noise", "Known(sd=1)", "--json"]
    status, out, _ = run(*words, "--at", "x=7", "--out", tmp_path)
    record = json.loads(out)
    assert (status, record["verdict"], record["mistake"]) == (0, "agree", None)
    assert record["ess_min"] > 400
    assert record["predictive"][0]["variance"] == pytest.approx(1 + 1 / 5 + 25 / 10)
    assert az.from_netcdf(tmp_path / "draws.nc").posterior["w"].shape[0] == 4
    assert run(*words, "--draws", tmp_path / "draws.nc", "--out", tmp_path)[0] == 0
    assert (tmp_path / "draws.nc").exists()


@pytest.mark.parametrize(("sd", "length", "status"), [(1, 1000, 0), (2, 1000, 1), (1, 15, 3)])
def test_the_exit_status_is_the_verdict(run, tmp_path, sd, length, status):
    exact = analytic.posterior(Regression.from_table("y ~ x", CLEAN, noise=Known(sd=sd)))
    draws = chains(exact, length=length)["w"].reshape(-1, 2)[: 4 * length if length > 15 else 15]
    pd.DataFrame(draws, columns=["Intercept", "x"]).to_csv(tmp_path / "draws.csv")
    words = ["compare", *LINE, "--noise", "Known(sd=1)", "--draws", tmp_path / "draws.csv"]
    assert run(*words)[0] == status


@pytest.mark.parametrize(
    ("name", "noise", "status", "kind"),
    [("ready", "Known(sd=2)", 0, None), ("make", "Known(variance=2)", 1, "noise-variance-as-sd")],
)
def test_compare_a_model_file(run, tmp_path, name, noise, status, kind):
    (tmp_path / "mine.py").write_text(MODEL)
    words = ["--noise", noise, "--model", f"{tmp_path}/mine.py:{name}", "--coefficients", "a,b"]
    found, out, _ = run("compare", *LINE, *words, "--json")
    mistake = json.loads(out)["mistake"]
    assert (found, mistake and mistake["kind"]) == (status, kind)


def test_a_model_alone_is_the_problem(run, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    model = ["--model", f"{tmp_path}/mine.py:ready"]
    exact = analytic.posterior(Regression.from_table("y ~ x", CLEAN, noise=Known(sd=2)))
    status, out, _ = run("fit", *model, "--json", "--out", tmp_path / "out")
    assert (status, json.loads(out)["names"]) == (0, ["a", "b"])
    assert json.loads(out)["mean"] == pytest.approx(exact.mean)
    draws = exact.sample(4000, seed=1)
    for shift, status in [(0, 0), (0.5, 1)]:
        pd.DataFrame(draws + shift, columns=["a", "b"]).to_csv(tmp_path / "draws.csv")
        found, out, _ = run("compare", *model, "--draws", tmp_path / "draws.csv")
        assert found == status
        assert "This judges the sampler" in out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["study", "q2", "--group", "0"], "--group"),
        (["study", "q3"], "no study named q3"),
        (["study", "cards", "--group", "2"], "no option of the study cards"),
        (["study", "cubic", "--data", CLEAN], "two rows"),
        (["fit", "absent.csv", "--formula", "y ~ x"], "absent.csv"),
        (["fit", *LINE, "--prior", "Normal(0, 10)"], "spread by name"),
        (["fit", *LINE, "--prior", "Normal(0, sd=[1, 2, 3])"], "Intercept, x"),
        (["fit", *LINE, "--noise", "Weibull(1, 1)"], "HalfNormal(1)"),
        (["fit", *LINE, "--at", "x=1,er=3"], "--at gives er"),
        (["fit", *LINE, "--out", CLEAN], "cannot write"),
        (["fit", CLEAN, "--formula", "y ~ x + I(2 * x)"], "collinear"),
        (["fit"], "give DATA and --formula, or --model"),
        (["fit", CLEAN], "needs a --formula"),
        (["fit", *LINE, "--model", "a.py:b"], "give one of the two"),
        (["fit", "--model", "a.py:b", "--noise", "Flat()"], "read as it is"),
        (["fit", *LINE, "--noise", "Flat()", "--noise", "Flat()"], "given twice"),
        (["fit", *LINE, "--formula", "y ~ 1", "--at", "x=1"], "not for a ranking"),
        (["fit", *LINE, "--formula", "x ~ 1"], "different responses"),
        (["fit", *LINE, "--group-sd", "Flat()"], "formula with groups"),
        (["study", "cards", "--answers", CLEAN], "only the study q2"),
        (["compare", *LINE, "--formula", "y ~ 1"], "to rank several"),
        (["compare", *LINE, "--draws", CLEAN, "--answers", CLEAN], "separate checks"),
        (["compare", *LINE, "--sigma", "s"], "add --draws or --model"),
        (["compare", *LINE, "--model", "absent.py:model"], "absent.py"),
        (["compare", *LINE, "--model", f"{CLEAN}:model"], "line 1 failed: NameError"),
        (["compare", *LINE, "--draws", CLEAN], "--coefficients"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, words, cause):
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert cause in err
    assert err.startswith("conjugacy: error: ")
    assert err.count("\n") == 1


def test_an_ascii_terminal_and_standard_input():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [
        sys.executable,
        "-m",
        "conjugacy.cli",
        "fit",
        "-",
        *LINE[1:],
        "--noise",
        "Known(sd=1)",
    ]
    done = subprocess.run(command, input=CLEAN.read_bytes(), env=environment, capture_output=True)
    assert done.returncode == 0
    assert b"Intercept" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_100_000_new_points_fit_in_2_gb(tmp_path):
    pd.DataFrame({"x": np.linspace(0, 9, 100_000)}).to_csv(tmp_path / "new.csv", index=False)
    script = """
import resource, conjugacy.cli
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
conjugacy.cli.run()
"""
    words = ["compare", *LINE, "--noise", "Known(sd=1)", "--at", tmp_path / "new.csv"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True)
    assert done.returncode == 0
    assert b"Of the 100,000 new points, 200 were sampled" in done.stdout
    assert len(done.stdout.splitlines()) < 60


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_a_long_run_shows_progress_and_ends_on_ctrl_c(sampler, tmp_path):
    import pty

    script = """
import functools, sys
from conjugacy import cli, compare
compare.verify = functools.partial(compare.verify, draws=300_000)
cli.run()
"""
    ours, theirs = pty.openpty()
    words = ["compare", *LINE, "--sampler", sampler, "--out", tmp_path / "out"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", script, *words], stderr=theirs, env=environment
    ) as child:
        os.close(theirs)
        shown = b""
        while b"Sampling" not in shown:
            shown += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
        before = len(shown)
        while b"interrupted" not in shown:
            shown += os.read(ours, 4096)
            assert len(shown) - before < 50_000, "the progress bar went on"
    os.close(ours)
    assert child.returncode == 130
    assert b"Traceback" not in shown
    assert not (tmp_path / "out").exists()
