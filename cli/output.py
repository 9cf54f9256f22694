"""Results go to standard output, and notes to standard error."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ..analytic.text import encodable, printable
from ..compare.report.folder import as_json


class Result(Protocol):
    def record(self) -> Mapping[str, object]: ...

    def save(self, folder: str | Path) -> Path: ...


def note(text: str, kind: str = "note") -> None:
    lines = "\n".join(map(printable, text.splitlines()))
    print(encodable(f"conjugacy: {kind}: {lines}"), file=sys.stderr)


def deliver(result: Result, folder: str | Path | None, json: bool = False) -> None:
    """Nothing is printed unless all of it could be saved."""
    text = as_json(result.record()) if json else f"{result}\n"
    if folder is not None:
        note(f"wrote {result.save(folder)}")
    sys.stdout.write(text)
