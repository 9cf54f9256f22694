"""A formula and a table, reduced to a factor by the same steps wherever the rows live."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import pandas as pd
from pandas import util

from ..checks import InputError
from ..factor import NARROW, Factor
from ..fingerprints import fingerprint, unchanged
from ..groups import GroupTerm
from ..observed import Observed
from ..rows import MOST_SAMPLED, Batch, Rows, extend, stack
from .aliases import mentioned
from .cells import MISSING, tidy
from .design import Design
from .encoding import Encoder, require_by_row
from .formula import Formula
from .frames import SAMPLE
from .opening import open_table
from .reading import Clean, Pieces, Reading
from .tally import Tally, no_rows, thinned
from .weights import as_weights


@dataclass(frozen=True)
class Streamed:
    """Rows that are too many to keep, made again from the table on each pass.

    `some` of them save a pass where those will do. `prints` has a fingerprint of each piece.
    """

    pieces: Pieces
    encoder: Encoder
    some: pd.DataFrame
    prints: list[int]

    def sample(self, most: int) -> Batch:
        return self.encoder.batch(thinned(self.some, most))

    def map[T](self, job: Callable[[Batch], T]) -> Iterable[T]:
        encoder = self.encoder

        def run(clean: Clean) -> tuple[int, list[T]]:
            return _fingerprint(clean.rows), [job(batch) for batch in encoder.batches(clean.rows)]

        return unchanged(self.pieces.map(run), self.prints)


def _fingerprint(rows: pd.DataFrame) -> int:
    hashed: Any = util.hash_pandas_object
    columns = (c if c.dtype == float else hashed(c, index=False) for _, c in rows.items())
    return fingerprint(column.to_numpy() for column in columns)


def load(
    formula: str, table: object, *, weights: object = None, na: Sequence[str] | None = None
) -> Observed:
    """Read `table`, a path or a frame, under `formula`.

    `weights` is a column, an expression or an array. `na` lists the spellings of a missing value
    besides empty.
    """
    spellings = na if isinstance(na, Iterable) and not isinstance(na, str) else [na]
    missing = MISSING if na is None else frozenset({"", *(tidy(str(word)) for word in spellings)})
    opened = open_table(table, mentioned(formula), missing)
    parsed, given = Formula.parse(formula, opened.header), as_weights(weights, opened)
    reading = Reading.of(opened, parsed.used, given, missing, parsed.categories)
    for name in parsed.columns(*(code for code in parsed.left if code.isidentifier())):
        if name in reading.labels:
            raise InputError(f"the response {name} must be numbers, but it holds labels")
    pieces = Pieces(opened, reading, given)
    encoder = Encoder.learned(parsed, reading, pieces)
    tally, factor, source = _reduced(encoder, pieces)

    sample = thinned(tally.sample)
    encoder.refuse_dependence(sample)
    if reading.weights:
        require_by_row(reading.weights.of, ["the weight"], sample)
    names, groups = encoder.names(parsed.right, sample), _groups(encoder, sample)
    if not (names or groups):
        raise InputError("the formula makes no coefficient")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two terms are both called {twice[0]!r}; rename the column")
    (response,) = encoder.names((parsed.left,), sample)
    remarks = (*opened.notes, *encoder.notes(), *tally.totals())
    design = Design(formula, response, groups, encoder, reading, tally, remarks)
    return Observed(names, factor, source, design, tally.dropped, design.notes)


def _reduced(encoder: Encoder, pieces: Pieces) -> tuple[Tally, Factor, Rows]:
    """One pass that encodes each piece where it lives.

    The rows of X are kept while there is room. If that runs out, they and all later ones are
    reduced to a factor as they come.
    """
    room = pieces.room // max(encoder.width, 1)  # in rows
    # Two or more from each piece include its last row, which may be a row of totals.
    most = max(-(-SAMPLE // pieces.partitions), 2) if pieces.partitions else MOST_SAMPLED

    def run(clean: Clean) -> tuple[Tally, int, list[Batch], Factor | None]:
        tally, mark = Tally.of(clean, most), _fingerprint(clean.rows)
        batches = encoder.batches(clean.rows)
        if tally.rows <= max(room, 0):
            return tally, mark, list(batches), None
        return tally, mark, [], Factor.merged(map(Factor.of, batches))

    tally, total, held, prints = None, None, [], []
    for more, mark, batches, factor in pieces.map(run):
        tally = tally.merge(more) if tally else more
        prints.append(mark)
        room -= more.rows
        held += batches
        if factor:
            total = Factor.merged(chain([total] if total else map(Factor.of, held), [factor]))
            held.clear()
    if tally and total:
        return tally, total, Streamed(pieces, encoder, tally.sample, prints)
    if not (tally and held):
        raise no_rows(pieces)
    # Joining the batches takes a copy, which costs less than merging their factors if X is wide.
    rows = reduce(extend, held) if encoder.width < NARROW else stack(held)
    return tally, Factor.merged(rows.map(Factor.of)), rows


def _groups(encoder: Encoder, sample: pd.DataFrame) -> tuple[GroupTerm, ...]:
    terms, keys = [], set()
    for bracket, grouping in zip(encoder.formula.brackets, encoder.groupings, strict=True):
        factor, columns = ":".join(bracket.columns), encoder.names(bracket.slopes, sample)
        if ("1",) in bracket.slopes:
            columns = tuple("1" if column == "Intercept" else column for column in columns)
        for column in columns:
            if (key := (column, frozenset(bracket.columns))) in keys:
                raise InputError(
                    f"the formula has {column}|{factor} twice; keep one. A bracket has an "
                    f"intercept unless it says otherwise, as in (0 + x|{factor})"
                )
            keys.add(key)
        terms.append(GroupTerm(factor, tuple(grouping.names), columns, bracket.correlated))
    return tuple(terms)
