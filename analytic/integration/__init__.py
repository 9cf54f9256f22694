"""The law of several unknowns θ, by numerical integration that estimates its own error.

`integrating` runs the steps: find the modes (`peaks`), follow the tails (`survey`), refine two
rules until they agree (`lattice`, or `importance` with its `proposal` and `sobol`), and keep few
nodes (`watching`, `thinning`). A dear density is replaced by a `stand_in` first. The result is in
`law`, and docs/theory.md explains the method.

A rule is a set of points, its nodes, with a weight for each. A height is a log density. A score
is a value sent through its own CDF and then Φ⁻¹, so that it is N(0, 1).
"""

from .integrand import Integrand
from .integrating import integrate

__all__ = ["Integrand", "integrate"]
