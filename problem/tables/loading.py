"""A formula and a table, reduced to a factor by the same steps wherever the rows live."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..checks import InputError, frozen
from ..factor import Factor
from ..rows import MOST_SAMPLED, Batch, Rows
from . import table as limits
from .cells import MISSING, Chunk, Reading, Text, tidy
from .design import Design, Recipe, positions, split_weights
from .formula import Formula, alias, mentioned
from .opening import open_table
from .table import Chunks
from .tally import Tally, extent, joined_sample, missing_values, totals_note


class Loaded(NamedTuple):
    names: tuple[str, ...]
    factor: Factor
    source: Rows
    design: Design
    rows_dropped: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Encoded:
    """Rows that are too many to keep, made again from the table on each pass.

    `spread` holds some rows of a table that is not in memory, and saves a pass where those do.
    """

    chunks: Chunks
    recipe: Recipe
    spread: Chunk | None = None

    def sample(self, most: int) -> Batch | None:
        if self.spread is None:
            return None
        step = -(-len(self.spread) // most)
        return self.recipe.batch(self.spread.take(slice(None, None, step)))

    def map[T](self, job: Callable[[Batch], T]) -> Iterable[T]:
        recipe = self.recipe
        results = self.chunks.map(lambda chunk: [job(batch) for batch in recipe.batches(chunk)])
        return (result for part in results for result in part)


def load(
    formula: str, table: Any, *, weights: Any = None, na: Sequence[str] | None = None
) -> Loaded:
    """Read `table` under `formula`. `na` lists the spellings of a missing value besides empty."""
    spellings = MISSING if na is None else [na] if isinstance(na, str) else na
    missing = frozenset({"", *(tidy(str(spelling)) for spelling in spellings)})
    table = open_table(table, mentioned(formula), missing)
    parsed = Formula.parse(formula, table.header)
    expression, array = split_weights(weights, table.header)
    used = positions(parsed.columns(*parsed.factors), expression, table)
    reading = table.reading(used, missing, categories=parsed.categories)
    chunks = table.chunks(reading, array)
    recipe = Recipe(parsed, _encoder(parsed, reading, chunks), expression)

    tallies, factor, source = _reduce(recipe, chunks)
    dropped = sum(tally.sample.dropped for tally in tallies)
    if factor is None:
        if dropped:
            raise InputError(f"every row has a missing value: {missing_values(tallies)}")
        raise InputError("the table has a header but no rows")
    sample = joined_sample(tallies, limits.SAMPLE)
    _refuse_dependence(recipe, sample)
    names = recipe.names(sample)
    if not names:
        raise InputError("the formula makes no coefficient")
    if (twice := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"two terms are both called {twice[0]!r}; rename the column")

    notes = [*table.notes, *(recipe.encoder.notes if recipe.encoder else ()), *totals_note(tallies)]
    if dropped:
        notes.append(
            f"Left out {dropped:,} of {dropped + factor.rows:,} rows for missing values: "
            f"{missing_values(tallies)}."
        )
    design = _design(recipe, reading, tallies, sample)
    return Loaded(tuple(names), factor, source, design, dropped, tuple(notes))


def _encoder(formula: Formula, reading: Reading, chunks: Chunks) -> Any:
    for name in formula.columns(*(code for code in formula.left if code.isidentifier())):
        if name in reading.labels:
            raise InputError(f"the response {name} must be numbers, but it holds labels")
    terms = (formula.left, *formula.right)
    plain = all(len(term) == 1 and (term[0] == "1" or term[0].isidentifier()) for term in terms)
    if plain and not reading.labels:
        return None
    from .encoding import Encoder

    return Encoder.learned(formula, reading.labels, chunks)


def _reduce(recipe: Recipe, chunks: Chunks) -> tuple[list[Tally], Factor | None, Rows]:
    """The one pass that every table needs. The rows of X are kept if they are few enough."""
    most, source = chunks.sample, Encoded(chunks, recipe)
    if chunks.rows:
        width = next(filter(None, chunks.map(lambda c: len(c) and recipe.width(c))), 0)
        if chunks.rows * width <= limits.HELD:
            batch = _gathered(source, chunks.rows, width)
            return list(chunks.map(lambda chunk: Tally.of(chunk, most))), Factor.of(batch), batch

    def reduce(chunk: Chunk) -> tuple[Tally, Factor | None]:
        factors = map(Factor.of, recipe.batches(chunk))
        return Tally.of(chunk, most), Factor.merged(factors) if len(chunk) else None

    tallies, total = [], None
    for tally, factor in chunks.map(reduce):
        tallies.append(tally)
        if factor is not None:
            total = factor if total is None else total.merge(factor)
    if total is not None and not chunks.rows:
        source = Encoded(chunks, recipe, joined_sample(tallies, MOST_SAMPLED))
    return tallies, total, source


def _gathered(source: Rows, rows: int, width: int) -> Batch:
    """All the rows in one batch, without holding its pieces too."""
    X, y, weights = np.empty((rows, width), order="F"), np.empty(rows), []
    done = 0
    for batch in source.map(lambda batch: batch):
        span = slice(done, done := done + len(batch.y))
        X[span], y[span] = batch.X, batch.y
        weights += [] if batch.weights is None else [batch.weights]
    return Batch(frozen(X), frozen(y), frozen(np.concatenate(weights)) if weights else None)


def _refuse_dependence(recipe: Recipe, sample: Chunk) -> None:
    """A term such as x - x.mean() would change from batch to batch, and again at prediction."""
    formula = recipe.formula
    simple = all(code == "1" or code.isidentifier() for code in formula.factors)
    if simple and (recipe.weights is None or recipe.weights.code == alias(0)):
        return

    def table(rows: Chunk) -> Any:
        X, y = (recipe.matrix(terms, rows)[0] for terms in (formula.right, (formula.left,)))
        weights = recipe.row_weights(rows)
        return np.column_stack([X, y] if weights is None else [X, y, weights])

    together = table(sample)
    margin = 1e-9 * np.abs(together).max(axis=0)
    extremes = dict.fromkeys([*together.argmax(axis=0), *together.argmin(axis=0)])
    for row in list(extremes)[:12]:
        if (moved := ~(np.abs(table(sample.take([row]))[0] - together[row]) <= margin)).any():
            names = [*recipe.names(sample), "the response", "the weight"]
            raise InputError(
                f"{names[moved.argmax()]} depends on other rows, so it has no value at a new "
                "point; use center() or scale(), or compute it as a column first"
            )


def _design(recipe: Recipe, reading: Reading, tallies: list[Tally], sample: Chunk) -> Design:
    formula = recipe.formula
    variables: dict[str, Any] = {name: extent(tallies, name) for name in formula.predictors}
    for code, levels in recipe.encoder.levels.items() if recipe.encoder else ():
        bare = code.removeprefix("C(").split(",")[0].removesuffix(")")
        if bare.isidentifier() and (name := formula.columns(bare)[0]) in variables:
            variables[name] = list(levels)
    y, (response,) = recipe.matrix((formula.left,), sample)
    columns = {response: y[:, 0]}
    for name in variables:
        column = sample.columns[name]
        is_text = isinstance(column, Text)
        columns[name] = np.array(column.values)[column.codes] if is_text else column
    columns = {name: frozen(column) for name, column in columns.items()}
    return Design(formula.text, response, variables, columns, recipe, reading)
