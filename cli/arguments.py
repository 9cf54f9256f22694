"""The command's options. Nothing heavy is imported, so that --help is instant.

An option that was not given is None, so that one which does not apply can be refused.
"""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .status import BAD_INPUT

SEED = 1
"""The default, so that a run repeats."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"conjugacy: error: {message} (see `{self.prog} --help`)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        from importlib.metadata import version

        print(f"conjugacy {version('conjugacy')}")
        parser.exit()


class _Once(argparse.Action):
    """An option that serves every formula, so that a second one would silently undo the first."""

    def __call__(self, parser: Any, found: Any, value: Any, option: Any = None) -> None:  # type: ignore[override]
        if getattr(found, self.dest) is not None:
            parser.error(f"{option} is given twice; keep one")
        setattr(found, self.dest, value)


def _at_least(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number, {least} or more, not {text}")
        return int(text)

    return read


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="conjugacy",
        description="The exact posterior of a regression or of a PyMC model, and a verdict on "
        "whether a sampler, a model or a derivation agrees with it.",
        epilog="Exit status: 0 agree or done, 1 disagree, 2 bad input, 3 inconclusive.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description)

    study = command("study", "run a worked study, or list them")
    study.add_argument("name", nargs="?", metavar="NAME", help="a study, or `all`")
    study.add_argument("--out", metavar="DIR", help="writes DIR/NAME/ (default: results)")
    study.add_argument("--group", type=_at_least(1), help="q2: your group number (default: 1)")
    study.add_argument("--answers", metavar="FILE", help="q2: mark a class, a row for each student")
    study.add_argument("--data", metavar="FILE", help="cubic: two rows, t and then y")
    study.add_argument(
        "--alpha-is", choices=["variance", "precision"], help="sequential: how to read α = 2"
    )
    fit = command("fit", "print the exact posterior of a table or a model, or rank formulas")
    compare = command(
        "compare", "check our twin, or your draws, model or derivations, against the exact answer"
    )
    for each in (fit, compare):
        _problem_options(each)
    fit.add_argument(
        "--loo", action="store_true", default=None, help="add the exact leave-one-out score"
    )
    _compare_options(compare)
    for each in (study, compare):
        each.add_argument("--seed", type=_at_least(0), help=f"for sampling (default: {SEED})")
    return top


def _problem_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", nargs="?", metavar="DATA", help="CSV, text, Parquet, Excel, Stata, or - for stdin")
    add("--formula", action="append", help="such as 'y ~ x + (1 | g)'; `fit` ranks several")
    add(
        "--model",
        action=_Once,
        metavar="FILE.py:NAME",
        help="your PyMC or Bambi model, or a function that returns it; with no DATA, it is the "
        "problem",
    )
    for option, words in {
        "--prior": "such as 'Normal(0, sd=10)' (default: Flat())",
        "--noise": "such as 'Known(variance=8)' or 'HalfNormal(1)' (default: Jeffreys())",
        "--group-sd": "such as 'HalfNormal(1)', or a mapping by '1|g' (default: Flat())",
        "--correlation": "such as 'LKJ(2)', or a mapping by 'g' (default: LKJ(1))",
        "--weights": "a column, or an expression such as '1/err**2'",
    }.items():
        add(option, action=_Once, help=words)
    add(
        "--na",
        action="append",
        metavar="TEXT",
        help="spellings of a missing value, comma-separated; '' for empty cells only",
    )
    add(
        "--empirical-bayes",
        nargs="?",
        const="shared",
        choices=["shared", "ard"],
        help="learn a zero-mean prior (one variance, or one a coefficient) and any unknown noise",
    )
    add("--at", action="append", metavar="x=31|FILE", help="predict here; may be repeated")
    add("--json", action="store_true", help="print JSON in place of text")
    add("--out", metavar="DIR", help="also write the report, the tables and the figures here")


def _compare_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--draws",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="your draws: netCDF, Zarr, CSV or Parquet",
    )
    add("--answers", metavar="FILE", help="mark a class's derivations, a row for each student")
    add(
        "--coefficients",
        action=_Once,
        metavar="a,b",
        help="your names: in order, or as pairs such as 'Intercept=mu,sd(1|g)=tau'",
    )
    noise = command.add_mutually_exclusive_group()
    noise.add_argument("--sigma", metavar="NAME", help="your name for σ (default: sigma)")
    noise.add_argument("--variance", metavar="NAME", help="your name for σ², in its place")
    noise.add_argument("--precision", metavar="NAME", help="your name for 1/σ², in its place")
    add("--sampler", choices=["nutpie", "pymc"], help="when we sample (default: nutpie)")
