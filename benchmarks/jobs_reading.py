"""Models as they are, beside `pm.sample` with four chains and warm caches.

Run this file to see each model's own figures; name models to run only those.
"""

import statistics
import sys
import warnings
from pathlib import Path

import pymc as pm
from timing import duration, race, row, seconds

from conjugacy import analytic, compare, models
from conjugacy.problem import InputError

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from further_models import FURTHER
from large_models import LARGE
from user_models import SOLVABLE

SETS = {"small": SOLVABLE | FURTHER, "large": LARGE}
ROWS = (
    "A model as it is, to its exact summary, first call",
    "A model as it is, to 4,000 independent draws",
    "A model as it is, to the verdict on 4 × 1000 draws",
)
CLOSE = 1.5  # a ratio under this is timed again, in several rounds


def times(model):
    """Of the three jobs, each of which reads and solves `model` anew, and last of `pm.sample`."""
    runs = []

    def sample(**lengths):
        runs.append(pm.sample(model=model, chains=4, random_seed=1, quiet=True, **lengths))

    def solve():
        return analytic.posterior(models.read(model))

    solve()  # a model that is refused is not worth sampling
    sample(draws=10, tune=10)  # which fills the caches
    peer = seconds(sample)
    jobs = (
        lambda: solve().summary,
        lambda: solve().draws(seed=1),
        lambda: compare.check(model, runs[-1]),
    )
    ours = [seconds(job) for job in jobs]  # once each: the mean over the models evens out noise
    return [*ours, peer] if peer > CLOSE * max(ours) else race(*jobs, sample, rounds=3)


def solved(builders):
    """The name and the times of each model that has an exact answer."""
    for name, build in builders.items():
        with warnings.catch_warnings(action="ignore"):
            try:
                yield name, times(build())
            except InputError:
                continue


def print_rows(size, timed):
    """Each job's geometric mean over the models, and the model on which it fares worst."""
    *means, peer = map(statistics.geometric_mean, zip(*timed.values(), strict=True))
    for k, (job, mean) in enumerate(zip(ROWS, means, strict=True)):
        worst = min(timed, key=lambda name: timed[name][-1] / timed[name][k])
        row(f"{job}: geometric mean of {len(timed)} {size} ones", mean, "`pm.sample`", peer)
        row(f"The same, at its worst: {worst}", timed[worst][k], "`pm.sample`", timed[worst][-1])


def models_as_they_are():
    for size, builders in SETS.items():
        print_rows(size, dict(solved(builders)))


JOBS = [models_as_they_are]

if __name__ == "__main__":
    for size, builders in SETS.items():
        named = {name: builders[name] for name in sys.argv[1:] or builders if name in builders}
        print("| Model | `pm.sample` | Summary | Draws | Verdict |\n|---|---:|---:|---:|---:|")
        timed = {}
        for name, (*ours, peer) in solved(named):
            timed[name] = *ours, peer
            ratios = " | ".join(f"{peer / time:.1f}×" for time in ours)
            print(f"| {name} | {duration(peer)} | {ratios} |", flush=True)
        if timed:
            print_rows(size, timed)
