"""A table read in pieces gives the result of the whole table."""

import gc
import os
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest

from conjugacy import analytic, compare
from conjugacy.problem import InputError, Regression
from conjugacy.problem.rows import Batch
from conjugacy.problem.tables import frames, load, reading, text

ROWS = 6000


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(reading, "HELD", 3000)
    monkeypatch.setattr(frames, "CHUNK", 3000)
    monkeypatch.setattr(text, "FIRST_BLOCK", 2000)
    monkeypatch.setattr(text, "BLOCK", 60_000)


@pytest.fixture(scope="module")
def frame():
    """Sorted, so that no piece resembles the whole, and with a baseline level that comes last."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "x": 1000 + np.sort(rng.lognormal(size=ROWS)),
            "g": np.repeat(["c", "b", "a"], [3000, 2990, 10]),
            "k": np.arange(ROWS) // 2500,
            "w": rng.uniform(1, 2, ROWS),
            "y": np.where(np.arange(ROWS) % 997 == 500, np.nan, rng.normal(size=ROWS)),
        }
    )


@pytest.fixture(params=["csv", "parquet"])
def path(request, frame, tmp_path):
    path = tmp_path / f"table.{request.param}"
    if request.param == "csv":
        frame.to_csv(path, index=False, na_rep="NA")
    else:
        frame.to_parquet(path, row_group_size=700)
    return path


@pytest.mark.parametrize(
    "terms",
    [
        "x + k",
        "scale(x)*g + C(k)",
        "poly(center(x), 4)",
        "bs(x, df=6) + cr(w, df=4, constraints='center')",
    ],
)
def test_pieces_give_the_whole(frame, path, terms):
    problem = Regression.from_table(f"y ~ {terms}", path, weights="w")
    kept = frame.dropna()
    X = formulaic.model_matrix(terms, kept)[list(problem.names)].to_numpy(float)
    assert not isinstance(problem.source, Batch)
    assert (problem.rows, problem.rows_dropped) == (len(kept), 6)
    np.testing.assert_allclose(problem.X, X, atol=1e-11)
    whole, root = Regression(X, kept.y, weights=kept.w).factor, problem.factor.root
    np.testing.assert_allclose(root.T @ root, whole.root.T @ whole.root, rtol=1e-10, atol=1e-8)
    assert problem.factor.log_weights == pytest.approx(whole.log_weights, rel=1e-13)


def test_rows_kept_in_several_batches_act_as_one(frame, path, monkeypatch):
    monkeypatch.setattr(reading, "HELD", 10 * ROWS)
    monkeypatch.setattr("conjugacy.problem.rows.SMALL", 10_000)
    problem, kept = Regression.from_table("y ~ x", path), frame.dropna()
    path.unlink()
    assert len(list(problem.source.map(len))) > 1
    np.testing.assert_array_equal(problem.y, kept.y)
    np.testing.assert_array_equal(problem.data(860).X[:, 1], kept.x[::7])
    whole = Regression(problem.X, kept.y).factor
    np.testing.assert_allclose(np.abs(problem.factor.root), np.abs(whole.root), rtol=1e-9)


def test_sample_ranges_and_array_weights(frame, path):
    data, kept = load("y ~ x", path, weights=frame.w), frame.dropna()
    assert data.design.variables == {"x": (kept.x.min(), kept.x.max())}
    places = np.searchsorted(kept.x, data.design.sample["x"])
    assert np.abs(places - np.linspace(0, len(kept) - 1, 2000)).max() <= 1
    np.testing.assert_array_equal(np.concatenate([*data.source.map(lambda b: b.weights)]), kept.w)


@pytest.mark.parametrize(("terms", "passes"), [("x + log(w)", 1), ("poly(x, 2) + g + C(k)", 2)])
def test_number_of_passes(frame, tmp_path, monkeypatch, terms, passes):
    frame.to_csv(tmp_path / "table.csv", index=False, na_rep="NA")
    readings, raw = [], text.Delimited.pieces
    monkeypatch.setattr(text.Delimited, "pieces", lambda *a: readings.append(a) or raw(*a))
    data = load(f"y ~ {terms}", tmp_path / "table.csv")
    assert len(readings) == passes
    assert data.notes == ("Left out 6 of 6,000 rows for missing values: 6 in y ('NA').",)


def test_memory_does_not_wait_for_the_garbage_collector(monkeypatch):
    """The command all but turns it off, and formulaic leaves cycles that refer to its columns."""
    monkeypatch.setattr(frames, "CHUNK", 100_000)
    x = np.random.default_rng(0).uniform(1, 2, 1_000_000)
    table = pd.DataFrame({"x": x, "y": x[::-1]})
    gc.disable()
    tracemalloc.start()
    try:
        load("y ~ log(x) + bs(x, degree=1)", table)
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < x.nbytes / 2


def whole_numbers(tmp_path, last):
    path = tmp_path / "table.csv"
    path.write_text("run,x,y\n" + "".join(f"r,{n},{n % 7}\n" for n in range(20_000)) + last)
    return path


def test_a_late_fraction_is_kept(tmp_path):
    assert Regression.from_table("y ~ x", whole_numbers(tmp_path, "r,1,1.5")).y[-1] == 1.5


@pytest.mark.parametrize(
    "last", ["r,oops,1\n", "r,1,2,3\n", "r,inf,1\n", "Total,9,9\n", "Total,9,9"]
)
def test_a_late_fault_names_its_line(tmp_path, last):
    with pytest.raises(InputError, match="line 20002"):
        load("y ~ x", whole_numbers(tmp_path, last))


def test_a_column_that_starts_empty(tmp_path):
    (tmp_path / "table.csv").write_text("g,y\n" + ",1\n" * 3000 + "a,2\nb,3\n")
    assert load("y ~ g", tmp_path / "table.csv").names == ("Intercept", "g[T.b]")


def test_a_file_that_changes_is_refused(tmp_path):
    problem = Regression.from_table("y ~ x", whole_numbers(tmp_path, ""))
    whole_numbers(tmp_path, "r,1,1\n")
    with pytest.raises(InputError, match="has changed"):
        problem.data()


def test_a_change_that_keeps_the_size_and_the_time_is_noticed(tmp_path):
    path = whole_numbers(tmp_path, "r,1,1\n")
    problem, before = Regression.from_table("y ~ x", path), path.stat()
    whole_numbers(tmp_path, "r,1,2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match="have changed"):
        problem.data()


def test_a_large_frame_that_changes_is_refused():
    x = np.arange(5000.0)
    problem = Regression.from_table("y ~ x", pd.DataFrame({"x": x, "y": x % 7}, copy=False))
    x[[10, 11]] = x[[11, 10]]
    with pytest.raises(InputError, match="have changed"):
        problem.data()


def test_a_late_label_under_c(tmp_path):
    (tmp_path / "table.csv").write_text("k,y\n" + "1,1\n2,3\n" * 3000 + "4b,2\n")
    names = load("y ~ C(k)", tmp_path / "table.csv").names
    assert names == ("Intercept", "C(k)[T.2]", "C(k)[T.4b]")


def test_the_rows_that_were_kept(frame, path):
    np.testing.assert_array_equal(load("y ~ x", path).design.kept, frame.y.notna())
    problem = Regression.from_table("y ~ x", path)
    some = problem.take((frame.k == 1).to_numpy()[problem.design.kept])
    np.testing.assert_array_equal(some.y, frame.y[frame.k == 1].dropna())


def test_the_test_of_curvature_and_the_plots_need_no_further_pass(frame, path):
    fit = compare.Fit(analytic.posterior(Regression.from_table("y ~ x", path, weights=frame["w"])))
    whole = fit.exact.problem.data()
    path.unlink()
    assert [test.name for test in fit.tests] == ["curvature"]
    assert fit.figures().keys() == {"fit.png", "residuals.png"}
    some = fit.exact.problem.data(100)
    assert 90 <= len(some.y) <= 100
    assert some.weights.tolist() == whole.weights[np.isin(whole.y, some.y)].tolist()
