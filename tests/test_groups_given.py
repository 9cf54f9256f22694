"""The coefficients given θ, against a dense oracle."""

from decimal import localcontext
from types import SimpleNamespace
from unittest import mock

import group_oracle as oracle
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from conjugacy.analytic.groups import solver
from conjugacy.analytic.groups.centred import Centred
from conjugacy.analytic.groups.fitting import condition
from conjugacy.analytic.groups.layout import Layout
from conjugacy.problem import LKJ, Flat, HalfNormal, Known, Normal, Regression, Uniform

FORMULAS = [
    "y ~ x + (1|g)",
    "y ~ x + (x|g)",
    "y ~ x + (x + z|outer)",
    "y ~ x + (1|g) + (0 + z|g)",
    "y ~ x + (x||g) + (z|h)",
    "y ~ x + (1|inner) + (x|g)",
    "y ~ x + (1|inner) + (1|g) + (z|outer) + (1|h)",
    "y ~ x + (1|h/outer)",
]
PRIORS = {
    "flat": lambda y, x: Flat(),
    "diagonal": lambda y, x: Normal([y, 0], sd=[3 * y, y / x]),
    "partly flat": lambda y, x: Normal(0, sd=[np.inf, y / x]),
    "full": lambda y, x: Normal(0, cov=[[4 * y * y, y * y / x], [y * y / x, (y / x) ** 2]]),
    "scaled": lambda y, x: Normal([y, 0], sd=[2, 1 / x], scaled=True),
    "centred": lambda y, x: Normal([y, y / x], sd=[y, y / x], centred=True),
    "learned": lambda y, x: Normal([0, y / x], sd={"Intercept": y, "x": HalfNormal(y / x)}),
}


def conditioned(problem, nesting):
    """With `nesting`, nested factors are eliminated in turn, as if they had many levels."""
    with mock.patch.object(Layout, "_cost", lambda self: (-1) ** nesting * len(self.nested)):
        return condition(problem)


def at(theta):
    return SimpleNamespace(nodes=theta[None], weights=np.ones(1), df=np.inf)


def check(problem, values, nesting, points, tolerance):
    conditional = conditioned(problem, nesting)
    coordinates = conditional.solver.coordinates
    theta = coordinates.theta_of(np.array(values))
    mean, cov, log_det, log_evidence = oracle.given(problem, values)
    sd = np.sqrt(cov.diagonal().astype(float))

    found = conditional.solver.at(theta[None]).log_evidence[0]
    assert found == pytest.approx(log_evidence, abs=tolerance, rel=1e-9)
    each = conditional.coefficients(at(theta))
    assert_allclose((each.mean - mean.astype(float)) / sd, 0, atol=tolerance)
    assert_allclose(each.sd, sd, rtol=tolerance)
    for alone in 0, len(sd) - 1:  # a few quantities take another road than many
        one = conditional.combinations(np.eye(len(sd))[[alone]], at(theta))
        assert_allclose(one.sd, sd[alone], rtol=tolerance)
    gap = conditional.covariance(at(theta)) - cov.astype(float)
    assert_allclose(gap / np.outer(sd, sd), 0, atol=tolerance)

    points = problem.points(points)
    line, A = conditional.predictive(points, at(theta)).line, oracle.design(problem, points)
    with localcontext(prec=60):
        A, scales = oracle.exactly(A), oracle.all_scales(problem, values)
        centre, variance = (A @ mean).astype(float), (A @ cov * A).sum(axis=1)
        for term, (codes, Z) in zip(problem.groups, points.groups, strict=True):
            Z = oracle.exactly(Z * (codes >= len(term.levels))[:, None])
            variance += (Z @ oracle.level_covariance(term, scales) * Z).sum(axis=1)
    assert_allclose(line.variance, variance.astype(float), rtol=tolerance)
    assert_allclose((line.mean - centre) / line.sd, 0, atol=tolerance)
    return conditional, theta, mean, cov, log_det


def check_whitening(conditional, theta, mean, cov, kept, tolerance):
    w = conditional.coefficients(at(theta)).sample_given(theta[None], np.random.default_rng(0))
    white, log_volume = conditional.only(kept).whiten(w[:, kept], theta)
    with localcontext(prec=60):
        precision, log_det = oracle.eliminated(cov[np.ix_(kept, kept)])
        gap = (oracle.exactly(w[0]) - mean)[kept]
        assert (white**2).sum() == pytest.approx(float(gap @ precision @ gap), rel=tolerance)
    assert log_volume == pytest.approx(float(log_det) / 2, abs=tolerance)


def new_points(table):
    """Seen groups, new ones, and a seen inner group in another outer one."""
    points = table.iloc[:6].reset_index(drop=True)
    points.loc[1, "inner"] = points.loc[2, "g"] = points.loc[3, "h"] = "new"
    points.loc[4, "g"], points.loc[5, "outer"] = "g0", "outer0"
    return points


@settings(max_examples=30, deadline=None, phases=[Phase.generate])
@given(
    formula=st.sampled_from(FORMULAS),
    prior=st.sampled_from(list(PRIORS)),
    units=st.tuples(st.integers(-8, 8), st.integers(-8, 8)),
    reach=st.sampled_from([0, 1, 6]),
    nesting=st.booleans(),
    seed=st.integers(0, 999),
)
def test_any_model_in_any_units(formula, prior, units, reach, nesting, seed):
    (y, x), rng = 10.0 ** np.array(units), np.random.default_rng(seed)
    table = oracle.table(seed, rows=24)
    table = table.assign(y=table.y * y, x=table.x * x)
    problem = Regression.from_table(
        formula,
        table,
        prior=PRIORS[prior](y, x),
        noise=HalfNormal(y) if seed % 3 else Known(sd=y),
        group_sd=HalfNormal(y),
        weights="w" if seed % 2 else None,
    )

    def value(name):
        if name.startswith("cor"):
            return rng.uniform(-0.45, 0.45)
        return (y / x if name.startswith("sd(x") else y) * 10 ** rng.uniform(-reach, reach)

    values = [value(name) if name != "sigma" else y for name in problem.unknown_scales]
    conditional, theta, mean, cov, _ = check(problem, values, nesting, new_points(table), 1e-6)
    everything = np.ones(len(mean), bool)
    check_whitening(conditional, theta, mean, cov, everything, 1e-6)
    if reach < 6:
        for share in (0, 0.5):
            kept = (rng.random(len(mean)) < share) | (np.arange(len(mean)) < 2)
            check_whitening(conditional, theta, mean, cov, kept, 1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + (z|g)", "y ~ x + (1|g) + (z|h)", "y ~ x + (1|g/h)"])
def test_large_offsets_cost_only_the_digits_that_they_take_from_the_data(formula):
    table = oracle.table()
    table = table.assign(y=table.y + 1e8, x=table.x + 1e7, z=table.z + 1e5)
    problem = Regression.from_table(formula, table, group_sd=HalfNormal(1))
    values = [0.3 if name.startswith("cor") else 0.7 for name in problem.unknown_scales]
    check(problem, values, True, new_points(table), 1e-5)


@pytest.mark.parametrize(
    "formula", ["y ~ 0 + (x|g)", "y ~ x + I(2*x) + g + (1|g)", "y ~ x * inner + (1|h)", "y ~ x + z"]
)
def test_no_terms_collinear_terms_and_no_groups(formula):
    table = oracle.table(rows=18)
    groups = {"group_sd": HalfNormal(1)} if "|" in formula else {}
    prior = Normal(0, sd=HalfNormal(1))
    problem = Regression.from_table(formula, table, prior=prior, noise=HalfNormal(1), **groups)
    check(problem, [0.6] * len(problem.unknown_scales), False, table, 1e-9)


def test_interpolating_over_draws_equals_factorising_at_each(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers([200, 30], size=(1500, 2)), columns=["g", "h"])
    table = table.assign(x=rng.normal(size=1500), y=rng.normal(size=1500))
    conditional = condition(Regression.from_table("y ~ x + (1|g) + (1|h)", table))
    each = conditional.coefficients(at(np.zeros(3)))
    terms = conditional.only(np.arange(232) < 2)

    def results(theta):
        w = each.sample_given(theta, np.random.default_rng(1))
        return [w, *conditional.whiten(w, theta), *terms.whiten(w[:, :2], theta)]

    # No polynomial follows the wide θ, which must then be factorised one by one.
    narrow, wide = np.multiply.outer([0.03, 3], rng.normal(size=(400, 3)))
    direct = results(narrow), results(wide)
    monkeypatch.setattr(solver, "_DEAR", 0)
    for theta, expected, blended in zip((narrow, wide), direct, (True, False), strict=True):
        assert (
            next(conditional.solver.over_draws(theta, 1))[1].effects.blend is not None
        ) == blended
        for found, truth in zip(results(theta), expected, strict=True):
            assert_allclose(found, truth, atol=1e-4)


@pytest.mark.parametrize("offset", [0, 12])  # which θ takes out, by other coordinates
@settings(max_examples=10, deadline=None)
@given(seed=st.integers(0, 999), eta=st.floats(0.5, 4))
def test_the_prior_of_theta_is_that_of_the_scales_times_the_jacobian(offset, seed, eta):
    problem = Regression.from_table(
        "y ~ (x + z + w|g)",
        oracle.table().assign(z=lambda table: table.z + offset),
        noise=Uniform(0.2, 5),
        group_sd=HalfNormal(2),
        correlation=LKJ(eta),
    )
    coordinates = condition(problem).solver.coordinates
    assert isinstance(coordinates, Centred) == bool(offset)
    theta = np.random.default_rng(seed).normal(size=11) / 2
    values, steps = coordinates.values(theta), 1e-6 * np.eye(11)
    assert_allclose(coordinates.theta_of(values), theta, atol=1e-12)
    slopes = (coordinates.values(theta + steps) - coordinates.values(theta - steps)) / 2e-6
    jacobian = coordinates.log_jacobian(theta)
    assert jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)

    matrix, upper = np.eye(4), np.triu_indices(4, 1)
    matrix[upper] = matrix.T[upper] = values[4:10]
    # The correlations of a Wishart matrix are LKJ, which gives the constant by another road.
    df = 2 * eta + 3
    lkj = stats.wishart(df, np.eye(4)).logpdf(matrix) - 4 * stats.chi2(df).logpdf(1)
    expected = lkj + stats.halfnorm(scale=2).logpdf(values[:4]).sum() - np.log(4.8)
    assert coordinates.log_prior(theta) - jacobian == pytest.approx(expected)
