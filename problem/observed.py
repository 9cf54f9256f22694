"""The data of a regression: where its rows are, and what they reduce to."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .checks import Array, InputError, Mask, distinct_names, finite, listing, numbers
from .distributed import Blocks, is_dask
from .factor import Factor
from .groups import GroupTerm
from .labels import in_order, labels, paired, unlabelled
from .pooled import Pooled
from .priors import Centring
from .rows import Batch, Points, Rows, as_batch, extend, guarded, row_weights, stack

if TYPE_CHECKING:
    from .tables import Design


class Observed(NamedTuple):
    """All that a regression knows of its data.

    `factor` is all that the likelihood needs of the rows, but for groups, which need `pooled` too.
    `source` has the rows themselves, or is None if they are not known. `design` is the formula.
    """

    names: tuple[str, ...]
    factor: Factor
    source: Rows | None
    design: "Design | None" = None
    rows_dropped: int = 0
    notes: tuple[str, ...] = ()
    pooled: Pooled | None = None

    @classmethod
    def of_arrays(cls, X: Any, y: Any, weights: Any, names: Any) -> Self:
        """From the arguments of `Regression`."""
        if names is None:
            names = X.columns if hasattr(X, "columns") else labels(X, 1)
        X, y, weights = map(unlabelled, paired(X=X, y=y, weights=weights))
        source = Blocks.of(X, y, weights) if is_dask(X) else as_batch(X, y, weights)
        factor = Factor.merged(source.map(Factor.of))
        if isinstance(source, Batch):
            source = guarded(source, factor.root)
        return cls(distinct_names(names, factor.R.shape[1]), factor, source)

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return self.design.groups if self.design else ()

    def with_pooled(self) -> Self:
        """With the rows reduced for the groups too, which takes another pass over them."""
        if not self.groups or self.source is None:
            return self
        return self._replace(pooled=Pooled.merged(self.source.map(Pooled.of)))

    def with_rows(self, X: Any, y: Any, weights: Any) -> Self:
        """With more rows: arrays or, if `y` is None, a table."""
        dropped, design = 0, self.design
        if y is not None:
            X, y, weights = paired(X=X, y=y, weights=weights)
            more = as_batch(self._matrix(X, "X"), y, weights)
            design = design and design.without_rows()
        elif design is not None:
            more, design, dropped = design.rows(X, weights)
        else:
            raise InputError("the new rows need their y")
        if self.factor.weighted and more.weights is None:
            raise InputError(
                "the rows so far have weights, but the new rows have none; pass their weights, "
                "or weights=1"
            )
        factor = Factor.of(more)
        rows = more if y is None else guarded(more, factor.root)
        return self._replace(
            factor=self.factor.merge(factor),
            source=None if self.source is None else extend(self.source, rows),
            design=design,
            rows_dropped=self.rows_dropped + dropped,
            notes=design.notes if design else (),
            pooled=self.pooled and Pooled.merged([self.pooled, Pooled.of(more)]),
        )

    def take(self, rows: Mask) -> "Observed":
        return self._only(rows, self.design and self.design.without_rows())

    def head(self, rows: int) -> "Observed":
        design = self.design and self.design.head(rows)
        first = self._only(np.arange(self.factor.rows) < rows, design)
        return first._replace(notes=design.notes if design else ())

    def _only(self, rows: Mask, design: "Design | None") -> "Observed":
        batch = self.data().take(rows)
        return Observed(self.names, Factor.of(batch), batch, design).with_pooled()

    def data(self, most: int | None = None) -> Batch:
        """The rows in memory: all of them, or about `most`, evenly spread."""
        if self.source is None:
            raise InputError("this problem keeps only the factor of its rows")
        sample = getattr(self.source, "sample", None)  # some sources need no pass for this
        if most and sample and (kept := sample(most)):
            return kept
        step = max(1, -(-self.factor.rows // most)) if most else 1

        def thin(batch: Batch) -> Batch:
            return batch if step == 1 else batch.take(np.arange(0, len(batch.y), step))

        return stack(self.source.map(thin))

    def points(self, at: Any, weights: Any) -> Points:
        """New points, from rows of X or from a formula's raw columns."""
        otherwise = np.inf if self.factor.weighted else 1.0
        if self.design is not None and not isinstance(at, np.ndarray | list | tuple):
            return self.design.points(at, weights, otherwise)
        if getattr(at, "ndim", 2) == 2:
            at, weights = paired(X_new=at, weights=weights)
        X = finite(self._matrix(at, "X_new"), "X_new")
        weights = row_weights(weights, len(X))
        return Points(X, np.full(len(X), otherwise) if weights is None else weights)

    def _matrix(self, X: Any, called: str) -> Array:
        """The user's further rows of X. One row may come as a vector."""
        if self.groups:
            raise InputError(
                f"{called} as an array does not say which groups its rows are in; pass a table "
                "with the formula's columns, such as a data frame or a dict"
            )
        X = numbers(in_order(X, self.names, called), called)
        X = X[None] if X.shape == (len(self.names),) else X
        if X.ndim != 2 or X.shape[1] != len(self.names):
            mend = "; or pass a dict or a frame of the formula's columns" if self.design else ""
            raise InputError(
                f"{called} has shape {X.shape}, but needs a row for each point and "
                f"{len(self.names)} columns: {listing(self.names)}{mend}"
            )
        return X

    def centring(self) -> Centring:
        """The intercept, which is the one constant column, and the other columns' means."""

        def totals(batch: Batch) -> Array:
            X = batch.X
            return np.array([X.sum(0), X.max(0, initial=-np.inf), X.min(0, initial=np.inf)])

        if self.source is not None and self.factor.rows:
            sums, highs, lows = np.stack(list(self.source.map(totals)), axis=1)
            means = sums.sum(axis=0) / self.factor.rows
            constant = np.flatnonzero((highs.max(axis=0) == lows.min(axis=0)) & (means != 0))
            if "Intercept" in self.names and self.names.index("Intercept") in constant:
                constant = [self.names.index("Intercept")]
            if len(constant) == 1:
                means /= means[constant[0]]
                means[constant[0]] = 0
                return Centring(int(constant[0]), means)
        raise InputError("centred=True needs rows and an intercept: one column that is constant")
