"""The script that a user would write in place of `conjugacy compare`: FILE SAMPLER [NOISE_SD]."""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

if __name__ == "__main__":
    file, sampler, *known = sys.argv[1:]
    table = pd.read_csv(file)
    X = np.c_[np.ones(len(table)), table.drop(columns="y")]
    with pm.Model():
        w = pm.Normal("w", 0, 10, shape=X.shape[1])
        sigma = float(known[0]) if known else pm.HalfNormal("sigma", 2)
        pm.Normal("y", X @ w, sigma, observed=table["y"].to_numpy())
        draws = pm.sample(chains=4, cores=2, nuts_sampler=sampler, random_seed=1, progressbar=False)
    print(az.summary(draws))
