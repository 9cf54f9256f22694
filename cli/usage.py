"""Which options go together. One whose silent loss would change the answer is an error."""

from argparse import Namespace
from typing import Any

from ..problem import InputError

NAMES = ("coefficients", "sigma", "variance", "precision")
_TABLE = ("formula", "prior", "noise", "group_sd", "correlation", "weights", "na")


def given(arguments: Namespace, *options: str) -> dict[str, Any]:
    """Those of the `options` that the user gave, with their values."""
    values = {option: getattr(arguments, option, None) for option in options}
    return {option: value for option, value in values.items() if value is not None}


def _refuse(arguments: Namespace, options: tuple[str, ...], why: str) -> None:
    if found := list(given(arguments, *options)):
        raise InputError(f"--{found[0].replace('_', '-')} {why}")


def require_sense(arguments: Namespace) -> None:
    """Refuse at once, before anything is read."""
    if arguments.command == "study":
        return _of_study(arguments)
    if arguments.data is not None:
        _of_table(arguments)
    elif arguments.model is not None:
        _refuse(
            arguments,
            (*_TABLE, "empirical_bayes", "at", "loo", "answers"),
            "is for DATA with a formula; --model alone is read as it is",
        )
    else:
        raise InputError("give DATA and --formula, or --model FILE.py:NAME")
    if arguments.command == "compare":
        _of_compare(arguments)


def _of_study(arguments: Namespace) -> None:
    if arguments.name is None:
        _refuse(arguments, ("answers",), "needs the name of a study, as in `conjugacy study q2`")
    if arguments.answers is not None:
        _refuse(arguments, ("data", "alpha_is"), "plays no part in marking --answers")


def _of_table(arguments: Namespace) -> None:
    if arguments.command == "fit":
        _refuse(arguments, ("model",), "takes the place of DATA and --formula; give one of the two")
    if arguments.formula is None:
        raise InputError("DATA needs a --formula, such as 'y ~ x'")
    if arguments.empirical_bayes:
        _refuse(arguments, ("prior",), "must be left out, as --empirical-bayes learns the prior")
    if len(arguments.formula) > 1:
        if arguments.command == "compare":
            raise InputError("compare takes one --formula; to rank several, use `conjugacy fit`")
        _refuse(arguments, ("at", "empirical_bayes"), "is for one --formula, and not for a ranking")
        if len(set(arguments.formula)) < len(arguments.formula):
            raise InputError("one --formula is given twice; keep one")


def _of_compare(arguments: Namespace) -> None:
    # With no DATA the model is the problem, and not what is checked against it.
    options = ("draws",) if arguments.data is None else ("draws", "model", "answers")
    checked = list(given(arguments, *options))
    if len(checked) > 1:
        message = f"--{checked[0]} and --{checked[1]} are separate checks, so give one at a time"
        if checked[1] == "model":
            message += "; or leave out DATA and --formula, to judge draws of that model"
        raise InputError(message)
    if checked == ["answers"]:
        _refuse(arguments, NAMES, "plays no part in marking --answers")
    if not checked:
        more = "--draws" if arguments.data is None else "--draws or --model"
        _refuse(arguments, NAMES, f"names a variable of yours; add {more}")
