"""The verdict: do draws, a model or a derivation agree with the exact answer, and if not, why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from ..analytic.text import encodable
from .diagnosis.mistake import Mistake
from .ranking import rank
from .report.document import as_markdown
from .report.fit import Fit
from .report.folder import read_record, write_folder
from .report.marks import Marks

if TYPE_CHECKING:
    from . import plots
    from .checking import check
    from .marking import mark
    from .model_check import check_model
    from .report.report import Report
    from .verifying import assert_agrees, verify

__all__ = [
    "Fit",
    "Marks",
    "Mistake",
    "Report",
    "as_markdown",
    "assert_agrees",
    "check",
    "check_model",
    "encodable",
    "mark",
    "plots",
    "rank",
    "read_record",
    "verify",
    "write_folder",
]

# All that judges loads on first use, since a `Fit` needs none of it. Each name has its module.
_ON_FIRST_USE = {
    "Report": ".report.report",
    "assert_agrees": ".verifying",
    "check": ".checking",
    "check_model": ".model_check",
    "mark": ".marking",
    "verify": ".verifying",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module(".plots", __name__)
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
