"""Users' tables and formulas, turned into rows of X and y."""

from .design import Design
from .loading import load
from .points import parse_points

__all__ = ["Design", "load", "parse_points"]
