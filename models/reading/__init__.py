"""A user's PyMC or Bambi model, read as it is.

`origin` finds the `pm.Model`, and `coordinates` its log density. `tracing` turns PyTensor's graph
of that into `nodes`, which are NumPy calls on many points at once: `operations`, `elementwise` and
`arrays` hold them. Nothing is compiled, and `confirming` compares the result with PyMC's own.
`splitting` proves which variables are Gaussian given the rest, `describing` and `wording` say what
they are, `reducing` lets a few rows stand for many, and `reader` puts it all in a `ModelProblem`.
"""

import sys

from ...problem.model import ModelProblem
from ..interrupts import held_back


def is_model(value: object) -> bool:
    """Whether `value` is a `pm.Model` or a Bambi model.

    Neither library is imported to ask: if there is one of its models, it is loaded already.
    """
    libraries = (sys.modules.get(name) for name in ("pymc", "bambi"))
    return any(library and isinstance(value, library.Model) for library in libraries)


def read(model: object) -> ModelProblem:
    """The problem that `model`, a `pm.Model` or a Bambi model, states. The model is not changed.

    Raises InputError if it has discrete unknowns or a random density, or if more than twelve of
    its unknowns are not Gaussian given the rest.
    """
    with held_back():
        from .reader import read_model
    return read_model(model)
