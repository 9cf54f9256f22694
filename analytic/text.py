"""Exact answers as text, in the digits that their uncertainty supports."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..problem.priors import TermPrior

if TYPE_CHECKING:
    from .exact import Posterior
    from .marginals import Marginals

type Table = list[list[str]]
"""A header row, then the body."""


def digits(value: float, uncertainty: float, shown: int = 3) -> str:
    """`value` down to the place of the uncertainty's first `shown` digits."""
    if not math.isfinite(value):
        return "does not exist"
    if not 0 < uncertainty < math.inf:
        return f"{value:.6g}"
    place = math.floor(math.log10(uncertainty)) - shown + 1
    if -9 <= place <= 6:
        return f"{value:z.{max(-place, 0)}f}"
    top = math.floor(math.log10(abs(value))) if value else place
    return f"{value:.{min(max(top - place, 0), 16)}e}"


def printable(text: str) -> str:
    """Users' text with its control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(table: Table, words: Sequence[int] = (0,)) -> str:
    """A table in columns. Those in `words` align left, the others right."""
    table = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index in words else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    )


def _row(name: str, mean: float, sd: float, lower: float, upper: float) -> list[str]:
    scale = min(sd, (upper - lower) / 3)
    return [name, *(digits(value, scale) for value in (mean, sd, lower, upper))]


def marginal_table(heading: str, names: Sequence[str], marginals: "Marginals") -> Table:
    rows = zip(names, marginals.mean, marginals.sd, *marginals.interval(), strict=True)
    return [[heading, "mean", "sd", "2.5%", "97.5%"], *(_row(*row) for row in rows)]


def posterior_table(exact: "Posterior") -> Table:
    """Each coefficient, and σ, beside the prior that it was given."""
    header, *body = marginal_table("term", exact.names, exact.marginals)
    prior = exact.problem.term_prior
    table = [[*header, "prior"], *([*row, prior.describe(k)] for k, row in enumerate(body))]
    if not exact.noise_is_known:
        noise = _row("sigma", exact.noise_sd, exact.noise_spread, *exact.noise_interval())
        table.append([*noise, repr(exact.problem.noise)])
    return table


def facts(exact: "Posterior") -> list[str]:
    """What the table leaves out: the rows, the noise and the evidence."""
    problem = exact.problem
    lines = [f"Rows: {problem.rows:,}"]
    if problem.rows_dropped:
        lines[0] += f" ({problem.rows_dropped:,} more left out for missing values)"
    if exact.noise_is_known:
        lines.append(f"Noise: {problem.noise}")
    if problem.term_prior.lower is not None:
        lines.append("Prior: its terms are correlated; the table shows the marginals")
    if exact.log_evidence is None:
        return [*lines, f"Log evidence: none, as {printable(str(exact.why_no_evidence))}"]
    learned = " (at the prior that maximises it)" if isinstance(problem.prior, TermPrior) else ""
    return [*lines, f"Log evidence: {exact.log_evidence:.4f}{learned}"]


def describe(exact: "Posterior") -> str:
    return "\n".join([aligned(posterior_table(exact), words=(0, 5)), "", *facts(exact)])
