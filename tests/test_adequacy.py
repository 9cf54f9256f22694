import numpy as np
import pytest
from support import q2, simulated

from conjugacy import analytic
from conjugacy.problem import Known, Normal, Regression


def objections(problem):
    return {t.name: t for t in analytic.adequacy(analytic.posterior(problem)) if t.objects}


def test_q2_has_too_much_noise_and_bends():
    found = objections(q2())
    assert "about 200 times the residual variance" in found["noise-scale"].sentence
    assert "bend" in found["curvature"].sentence


def test_too_little_noise():
    assert "smaller" in objections(simulated(noise=Known(sd=0.1)))["noise-scale"].sentence


def test_quiet_on_data_from_the_model():
    assumptions = {"prior": Normal(0, sd=1), "noise": Known(sd=0.7)}
    alarms = sum(bool(objections(simulated(seed=seed, **assumptions))) for seed in range(1000))
    assert alarms <= 20  # 10 are expected


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e7)])
def test_curvature_is_free_of_units(scale, offset):
    base = q2()
    plain = objections(Regression(base.X, base.y))["curvature"]
    moved = objections(Regression(base.X, base.y * scale + offset))["curvature"]
    assert moved.statistic == pytest.approx(plain.statistic, rel=1e-4)


def test_nothing_to_test():
    assert not analytic.adequacy(analytic.posterior(Regression(np.ones((9, 1)), np.arange(9))))
