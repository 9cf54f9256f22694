"""Jobs timed as whole processes, start-up included."""

import itertools
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from timing import PEERS, conjugacy, data, duration, process, race, row, seconds

PRIOR = ["--prior", "Normal(0, sd=10)"]
HALF_NORMAL = [*PRIOR, "--noise", "HalfNormal(2)"]


@contextmanager
def table(rows, columns, suffix=".csv", **shape):
    """A file with y and columns − 1 predictors, as the command's first words."""
    names = [f"x{k}" for k in range(1, columns)]
    with tempfile.TemporaryDirectory() as folder:
        path, writer = Path(folder, f"data{suffix}"), None
        for start in range(0, rows, 1_000_000):
            X, y = data(min(1_000_000, rows - start), columns, seed=start, **shape)
            part = pa.table(dict(zip([*names, "y"], [*X.T[1:].round(6), y.round(6)], strict=True)))
            kind = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
            writer = writer or kind(path, part.schema)
            writer.write(part)
        writer.close()
        yield [path, "--formula", f"y ~ {' + '.join(names)}"]


def plain(words, *more, **options):
    return process(PEERS / "plain_pymc.py", words[0], *more, **options)


def compare(*words):
    """Each call has its own seed, since one run in a hundred is retested and takes longer."""
    seeds = itertools.count()
    return lambda: conjugacy("compare", *words, "--seed", next(seeds))()


def small_compare():
    with table(45, 2) as words:
        for job, noise, known in [
            ("known σ", "Known(sd=1)", [1]),
            ("half-normal σ", "HalfNormal(2)", []),
        ]:
            ours, *peers = race(
                compare(*words, *PRIOR, "--noise", noise),
                *(plain(words, sampler, *known) for sampler in ("nutpie", "pymc")),
            )
            for sampler, theirs in zip(("nutpie", "its own NUTS"), peers, strict=True):
                row(f"`compare`, 45 × 2, {job}", ours, f"PyMC script, {sampler}", theirs, "2×")

        def cold(make, *arguments):
            with tempfile.TemporaryDirectory() as cache:
                flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
                return seconds(make(*arguments, env=os.environ | flags))

        theirs = min(cold(plain, words, sampler) for sampler in ("nutpie", "pymc"))
        ours = cold(conjugacy, "compare", *words, *HALF_NORMAL)
        row("The same, first run with cold caches", ours, "the faster script", theirs)


def large_compare():
    for shared in (0.5, 4):  # the script's time depends on how well its sampler copes
        with table(30_000, 17, shared=shared) as words:
            ours, theirs = race(compare(*words, *HALF_NORMAL), plain(words, "nutpie"))
            job = f"`compare`, 30,000 × 17, columns correlated {shared**2 / (1 + shared**2):.2f}"
            row(job, ours, "PyMC script, nutpie", theirs, "20×")
    with table(1_000_000, 20, ".parquet") as large, table(100, 20, ".parquet") as small:
        ours, theirs = race(*(compare(*words, *HALF_NORMAL) for words in (large, small)))
        row("`compare`, 1,000,000 × 20, Parquet", ours, "itself on 100 × 20", theirs, "0.67×")


def fit():
    for rows, columns, target in [(45, 2, "2×"), (1_000_000, 20, "")]:
        with table(rows, columns) as words:
            peer = process(PEERS / "plain_statsmodels.py", words[0], words[2])
            ours, theirs = race(conjugacy("fit", *words), peer, rounds=9)
            row(
                f"`fit`, {rows:,} × {columns}, CSV",
                ours,
                "pandas and statsmodels script",
                theirs,
                target,
            )


def reading():
    from conjugacy.problem import Regression

    for rows, columns in [(45, 2), (1_000_000, 20)]:
        with table(rows, columns) as (path, _, formula):
            ours, theirs = race(
                lambda path=path, formula=formula: Regression.from_table(formula, path),
                lambda path=path: pd.read_csv(path),
            )
            row(
                f"CSV to a reduced problem, {rows:,} × {columns}",
                ours,
                "`pandas.read_csv` alone",
                theirs,
            )


_MEASURED = """
import sys
from conjugacy.cli import main
main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def scale():
    for suffix in (".csv", ".parquet"):
        times = []
        for rows in (2_000_000, 20_000_000):
            with table(rows, 10, suffix) as words:
                job = process("-c", _MEASURED, "fit", *words)
                times += race(job, rounds=3)
                peak = int(job().stdout.split()[-1]) / 1e6
        job = f"`fit`, 20,000,000 × 10, {suffix[1:]} (peak {peak:.2f} GB)"
        row(job, times[1], "itself on a tenth of the rows", times[0], "0.083×")


def studies():
    with tempfile.TemporaryDirectory() as out:
        (time,) = race(conjugacy("study", "all", "--out", out))
    print(f"| `study all` | {duration(time)} | | | | 120 s |")
