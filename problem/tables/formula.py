"""A formula's text, its columns, and the forms that would silently mean something else.

Each column is renamed to an alias such as `_c0_` before formulaic or Python sees the text. So
any name may stand anywhere, and no name from a file is ever evaluated.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..checks import InputError
from ..factor import MAX_COEFFICIENTS
from .cells import quoted
from .files import blamed_on
from .header import matches, position

FUNCTIONS: dict[str, Any] = {"np": np, "exp10": lambda x: 10.0**x} | {
    name: getattr(np, name)
    for name in ("abs", "sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")
}

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]+)`
      | \bQ\(\s*(?P<mark>["'])(?P<patsy>.+?)(?P=mark)\s*\)
      | "[^"]*" | '[^']*' | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])
      | %in% | (?:np|contr)\.[\w.]+ | (?<=[)\]`])\.[\w.]+
      | (?P<word>\w[\w.]*)(?P<after>\s*\(|\s*=(?!=))?
      | (?P<sign>[.^])""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"_c(\d+)_")
_CONSTANTS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False", "None": "None"}
_CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
_SUM = re.compile(r"(_c\d+_)~(0\+|-1\+|1\+)?(_c\d+_(?:\+_c\d+_)*|1)(-1|\+0)?")


def alias(index: int) -> str:
    return f"_c{index}_"


def aliased(text: str, names: list[str]) -> str:
    """`text` with an alias for each column. New columns are added to `names`."""

    def rename(name: str) -> str:
        if name not in names:
            names.append(name)
        return alias(names.index(name))

    def replace(token: re.Match[str]) -> str:
        word, after = token["word"], token["after"] or ""
        if name := token["ticked"] or token["patsy"]:
            return rename(name)
        if word is None:
            return "**" if token["sign"] == "^" else token[0]
        if "(" in after and word in ("factor", "as.factor"):  # R's names
            return "C("
        if after:
            name, dot, method = word.partition(".")
            return rename(name) + dot + method + after if dot and "(" in after else token[0]
        argument = text[: token.start()].rstrip().endswith((",", "="))
        if word in _CONSTANTS or (argument and word in _CONTRASTS):
            return _CONSTANTS.get(word, word)
        return word if word in ("and", "or", "not", "if", "else") else rename(word)

    return _TOKEN.sub(replace, text)


def mentioned(formula: Any) -> list[str]:
    """The columns that a formula names, the response first."""
    names: list[str] = []
    code = aliased(formula, names) if isinstance(formula, str) else ""
    left, _, right = code.partition("~")
    if not (_ALIAS.search(left) and right.strip()):
        raise InputError(f"a formula is 'response ~ terms', such as 'y ~ x'; got {formula!r}")
    if pair := re.search(r"_c(\d+)_\s+_c(\d+)_", code):
        words = " ".join(names[int(index)] for index in pair.groups())
        raise InputError(
            f"the formula has {words!r}: put + between terms, "
            f"and backticks around a name with spaces, as in `{words}`"
        )
    return names


@dataclass(frozen=True)
class Formula:
    """`left` and `right` are aliased terms, each a tuple of factors; the intercept is ("1",)."""

    text: str
    names: tuple[str, ...]
    left: tuple[str, ...]
    right: tuple[tuple[str, ...], ...]

    @classmethod
    def parse(cls, text: str, header: Sequence[str]) -> "Formula":
        names: list[str] = []
        left, _, right = aliased(text, names).partition("~")

        def others(token: re.Match[str]) -> str:
            if token["sign"] != ".":
                return token[0]
            taken = {position(name, header): name for name in names}
            used = {names[int(index)] for index in _ALIAS.findall(left)}
            rest = [taken.get(index, name) for index, name in enumerate(header) if name]
            refuse_too_many(len(rest) - len(names))
            names.extend(name for name in dict.fromkeys(rest) if name not in names)
            terms = " + ".join(alias(names.index(name)) for name in rest if name not in used)
            if not terms:
                raise InputError("the . in the formula stands for other columns; there are none")
            return terms if right.strip() == "." else f"({terms})"

        code = f"{left}~{_TOKEN.sub(others, right)}"
        if plain := _SUM.fullmatch("".join(code.split())):  # spares importing formulaic
            intercept = ["1"] if plain[2] in (None, "1+") and not plain[4] else []
            columns = re.findall(r"_c\d+_", plain[3])
            response, terms = (plain[1],), [(term,) for term in intercept + columns]
        else:
            response, terms = _terms(code, names)
        if not terms:
            raise InputError("the formula has no terms; for a mean alone write 'y ~ 1'")
        refuse_too_many(len(terms))
        return cls(text, tuple(names), response, tuple(dict.fromkeys(terms)))

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for term in (self.left, *self.right) for factor in term))

    def columns(self, *code: str) -> list[str]:
        """The columns that aliased code uses."""
        return list(dict.fromkeys(self.names[int(i)] for i in _ALIAS.findall(" ".join(code))))

    @property
    def predictors(self) -> list[str]:
        return self.columns(*(factor for term in self.right for factor in term))

    @property
    def categories(self) -> list[str]:
        """The columns that are used only as the direct argument of C()."""
        code = " ".join(self.factors)
        elsewhere = self.columns(re.sub(r"\bC\(_c\d+_[,)]", "", code))
        return [name for name in self.columns(code) if name not in elsewhere]

    def spelt(self, code: str) -> str:
        return _spelt(code, self.names)


def refuse_too_many(coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"the formula makes {coefficients:,} coefficients or more, and the limit is "
            f"{MAX_COEFFICIENTS:,}; drop some terms or merge some categories"
        )


def _spelt(code: str, names: Sequence[str]) -> str:
    """Aliased code in the user's names, with backticks only within a call."""

    def restore(found: re.Match[str]) -> str:
        if int(found[1]) >= len(names):
            return found[0]
        name, start, end = names[int(found[1])], found.start(), found.end()
        bare = code[start - 1 : start] in ("", ":") and code[end : end + 1] in ("", ":", "[")
        return name if bare else quoted(name)

    return _ALIAS.sub(restore, code)


def _terms(code: str, names: list[str]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    import formulaic
    from formulaic.parser import DefaultFormulaParser

    try:
        with blamed_on("the formula cannot be read"):
            for mistake in _silent_mistakes(DefaultFormulaParser().get_ast(code)):
                raise InputError(mistake)
            parsed = cast(Any, formulaic.Formula)(code, _ordering="none")
    except InputError as error:
        raise InputError(_spelt(str(error), names)) from None
    sides = (getattr(parsed, side, None) for side in ("lhs", "rhs"))
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise InputError("the formula must be 'response ~ terms', with no parts split by |")
    if len(parsed.lhs) != 1:
        raise InputError("the left side must be one response; write arithmetic within I(...)")
    for factor in (factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors):
        called = factor.eval_method.value == "python" and not factor.expr.isidentifier()
        if not (called or re.fullmatch(r"_c\d+_|[1-9]\d*|\d+\.\d+", factor.expr)):
            raise InputError(f"the formula has {_spelt(factor.expr, names)!r}, which is no term")
    left, *right = (tuple(f.expr for f in term.factors) for term in (*parsed.lhs, *parsed.rhs))
    return left, right


def _silent_mistakes(root: Any) -> Iterator[str]:
    """Arithmetic that the algebra of terms would quietly discard, or never finish."""
    nodes = [root]
    for node in nodes:
        nodes += getattr(node, "args", ())
    for node in reversed(nodes):  # inner ones first, before any is expanded
        arguments = getattr(node, "args", ())
        if len(arguments) != 2 or (sign := node.operator.symbol) not in ("**", "*", ":", "-"):
            continue
        first, second = ([str(term) for term in argument.to_terms()] for argument in arguments)
        if not (first and second):
            continue
        if len(first) == 1 and (sign == "**" or (sign != "-" and first == second)):
            written = f"{first[0]}{sign}{second[0]}"
            power = f"{first[0]}**{second[0] if sign == '**' else 2}"
            yield f"in a formula {written} means just {first[0]}; for the power write I({power})"
        elif sign == "**" and second[0].isdecimal():
            if len(first) ** min(int(second[0]), 20) > 10**6:
                yield f"{len(first)} terms to the power {second[0]} make too many interactions"
        elif sign == "-" and second != ["1"] and not _overlap(first, second):
            yield (
                f"the formula removes {second[0]}, which is not among its terms; "
                "for a difference write I(a - b)"
            )


def _overlap(first: list[str], second: list[str]) -> bool:
    factors = {frozenset(term.split(":")) for term in first}
    return any(frozenset(term.split(":")) in factors for term in second)


@dataclass(frozen=True)
class Weights:
    """A column, or an aliased expression in the columns."""

    text: str
    code: str
    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, header: Sequence[str]) -> "Weights":
        if text and matches(text, header):
            return cls(text, alias(0), (text,))
        names: list[str] = []
        return cls(text, aliased(text.strip(), names), tuple(names))

    def __call__(self, columns: Sequence[Any]) -> Any:
        scope = FUNCTIONS | {alias(index): column for index, column in enumerate(columns)}
        with blamed_on(f"the weights {self.text!r} cannot be computed"), np.errstate(all="ignore"):
            values = eval(self.code, {"__builtins__": {}}, scope | {"I": lambda x: x})
            return np.asarray(values, dtype=float)
