"""Larger PyMC models, on simulated data. They were written after the reader was tuned."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from further_models import listed

LARGE = {}


@listed(LARGE)
def wages(model, rng):
    """A regression on 30,000 rows, with a factor and an interaction."""
    sector, (school, years) = rng.integers(0, 12, 30_000), rng.normal(size=(2, 30_000))
    wage = rng.normal(rng.normal(3, 0.2, 12)[sector] + 0.1 * school + 0.05 * years, 0.4)
    b = pm.Normal("b", 0, 1, shape=3)
    mu = pm.Normal("sector", 3, 1, shape=12)[sector] + b[0] * school + b[1] * years
    pm.Normal("wage", mu + b[2] * school * years, pm.Exponential("sigma", 1), observed=wage)


@listed(LARGE)
def pupils(model, rng):
    """8,000 pupils in 320 classes in 40 schools."""
    room, before = rng.integers(0, 320, 8000), rng.normal(size=8000)
    level = rng.normal(0, 0.5, 40).repeat(8) + rng.normal(0, 0.3, 320)
    school = pm.Normal("school", pm.Normal("mu", 0, 2), pm.HalfNormal("sd_school"), shape=40)
    rooms = pm.Normal("room", school[np.arange(320) // 8], pm.HalfNormal("sd_room"), shape=320)
    mu = rooms[room] + pm.Normal("slope") * before
    pm.Normal("score", mu, pm.HalfNormal("sigma"), observed=rng.normal(level[room] + 0.6 * before))


@listed(LARGE)
def reaction_times(model, rng):
    """Sixty subjects crossed with forty items."""
    subject, item = np.indices((60, 40)).reshape(2, -1)
    primed = (subject + item) % 2
    time = rng.normal(6 + rng.normal(0, 0.2, 60)[subject] + rng.normal(0, 0.1, 40)[item], 0.3)
    u = pm.HalfNormal("sd_subject") * pm.Normal("z_subject", shape=60)
    v = pm.HalfNormal("sd_item") * pm.Normal("z_item", shape=40)
    mu = pm.Normal("a", 6, 1.5) + pm.Normal("b") * primed + u[subject] + v[item]
    pm.Normal("time", mu, pm.HalfNormal("sigma"), observed=time)


@listed(LARGE)
def trials(model, rng):
    """A meta-regression on 300 trials, each with a known error."""
    se, dose = rng.uniform(0.1, 0.5, 300), rng.normal(size=300)
    effect = rng.normal(0.3 + 0.1 * dose, np.hypot(0.2, se))
    true = (
        pm.Normal("mu")
        + pm.Normal("b") * dose
        + pm.HalfCauchy("tau", 0.5) * pm.Normal("z", shape=300)
    )
    pm.Normal("effect", true, se, observed=effect)


@listed(LARGE)
def churn(model, rng):
    """A logistic regression on 5,000 rows."""
    X = rng.normal(size=(5000, 5))
    left = rng.logistic(X @ [0.8, -0.5, 0.3, 0, 0] - 1) > 0
    logit = pm.Normal("a", 0, 2.5) + X @ pm.StudentT("b", nu=7, sigma=2.5, shape=5)
    pm.Bernoulli("left", logit_p=logit, observed=left)


@listed(LARGE)
def claims(model, rng):
    """A Poisson regression with an exposure, on 2,000 rows and eight columns."""
    X, exposure = rng.normal(size=(2000, 8)), rng.uniform(0.2, 2, 2000)
    count = rng.poisson(exposure * np.exp(X @ rng.normal(0, 0.2, 8) - 0.5))
    rate = pt.exp(pm.Normal("a", 0, 2) + X @ pm.Normal("b", 0, 0.5, shape=8))
    pm.Poisson("count", exposure * rate, observed=count)


@listed(LARGE)
def media_mix(model, rng):
    """Sales from six channels whose effects must be positive, over 1,000 days."""
    spend, day = rng.gamma(2, 0.5, (1000, 6)), np.arange(1000)
    sales = rng.normal(5 + spend @ [0.8, 0.4, 0.2, 0.1, 0, 0] + 0.001 * day, 1)
    base = pm.Normal("base", 5, 5) + pm.Normal("trend", 0, 0.01) * day
    mu = base + spend @ pm.HalfNormal("effect", 1, shape=6)
    pm.Normal("sales", mu, pm.HalfNormal("sigma", 2), observed=sales)


@listed(LARGE)
def decay(model, rng):
    """An exponential decay to a floor, on 4,000 rows."""
    t = np.linspace(0, 10, 4000)
    curve = pm.Normal("floor", 0, 5) + pm.Normal("height", 0, 10) * pt.exp(
        -t / pm.LogNormal("life", 1, 1)
    )
    signal = rng.normal(1 + 6 * np.exp(-t / 2.5), 0.8)
    pm.Normal("signal", curve, pm.HalfNormal("sigma", 2), observed=signal)
