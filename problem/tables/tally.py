"""What is told about the rows besides their fit: those left out, the ranges, and a sample."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from ..checks import Indices, InputError, Mask, listing
from ..rows import MOST_SAMPLED
from ..spacing import evenly_spread
from .frames import CHUNK, SAMPLE
from .reading import Clean, Pieces
from .weights import WEIGHTS


@dataclass(frozen=True)
class Tally:
    """Of some consecutive `rows` that were kept. `sample` holds those that are number `picked`.

    `extents` has the least, the greatest and the sum of each column of numbers. `marks` has each
    piece's count of rows, and a bit for each that says whether it was left out, unless none was.
    """

    rows: int
    picked: Indices
    sample: pd.DataFrame
    extents: dict[str, tuple[float, float, float]]
    gaps: Counter[tuple[str, str | None]]
    marks: tuple[tuple[int, bytes], ...]

    @classmethod
    def of(cls, clean: Clean, most: int = MOST_SAMPLED) -> "Tally":
        rows, kept, gaps = clean
        numeric = {n: c.to_numpy() for n, c in rows.items() if c.dtype == float and len(c)}
        with np.errstate(all="ignore"):
            extents = {str(n): (c.min(), c.max(), c.sum()) for n, c in numeric.items()}
        marks = (len(kept), b"" if kept.all() else np.packbits(~kept).tobytes())
        picked = evenly_spread(len(rows), most)
        return cls(len(rows), picked, rows.take(picked), extents, gaps, (marks,))

    def merge(self, later: "Tally") -> "Tally":
        """The sample keeps the last row, and the first that it has of each stretch of rows."""
        rows, extents = self.rows + later.rows, self.extents | later.extents
        for name in self.extents.keys() & later.extents.keys():
            least, greatest, totals = zip(self.extents[name], later.extents[name], strict=True)
            extents[name] = min(least), max(greatest), sum(totals)
        most = np.clip(CHUNK // self.sample.shape[1], SAMPLE, MOST_SAMPLED)
        stretch = 1 << int(rows // (most + 1)).bit_length()  # a power of 2, so that they nest
        picked = np.concatenate([self.picked, later.picked + self.rows])
        chosen = (np.diff(picked // stretch, prepend=-1) > 0) | (picked == rows - 1)
        old, new = np.split(chosen, [len(self.picked)])
        sample = pd.concat([self.sample.loc[old], later.sample.loc[new]])
        gaps, marks = self.gaps + later.gaps, self.marks + later.marks
        return Tally(rows, picked[chosen], sample, extents, gaps, marks)

    def head(self, rows: int) -> "Tally | None":
        """Of the first `rows`, if they are all in the sample."""
        if not 0 < rows <= len(self.picked) or self.picked[rows - 1] != rows - 1:
            return None
        kept = self.kept
        return Tally.of(Clean(self.sample.iloc[:rows], kept & (kept.cumsum() <= rows), Counter()))

    @property
    def kept(self) -> Mask:
        """For each of the table's rows, whether it is among these."""
        bits = (
            (np.frombuffer(lost or bytes(count), np.uint8), count) for count, lost in self.marks
        )
        return np.concatenate([np.unpackbits(lost, count=count) for lost, count in bits]) == 0

    @property
    def dropped(self) -> int:
        return sum(count for count, _ in self.marks) - self.rows if self.gaps else 0

    def missing_values(self) -> str:
        """Such as: 2 in x (empty), 9 in sex ('NA')."""
        described = []
        for name in self.sample:
            if counts := {word: n for (column, word), n in self.gaps.items() if column == name}:
                words = [repr(w) if w else "empty" for w in sorted(counts.keys() - {None}, key=str)]
                spelt = f" ({', '.join(words)})" if words else ""
                described.append(f"{sum(counts.values()):,} in {name}{spelt}")
        return listing(described)

    def left_out(self) -> list[str]:
        if not self.gaps:
            return []
        counts = f"{self.dropped:,} of {self.dropped + self.rows:,} rows"
        return [f"Left out {counts} for missing values: {self.missing_values()}."]

    def totals(self) -> list[str]:
        """A note if the last row is the sum of three or more others, in every column of numbers."""
        last = self.sample.iloc[-1]
        sums = {name: total for name, (_, _, total) in self.extents.items() if name != WEIGHTS}
        equal = [abs(total - 2 * last[name]) < 1e-9 * abs(total) for name, total in sums.items()]
        row = f"{str(self.sample.index.name or 'row').capitalize()} {last.name}"
        note = f"{row} equals the sum of the rows above it. If it is a row of totals, delete it."
        return [note] if self.rows > 3 and equal and all(equal) else []


def no_rows(pieces: Pieces) -> InputError:
    """The cause, when no piece has a complete row."""
    tallies = list(pieces.map(Tally.of))
    if any(tally.gaps for tally in tallies):
        missing = reduce(Tally.merge, tallies).missing_values()
        return InputError(f"every row has a missing value: {missing}")
    return InputError("the table has a header but no rows")


def thinned(rows: pd.DataFrame, most: int = SAMPLE) -> pd.DataFrame:
    return rows.iloc[evenly_spread(len(rows), most)]
