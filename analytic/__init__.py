"""The exact answer, in NumPy and SciPy. It knows nothing of PyMC."""

from typing import TYPE_CHECKING

from .adequacy import adequacy
from .answer import Answer
from .discrete import Categorical, categorical
from .empirical import empirical_bayes
from .exact import posterior
from .gaussian import Gaussian
from .leave_one_out import loo
from .regression import Posterior

if TYPE_CHECKING:
    from .read import ModelPosterior

__all__ = [
    "Answer",
    "Categorical",
    "Gaussian",
    "ModelPosterior",
    "Posterior",
    "adequacy",
    "categorical",
    "empirical_bayes",
    "loo",
    "posterior",
]


def __getattr__(name: str) -> object:
    """`ModelPosterior` loads on first use, since a regression needs none of its machinery."""
    if name != "ModelPosterior":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .read import ModelPosterior

    return ModelPosterior
