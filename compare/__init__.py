"""The verdict: do draws, a model or a derivation agree with the exact answer, and if not, why?"""

from . import plots
from .checking import check, check_model
from .document import as_markdown
from .fit import Fit
from .folder import read_record, write_folder
from .mistakes import Mistake
from .report import Report
from .retesting import assert_agrees, verify

__all__ = [
    "Fit",
    "Mistake",
    "Report",
    "as_markdown",
    "assert_agrees",
    "check",
    "check_model",
    "plots",
    "read_record",
    "verify",
    "write_folder",
]
