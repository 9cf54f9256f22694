"""A saved report, the marking of a class, and a ranking, each small and large."""

import tempfile
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from timing import data, race, row

from conjugacy import analytic, compare
from conjugacy.problem import HalfNormal, Normal, Regression
from conjugacy.studies import q2

PROPER = {"prior": Normal(0, sd=10), "noise": HalfNormal(2)}


def grouped(rows, groups):
    X, y = data(rows, 2)
    g = np.arange(rows) % groups
    return {"x": X[:, 1], "g": g, "y": y + np.random.default_rng(1).normal(size=groups)[g]}


def with_groups(formula, table):
    return Regression.from_table(formula, table, group_sd=HalfNormal(2), **PROPER)


def saved_report():
    for size, problem in {
        "K = 2": Regression(*data(2000, 2), **PROPER),
        "K = 20": Regression(*data(2000, 20), **PROPER),
        "K = 500": Regression(*data(2000, 500), **PROPER),
        "400 groups": with_groups("y ~ x + (1 | g)", grouped(12_000, 400)),
    }.items():
        _saved_report(size, analytic.posterior(problem))


def _saved_report(size, exact):
    import matplotlib.pyplot as plt

    tree = exact.draws(seed=1)
    shown = {"var_names": ["w", "sigma"], "coords": {"term": list(exact.problem.names[:3])}}

    def peer(folder):
        az.summary(tree)
        for plot in (az.plot_trace_dist, az.plot_rank):
            plot(tree, **shown).savefig(f"{folder}/plot.png", dpi=120)
        plt.close("all")

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = race(lambda: compare.check(exact, tree).save(folder), partial(peer, folder))
        figures = len(list(Path(folder).glob("*.png"))) - 1
    job = f"Verdict and saved report with {figures} figures, {size}"
    row(job, ours, "ArviZ's summary and two figures", theirs)


def _figures(problem, slip=0):
    """Equations (5), (4), (7) and (8) of q2, with one of three slips or none."""
    X, prior, at, noise = problem.X, problem.term_prior, np.ravel(q2.AT), problem.noise.variance
    noise = np.sqrt(noise) if slip == 1 else noise
    precision = prior.sd**2 if slip == 2 else prior.sd**-2
    cov = np.linalg.inv(X.T @ X / noise + np.diag(precision))
    mean = cov @ (X.T @ problem.y / noise + precision * prior.mean)
    return [*mean, *cov[np.triu_indices(2)], at @ mean, at @ cov @ at + noise * (slip != 3)]


def marking():
    for students, groups, most in [(30, 10, 4), (300, 30, 4), (3000, 30, 4), (3000, 30, 8)]:
        _marking(students, {group: q2.problem(group) for group in range(1, groups + 1)}, most)


def _marking(students, problems, most_digits):
    """Half of the class makes a slip. The peer says right or wrong, and names nothing.

    Equal answers are marked once. With figures of four to eight digits, hardly two are equal.
    """
    rng = np.random.default_rng(0)
    groups, slips = rng.choice(list(problems), students), rng.choice([0, 0, 0, 1, 2, 3], students)
    columns = ["mean_0", "mean_1", "cov_00", "cov_01", "cov_11", "pred_mean", "pred_var"]
    figures = [_figures(problems[group], slip) for group, slip in zip(groups, slips, strict=True)]
    digits = rng.integers(4, most_digits + 1, np.shape(figures))
    typed = np.vectorize("{:.{}g}".format)(figures, digits)
    table = pd.DataFrame(typed, columns=columns).assign(group=groups).rename_axis("name")

    def ours(folder):
        marks = compare.mark(
            lambda group: analytic.posterior(problems[group or 1]), folder / "class.csv", at=q2.AT
        )
        marks.save(folder / "marks")

    def peer(folder):
        sheet = pd.read_csv(folder / "class.csv")
        sheet["right"] = [
            np.allclose(given, _figures(problems[group]), rtol=1e-3)
            for group, given in zip(sheet["group"], sheet[columns].to_numpy(), strict=True)
        ]
        sheet.to_csv(folder / "right.csv")

    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "class.csv"))
        first, second = race(partial(ours, Path(folder)), partial(peer, Path(folder)))
    job = f"Marking {students:,} answers{', hardly two alike' * (most_digits > 4)}"
    row(job, first, "pandas and `np.allclose`, naming no slip", second)


def ranking():
    for rows, columns in [(30, 4), (200_000, 20)]:
        _ranking(*data(rows, columns))
    table = grouped(2000, 100)
    problems = {text: with_groups(text, table) for text in ("y ~ (1 | g)", "y ~ x + (1 | g)")}
    _beside_arviz(problems, "2,000 rows in 100 groups")
    X, y = data(200, 4)
    _beside_arviz({str(k): Regression(X[:, :k], y, **PROPER) for k in (2, 3, 4)}, "200 × 4")


def _ranking(X, y):
    widths = X.shape[1] - np.arange(3)

    def score(width):
        influence = sm.OLS(y, X[:, :width]).fit().get_influence()
        slack, df = 1 - influence.hat_matrix_diag, len(y) - width - 1
        variance = (influence.results.ssr - influence.resid**2 / slack) / df
        return stats.t.logpdf(influence.resid_press, df, scale=np.sqrt(variance / slack))

    ours, theirs = race(
        lambda: compare.rank({str(k): Regression(X[:, :k], y) for k in widths}),
        lambda: pd.DataFrame({k: score(k) for k in widths}).agg(["sum", "std"]),
    )
    row(f"`rank` of 3 models, {len(y):,} × {X.shape[1]}", ours, "statsmodels' leverages", theirs)


def _beside_arviz(problems, size):
    trees = {
        name: analytic.posterior(problem).draws(seed=1, log_likelihood=True)
        for name, problem in problems.items()
    }
    ours, theirs = race(partial(compare.rank, problems), partial(az.compare, trees))
    row(f"`rank` of {len(problems)} models, {size}", ours, "`az.compare`, given the draws", theirs)


JOBS = [saved_report, marking, ranking]
