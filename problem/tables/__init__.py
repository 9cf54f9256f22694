"""Users' tables and formulas, turned into rows of X and y.

A table (`frames`, `text`, `sheets`) gives its rows in pieces, each a pandas frame. `reading` cleans
a piece, `encoding` has formulaic turn it into X and y, and `loading` runs the passes.
"""

from .design import Design
from .loading import load
from .whole import Cells, read_cells

__all__ = ["Cells", "Design", "load", "read_cells"]
