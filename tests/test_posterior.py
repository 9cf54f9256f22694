"""The exact posterior against values from outside: 50-digit cases, NIST, and an oracle."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import CASES, NOISES, PRIORS, from_case, needs_reference, nist, simulated

from conjugacy import analytic
from conjugacy.problem import (
    Exponential,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Known,
    Normal,
    Regression,
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_cases(case):
    exact = analytic.posterior(from_case(case))
    for name, expected in case["expect"].items():
        source = exact.predict([case["at"]]) if name.startswith("predictive_") else exact
        found = getattr(source, name.removeprefix("predictive_"))
        if expected is None:
            assert found is None
        else:
            assert_allclose(found, expected, rtol=1e-9, atol=1e-13, err_msg=name)


@needs_reference
@pytest.mark.parametrize(
    "name",
    ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
    + [f"Wampler{n}" for n in range(1, 6)],
)
def test_nist_in_any_row_order(name):
    X, y, facts = nist(name)
    sd, tolerance = float(facts["residual_sd"]), 1e-7 if name == "Filip" else 1e-12
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(y))
        exact = analytic.posterior(Regression(X[order], y[order], noise=Known(sd=sd or 1)))
        assert_allclose(exact.mean, np.array(facts["estimates"], float), rtol=tolerance)
        if sd:
            assert_allclose(exact.sd, np.array(facts["sds"], float), rtol=tolerance * 100)


def assert_matches_oracle(problem, tolerance, log_sigmas=None):
    exact = analytic.posterior(problem)
    mean, cov, evidence, sigma = oracle.moments(problem, log_sigmas)
    sd = np.sqrt(cov.diagonal())
    assert (np.abs(exact.mean - mean) <= tolerance * np.maximum(np.abs(mean), sd)).all()
    assert (np.abs(exact.cov - cov) <= tolerance * np.outer(sd, sd)).all()
    assert exact.law.log_evidence == pytest.approx(evidence, rel=tolerance, abs=tolerance)
    assert exact.noise_sd == pytest.approx(sigma, rel=tolerance, abs=0)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
@pytest.mark.parametrize("prior", PRIORS)
def test_every_combination(prior, noise):
    problem = simulated(14, prior=PRIORS[prior], noise=noise, weights=np.linspace(0.5, 2, 14))
    assert_matches_oracle(problem, 1e-9, np.arange(-2.5, 4, 0.08))


units = st.integers(-8, 8).map(lambda power: 10.0**power)
seeds = st.integers(0, 2**32)


@settings(max_examples=150)
@given(st.integers(0, 12), st.lists(st.tuples(units, units), min_size=1, max_size=5), units, seeds)
def test_known_noise_in_unrelated_units(rows, columns, unit, seed):
    """The columns, the prior's sds and y each have their own units."""
    rng = np.random.default_rng(seed)
    scales, sds = np.array(columns).T
    X, y = rng.normal(size=(rows, len(sds))) * scales, rng.normal(size=rows) * unit
    prior = Normal(rng.normal(size=len(sds)) * np.minimum(sds, unit / scales), sd=sds)
    assert_matches_oracle(Regression(X, y, prior=prior, noise=Known(sd=unit)), 1e-9)


@settings(max_examples=20)
@given(st.integers(0, 9), st.lists(units, min_size=1, max_size=3), units, st.integers(0, 2), seeds)
def test_unknown_noise_in_any_units(rows, scales, unit, family, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, len(scales))) * scales, rng.normal(size=rows) * unit
    prior = Normal(0, sd=unit / np.array(scales) * 10 ** rng.uniform(-2, 2, len(scales)))
    noises = [HalfNormal(unit), Exponential(rate=1 / unit), InverseGamma(shape=4, scale=unit**2)]
    problem = Regression(X, y, prior=prior, noise=noises[family])
    assert_matches_oracle(problem, 1e-7, np.log(unit) + np.arange(-20, 4.5, 0.125))


@pytest.mark.parametrize("distance", [5, 9, 10, 11, 30, 1e4])
def test_prior_in_conflict_with_the_data(distance):
    """Near a distance of 10 the posterior has two modes: trust the data, or call them noise."""
    y = distance + 0.002 * np.array([-1, 0.5, 1.2, -0.7, 0.1, 0.3, -0.4])
    problem = Regression(np.ones((7, 1)), y, prior=Normal(0, sd=1), noise=HalfCauchy(1))
    assert_matches_oracle(problem, 1e-7, np.arange(-9, 16, 0.08))


def test_heavy_tails_keep_their_moments():
    problem = simulated(5, noise=HalfCauchy(1), prior=Normal(0, sd=[np.inf, np.inf, np.inf]))
    assert_matches_oracle(problem, 1e-7, np.arange(-5, 25, 0.1))


def test_collinear_columns_under_a_vague_prior():
    rng = np.random.default_rng(1)
    dummy = rng.random(40) < 0.5
    X = np.c_[np.ones(40), dummy, ~dummy]
    problem = Regression(X, rng.normal(size=40), prior=Normal(0, sd=1e6), noise=Known(sd=1))
    assert_matches_oracle(problem, 1e-8)
    assert_allclose(analytic.posterior(problem).mean, oracle.moments(problem)[0], rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e6], ids=["by-gram", "by-reflections"])
def test_many_rows(offset):
    rng = np.random.default_rng(2)
    X = np.c_[np.ones(5000), offset + rng.normal(size=5000)]
    y = X @ [1, 2] + 1e-3 * rng.normal(size=5000)
    weights, noise = rng.uniform(1, 2, 5000), Known(sd=1e-3)
    problem = Regression(X, y, prior=Normal(0, sd=10), noise=noise, weights=weights)
    assert_matches_oracle(problem, 1e-9)
