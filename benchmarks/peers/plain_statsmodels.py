"""The script that a user would write in place of `conjugacy fit`: FILE FORMULA."""

import sys

import pandas as pd
import statsmodels.formula.api as smf

print(smf.ols(sys.argv[2], pd.read_csv(sys.argv[1])).fit().summary())
