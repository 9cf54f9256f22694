"""What is asked: the data, the prior and the noise."""

from .checks import InputError
from .choice import Choice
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
from .regression import Regression

__all__ = [
    "Choice",
    "Exponential",
    "Flat",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InputError",
    "InverseGamma",
    "Jeffreys",
    "Known",
    "Normal",
    "Regression",
]
