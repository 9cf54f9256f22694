"""The `conjugacy` command. It holds no statistics of its own."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import cache

from . import startup
from .arguments import parser
from .status import BAD_INPUT, BROKEN, INTERRUPTED, PIPE_CLOSED


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = parser().parse_args(argv)
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        print("conjugacy: interrupted", file=sys.stderr)
        return INTERRUPTED


def _dispatch(arguments: Namespace) -> int:
    """The heavy imports are here, so that Ctrl-C during them ends cleanly too."""
    from ..problem import InputError
    from .output import note
    from .usage import require_sense

    if arguments.command == "study":
        from .study import study as command
    elif arguments.command == "fit":
        from .commands import fit as command
    else:
        from .commands import compare as command

    note_once = cache(note)
    try:
        require_sense(arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # meant for programmers
            warnings.showwarning = lambda message, *_, **__: note_once(str(message))
            return command(arguments)
    except InputError as error:
        note(str(error), "error")
    except MemoryError:
        note("this machine ran out of memory; use fewer columns, draws or new points", "error")
    return BAD_INPUT


def run() -> None:
    """The process's entry point, which may do what a library must not."""
    startup.shorten()
    os.environ["MPLBACKEND"] = "Agg"
    # Arrow's own allocator reserves 1 GB at its first use, which counts against `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os._exit(PIPE_CLOSED)
    except Exception:  # Python's own status, 1, would read as "disagree"
        sys.excepthook(*sys.exc_info())  # type: ignore[arg-type]
        status = BROKEN
    sys.exit(status)
