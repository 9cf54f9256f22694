"""Intervals, densities, draws and updates agree with each other and with SciPy."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from support import NOISES, PRIORS, q2, simulated

from conjugacy import analytic
from conjugacy.analytic.mixture import merged, mixture_quantiles
from conjugacy.problem import (
    Flat,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InputError,
    InverseGamma,
    Known,
    Normal,
    Regression,
)

every_noise = pytest.mark.parametrize("noise", NOISES, ids=repr)
AT = [[1, 0.5, 2], [1, -3, 0]]


def test_default_priors_give_the_classical_intervals():
    import statsmodels.api as sm

    problem = simulated()
    exact, ols = analytic.posterior(problem), sm.OLS(problem.y, problem.X).fit()
    assert_allclose(np.transpose(exact.interval(0.9)), ols.conf_int(0.1))
    new = ols.get_prediction(np.array(AT))
    assert_allclose(np.transpose(exact.predict(AT).interval()), new.conf_int(obs=True))
    assert_allclose(np.transpose(exact.predict(AT).line.interval()), new.conf_int())
    student = stats.multivariate_t(ols.params, ols.cov_params(), df=17)
    assert_allclose(exact.logpdf(AT), student.logpdf(AT))
    assert exact.log_evidence is None
    assert "flat prior" in exact.why_no_evidence


@every_noise
@pytest.mark.parametrize("prior", ["full", "flat"])
def test_predictive_density_gives_its_interval_and_moments(prior, noise):
    exact = analytic.posterior(simulated(12, prior=PRIORS[prior], noise=noise))
    new = exact.predict(AT[1:], weights=4)
    (lower,), (upper,) = new.interval(0.8)
    grid = np.linspace(lower, upper, 2001)
    assert integrate.simpson(np.exp(new.logpdf(grid)), x=grid) == pytest.approx(0.8, abs=1e-8)
    grid = new.mean + new.sd * np.linspace(-100, 100, 8001)
    density = np.exp(new.logpdf(grid))
    assert_allclose(integrate.trapezoid(density * grid, grid), new.mean, rtol=1e-8)
    assert_allclose(integrate.trapezoid(density * (grid - new.mean) ** 2, grid), new.variance)
    assert_allclose(new.variance - new.line.variance, exact.noise_variance / 4)


@every_noise
@pytest.mark.parametrize("prior", PRIORS)
def test_bayes_rule_holds_at_random_points(prior, noise):
    problem = simulated(prior=PRIORS[prior], noise=noise)
    exact = analytic.posterior(problem)
    w, sigma = exact.sample_joint(5, seed=0)
    assert_allclose(problem.log_joint(w, sigma) - exact.logpdf(w, sigma), exact.law.log_evidence)


@every_noise
def test_draws_follow_the_distribution(noise):
    exact = analytic.posterior(simulated(prior=PRIORS["partly-flat"], noise=noise))
    w, sigma = exact.sample_joint(20_000, seed=0)
    assert (np.abs(w.mean(axis=0) - exact.mean) < 0.03 * exact.sd).all()
    assert_allclose(np.cov(w.T), exact.cov, atol=0.05 * exact.cov.max())
    assert sigma.mean() == pytest.approx(exact.noise_sd, rel=0.01)
    new = exact.predict(AT)
    assert_allclose(new.sample(20_000, seed=1).var(axis=0), new.variance, rtol=0.05)


@pytest.mark.parametrize("noise", NOISES[1:], ids=repr)
@pytest.mark.parametrize("prior", ["full", "scaled"])
def test_noise_interval(prior, noise):
    exact = analytic.posterior(simulated(6, prior=PRIORS[prior], noise=noise))
    lower, upper = exact.noise_interval(0.9)
    least = max(exact.problem.noise.support[0], 1e-3)
    for ends, mass in [((least, lower), 0.05), ((lower, upper), 0.9)]:
        found = integrate.quad(lambda sigma: np.exp(exact.noise_logpdf(sigma)), *ends)[0]
        assert found == pytest.approx(mass, abs=1e-8)


@every_noise
def test_point_by_point_equals_all_at_once(noise):
    weights = np.linspace(1, 3, 20)
    whole = simulated(prior=PRIORS["full"], noise=noise, weights=weights)
    start = Regression(
        whole.X[:5], whole.y[:5], prior=whole.prior, noise=noise, weights=weights[:5]
    )
    running, exact = analytic.posterior(start), analytic.posterior(whole)
    for n in range(5, 20):
        running = running.update(whole.X[n], whole.y[n], weights[n])
    assert_allclose(running.mean, exact.mean, rtol=1e-10)
    assert_allclose(running.cov, exact.cov, rtol=1e-9)
    assert running.law.log_evidence == pytest.approx(exact.law.log_evidence, rel=1e-11)
    assert start.rows == 5


@pytest.mark.parametrize(
    ("noise", "sd", "variance"),
    [
        (HalfNormal(2), 2 * np.sqrt(2 / np.pi), 4),
        (HalfStudentT(2.01, 1), 2 * stats.t(2.01).pdf(0) * 2.01 / 1.01, 201),
        (HalfCauchy(1), np.inf, np.inf),
        (InverseGamma(shape=0.001, scale=0.001), np.inf, np.inf),
    ],
)
def test_no_rows_give_the_prior(noise, sd, variance):
    prior = Normal([1, 2], sd=[3, 4])
    exact = analytic.posterior(Regression(np.empty((0, 2)), [], prior=prior, noise=noise))
    assert_allclose([*exact.mean, *exact.sd], [1, 2, 3, 4])
    assert_allclose([exact.noise_sd, exact.noise_variance], [sd, variance], rtol=1e-8)
    assert exact.log_evidence == pytest.approx(0, abs=1e-9)


def test_no_columns():
    y, noise = np.array([1.0, -2, 3]), InverseGamma(shape=2, scale=1)
    exact = analytic.posterior(Regression(np.empty((3, 0)), y, noise=noise))
    assert exact.noise_variance == pytest.approx((1 + 7) / (3.5 - 1))
    assert exact.log_evidence == pytest.approx(
        stats.multivariate_t(np.zeros(3), np.eye(3) / 2, df=4).logpdf(y)
    )


def test_missing_moments_are_not_numbers():
    exact = analytic.posterior(simulated(4))
    assert np.isnan(exact.mean).all()
    assert np.isinf(exact.sd).all()
    assert np.isfinite(exact.interval()).all()
    assert "does not exist" in str(exact)
    assert "mean and variance" in exact.notes[0]
    partly = analytic.posterior(simulated(4, prior=PRIORS["partly-flat"], noise=Flat()))
    assert np.isfinite(partly.mean).all()
    assert np.isinf(partly.sd).tolist() == [True, False, False]
    assert np.isfinite(partly.cov[1:]).all()


@pytest.mark.parametrize(
    ("X", "y", "assumptions", "cause"),
    [
        ([[1, 1, 2], [1, 2, 4], [1, 3, 6], [1, 5, 10]], [1, 2, 4, 3], {}, "w1, w2 are collinear"),
        ([[1, 0], [1, 0], [1, 0]], [1, 2, 4], {}, "w1 is all 0"),
        ([[1, 2]], [1], {"noise": Known(sd=1)}, "too few rows"),
        ([[1, 2], [1, 3], [1, 5]], [1, 2, 3], {"noise": Flat()}, "too few rows"),
        ([[1, 1], [1, 2], [1, 3], [1, 7]], [0.3, 0.4, 0.5, 0.9], {}, "perfect fit"),
        ([[1, 1], [1, 2], [1, 3]], [0.3, 0.4, 0.5], {"prior": Normal(0, sd=1)}, "perfect fit"),
        ([[1, 2]], [1], {"prior": Normal(0, sd=1)}, "perfect fit"),
        ([[0.1, 0.3], [0.7, 2.1], [1, 3]], [1, 2, 4], {"prior": Normal(0, sd=1e20)}, "too wide"),
    ],
)
def test_a_posterior_that_cannot_be_had_names_its_cause(X, y, assumptions, cause):
    with pytest.raises(InputError, match=cause):
        analytic.posterior(Regression(X, y, **assumptions))


def test_a_claimed_gaussian():
    exact = analytic.posterior(q2())
    claim = analytic.Gaussian(exact.mean, exact.cov)
    points = exact.sample(4, seed=0)
    assert_allclose(claim.cov, exact.cov)
    assert_allclose(
        claim.logpdf(points), stats.multivariate_normal(exact.mean, exact.cov).logpdf(points)
    )
    with pytest.raises(InputError, match="does not match"):
        analytic.Gaussian([0, 0, 0], np.eye(2))


@pytest.mark.parametrize("rows", [500, 5_000, 200_000])
@pytest.mark.parametrize("prior_sd", [1e-3, 0.05, 10])
@pytest.mark.parametrize("level", [0.5, 0.95, 1 - 1e-6])
def test_intervals_from_few_nodes_hold_under_the_whole_lattice(rows, prior_sd, level):
    problem = simulated(rows, prior=Normal(1, sd=prior_sd), noise=HalfNormal(2))
    exact = analytic.posterior(problem)
    for marginals in (exact.marginals, exact.predict(problem.X[:5]).mixed):
        mean, sd = marginals.given(exact.law.nodes)
        below = exact.law.weights @ stats.norm.cdf(marginals.interval(level)[0], mean, sd)
        assert_allclose(below, (1 - level) / 2, rtol=1e-8)


@pytest.mark.parametrize("prior", [Flat(), *(Normal(1, sd=sd) for sd in (0.05, 1, 30, 1e3))])
@pytest.mark.parametrize("rows", [30, 3_000, 50_000])
def test_many_predictions_keep_their_digits_by_whichever_shortcut(rows, prior):
    exact = analytic.posterior(simulated(rows, prior=prior, noise=HalfNormal(2)))
    points = np.random.default_rng(0).normal(size=(200, len(exact.names)))
    for new in (exact.predict(points).mixed, exact.predict(100 * points).line.mixed):
        (mean, sd), (lower, upper) = new.given(exact.law.nodes), new.interval()
        assert_allclose(exact.law.weights @ stats.norm.cdf(lower, mean, sd), 0.025, rtol=1e-10)
        assert_allclose(exact.law.weights @ stats.norm.sf(upper, mean, sd), 0.025, rtol=1e-10)


@pytest.mark.parametrize("prior", [Flat(), Normal(0, sd=3)])
@pytest.mark.parametrize("noise", [HalfNormal(2), HalfCauchy(1)])
def test_the_density_of_an_outlier_is_a_ratio_of_evidences(prior, noise):
    problem = simulated(200, prior=prior, noise=noise)
    exact, X = analytic.posterior(problem), problem.X[:2]
    new = exact.predict(X)
    ys = new.mean + new.sd * np.array([[1, 12], [-30, 1e4], [30.5, -32]])
    for (row, n), y in np.ndenumerate(ys):
        ratio = exact.update(X[n], y).law.log_evidence - exact.law.log_evidence
        assert new.logpdf(ys)[row, n] == pytest.approx(ratio, rel=1e-9)


def test_a_column_of_y_has_one_density_for_each_point():
    problem = simulated()
    new = analytic.posterior(problem).predict(problem.X)
    assert new.logpdf(problem.y[:, None]).tolist() == new.logpdf(problem.y).tolist()


@pytest.mark.parametrize("spread", [0.05, 0.5, 1])
def test_merged_components_keep_the_quantiles(spread):
    rng, scores = np.random.default_rng(0), np.array([-4.0, -2, -1, 0.3, 1, 2, 4])
    sd = np.exp(spread * rng.normal(size=5000))
    whole = 1e6 + np.log(sd) + spread * rng.normal(size=5000), sd, rng.dirichlet(np.ones(5000))
    mean, sd, weights = merged(*whole)
    x = mixture_quantiles(whole[0][:, None], whole[1][:, None], whole[2], scores)
    moved = stats.norm.ppf(stats.norm.cdf(x, mean, sd) @ weights) - scores
    assert (np.abs(moved) < np.where(np.abs(scores) > 2, 0.01, 0.001)).all()
    assert len(weights) < 5000 * spread


def test_a_plain_fit_loads_nothing_for_groups_or_models():
    script = (
        "import sys; from conjugacy import analytic, problem as P;"
        "str(analytic.posterior(P.Regression([[1], [2], [4]], [1, 3, 4], noise=P.HalfNormal(1))));"
        "parts = {f'conjugacy.analytic.{part}' for part in ('groups', 'read', 'integration')};"
        "assert not (parts | {'scipy.sparse', 'scipy.stats', 'scipy.optimize'}) & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
