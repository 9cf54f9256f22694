"""A line through line.csv, with a mistake: 8 is the noise variance, and PyMC takes an sd."""

from pathlib import Path

import numpy as np
import pymc as pm

x, y = np.loadtxt(Path(__file__).with_name("line.csv"), delimiter=",", skiprows=1).T

with pm.Model() as model:
    a = pm.Normal("a", 0, 10)
    b = pm.Normal("b", 0, 2)
    pm.Normal("y", a + b * x, 8, observed=y)
