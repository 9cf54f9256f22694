"""The exact answer, in NumPy and SciPy. It knows nothing of PyMC."""

from .adequacy import adequacy
from .discrete import Categorical, categorical
from .distribution import Gaussian
from .empirical import empirical_bayes
from .exact import Posterior, posterior
from .leave_one_out import loo

__all__ = [
    "Categorical",
    "Gaussian",
    "Posterior",
    "adequacy",
    "categorical",
    "empirical_bayes",
    "loo",
    "posterior",
]
