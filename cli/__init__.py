"""The `conjugacy` command. It holds no statistics of its own."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec
from typing import Any

from .arguments import parser

BAD_INPUT, INTERRUPTED, BROKEN = 2, 130, 70


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = parser().parse_args(argv)
    try:
        from ..problem import InputError
        from . import commands

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)  # meant for programmers
                warnings.showwarning = lambda message, *_, **__: commands.note(str(message))
                return getattr(commands, arguments.command)(arguments)
        except InputError as error:
            commands.note(str(error), "error")
            return BAD_INPUT
    except KeyboardInterrupt:
        print("conjugacy: interrupted", file=sys.stderr)
        return INTERRUPTED


def _defer(name: str) -> None:
    """Load a module when one of its names is first used, not when it is imported."""
    spec: Any = find_spec(name)
    if spec is None or name in sys.modules:
        return
    module: Any = sys.modules.setdefault(name, module_from_spec(spec))

    def load(attribute: str) -> Any:
        del module.__getattr__
        spec.loader.exec_module(module)
        return getattr(module, attribute)

    module.__getattr__ = load


def run() -> None:
    """The process's entry point, which may do what a library must not.

    Most of a short run is imports, and the garbage collector would spend a third as long again
    going over them, both as they load and at exit.
    """
    gc.set_threshold(3_000_000)
    _defer("arviz")  # nutpie imports it, and with it all of Matplotlib, but may never use it
    os.environ["MPLBACKEND"] = "Agg"
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os._exit(141)
    except Exception:  # Python's own status, 1, would read as "disagree"
        sys.excepthook(*sys.exc_info())  # type: ignore[arg-type]
        status = BROKEN
    gc.freeze()
    sys.exit(status)
