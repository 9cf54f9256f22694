"""`models.read`, against PyMC's own density. What is solved from it is in other files."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from odd_models import GAUSSIAN, ODD, X, g, x, y
from pymc.logprob.utils import replace_rvs_by_values
from scipy import stats
from user_models import SOLVABLE, UNSOLVABLE

from conjugacy import analytic, compare, models
from conjugacy.models.reading import elementwise
from conjugacy.problem import InputError

pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")


def points(problem, count=3):
    rng = np.random.default_rng(1)
    w = rng.normal(size=(count, sum(v.coordinates for v in problem.gaussian)))
    return w, problem.starts[0] + 0.7 * rng.normal(size=(count, problem.starts.shape[1]))


def natural(problem, w, theta):
    """Each free variable at one point, by name."""
    flat = np.r_[problem.gaussian_values(w, theta), problem.other_values(theta)]
    parts = np.split(flat, np.cumsum([v.size for v in problem.variables])[:-1])
    return {v.name: part.reshape(v.shape) for v, part in zip(problem.variables, parts, strict=True)}


def pymc_density(model):
    """PyMC's log density of the variables in their natural units, by PyTensor's own evaluator."""
    inputs = {rv.name: rv.type() for rv in model.free_RVs}
    values = model.rvs_to_values | {model[name]: value for name, value in inputs.items()}
    terms = [
        *pm.logprob.conditional_logp(values).values(),
        *replace_rvs_by_values(model.potentials, rvs_to_values=values),
    ]
    total = sum(pt.as_tensor(term, allow_xtensor_conversion=True).sum() for term in terms)
    function = pytensor.function(list(inputs.values()), total, mode="FAST_COMPILE")
    return lambda at: float(function(*(at[name].astype(v.dtype) for name, v in inputs.items())))


@pytest.mark.parametrize("name", ODD)
def test_the_split_the_density_and_the_gradient(name):
    model = ODD[name]()
    problem = models.read(model)
    assert {v.name for v in problem.gaussian} == GAUSSIAN[name]

    w, theta = points(problem)
    jacobians = problem.gaussian_log_jacobian(theta) + problem.other_log_jacobian(theta)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        density = pymc_density(model)
        theirs = [density(natural(problem, *point)) for point in zip(w, theta, strict=True)]
    assert problem.log_joint(w, theta) - jacobians == pytest.approx(theirs, rel=1e-6)

    # A central difference of any length is exact for a quadratic, and this one passes each bound.
    step = 300 * w[::-1]
    rise = problem.log_joint(w + step, theta) - problem.log_joint(w - step, theta)
    assert rise / 2 == pytest.approx((problem.gradient(w, theta) * step).sum(axis=-1), rel=1e-7)

    assert problem.w_of(problem.gaussian_values(w, theta), theta) == pytest.approx(w)
    assert problem.theta_of(problem.other_values(theta)) == pytest.approx(theta)


def test_a_grid_of_points_is_each_point_alone():
    problem = models.read(SOLVABLE["correlated_slopes"]())
    w, theta = points(problem, 40)
    for function in problem.log_joint, problem.gradient:
        each = np.array([[function(one, other) for one in w[:30]] for other in theta])
        assert function(w[None, :30], theta[:, None]) == pytest.approx(each)


def test_the_jacobian_of_a_covariance_is_its_determinant():
    problem = models.read(ODD["correlated_outcomes"]())
    theta, steps = points(problem)[1][0], 1e-6 * np.eye(6)
    slopes = (problem.other_values(theta + steps) - problem.other_values(theta - steps)) / 2e-6
    assert problem.other_log_jacobian(theta) == pytest.approx(np.linalg.slogdet(slopes)[1])


def test_a_density_that_overflows_as_written_keeps_its_digits():
    with pm.Model() as model:
        b = pm.Flat("b")
        pm.Potential("by_hand", b - pt.log(1 + pt.exp(b)))
        pm.Bernoulli("y", pm.math.invlogit(b), observed=0)
    assert models.read(model).log_joint(np.empty(0), np.array([1e3])) == pytest.approx(-1e3)


def test_a_point_that_the_model_forbids_spares_the_others():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("sigma", 2, 1), observed=y)
    found = models.read(model).log_joint(np.empty(0), np.array([[-1.0], [2.0]]))
    assert found == pytest.approx(
        [-np.inf, stats.norm.logpdf(y, 0, 2).sum() + stats.norm.logpdf(0)]
    )


def test_a_prior_whose_draws_overflow_still_gives_starts():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.InverseGamma("variance", 0.001, 0.001) ** 0.5, observed=y)
    assert np.isfinite(models.read(model).starts).all()


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.VonMises("v", 3.1, 5),
        lambda: pm.Dirichlet("v", [2, 3, 4]),
        lambda: pm.ZeroSumNormal("v", pm.HalfNormal("sd"), shape=(3, 4), n_zerosum_axes=2),
        lambda: pm.LKJCholeskyCov("v", n=2, eta=2, sd_dist=pm.LogNormal.dist(0, 0.3)),
    ],
)
def test_a_prior_has_a_mass_of_one_in_our_coordinates(prior):
    with pm.Model() as model:
        prior()
        pm.Potential("nothing", pt.zeros(()))
    assert analytic.posterior(models.read(model)).log_evidence == pytest.approx(0, abs=1e-3)


def test_a_prior_without_its_constants_gives_no_evidence():
    ring = np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0)
    with pm.Model() as model:
        pm.Normal("y", pm.CAR("v", np.zeros(12), ring, 0.5, 1.0), observed=y)
    exact = analytic.posterior(models.read(model))
    assert exact.log_evidence is None
    assert exact.summary["mean"].values == pytest.approx(
        np.linalg.solve(3 * np.eye(12) - ring / 2, y)
    )


def test_a_fault_in_our_evaluation_is_caught(monkeypatch):
    monkeypatch.setattr(elementwise, "_square", lambda a, _: a * abs(a))
    with pytest.raises(InputError, match=r"density of .*y cannot be read"):
        models.read(SOLVABLE["uniform_sigma"]())


def test_single_precision_is_read_in_double():
    with pytensor.config.change_flags(floatX="float32"):
        problem = models.read(SOLVABLE["schools_centred"]())
    w, theta = points(problem)
    double = models.read(SOLVABLE["schools_centred"]())
    assert problem.log_joint(w, theta) == pytest.approx(double.log_joint(w, theta), rel=1e-7)


def refused(body):
    def build():
        with pm.Model() as model:
            body()
        return model

    return build


def custom(function):
    return pm.CustomDist("v", dist=lambda size: function(pm.Normal.dist(size=size)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (UNSOLVABLE["too_many_non_gaussian"], r"40 unknowns are not Gaussian.*w \(40\)"),
        (UNSOLVABLE["discrete_switch"], "discrete: on"),
        (UNSOLVABLE["minibatch"], "density of y is random, as with a Minibatch"),
        (refused(lambda: pm.Censored("v", pm.Normal.dist(), 0, None)), "v puts mass on single"),
        (refused(lambda: custom(lambda d: pt.clip(d, 0, 1))), "v puts mass on single"),
        (refused(lambda: custom(pt.round)), "v puts mass on single"),
        (refused(lambda: custom(lambda d: pt.switch(d > 0, d, 0))), "cannot be evaluated"),
        (lambda: "y ~ x", "must be a pm.Model or a Bambi model, but it is a str"),
        (refused(lambda: pm.Normal("y", observed=1)), "no free variables"),
        (refused(lambda: pm.Normal("z", shape=5001)), r"limit is 5,000: z \(5,001\)"),
        (refused(lambda: pm.Normal("y", pm.Normal("a"), observed=np.inf)), "y hold NaN or inf"),
        (
            refused(lambda: pm.Poisson("y", pm.HalfNormal("a") * [1, np.nan], observed=[1, 2])),
            "a predictor or another constant of y holds NaN",
        ),
        (
            refused(lambda: pm.Normal("y", pm.Normal("a") * [1, np.nan], observed=[1, 2])),
            "a predictor or another constant of y holds NaN",
        ),
        (
            refused(
                lambda: pm.Normal(
                    "y", pt.where([1, 0], pm.Normal("a") * [1, np.nan], 0), observed=[1, 2]
                )
            ),
            "NaN, which reaches the gradient",
        ),
        (refused(lambda: pm.Normal("y", pm.Normal("a", shape=3) * x[:3], observed=y)), "evaluated"),
        (
            refused(lambda: pm.Normal("y", pm.Normal("a"), -1, observed=y)),
            "fails a check.*sigma > 0",
        ),
        (refused(lambda: (pm.Flat("a"), pm.HalfNormal("y", observed=-1))), "y are impossible"),
        (refused(lambda: pm.Normal("y", pm.Flat("a") * x, observed=y[:, None])), r"\(12, 12\)"),
        (refused(lambda: pm.Normal("y", pm.Normal("a") * pt.scalar("c"), observed=y)), "symbol c"),
        (
            refused(lambda: pm.Potential("p", pt.as_tensor(y)[pm.Normal("knot") > x].sum())),
            "depends on the unknowns; use pt.where",
        ),
        (
            refused(lambda: pm.Potential("p", pm.Flat("a") * np.ones(3000) - np.ones((3000, 1)))),
            r"shape \(3000, 3000\)",
        ),
    ],
)
def test_refusals_name_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        models.read(build())


PRIORS = {
    "Normal(1, sd=2)": lambda: pm.Normal("v", 1, tau=0.25),
    "HalfNormal(2), sd 1.21": lambda: pm.HalfNormal("v", 2),
    "Normal(1, sd=2) from 0 to inf, sd 1.39": lambda: pm.TruncatedNormal("v", 1, 2, lower=0),
    "LogNormal(1, sd=0.5), sd 1.64": lambda: pm.LogNormal("v", 1, 0.5),
    "StudentT(nu=4, 1, scale=2), sd 2.83": lambda: pm.StudentT("v", nu=4, mu=1, sigma=2),
    "HalfStudentT(nu=4, 2), sd 2": lambda: pm.HalfStudentT("v", nu=4, sigma=2),
    "Cauchy(1, scale=2), no sd": lambda: pm.Cauchy("v", 1, 2),
    "HalfCauchy(2), no sd": lambda: pm.HalfCauchy("v", 2),
    "Laplace(1, scale=2), sd 2.83": lambda: pm.Laplace("v", 1, 2),
    "Logistic(1, scale=2), sd 3.63": lambda: pm.Logistic("v", 1, 2),
    "Exponential(mean=0.5), sd 0.5": lambda: pm.Exponential("v", 2),
    "Gamma(shape=4, scale=0.5), sd 1": lambda: pm.Gamma("v", 4, 2),
    "InverseGamma(shape=3, scale=2), sd 1": lambda: pm.InverseGamma("v", 3, 2),
    "Weibull(shape=2, scale=3), sd 1.39": lambda: pm.Weibull("v", 2, 3),
    "Pareto(shape=3, from 0.2), sd 0.173": lambda: pm.Pareto("v", 3, 0.2),
    "Uniform(-1, 5), sd 1.73": lambda: pm.Uniform("v", -1, 5),
    "Beta(2, 3), sd 0.2": lambda: pm.Beta("v", 2, 3),
}


@pytest.mark.parametrize("words", PRIORS)
def test_a_prior_in_words_and_its_cdf_is_that_of_its_density(words):
    with pm.Model() as model:
        PRIORS[words]()
    problem = models.read(model)
    prior = problem.variables[0].prior
    assert prior.words == (words,)
    below, at, above = np.array([[0.6999], [0.7], [0.7001]])
    w, theta = (at, at[:0]) if problem.gaussian else (at[:0], problem.theta_of(at))
    density = np.exp(problem.log_joint(w, theta) - problem.other_log_jacobian(theta))
    assert (prior.cdf(above) - prior.cdf(below)) / 2e-4 == pytest.approx(density, rel=1e-5)


def test_a_model_is_described_in_its_own_names():
    problem = models.read(SOLVABLE["varying_intercepts"]())
    assert problem.unknowns == ("mu", *(f"a[{k}]" for k in "abcdef"), "b", "tau", "sigma")
    assert problem.variables[1].prior.words[0] == "Normal(mu, sd=tau)"
    assert [seen.words for seen in problem.observed] == ["Normal(f(a, b), sd=sigma)"]
    assert problem.rows == 60
    process = models.read(SOLVABLE["gaussian_process"]())
    assert process.observed[0].words == "MvNormal(0, cov=f(height, length, sigma))"
    (means, _) = models.read(ODD["ordered_means"]()).variables
    assert means.constrained
    assert means.prior.words[2] == "Normal(2, sd=1) (ordered transform)"


def test_a_broadcast_that_pymc_evaluates_is_read_with_all_its_terms():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * x, observed=y[:, None], shape=(12, 12))
    (seen,) = models.read(model).observed
    assert (seen.shape, seen.terms.shape) == ((12, 1), (12, 12))


def test_reading_changes_nothing_and_later_changes_do_not_reach_it():
    model = SOLVABLE["varying_intercepts"]()

    def state():
        graph = pytensor.dprint([*model.basic_RVs, model.logp()], file="str")
        return graph, dict(model.named_vars), dict(model.rvs_to_values)

    before, problem = state(), models.read(model)
    assert state() == before
    w, theta = points(problem)
    density = problem.log_joint(w, theta)
    pm.set_data({"x": np.zeros(60)}, model=model)
    assert (problem.log_joint(w, theta) == density).all()
    with pytest.raises(InputError, match="changed since it was read"):
        models.sample(problem)


@pytest.fixture
def bambi_model():
    bambi = pytest.importorskip("bambi")
    table = pd.DataFrame({"y": y, "x": x + 5, "g": np.array(list("uvw"))[g]})
    return bambi.Model("y ~ x + (1|g)", table)


def test_bambi_is_read_in_the_names_and_units_of_its_draws(bambi_model):
    problem = models.read(bambi_model)
    assert not bambi_model.built
    assert problem.unknowns == (
        "Intercept",
        "x",
        "1|g[u]",
        "1|g[v]",
        "1|g[w]",
        "sigma",
        "1|g_sigma",
    )
    w, theta = (each[0] for each in points(problem))
    at = natural(problem, w, theta)
    mean, _ = problem.observed[0].normal(w, theta)
    assert mean == pytest.approx(at["Intercept"] + at["x"] * (X[:, 1] + 5) + at["1|g"][g])
    assert problem.w_of(problem.gaussian_values(w, theta), theta) == pytest.approx(w)
    assert problem.gaussian_log_jacobian(theta) == pytest.approx(3 * np.log(at["1|g_sigma"]))


def test_bambi_is_sampled_by_its_own_fit(bambi_model, capfd):
    problem = models.read(bambi_model)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        tree = models.sample(problem, draws=3, tune=3, chains=1, seed=0, sampler="pymc")
    assert set(tree["posterior"].data_vars) == {v.name for v in problem.variables}
    assert capfd.readouterr() == ("", "")
    assert not bambi_model.built


def test_verify_samples_a_model_as_it_is(capfd):
    report = compare.verify(SOLVABLE["coin"](), seed=0)
    assert report.verdict == "agree"
    assert report.draws["posterior"]["p"].shape == (4, 1000)
    assert capfd.readouterr() == ("", "")
    assert analytic.posterior(report.exact.problem)["p"].mean == pytest.approx(8 / 14)
