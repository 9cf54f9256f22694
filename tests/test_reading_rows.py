"""Many Normal observations of a model are reduced to a few rows, which changes no answer."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import conjugacy.problem as P
from conjugacy import analytic, models
from conjugacy.analytic.read.fitting import prepared
from conjugacy.models.reading import reader
from conjugacy.models.reading.reducing import _fewer_rows

rng = np.random.default_rng(5)
X, g = rng.normal(size=(600, 3)), np.arange(600) % 30
x, y = X[:, 0], 1 + X @ [2, 0, -1] + rng.normal(size=600)


def line():
    return pm.Normal("a", 0, 5) + X @ pm.Normal("b", 0, 5, shape=3)


def slopes():
    level = pm.Normal("level", 0, pm.HalfNormal("tau"), shape=30)
    return level[g] + (pm.HalfNormal("spread") * pm.Normal("z", shape=30))[g] * x


def centred():
    z = pm.Normal("z", shape=30)
    level = pm.HalfNormal("tau") * z
    return (level - level.sum() / z.size)[g]


def unused_root():
    return pt.sqrt(pm.Normal("v", shape=3) + np.array([9, 9, 0]))[g % 2]


def sigma():
    return pm.HalfNormal("sigma", 2)


def with_dims():
    pm.modelcontext(None).add_coords({"row": range(20), "column": range(30)})
    table = pmd.Data("table", y.reshape(20, 30), dims=("row", "column"))
    pmd.Normal("y", pmd.Normal("m", dims="column"), pmd.HalfNormal("sigma"), observed=table)


REDUCED = {
    "a line": lambda: pm.Normal("y", line(), sigma(), observed=y),
    "a known sd": lambda: pm.Normal("y", line(), 2, observed=y),
    "a precision": lambda: pm.Normal("y", line(), tau=pm.Gamma("tau", 2, 1), observed=y),
    "an sd that may be negative": lambda: pm.Normal("y", line(), pm.Normal("s", 1), observed=y),
    "groups": lambda: pm.Normal("y", slopes(), sigma(), observed=y),
    "a part of a part": lambda: pm.Normal(
        "y", (a := pm.Normal("a")) + pt.exp(a) * x, sigma(), observed=y
    ),
    "the size of an unknown": lambda: pm.Normal("y", centred(), sigma(), observed=y),
    "a NaN that no row uses": lambda: pm.Normal("y", unused_root(), sigma(), observed=y),
    "whole numbers": lambda: pm.Normal("y", line(), sigma(), observed=y.astype(int)),
    "dims": with_dims,
}
KEPT = {
    "an sd for each row": lambda: pm.Normal("y", line(), sigma() * np.exp(x), observed=y),
    "a curve": lambda: pm.Normal("y", pt.tanh(line()), sigma(), observed=y),
    "a scaled term": lambda: pm.Normal("y", line(), sigma(), observed=y, total_size=6000),
}


@pytest.mark.parametrize("name", REDUCED | KEPT)
def test_the_density_and_the_gradient_are_those_of_all_the_rows(name, monkeypatch):
    with pm.Model() as model:
        (REDUCED | KEPT)[name]()
    few = models.read(model)
    monkeypatch.setattr(reader, "reduced_density", lambda *_: None)
    whole = models.read(model)
    assert (few.work < whole.work / 2) == (name in REDUCED)
    rng = np.random.default_rng(0)
    w = rng.normal(size=(20, sum(variable.coordinates for variable in few.gaussian)))
    theta = rng.normal(size=(20, few.starts.shape[1]))
    assert_allclose(few.log_joint(w, theta), whole.log_joint(w, theta), rtol=1e-7)
    allowed = np.isfinite(whole.log_joint(w, theta))
    slopes = (problem.gradient(w, theta)[allowed] for problem in (few, whole))
    assert_allclose(*slopes, rtol=1e-9, atol=1e-9)


@given(st.integers(1, 40), st.integers(1, 10), st.floats(0, 1), st.integers(0, 99))
def test_fewer_rows_keep_every_sum_of_products_and_every_zero(rows, columns, filled, seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, columns + 1)) * (rng.random((rows, columns + 1)) < filled)
    few, products = _fewer_rows(design), design.T @ design
    assert_allclose(few.T @ few, products, atol=1e-11)
    assert not (few.T @ few)[:-1, :-1][products[:-1, :-1] == 0].any()


def test_groups_stay_apart():
    with pm.Model() as model:
        REDUCED["groups"]()
    assert prepared(models.read(model))[0].solver.precision.arrow.shape == (2, 60)


def test_years_as_powers_under_a_large_offset_keep_their_digits():
    powers = np.linspace(1950, 2010, 600)[:, None] ** np.arange(4)
    with pm.Model() as model:
        pm.Normal("y", powers @ pm.Flat("w", shape=4), 2, observed=y + 1e7)
    found = analytic.posterior(models.read(model))
    right = analytic.posterior(P.Regression(powers, y + 1e7, prior=P.Flat(), noise=P.Known(sd=2)))
    assert_allclose(found.mean / right.sd, right.mean / right.sd, atol=1e-5)
    assert_allclose(found.cov, right.cov, rtol=1e-5)


@pytest.mark.parametrize(
    ("mean", "data", "reason"),
    [
        (lambda: pm.Flat("a") + pm.Flat("b") + pm.Flat("c") * x, y, "improper.* a, b,"),
        (lambda: pm.Flat("a") + pm.Flat("b") * x, 1 + 2 * x, "improper|float64"),
    ],
    ids=["a repeated column", "an exact fit"],
)
def test_rounding_in_the_rows_makes_no_improper_posterior_proper(mean, data, reason):
    with pm.Model() as model:
        pm.Normal("y", mean(), sigma(), observed=data)
    with pytest.raises(P.InputError, match=reason):
        analytic.posterior(models.read(model))
