"""Clean rows turned into X, y and groups by formulaic.

formulaic would learn C(g) or scale(x) afresh from each piece. So each such call is set aside under
a name such as `_t0_` and learned from all the pieces, and formulaic gets its values by that name.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaicTerm
from formulaic.transforms import TRANSFORMS

from ..checks import Array, InputError, frozen
from ..factor import MAX_COEFFICIENTS
from ..rows import Batch, Membership
from . import frames
from .aliases import FUNCTIONS, spelt
from .cells import row_error
from .files import blamed_on
from .formula import Formula, Term, refuse_too_many
from .levels import Grouping, GroupsSeen
from .reading import Clean, Pieces, Reading
from .tally import no_rows
from .transforms import SUMMARIES, Category, Seen, Transform, materialised
from .weights import WEIGHTS

_NAME = re.compile(r"_[ct]\d+_")
_AS_IT_STANDS = re.compile(r"1|_c\d+_")  # the intercept, or a column of numbers
_MOST_CROSSED = 7  # without a term's margins, each category in it costs formulaic eightfold


class _Call(NamedTuple):
    """`function(argument, *options)`, in aliased code. A bare column is C() with `code` itself."""

    code: str
    function: str
    argument: str
    options: str = ""


def _set_aside(
    formula: Formula, labels: Collection[str]
) -> tuple[dict[str, str], dict[str, _Call]]:
    """Each factor's code with a name in place of each call, and the calls by name, inner first."""
    names: dict[_Call, str] = {}

    def named(call: _Call) -> str:
        return names.setdefault(call, f"_t{len(names)}_")

    class Rewriter(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            self.generic_visit(node)
            if (function := ast.unparse(node.func)) not in SUMMARIES:
                return node
            if not node.args:
                raise InputError(f"{function}() takes a column first, as in {function}(x)")
            argument, *others = map(ast.unparse, [*node.args, *node.keywords])
            if _NAME.search(options := ", ".join(others)):
                raise InputError(f"in {function}(), only the first argument may use a column")
            return ast.Name(named(_Call(ast.unparse(node), function, argument, options)))

    def rewritten(code: str) -> str:
        if code.isidentifier():
            return named(_Call(code, "C", code)) if formula.columns(code)[0] in labels else code
        return ast.unparse(Rewriter().visit(ast.parse(code, mode="eval")))

    codes = {code: rewritten(code) for code in formula.factors}
    return codes, {name: call for call, name in names.items()}


@dataclass(frozen=True)
class Encoder:
    """`codes` has each factor with its `calls` set aside. `groupings` has an entry a bracket."""

    formula: Formula
    codes: dict[str, str]
    calls: dict[str, _Call]
    fitted: dict[str, Transform | Category]
    groupings: tuple[Grouping, ...] = ()

    @classmethod
    def learned(cls, formula: Formula, reading: Reading, pieces: Pieces) -> "Encoder":
        """Takes one pass if there is anything to learn, and one more for each nesting of calls."""
        codes, calls = _set_aside(formula, reading.labels)
        encoder = cls(formula, codes, calls, {})
        while len(encoder.fitted) + len(encoder.groupings) < len(calls) + len(formula.brackets):
            encoder = encoder._after_pass(reading, pieces)
        for side in formula.sides:
            encoder._refuse_too_wide(side)
        return encoder

    def _after_pass(self, reading: Reading, pieces: Pieces) -> "Encoder":
        """With the groups learned, and the calls whose inner calls already are."""
        pending = [name for name in self.calls if name not in self.fitted]
        ready = [name for name in pending if not any(p in self.calls[name].code for p in pending)]
        brackets = () if self.groupings else self.formula.brackets

        def summarise(clean: Clean) -> list[Any] | None:
            if not len(rows := clean.rows):
                return None
            calls = [self._summary(name, rows) for name in ready]
            return calls + [GroupsSeen.of(bracket.columns, rows) for bracket in brackets]

        parts = filter(None, pieces.map(summarise, hold=True))
        if (totals := next(parts, None)) is None:
            raise no_rows(pieces)
        for part in parts:
            totals = [total.merge(more) for total, more in zip(totals, part, strict=True)]
        fitted = {name: self._fit(name, totals[at], reading) for at, name in enumerate(ready)}
        groupings = tuple(seen.fit(reading.orders) for seen in totals[len(ready) :])
        return replace(self, fitted=self.fitted | fitted, groupings=self.groupings + groupings)

    def _summary(self, name: str, rows: pd.DataFrame) -> Any:
        call = self.calls[name]
        with self._blamed(name):
            scope = {"summary": SUMMARIES[call.function], "x": self._argument(name, rows)}
            return eval(f"summary(x, {call.options})", TRANSFORMS | FUNCTIONS | scope)

    def _fit(self, name: str, total: Any, reading: Reading) -> Transform | Category:
        with self._blamed(name):
            if not isinstance(total, Seen):
                return total.fit()
            order = reading.orders.get(self._column(name))
            bare, intercept = self.calls[name].code.isidentifier(), ("1",) in self.formula.right
            return total.fit(self.spelt(name), order, bare=bare, intercept=intercept)

    def _column(self, name: str) -> str:
        """The first argument of a call if that is a column as it stands, or else ""."""
        argument = self.calls[name].argument
        return "".join(self.formula.columns(argument)) if argument.isidentifier() else ""

    def _argument(self, name: str, rows: pd.DataFrame) -> pd.Series:
        code = self.calls[name].argument
        values = eval(code, TRANSFORMS | self._scope(code, rows))
        if np.ndim(values) == 0:
            raise ValueError("its first argument must be a column")
        return pd.Series(getattr(values, "array", values), rows.index, name=name, copy=False)

    def _scope(self, code: str, rows: pd.DataFrame) -> dict[str, Any]:
        """The functions, and the values of the columns and learned calls that `code` uses."""
        scope = dict(FUNCTIONS)
        for name in set(_NAME.findall(code)):
            if name in self.calls:
                with self._blamed(name):
                    scope[name] = self.fitted[name].function(self._argument(name, rows))
            else:
                scope[name] = rows[self.formula.columns(name)[0]].reset_index(drop=True)
        return scope

    @contextmanager
    def _blamed(self, code: str) -> Iterator[None]:
        try:
            with blamed_on(f"{code} cannot be computed"), np.errstate(all="ignore"):
                yield
        except InputError as error:
            raise InputError(self.spelt(str(error))) from error.__cause__

    def spelt(self, code: str) -> str:
        """Aliased code as the user would write it."""
        for name, call in reversed(self.calls.items()):
            code = code.replace(name, call.code)
        return spelt(code, self.formula.names)

    def _factors(self, term: Term) -> list[Transform | Category]:
        return [self.fitted[self.codes[code]] for code in term if self.codes[code] in self.fitted]

    @property
    def width(self) -> int:
        """The most columns that X and every Z can have together."""
        terms = [term for side in self.formula.sides[1:] for term in side]
        return sum(prod(factor.width for factor in self._factors(term)) for term in terms)

    def _refuse_too_wide(self, terms: Sequence[Term]) -> None:
        """Each term adds its contrasts, and together they span every cell of any one of them."""
        contrasts, present = 0, set(map(frozenset, terms))
        for term in terms:
            factors = self._factors(term)
            contrasts += prod(f.width - isinstance(f, Category) for f in factors)
            refuse_too_many(max(contrasts, prod(f.width for f in factors)))
            crossed = sum(isinstance(factor, Category) for factor in factors)
            if crossed > _MOST_CROSSED and any({*term} - {code} not in present for code in term):
                raise InputError(
                    f"a term crosses {crossed} categories with :, and the limit is "
                    f"{_MOST_CROSSED}; cross them with *, or join them into one column"
                )

    def _columns(self, terms: Sequence[Term], rows: pd.DataFrame) -> tuple[Array, list[str]]:
        """The terms' columns in the order written, and their aliased names."""
        codes = [[self.codes[code] for code in term] for term in terms]
        if codes and all(len(term) == 1 and _AS_IT_STANDS.fullmatch(term[0]) for term in codes):
            return self._copied([code for (code,) in codes], rows)
        scope = self._scope(" ".join(code for term in codes for code in term), rows)
        written: Any = [FormulaicTerm(map(_factor, term)) for term in codes]
        with self._blamed("the formula"):
            matrix = materialised(SimpleFormula(written), len(rows), scope)
            for factor in matrix.model_spec.factor_contrasts:
                if factor.expr not in self.fitted:
                    raise InputError(f"{factor.expr} gives labels; write C({factor.expr})")
            values = matrix.to_numpy(float)
        # formulaic puts the terms in order of degree, which decides the levels that each drops.
        places, names = matrix.model_spec.term_indices, matrix.model_spec.column_names
        order = [index for term in written for index in places[term]]
        refuse_too_many(len(order))
        return values if order == sorted(order) else values[:, order], [names[at] for at in order]

    def _copied(self, codes: list[str], rows: pd.DataFrame) -> tuple[Array, list[str]]:
        """`_columns` where there is nothing to compute. formulaic would copy each three times."""
        values = np.empty((len(rows), len(codes)), order="F")
        for at, code in enumerate(codes):
            values[:, at] = 1 if code == "1" else rows[self.formula.columns(code)[0]].to_numpy()
        return values, ["Intercept" if code == "1" else code for code in codes]

    def names(self, terms: Sequence[Term], rows: pd.DataFrame) -> tuple[str, ...]:
        return tuple(map(self.spelt, self._columns(terms, rows.iloc[:1])[1]))

    def matrix(self, terms: Sequence[Term], rows: pd.DataFrame) -> Array:
        values, names = self._columns(terms, rows)
        if not np.isfinite(values).all():
            faulty = ~np.isfinite(values)
            row, index = np.argwhere(faulty)[0]
            term = f"{self.spelt(names[index])} is {values[row, index]}"
            raise row_error(rows.index, faulty.any(axis=1), f"{term}; change the term or the row")
        return frozen(values)

    def response(self, rows: pd.DataFrame) -> Array:
        if (y := self.matrix((self.formula.left,), rows)).shape[1] != 1:
            raise InputError("the left side of the formula must be one column of numbers")
        return y[:, 0]

    def memberships(self, rows: pd.DataFrame) -> tuple[Membership, ...]:
        found = []
        for bracket, grouping in zip(self.formula.brackets, self.groupings, strict=True):
            if ((codes := grouping.codes(rows)) < 0).any():
                raise row_error(rows.index, codes < 0, "its group has changed since it was read")
            found.append(Membership(frozen(codes), self.matrix(bracket.slopes, rows)))
        return tuple(found)

    def extended(self, rows: pd.DataFrame) -> "Encoder":
        """With the groups of `rows` that are new."""
        return replace(self, groupings=tuple(g.extended(rows) for g in self.groupings))

    def batch(self, rows: pd.DataFrame) -> Batch:
        y, X = self.response(rows), self.matrix(self.formula.right, rows)
        weights = frozen(np.array(rows[WEIGHTS])) if WEIGHTS in rows else None
        return Batch(X, y, weights, self.memberships(rows))

    def batches(self, rows: pd.DataFrame) -> Iterator[Batch]:
        """Of bounded size, however many columns the categories make, yet not too flat."""
        width = min(self.width, MAX_COEFFICIENTS)
        size = max(2 * frames.CHUNK // width, 2 * width)
        return (self.batch(rows.iloc[start : start + size]) for start in range(0, len(rows), size))

    def categories(self) -> dict[str, Category]:
        """By column, for those that are a category as they stand."""
        found = {self._column(name): fitted for name, fitted in self.fitted.items()}
        return {column: c for column, c in found.items() if column and isinstance(c, Category)}

    def notes(self) -> Iterator[str]:
        """About the first few labels of each column that may be meant as one."""
        levels = {
            name: part for grouping in self.groupings for name, part in grouping.parts.items()
        }
        levels |= {c.name: c.levels for c in self.fitted.values() if isinstance(c, Category)}
        for name, own in levels.items():
            for first, second in islice(own.lookalikes(), 5):
                yield f"{name} has both {first!r} and {second!r}, as two categories."

    def refuse_dependence(self, sample: pd.DataFrame) -> None:
        """Refuse a term that depends on other rows, unless it is one of the learned calls."""
        codes = [*self.codes.values(), *(call.argument for call in self.calls.values())]
        if not all(code == "1" or code.isidentifier() for code in codes):
            for terms in filter(None, self.formula.sides):
                names = self.names(terms, sample)
                require_by_row(lambda rows, t=terms: self._columns(t, rows)[0], names, sample)


def require_by_row(
    columns: Callable[[pd.DataFrame], Array], names: Sequence[str], sample: pd.DataFrame
) -> None:
    """A term such as x - x.mean() would change from piece to piece, and again at prediction.

    It shows when a dozen of the rows with the most extreme values are computed on their own.
    """
    together = columns(sample).reshape(len(sample), -1)
    margin = 1e-9 * np.abs(together).max(axis=0)  # far above rounding
    for row in list(dict.fromkeys([*together.argmax(axis=0), *together.argmin(axis=0)]))[:12]:
        alone = columns(sample.iloc[row : row + 1])
        if (moved := ~(np.abs(alone - together[row]) <= margin)).any():
            raise InputError(
                f"{names[int(moved.argmax())]} depends on other rows, so it has no value at a new "
                "point; use center() or scale(), or compute it as a column first"
            )


def _factor(code: str) -> Factor:
    method = "literal" if code == "1" else "lookup" if code.isidentifier() else "python"
    return Factor(code, eval_method=method)
