"""Columns turned into terms by formulaic, under levels and transforms learned beforehand."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any, cast

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers import NAAction
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from ..checks import Array, InputError, listing
from .cells import Chunk, Text, mostly_quantities, refuse_many_levels
from .files import blamed_on
from .formula import FUNCTIONS, Formula, alias, refuse_too_many
from .header import loose
from .table import Chunks
from .transforms import LEARNERS

_CONTEXT = FUNCTIONS | {"_arguments": lambda *args, **kwargs: (args, kwargs)}


@dataclass
class Encoder:
    """`state` belongs to each stateful call, and `levels` to each categorical factor."""

    formula: Formula
    state: dict[str, dict[str, Any]] = field(default_factory=dict)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def learned(cls, formula: Formula, labels: frozenset[str], chunks: Chunks) -> "Encoder":
        """Takes one pass over the rows if there is anything to learn, and one for each nesting."""
        self = cls(formula)
        pending = {call: None for factor in formula.factors for call in _stateful_calls(factor)}
        for factor in formula.factors:
            bare = factor.isidentifier() and formula.columns(factor)[0] in labels
            if bare or _function(factor) == "C":
                pending[factor] = None
        while pending:
            ready = [c for c in pending if pending.keys() & _stateful_calls(c) <= {c}]
            self._learn(ready, chunks)
            pending = {code: None for code in pending if code not in ready}
        least = sum(
            prod(len(self.levels[factor]) - 1 for factor in term if factor in self.levels)
            for term in formula.right
        )
        refuse_too_many(least)
        return self

    def _learn(self, codes: list[str], chunks: Chunks) -> None:
        def summarise(chunk: Chunk) -> tuple[int, list[tuple[Any, dict[str, Any]]]]:
            return len(chunk), [self._summary(code, chunk) for code in codes if len(chunk)]

        parts: dict[str, list[Any]] = {code: [] for code in codes}
        options, rows = {}, 0
        for count, summaries in chunks.map(summarise):
            rows += count
            for code, (summary, options[code]) in zip(codes, summaries, strict=False):
                parts[code].append(summary)
                if _function(code) not in LEARNERS:
                    parts[code] = [self._few(code, set().union(*parts[code]))]
        for code in codes if rows else ():
            if (name := _function(code)) in LEARNERS:
                with self._blamed(code):
                    self.state[code] = LEARNERS[name].state(name, parts[code], options[code])
            else:
                self.levels[code] = self._levels(code, parts[code][0], options[code], rows)

    def _summary(self, code: str, chunk: Chunk) -> tuple[Any, dict[str, Any]]:
        with self._blamed(code):
            values, options = self._arguments(code, chunk)
            if (name := _function(code)) not in LEARNERS:
                column = chunk.columns[self.formula.columns(code)[0]]
                if isinstance(column, Text) and column.ordered:
                    options["order"] = column.values
                return self._few(code, set(_distinct(values))), options
            values = np.asarray(values, dtype=float).reshape(len(chunk))
            if (faulty := ~np.isfinite(values)).any():
                raise chunk.error(faulty, f"the argument of {code} is {values[faulty][0]}")
            return LEARNERS[name].summary(values, options), options

    def _few(self, code: str, levels: set[Any]) -> set[Any]:
        refuse_many_levels(self.formula.spelt(code), len(levels))
        return levels

    def _levels(self, code: str, seen: set[Any], options: dict[str, Any], rows: int) -> list[Any]:
        name = self.formula.spelt(code)
        if options.get("levels") is not None:
            with self._blamed(code):
                return list(options["levels"])
        if len(seen) == rows > 20:
            raise InputError(
                f"{name} has a different value in each of the {rows:,} rows, so as a category it "
                "identifies them; leave it out of the formula"
            )
        if len(seen) == 1 and any("1" in term for term in self.formula.right):
            raise InputError(f"{name} has the one category {min(seen)!r}; leave it out")
        if not all(isinstance(level, str) for level in seen):
            with self._blamed(code):
                if not all(abs(level) < 2**53 for level in seen):
                    raise ValueError("its codes must be finite numbers of at most 15 digits")
                whole = all(isinstance(level, float) and level % 1 == 0 for level in seen)
                return sorted(map(int, seen) if whole else seen)
        if code.isidentifier() and not options["declared"] and mostly_quantities(seen):
            raise InputError(f"{name} mixes words and numbers; correct it, or write C({name})")
        alike: dict[str, str] = {}
        for level in sorted(seen):
            if (other := alike.setdefault(loose(level).rstrip("."), level)) != level:
                self.notes.append(f"{name} has both {other!r} and {level!r}, as two categories.")
        declared = [level for level in options.get("order", ()) if level in seen]
        return declared if len(declared) == len(seen) else sorted(seen)

    def _frame(self, chunk: Chunk, code: str) -> dict[str, Any]:
        """The columns that `code` uses, by their aliases."""
        series = {}
        for name in self.formula.columns(code):
            column = chunk.columns[name]
            if isinstance(column, Text):
                codes, values, *_ = column.compact()
                column = pd.Categorical.from_codes(codes, pd.Index(values, object))
            series[alias(self.formula.names.index(name))] = pd.Series(column, copy=False)
        return series

    def _arguments(self, code: str, chunk: Chunk) -> tuple[Any, dict[str, Any]]:
        """The values that a call works on, and its other arguments by name."""
        frame = self._frame(chunk, code)
        if code in frame:
            column = chunk.columns[self.formula.columns(code)[0]]
            return frame[code], {"declared": isinstance(column, Text) and column.declared}
        name, scope = _function(code), TRANSFORMS | _CONTEXT | frame
        call = "_arguments" + code.removeprefix(name)
        args, kwargs = stateful_eval(call, scope, None, deepcopy(self.state), None)
        bound = inspect.signature(TRANSFORMS[name]).bind(*args, **kwargs)
        bound.apply_defaults()
        (_, values), *options = bound.arguments.items()
        return values, {key: value for key, value in options if not key.startswith("_")}

    @contextmanager
    def _blamed(self, code: str) -> Iterator[None]:
        try:
            with blamed_on(f"{code} cannot be computed"), np.errstate(all="ignore"):
                yield
        except InputError as error:
            raise InputError(self.formula.spelt(str(error))) from error.__cause__

    def matrix(self, terms: tuple[tuple[str, ...], ...], chunk: Chunk) -> tuple[Array, list[str]]:
        """The terms' columns in the order written, and their names."""
        factors = dict.fromkeys(factor for term in terms for factor in term)
        for code in factors.keys() & self.levels.keys():
            with self._blamed(code):
                values = self._arguments(code, chunk)[0]
            if unseen := set(_distinct(values)).difference(self.levels[code]):
                level = min(unseen)
                raise chunk.error(
                    np.asarray(values) == level,
                    f"{self.formula.spelt(code)} has no category {level!r}; "
                    f"its categories are {listing(self.levels[code])}",
                )
        written = [Term(map(_factor, term)) for term in terms]
        kind = Factor.Kind.CATEGORICAL
        spec = ModelSpec(
            cast(Any, SimpleFormula)(written),
            na_action=NAAction.IGNORE,
            output="numpy",
            transform_state=deepcopy(self.state),
            encoder_state={code: (kind, {"categories": v}) for code, v in self.levels.items()},
        )
        data = pd.DataFrame(self._frame(chunk, " ".join(factors)), range(len(chunk)), copy=False)
        with self._blamed("the formula"):
            matrix: Any = spec.get_model_matrix(data, context=_CONTEXT)
            spec = matrix.model_spec
            for code, (found, _) in spec.encoder_state.items():
                if found is kind and code not in self.levels:
                    raise InputError(f"{code} gives labels; write C({code})")
            values = np.asarray(matrix.__wrapped__, dtype=float)
        places = spec.term_indices
        order = [index for term in written for index in places[term]]
        names = spec.column_names
        names = [self.formula.spelt(names[index]) for index in order]
        return values if order == sorted(order) else values[:, order], names


def _distinct(values: Any) -> list[Any]:
    return pd.Series(values).unique().tolist()


def _factor(code: str) -> Factor:
    literal = code.replace(".", "", 1).isdecimal()
    method = "literal" if literal else "lookup" if code.isidentifier() else "python"
    return Factor(code, eval_method=method)


@cache
def _function(code: str) -> str:
    """The function that `code` as a whole calls, if any."""
    node = ast.parse(code, mode="eval").body
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _stateful_calls(code: str) -> list[str]:
    calls = (ast.unparse(node) for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))
    return [call for call in calls if _function(call) in LEARNERS]
