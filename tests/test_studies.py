import json

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import CASES, ROOT

from conjugacy import compare, studies
from conjugacy.cli import main

RESULTS = ROOT / "results"
EXACT = ["mean", "cov", "probabilities", "log_evidence", "noise_sd"]


def exact_figures(record):
    """Every number in a study's report that sampling has no part in."""
    checks = [[check.get(key) for key in EXACT] for check in record["checks"].values()]
    points = [[point["mean"], point["variance"]] for point in record.get("predictive", [])]
    found = []
    json.loads(
        json.dumps([record["exact"], checks, points]),
        parse_float=found.append,
        parse_int=found.append,
    )
    return np.array(found, dtype=float)


@pytest.mark.parametrize("name", studies.NAMES)
def test_each_study_agrees_and_its_committed_result_is_current(name, tmp_path):
    folder = studies.write(name, studies.run(name), tmp_path)
    fresh, committed = compare.read_record(folder), compare.read_record(RESULTS / name)
    assert fresh["verdict"] == committed["verdict"] == "agree"
    assert "trace.png" in fresh["files"]
    assert fresh["files"] == committed["files"]
    # The network's weights come from an optimiser, which stops a little apart on each machine.
    tolerance = 1e-4 if name == "heteroscedastic" else 1e-7
    assert_allclose(exact_figures(fresh), exact_figures(committed), tolerance, tolerance / 10)
    for title, run in fresh["meant_to_fail"].items():
        # A chain that sticks in the neck leaves too few effective draws for a "disagree".
        assert run["verdict"] != "agree"
        assert "funnel" in (run["mistake"]["kind"] if run["mistake"] else run["reason"])
        gallery = studies.write_gallery(tmp_path).read_text(encoding="utf-8")
        assert f"| agree<br>{title}, meant to fail: {run['verdict']} |" in gallery
    assert list(fresh["meant_to_fail"]) == ["Centred"] * (name == "eight-schools")


def test_the_gallery_is_whole_and_small():
    page = (RESULTS / "README.md").read_text(encoding="utf-8")
    assert all(f"[{name}]" in page for name in studies.NAMES)
    assert sum(p.stat().st_size for p in RESULTS.rglob("*.*") if p.suffix != ".nc") < 5e6


def test_q2_for_another_group(tmp_path, capsys):
    assert main(["study", "q2", "--group", "7", "--seed", "5", "--out", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if line.startswith("  (")] == [
        "(4)",
        "(5)",
        "(7)",
        "(8)",
    ] * 2
    assert lines[-1] == "Verdict: agree"
    record = compare.read_record(tmp_path / "q2")
    expect = next(case for case in CASES if case["name"] == "q2-group7-rows30")["expect"]
    assert_allclose(record["cov"], expect["cov"], rtol=1e-9)
    assert_allclose(record["predictive"][0]["variance"], expect["predictive_variance"], rtol=1e-9)
    assert az.from_netcdf(tmp_path / "q2" / "draws.nc").posterior["w"].shape[-1] == 2


def test_cubic_takes_the_courses_file(tmp_path):
    t = np.linspace(-4, 4, 12)
    np.savetxt(tmp_path / "data.txt", [t, 1 + t**3])
    record = studies.run("cubic", data=tmp_path / "data.txt").record()
    assert_allclose(record["mean"], [1, 0, 0, 1], atol=1e-3)


def test_one_failure_does_not_cost_the_others(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(studies, "NAMES", ("cubic", "variance"))
    assert main(["study", "all", "--data", "absent.txt", "--out", str(tmp_path)]) == 2
    assert "cubic failed" in capsys.readouterr().err
    assert "[variance]" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_the_gallery_leaves_a_users_readme_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ValueError, match="not written by conjugacy"):
        studies.write_gallery(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_misspelt_meaning_of_alpha_is_refused():
    with pytest.raises(ValueError, match="'variance' or 'precision'"):
        studies.run("sequential", alpha_is="precison")
