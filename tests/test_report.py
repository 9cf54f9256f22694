"""What a report shows and saves."""

import csv
import json

import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import chains, q2, simulated

from conjugacy import analytic, compare
from conjugacy.analytic.text import digits
from conjugacy.compare import plots
from conjugacy.problem import HalfNormal, InputError, Regression

HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$", "=cmd|x\x1b[2J"]


def test_the_summary_is_arvizs():
    exact = analytic.posterior(simulated())
    draws = chains(exact, correlation=0.5)
    theirs = az.summary(az.from_dict({"posterior": draws}), round_to="none")
    ours = compare.check(exact, draws).summary
    for column in ["mean", "mcse_mean", "mcse_sd", "ess_bulk", "r_hat"]:
        assert ours[column].to_numpy() == pytest.approx(theirs[column].to_numpy(), rel=1e-3)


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
    with (tmp_path / "summary.csv").open(encoding="utf-8") as file:
        assert [row[0] for row in csv.reader(file)][3].startswith("'=cmd")
    assert json.loads((tmp_path / "report.json").read_text())["names"] == HOSTILE


def test_only_our_own_files_are_replaced(tmp_path):
    compare.write_folder(tmp_path, {}, {"old.txt": "1", "kept.txt": "1"})
    (tmp_path / "mine.txt").write_text("mine")
    compare.write_folder(tmp_path, {}, {"kept.txt": "2"})
    assert sorted(p.name for p in tmp_path.iterdir()) == ["kept.txt", "mine.txt", "report.json"]
    with pytest.raises(InputError, match=r"mine\.txt was not written by conjugacy"):
        compare.write_folder(tmp_path, {}, {"kept.txt": "3", "mine.txt": "3"})
    assert [(tmp_path / name).read_text() for name in ("kept.txt", "mine.txt")] == ["2", "mine"]


def test_a_strangers_report_is_left_alone(tmp_path):
    (tmp_path / "report.json").write_text('{"files": ["x"]}')
    with pytest.raises(InputError, match="not written by conjugacy"):
        compare.write_folder(tmp_path, {}, {})


def test_an_interrupted_save_leaves_the_last_result(tmp_path):
    class Interrupted:
        def savefig(self, *_, **__):
            raise KeyboardInterrupt

    compare.write_folder(tmp_path, {"run": 1}, {"a.txt": "1"})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        compare.write_folder(tmp_path, {"run": 2}, {"a.txt": "2", "b.png": Interrupted()})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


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


def test_plots_draw_the_exact_figures_on_the_given_axes():
    exact, x = analytic.posterior(q2()), np.array([0.0, 31])
    _, (first, second) = plots.figure(1, 2)
    assert plots.band(exact, x, ax=first) is first
    assert first.lines[0].get_ydata()[1] == pytest.approx(3.697134375760471)
    outline = plots.joint(exact, ax=second).lines[1].get_xydata() - exact.mean
    distances = (outline * np.linalg.solve(exact.cov, outline.T).T).sum(axis=1)
    assert distances == pytest.approx(-2 * np.log(0.1))
