"""The integral over θ is right to within its own error, or it is refused with the reason."""

from dataclasses import replace

import integrands as known
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from integrands import normal
from numpy.testing import assert_allclose
from scipy import special, stats

from conjugacy.analytic.integration import importance, integrate, integrating
from conjugacy.analytic.integration.lattice import lattice_rules
from conjugacy.analytic.integration.peaks import find_peaks
from conjugacy.analytic.integration.survey import Survey
from conjugacy.problem import InputError

LIMIT = 0.003


def assert_right(case, law):
    """Two rules can agree more closely than either is right, but not by much."""
    found, allowed = law.marginals, min(3 * law.error + 1e-7, LIMIT)
    assert law.error <= LIMIT
    assert law.log_evidence == pytest.approx(known.LOG_EVIDENCE, abs=allowed)
    unit = np.where(np.isfinite(case.sd), case.sd, 1)
    assert_allclose((found.mean - case.mean)[np.isfinite(case.mean)] / unit, 0, atol=allowed)
    assert_allclose(found.sd / unit, case.sd / unit, atol=allowed)
    if case.first_cdf:
        reached = [case.first_cdf(found.at_score(score)[0]) for score in (-2, 0, 2)]
        assert_allclose(reached, special.ndtr([-2, 0, 2]), atol=0.004)


def two_modes(d, distance, sd=0.5):
    return known.mixture([np.zeros(d), np.full(d, distance)], [1, sd], [0.7, 0.3])


SOLVED = {
    "skewed, 2": known.tangled(known.log_gammas(1, 5)),
    "skewed, 4": known.log_gammas(1, 5, 0.5, 20),
    "skewed, 8": known.tangled(known.log_gammas(1, 5, 2, 20, 3, 2, 1, 5)),
    "skewed, 12": known.log_gammas(*[8, 20, 50] * 4),
    "unrelated units": known.moved(
        known.log_gammas(2, 3, 4), np.array([1e8, -1e-6, 50]), np.diag([1e6, 1e-8, 1])
    ),
    "kinks": known.laplaces(2),
    "thin ridge": known.ridge(3, 1e-5),
    "curved ridge": known.bent(2, lambda x: 10 * x**2),
    "ring": known.ring(0.1),
    "funnel, 2": known.funnel(2, 0.5),
    "funnel, 6": known.funnel(6, 1),
    "near modes": two_modes(3, 3.5),
    "far modes, 3": two_modes(3, 600),
    "far modes, 6": two_modes(6, 12),
    "mirrored modes": known.mixture([[40, 9], [-40, -9]], [1, 1], [0.5, 0.5]),
    "spike on a slab": known.mixture([[0.0], [1.0]], [0.01, 2], [0.05, 0.95]),
    "slab under a spike": known.mixture([[0, 0], [0, 0]], [1, 100], [0.9, 0.1]),
    "heavy tail, 1": known.student(1, 2.5),
    "heavy tail, 5": known.student(5, 5),
    "edge": known.cut(3, 0.5),
    "slanted edge": known.ordered(2),
    "NaN far out": known.cut(3, 6, np.nan),
}


@pytest.mark.parametrize("name", SOLVED)
def test_hard_densities_come_out_right(name):
    assert_right(SOLVED[name], integrate(SOLVED[name].integrand()))


@pytest.mark.parametrize("size", [1.5, 2, 2.5, 3])
@pytest.mark.parametrize("curve", [np.square, lambda x: np.exp(0.6 * x)], ids=["square", "exp"])
def test_a_ridge_is_followed_as_far_as_it_counts(curve, size):
    """Two rules that both lose its far end agree, on an sd that is too small."""
    case = known.bent(5, lambda x: size * curve(x))
    assert_right(case, integrate(case.integrand()))


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.floats(0.5, 500), st.integers(-8, 8)), min_size=1, max_size=3),
    st.integers(0, 99),
)
def test_skewed_densities_in_any_units(coordinates, seed):
    shapes, powers = np.transpose(coordinates)
    tangled = known.tangled(known.log_gammas(*shapes), seed)
    case = known.moved(tangled, np.zeros(len(shapes)), np.diag(10.0**powers))
    assert_right(case, integrate(case.integrand(starts=[case.mean + case.sd])))


@settings(max_examples=10)
@given(st.floats(-2, 3), st.integers(1, 2))
def test_an_edge_never_passes_by_luck(edge, d):
    case = known.cut(d, edge)
    law = integrate(case.integrand(starts=np.full((1, d), edge - 1)))
    assert_allclose([law.marginals.mean, law.marginals.sd], [case.mean, case.sd], atol=LIMIT / 2)


@pytest.mark.parametrize(
    ("df", "mean", "sd"), [(1, np.nan, np.inf), (2, 0, np.inf), (3, 0, 3**0.5)]
)
def test_a_moment_that_does_not_exist_is_no_number(df, mean, sd):
    found = integrate(known.student(1, df).integrand()).marginals
    assert_allclose([*found.mean, *found.sd], [mean, sd], atol=1e-6)
    assert_allclose(np.ravel(found.interval()), stats.t(df).interval(0.95), rtol=1e-3)


@pytest.mark.parametrize("d", [2, 6])
@pytest.mark.parametrize(
    ("first_two", "reason"),
    [
        (lambda a, b: normal(b), "improper.*t0"),
        (lambda a, b: normal(b) - np.log1p(a**2) / 2, "improper.*t0"),
        (lambda a, b: normal(b) + np.logaddexp(normal(a), -30), "improper.*t0"),
        (lambda a, b: normal(a) + special.log_expit(b), "improper.*t1 grows"),
        (lambda a, b: normal(a + 2 * b), "improper.*t0.*t1"),
        (lambda a, b: normal(a * b, 2, 0.5), "curved ridge, in t0, t1"),
        (lambda a, b: normal(np.exp(a)) + normal(b, 0, np.exp(a)), "without limit as t0"),
        (lambda a, b: np.where(a < 1.5, normal(a) + normal(b), np.nan), "t0 grows past 1.[45]"),
        (lambda a, b: normal(a, 0, 20) + 9 * np.cos(a) + normal(b), "more than 12 modes"),
        (lambda a, b: np.full_like(a, -np.inf), "any first guess"),
    ],
)
def test_what_has_no_answer_is_refused_with_the_reason(first_two, reason, d):
    def logpdf(t):
        return first_two(t[..., 0], t[..., 1]) + normal(t[..., 2:]).sum(axis=-1)

    with pytest.raises(InputError, match=reason):
        integrate(known.integrand(logpdf, d))


def test_a_mean_that_fails_only_off_the_axes_is_refused():
    with pytest.raises(InputError, match="does not settle"):
        integrate(known.student(2, 1).integrand())


def test_nothing_to_integrate():
    law = integrate(known.integrand(lambda t: np.zeros(len(t)), 0))
    assert (law.log_evidence, law.error) == (known.LOG_EVIDENCE, 0)
    assert law.sample(3, np.random.default_rng(0)).shape == (3, 0)


def test_mass_that_an_earlier_rule_saw_is_not_forgotten(monkeypatch):
    """The first rule knows of both modes but is too coarse. The later ones know of one."""
    far = np.array([90.0, -70])
    case = known.mixture([[0, 0], far], [1, 0.01], [0.8, 0.2])
    informed = case.integrand(starts=[[0, 0], far])
    rules = next(lattice_rules(Survey.of(informed, find_peaks(informed))))
    monkeypatch.setattr(integrating, "lattice_rules", lambda _: [rules._replace(goal=0)])
    monkeypatch.setattr(importance, "MOST_POINTS", 12_000)
    with pytest.raises(InputError, match="does not settle"):
        integrate(case.integrand())
    monkeypatch.setattr(integrating, "lattice_rules", lambda _: [])
    assert integrate(case.integrand()).log_evidence < known.LOG_EVIDENCE - 0.2


@pytest.mark.parametrize(
    ("case", "most_points"),
    [
        (known.tangled(known.log_gammas(1500, 500, 30_000)), 200),
        (known.log_gammas(2), 100),
        (known.student(1, 2), 3000),  # which no stand-in can follow
    ],
)
def test_a_dear_density_takes_few_points(case, most_points):
    counts = []

    def logpdf(theta):
        counts.append(len(theta))
        return case.logpdf(theta)

    start = np.nan_to_num(case.mean + 5 * np.minimum(case.sd, 1))
    law = integrate(known.integrand(logpdf, len(start), [start], dear=True, other_modes=False))
    assert sum(counts) <= most_points
    assert_right(case, law)


def test_a_dear_density_is_still_searched_for_its_mirror_image():
    case = known.mixture([[40, -9], [-9, 40]], [1, 1], [0.5, 0.5])
    assert_right(case, integrate(case.integrand(dear=True)))


def test_a_proper_posterior_is_never_called_improper():
    def logpdf(t):
        return np.where(t[..., 0] > -25, 0.02 * t[..., 0] - np.exp(t[..., 0]), np.nan)

    with pytest.raises(InputError, match=r"float64.*t0 falls") as refusal:
        integrate(known.integrand(logpdf, 1, proper=True))
    assert "improper" not in str(refusal.value)


def test_a_step_that_overshoots_is_not_taken_for_a_mode():
    case = known.log_gammas(100, 20, 3000)
    assert_right(case, integrate(case.integrand(starts=[[-16, 0, 0]], dear=True)))


@pytest.mark.parametrize("d", [2, 6])
def test_draws_show_a_mode_that_was_missed(d):
    far = np.r_[np.pi, -np.e, np.ones(d - 2)] * 40
    case = known.mixture([np.zeros(d), far], [1, 0.01], [0.8, 0.2])
    law, rng = integrate(case.integrand()), np.random.default_rng(0)
    assert law.log_evidence == pytest.approx(known.LOG_EVIDENCE + np.log(0.8), abs=LIMIT)
    found, missed = rng.normal(size=(3000, d)), far + 0.01 * rng.normal(size=(1000, d))
    assert law.unseen(np.r_[found, missed]) == pytest.approx(0.25, rel=0.1)
    assert law.unseen(found) < 1e-4
    assert law.unseen(found + 30) < 1e-4  # wrong draws do not excuse themselves
    assert_right(case, integrate(case.integrand(starts=[np.zeros(d), far + 0.1])))


@pytest.mark.parametrize("shapes", [(1, 5, 3), (1, 5, 3, 20, 2, 8)], ids=["lattice", "importance"])
def test_scores_can_judge_256_000_draws(shapes):
    """Their means, squares, products and tails are off by less than sampling error would be."""
    d, rng = len(shapes), np.random.default_rng(1)
    lower = np.eye(d) + np.tri(d, k=-1) / 4
    law = integrate(known.moved(known.log_gammas(*shapes), np.zeros(d), lower).integrand())
    z = law.scores(np.log(rng.gamma(shapes, size=(256_000, d))) @ lower.T)
    (mean, sd), root = law.score_products, np.sqrt(len(z))
    assert np.abs(z.mean(axis=0) * root).max() < 4
    assert np.abs((z.T @ z / len(z) - mean) / sd * root).max() < 4
    assert_allclose((z[:, 0] * z[:, 1]).std(), sd[0, 1], rtol=0.02)
    for beyond in z < -2.5, z > 2.5:
        expected = len(z) * special.ndtr(-2.5)
        assert np.abs(beyond.sum(axis=0) - expected).max() < 4 * np.sqrt(expected)


@pytest.mark.parametrize("case", [known.funnel(2, 0.5), known.funnel(5, 0.5), two_modes(2, 30)])
def test_draws_follow_the_density(case):
    law = integrate(case.integrand())
    theta = law.sample(20_000, np.random.default_rng(0))
    assert stats.kstest(theta[:, 0], lambda x: case.first_cdf(x[:, None]).ravel()).pvalue > 1e-3
    assert_allclose(theta.std(axis=0), case.sd, rtol=0.04)
    assert_allclose(law.logpdf(theta[:5]), case.logpdf(theta[:5]), atol=LIMIT)


@pytest.mark.parametrize("d", [2, 6])
def test_few_nodes_serve_what_is_gaussian_given_theta(d):
    """Given θ, the watched quantity is N(50·θ₀ + 50·θ₁, e^θ₀), and e^θ₀ is a gamma variable."""
    case = known.log_gammas(*[400] * d)

    def watched(theta):
        return 50 * theta[:, :2].sum(axis=1, keepdims=True), np.exp(theta[:, :1] / 2)

    law = integrate(case.integrand(watched=watched, enough=1e-4))
    mean, sd = (part[:, 0] for part in watched(law.nodes))
    variance = law.weights @ (sd**2 + (mean - law.weights @ mean) ** 2)
    expected = np.sqrt(400 + 2 * (50 * case.sd[0]) ** 2)
    found = np.array([law.weights @ mean - 100 * case.mean[0], np.sqrt(variance) - expected])
    assert np.abs(found / expected).max() < 3 * law.error
    assert len(law.nodes) < len(law.rule.nodes) / 2


@pytest.mark.parametrize("seed", range(20))
def test_the_mode_is_found_in_units_that_are_far_apart(seed):
    shift, units = np.exp(np.random.default_rng(seed).normal(0, 0.2, (2, 3)))
    shift, units = shift * [1e8, -1e-6, 50], units * [1e6, 1e-8, 1]
    case = known.moved(known.log_gammas(2, 3, 4), shift, np.diag(units))
    with np.errstate(all="ignore"):
        (found,) = find_peaks(case.integrand()).theta
    assert (found - shift) / units == pytest.approx(np.log([2, 3, 4]), abs=0.5)


def test_few_nodes_serve_a_variance_that_grows_with_a_heavy_tail():
    """As the intercept's does with the sd of a factor that has five levels."""
    case, shape = known.log_gammas(1.5, 400, 400), 1.5

    def variance(theta):  # of an inverse gamma law, whose mean is 1 / (shape − 1)
        return np.exp(-theta[..., :1])

    integrand = replace(
        case.integrand(dear=True, other_modes=False),
        values=lambda theta: np.exp(-theta / 2),
        watched=lambda theta: (np.zeros((len(theta), 1)), np.sqrt(variance(theta))),
    )
    law = integrate(integrand)
    assert law.weights @ variance(law.nodes)[:, 0] == pytest.approx(1 / (shape - 1), rel=LIMIT)
    assert len(law.nodes) <= 200
