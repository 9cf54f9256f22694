"""A derivation is marked to the digits given, and its slip is named."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import slips
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, q2, simulated

from conjugacy import analytic, compare
from conjugacy.analytic import Gaussian
from conjugacy.problem import HalfNormal, InputError, Known, Normal, Regression
from conjugacy.studies import q2 as study

EXACT = analytic.posterior(q2())
NEW = EXACT.predict([[1, 31]])
P = slips.random_problem(3)


def kind(report):
    return report.mistake and report.mistake.kind


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([".3g", ".4g", ".6f", ".17g"]), st.booleans())
def test_a_right_answer_agrees_in_any_digits(seed, style, predictive):
    p = slips.random_problem(seed)
    assert slips.checked(p, slips.worked(p), predictive, style).verdict == "agree"


@pytest.mark.parametrize("style", [".4g", ".17g"])
@pytest.mark.parametrize("slip", slips.OF_POSTERIOR)
def test_a_slip_in_the_posterior_is_named(slip, style):
    assert kind(slips.checked(P, slips.OF_POSTERIOR[slip](P), style=style)) == slip


@pytest.mark.parametrize("slip", slips.OF_PREDICTIVE)
def test_a_slip_in_the_predictive_is_named(slip):
    assert kind(slips.checked(P, slips.OF_PREDICTIVE[slip](P), predictive=True)) == slip


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from(sorted(slips.OF_POSTERIOR | slips.UNLISTED)))
def test_no_slip_is_named_wrongly(seed, slip):
    p = slips.random_problem(seed)
    report = slips.checked(p, (slips.OF_POSTERIOR | slips.UNLISTED)[slip](p))
    assert kind(report) in (slip, "unexplained") or report.verdict != "disagree"


def test_the_digits_allow_rounding_and_no_more():
    mean, cov = [11.845, -0.263], [[1.004, -0.051], [-0.051, 0.004]]
    assert compare.check(EXACT, Gaussian(mean, cov)).verdict == "agree"
    report = compare.check(EXACT, Gaussian([11.847, -0.263], cov))
    assert report.reason == "Your (5) is off, and (4) is right."
    assert "11.847, not 11.845" in report.mistake.sentence
    few = compare.check(EXACT, Gaussian(EXACT.mean.round(2), EXACT.cov.round(2)))
    assert (few.verdict, few.mistake) == ("inconclusive", None)


def test_an_answer_in_float32_agrees():
    claim = Gaussian(EXACT.mean.astype("f"), np.linalg.inv(np.linalg.inv(EXACT.cov).astype("f")))
    assert compare.check(EXACT, claim).verdict == "agree"


def test_a_slip_carried_through_is_one_mistake():
    report = slips.checked(P, slips.OF_POSTERIOR["inverse-forgotten"](P))
    assert report.reason == "Your (4) and (5) are off."
    assert report.mistake.sentence.endswith("Your (5) follows from that.")
    assert "follows from (4)" in str(report)


def test_a_mean_worked_from_a_rounded_covariance_is_right():
    cov, problem = slips.rounded(EXACT.cov), EXACT.problem
    report = compare.check(EXACT, Gaussian(cov @ problem.X.T @ problem.y / 8, cov))
    assert report.verdict == "agree"
    assert "worked from rounded figures" in report.notes[0]


@pytest.mark.parametrize(("rows", "named"), [(8, "line-doubt-left-out"), (40, "unexplained")])
def test_a_whole_number_is_not_excused_as_short(rows, named):
    """With 40 rows it is 1.025, and three slips lie within the 50 figures that are as near."""
    problem = Regression(np.ones((rows, 1)), np.linspace(1, 2.3, rows) ** 2, noise=Known(sd=1))
    new = analytic.posterior(problem).predict([[1]])
    report = compare.check(new, Gaussian(slips.rounded(new.mean), 1.0))
    assert kind(report) == named
    assert "(8) is σ² alone" in report.mistake.sentence


def test_one_figure_does_not_name_a_slip_that_another_figure_rules_out():
    """The typo lands on the (7) of a forgotten σ², but that slip would have changed (8) too."""
    p = slips.random_problem(37)
    assert kind(slips.checked(p, slips.UNLISTED["a typo in y"](p), True)) == "unexplained"


@pytest.mark.parametrize(
    ("cov", "words"),
    [([[1.004, 0.051], [-0.051, 0.004]], "symmetric"), ([[1.004, 2], [2, 0.004]], "definite")],
)
def test_an_impossible_covariance_is_a_finding(cov, words):
    claim = Gaussian(EXACT.mean, cov)
    report = compare.check(EXACT, claim)
    assert (report.verdict, kind(report)) == ("disagree", "not-a-covariance")
    assert words in report.mistake.sentence
    with pytest.raises(InputError, match=words):
        claim.sample()


def test_labels_go_before_positions():
    names = ["w1", "w0"]
    mean, cov = (
        pd.Series(EXACT.mean[::-1], names),
        pd.DataFrame(EXACT.cov[::-1, ::-1], names, names),
    )
    assert compare.check(EXACT, Gaussian(mean, cov)).verdict == "agree"
    with pytest.raises(InputError, match="labelled a, b"):
        compare.check(EXACT, Gaussian(EXACT.mean, EXACT.cov, names=["a", "b"]))
    with pytest.raises(InputError, match="1 entries, but there are 2"):
        compare.check(EXACT, Gaussian(NEW.mean, NEW.variance))


def test_with_unknown_noise_only_moments_are_compared():
    exact = analytic.posterior(simulated(prior=Normal(0, sd=3), noise=HalfNormal(1)))
    report = compare.check(exact, Gaussian(exact.mean, exact.cov))
    assert report.verdict == "agree"
    assert "moments" in report.notes[0]
    assert kind(compare.check(exact, Gaussian(exact.mean, 2 * exact.cov))) == "unexplained"


def test_marking_imports_no_sampler():
    code = (
        "import sys; from conjugacy import analytic, compare; from conjugacy.studies import q2;"
        "e = analytic.posterior(q2.problem());"
        "str(compare.check(e, analytic.Gaussian(e.mean, -e.cov)));"
        "sys.exit('pymc' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def of_group(group):
    return analytic.posterior(study.problem(group or 1))


def test_the_example_class():
    marks = compare.mark(of_group, ROOT / "examples" / "answers.csv", at=study.AT).marks
    assert [mark.mistake for mark in marks] == [
        "",
        "",
        "inverse-forgotten",
        "noise-sd-as-variance",
        "noise-left-out",
        "prior-not-inverted",
    ]
    assert [mark.verdict for mark in marks[:3]] == ["agree", "agree", "disagree"]
    assert (marks[2].off, marks[4].off) == ("(4), (5), (7) and (8)", "(8)")


RIGHT = "11.85,-0.2628,1.004,-0.05106,0.003531"


@pytest.mark.parametrize(
    "text",
    [
        f"name,mean_0,mean_1,cov_00,cov_01,cov_11\nA,{RIGHT}",
        f"Student,Mean 1,Mean 2,Cov 11,Cov 21,Cov 22\nA,{RIGHT}",
        f"Quiz 3\n\nwho,μ₀,μ₁,Σ₀₀,Σ₀₁,Σ₁₁\nA,{RIGHT}\n,,,,,\n",
        f"name,mean w0,mean w1,var w0,cov w0 w1,var w1\nA,{RIGHT}",
        "name;mu0;mu1;S00;S01;S11\nA;" + RIGHT.replace(",", ";").replace(".", ","),
        'name,mean,cov\nA,"[11.85, −0.2628]","[[1.004, -0.05106], [-0.05106, 3.531e-3]]"',
    ],
    ids=["plain", "from-one", "greek", "by-term", "german", "whole-cells"],
)
def test_a_table_as_a_teacher_types_it(text, tmp_path):
    (tmp_path / "class.csv").write_text(text, encoding="utf-8")
    marks = compare.mark(EXACT, tmp_path / "class.csv")
    assert [(mark.name, mark.verdict) for mark in marks.marks] == [("A", "agree")]
    assert marks.notes == ()


@pytest.mark.parametrize(
    "header",
    [
        "Your name,w0,w1,S11,S12,S22,mean at 31,variance at 31",
        "name,mu1,mu2,cov_00,cov_01,cov_11,μ*,σ*²",
        "id,Posterior mean a,mean b,var a,cov a b,var b,Predictive mean (7),sigma^2 new",
    ],
)
def test_headings_of_the_predictive(header):
    problem = EXACT.problem
    named = Regression(
        problem.X, problem.y, prior=problem.prior, noise=problem.noise, names=["a", "b"]
    )
    row = f"A,{RIGHT},3.697,9.232".replace("-", "–").split(",")
    table = pd.DataFrame([row], columns=header.split(","))
    (mark,) = compare.mark(named if " b" in header else problem, table, at=study.AT).marks
    assert mark.finding == "Your (4), (5), (7) and (8) are right to the digits given."


def test_other_columns_are_listed_and_a_dash_is_no_answer():
    others = ["Mean score", "mean", "σ♭"]
    table = pd.DataFrame(
        [["A", "11.85", "-0.2628", "-", "7", "7", "3.038"]],
        columns=["name", "mean_0", "mean_1", "pred_mean", *others],
    )
    marks = compare.mark(EXACT, table, at=study.AT)
    assert marks.notes == (f"These columns were not marked: {', '.join(others)}.",)
    assert marks.marks[0].finding.endswith("right to the digits given. There is no answer for (7).")


def test_only_the_groups_in_the_table_are_asked_for():
    table = pd.DataFrame({"group": ["1e30", "Group 2"], "mean_0": "11.85", "mean_1": "-0.2628"})
    marks = compare.mark({2: EXACT}.__getitem__, table).marks
    assert [(mark.group, mark.verdict) for mark in marks] == [(None, "unreadable"), (2, "agree")]


def test_figures_that_are_cut_off_are_said_to_be():
    report = compare.check(EXACT, Gaussian([11.84, -0.262], [[1.004, -0.051], [-0.051, 0.003]]))
    assert "last digit" in report.mistake.sentence
    report = compare.check(NEW, Gaussian(3.69, 9.2318))
    assert "last digit" in report.mistake.sentence


def test_bad_rows_do_not_cost_the_rest_and_names_stay_text(tmp_path):
    rows = [
        "name,group,mean_0,mean_1,cov_00,cov_01,cov_11,remark",
        f"=1+1,1,{RIGHT},",
        "B,1,about 12,-0.26,1,0,1,",
        "C,1,11.85",
        f"D,x,{RIGHT},",
        "E,1,11.85,-0.2628,,,,late",
        f"007,1,{RIGHT},",
    ]
    (tmp_path / "class.csv").write_text("\n".join(rows), encoding="utf-8")
    marks = compare.mark(of_group, tmp_path / "class.csv")
    verdicts = ["agree", *["unreadable"] * 3, "inconclusive", "agree"]
    assert marks.summary["verdict"].tolist() == verdicts
    assert "'about 12'" in marks.marks[1].finding
    assert "remark" in marks.notes[0]
    saved = (marks.save(tmp_path / "out") / "marks.csv").read_text(encoding="utf-8-sig")
    assert [row["name"] for row in csv.DictReader(saved.splitlines())][::5] == ["'=1+1", "007"]


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("name,score", "no answers"),
        ("name,mean_0", "no column for the entry"),
        ("name,mean_7", "no entry"),
        ("name,pred_mean", "--at"),
    ],
)
def test_a_table_that_cannot_be_marked(header, words, tmp_path):
    (tmp_path / "class.csv").write_text(f"{header}\nA,1\n")
    with pytest.raises(InputError, match=words):
        compare.mark(EXACT, tmp_path / "class.csv")
