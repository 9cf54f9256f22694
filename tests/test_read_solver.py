"""w given θ for a model that was read: the arrow's algebra, the span, and the digits."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy.problem as P
from conjugacy import analytic, models
from conjugacy.analytic.read.arrow import Arrow
from conjugacy.analytic.read.fitting import prepared
from conjugacy.analytic.read.precision import Precision
from conjugacy.analytic.read.solver import Solver
from conjugacy.analytic.read.span import Span
from conjugacy.problem.stacks import inverse_factors, lower_cholesky, solve_triangular

rng = np.random.default_rng(3)
x, g = rng.normal(size=48), np.arange(48) % 16
y = 1 + 2 * x + rng.normal(size=48)


@given(st.integers(0, 30), st.sampled_from([5, 150]), st.integers(0, 99))
def test_one_bad_matrix_spares_the_rest_of_its_stack(size, count, seed):
    roots = np.random.default_rng(seed).normal(size=(count, size, size + 3))
    matrices = roots @ roots.mT
    matrices[2] *= -1
    with np.errstate(invalid="ignore"):
        lower, inverse = lower_cholesky(matrices), inverse_factors(matrices)
    good, eye = np.arange(count) != 2, np.broadcast_to(np.eye(size), (count - 1, size, size))
    assert_allclose(lower[good], np.linalg.cholesky(matrices[good]), atol=1e-10)
    assert_allclose((inverse @ lower)[good], eye, atol=1e-10)
    assert_allclose(solve_triangular(lower.mT, lower.mT, lower=False)[good], eye, atol=1e-10)
    assert np.isnan(inverse[2].diagonal()).all()


@settings(max_examples=60)
@given(st.integers(1, 90), st.sampled_from([1, 2, 3, 7]), st.integers(0, 3), st.integers(0, 99))
def test_an_arrow_factorises_as_the_whole_matrix_does(size, depth, border, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[[-1] * border, np.arange(size) // depth])
    linked = (labels[:, None] == labels) | (labels[:, None] < 0) | (labels < 0)
    Q = rng.uniform(-1, 1, linked.shape) * linked
    Q = Q + Q.T + np.diag(2.1 * linked.sum(axis=1))
    arrow = Arrow.fitting(linked)
    assert size < 60 or arrow.border <= border + depth
    held = arrow.to_columns(arrow.to_w(arrow.identity) @ Q, spare=arrow.identity)
    root, eye = arrow.inverse_root(held), np.eye(arrow.shape[1])[None]
    rows = arrow.combine(root, eye)
    assert_allclose(arrow.to_w(rows[0]).T @ arrow.to_w(rows[0]), np.linalg.inv(Q), atol=1e-12)
    assert_allclose(arrow.times(root, eye), rows.mT, atol=1e-12)
    assert_allclose(arrow.amounts(root, rows), eye, atol=1e-12)


def hierarchy(centred, offset=0.0, unit=1.0):
    with pm.Model() as model:
        tau, mu = pm.HalfNormal("tau", unit), pm.Normal("mu", offset, 10 * unit)
        a = pm.Normal("a", mu, tau, shape=16) if centred else mu + tau * pm.Normal("z", shape=16)
        mean = a[g] + pm.Normal("b", 0, 5 * unit) * x
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2 * unit), observed=offset + unit * y)
    return models.read(model)


def hierarchy_log_joint(tau, sigma):
    """log p(y, log τ, log σ), from the covariance of y."""
    cov = 100 + 25 * np.outer(x, x) + tau**2 * (g[:, None] == g) + sigma**2 * np.eye(48)
    priors = stats.halfnorm.logpdf([tau, sigma], scale=[1, 2]).sum() + np.log(tau * sigma)
    return stats.multivariate_normal(cov=cov).logpdf(y) + priors


@pytest.mark.parametrize("spanned", [False, True])
@pytest.mark.parametrize("centred", [False, True])
def test_effects_keep_their_digits_as_their_sd_goes_to_zero(centred, spanned):
    problem = hierarchy(centred)
    precision = Precision.of(problem, problem.starts)
    span = Span.around(precision, np.zeros(2)) if spanned else None
    assert (span is not None) == spanned
    taus = 10.0 ** np.arange(1, -30, -1)
    found = Solver(precision, span).log_joint(np.log(np.c_[taus, np.full(len(taus), 0.9)]))
    right = np.array([hierarchy_log_joint(tau, 0.9) for tau in taus])
    assert_allclose(found[taus > 1e-10], right[taus > 1e-10], atol=1e-6, rtol=0)
    assert (np.isnan(found) | (np.abs(found - right) < 1e-4)).all()


@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1), (0, 1e-12), (1e15, 1e12)])
def test_neither_an_offset_nor_the_units_change_the_density(offset, unit):
    scales = np.array([[0.01, 1], [0.3, 0.9], [2, 1.2]])
    found = prepared(hierarchy(True, offset, unit))[1].at(np.log(scales * unit))
    right = [hierarchy_log_joint(*each) - 48 * np.log(unit) for each in scales]
    assert_allclose(found, right, atol=1e-5, rtol=0)


def test_nearly_collinear_columns_are_solved_as_well_as_by_qr():
    X = np.linspace(1950, 2010, 48)[:, None] ** np.arange(4)
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Flat("w", shape=4), 2, observed=y)
    found = analytic.posterior(models.read(model))
    right = analytic.posterior(P.Regression(X, y, prior=P.Flat(), noise=P.Known(sd=2)))
    assert_allclose(found.mean / right.sd, right.mean / right.sd, atol=1e-5)
    assert_allclose(found.cov, right.cov, rtol=1e-5)


def test_links_that_appear_only_at_some_theta_are_never_ignored():
    with pm.Model() as model:
        w, t = pm.Normal("w", shape=40), pm.Normal("t")
        pm.Normal("y", w + pt.switch(t > 3, 1, 0) * w[::-1], 1, observed=y[:40])
    problem, theta = models.read(model), np.array([[0.0], [4.0]])
    designs = np.eye(40), np.eye(40) + np.eye(40)[::-1]
    right = [stats.multivariate_normal(cov=X @ X.T + np.eye(40)).logpdf(y[:40]) for X in designs]
    right = right + stats.norm.logpdf(theta[:, 0])
    assert_allclose(Solver(Precision.of(problem, theta)).log_joint(theta), right)
    unaware = Precision.of(problem, theta[:1])
    assert list(unaware.at(theta).strays) == [False, True]
    for span in None, Span.around(unaware, theta[0]):
        assert_allclose(Solver(unaware, span).log_joint(theta), right)


def test_a_span_that_ends_is_not_used_past_its_end():
    with pm.Model() as model:
        w, t = pm.Normal("w", shape=12), pm.Normal("t")
        pm.Normal("y", w * pt.maximum(t - np.arange(2, 14), 1), pt.exp(t / 9), observed=y[:12])
    precision, theta = Precision.of(models.read(model), np.zeros((1, 1))), np.arange(9.0)[:, None]
    span = Span.around(precision, theta[0])
    assert len(span.matrices) == 1
    sd = np.hypot(np.maximum(theta - np.arange(2, 14), 1), np.exp(theta / 9))
    right = stats.norm.logpdf(y[:12], 0, sd).sum(axis=1) + stats.norm.logpdf(theta[:, 0])
    assert_allclose(Solver(precision, span).log_joint(theta), right)


def test_a_balanced_crossed_design_has_a_span():
    row, column = np.indices((12, 10)).reshape(2, -1)
    data = np.random.default_rng(0).normal(size=120)
    with pm.Model() as model:
        u, v = (pm.HalfNormal(f"sd{n}") * pm.Normal(f"z{n}", shape=n) for n in (12, 10))
        pm.Normal("y", pm.Normal("a") + u[row] + v[column], pm.HalfNormal("sigma"), observed=data)
    problem = models.read(model)
    precision = Precision.of(problem, problem.starts)
    span = Span.around(precision, np.zeros(3))
    assert span is not None
    found = Solver(precision, span).log_joint(problem.starts)
    assert_allclose(found, Solver(precision).log_joint(problem.starts))


def test_thousands_of_groups_leave_a_border_of_two():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=4000), np.arange(4000) % 2000
    with pm.Model() as model:
        a = pm.Normal("a", pm.Normal("mu"), pm.HalfNormal("tau"), shape=2000)
        pm.Normal("y", a[g] + pm.Normal("b") * x, 1, observed=rng.normal(size=4000))
    solver = prepared(models.read(model))[0].solver
    assert solver.precision.arrow.shape == (3, 2002)
    assert len(solver.span.matrices) == 2


def test_a_model_that_would_take_too_long_is_refused_before_any_factorisation(monkeypatch):
    with pm.Model() as model:
        w = pm.Normal("w", 0, pm.HalfNormal("tau"), shape=4000)
        X = np.random.default_rng(0).normal(size=(48, 4000))
        pm.Normal("y", X @ w, pm.HalfNormal("sigma"), observed=y)
    monkeypatch.delattr(Arrow, "inverse_root")
    with pytest.raises(P.InputError, match="over tau, sigma could take more than 10 minutes"):
        analytic.posterior(models.read(model))
