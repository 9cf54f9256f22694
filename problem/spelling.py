"""Priors read from text that is spelled as in Python. The text is parsed, never evaluated."""

import ast
import math
import warnings
from typing import Any

from .checks import InputError
from .noise import (
    Exponential,
    Flat,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Jeffreys,
    Known,
)
from .priors import Normal

_EXAMPLES = {
    Normal: "Normal(0, sd=10)",
    Flat: "Flat()",
    Known: "Known(variance=8)",
    Jeffreys: "Jeffreys()",
    InverseGamma: "InverseGamma(shape=2, scale=4)",
    HalfNormal: "HalfNormal(1)",
    HalfCauchy: "HalfCauchy(2.5)",
    HalfStudentT: "HalfStudentT(3, 2.5)",
    Exponential: "Exponential(rate=2)",
}


def parse_prior(text: str) -> Any:
    return _parse(text, "prior", [Normal, Flat])


def parse_noise(text: str) -> Any:
    return _parse(text, "noise", [kind for kind in _EXAMPLES if kind is not Normal])


def _parse(text: str, role: str, kinds: list[type]) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        node = None
    call = node if isinstance(node, ast.Call) else ast.Call(node or ast.Name(""), [], [])
    kind = {k.__name__.lower(): k for k in kinds}.get(getattr(call.func, "id", "").lower())
    if kind is None:
        choices = ", ".join(_EXAMPLES[kind] for kind in kinds)
        raise InputError(f"cannot read the {role} {text!r}; write one like these: {choices}")
    try:
        keywords = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
        if len(keywords) < len(call.keywords):
            raise InputError(f"the {role} {text!r} gives an argument twice; keep one")
        return kind(*map(_value, call.args), **keywords)
    except (TypeError, OverflowError):
        raise InputError(
            f"cannot read the {role} {text!r}; write it like {_EXAMPLES[kind]}, with plain numbers"
        ) from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=bool() | int() | float() as value):
            return value
        case ast.Name(id="inf") | ast.Attribute(attr="inf"):
            return math.inf
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return -_value(node.operand) if isinstance(sign, ast.USub) else +_value(node.operand)
        case ast.List() | ast.Tuple():
            return [_value(item) for item in node.elts]
        case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
            pairs = zip(node.keys, node.values, strict=True)
            return {getattr(key, "value", None): _value(value) for key, value in pairs}
    raise TypeError
