"""Q(θ) as Σ c_j(θ)·Q_j, for a few fixed matrices Q_j. Most models have such a span.

Q at some θs gives the Q_j. At any other θ, Q·v for a random probe v then gives the c_j by least
squares, and what is left over shows whether the span holds there.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...problem.checks import MOST_NUMBERS, Array
from .precision import ROUNDING, Precision, Quadratic

_SAMPLES = (8, 16, 40)  # enough for spans of 5, 13 and 37; three correlated effects need about 26
_CHECKS = 3  # of those samples, which test the span that the others give
_MOST_PROBES = 2  # in a balanced design, the Q_j's responses to a single one depend on each other
_MOST_ERROR = 1e-10  # a span that is less exact would need its every result refined


@dataclass(frozen=True, eq=False)
class Span:
    """`matrices` are the Q_j, flattened, and `responses` are the Q_j·`probes` over `scale`.

    `scale` is the root of Q's diagonal at an ordinary θ. In those units, an entry of Q is off by
    at most `error` times the largest entry.
    """

    precision: Precision
    scale: Array
    probes: Array
    matrices: Array
    responses: Array
    fit: Array
    error: float

    @classmethod
    def around(cls, precision: Precision, centre: Array) -> "Span | None":
        """The span of Q near the θ `centre`, if it has one that holds at fresh θs."""
        arrow, rng = precision.arrow, np.random.default_rng(0)
        scale = np.sqrt(precision.at(centre[None]).matrix[0][arrow.diagonal])
        units = np.sqrt(arrow.identity[0] @ scale**2 / arrow.identity[0].sum(axis=1))
        units, size = np.outer(np.r_[units, np.ones(_MOST_PROBES)], scale).ravel(), len(scale)
        shape, entries = (1, _MOST_PROBES, size), math.prod(arrow.shape)
        probes = rng.choice([-1, 1], shape) * rng.uniform(1, 2, shape) / scale

        def sampled(count: int) -> Array:
            """At `count` θs: Q and then Q·probes, in their units and with a largest entry of 1."""
            theta = centre + rng.uniform(-1, 1, (count, len(centre)))
            quadratic = precision.at(theta)
            parts = quadratic.matrix, precision.times(probes, theta)[1]
            rows = np.concatenate(parts, axis=1).reshape(count, -1) / units
            rows = rows[np.isfinite(rows).all(axis=1) & ~quadratic.strays]
            return rows / np.abs(rows).max(axis=1, keepdims=True)

        samples = np.empty((0, len(units)))
        for count in (count for count in _SAMPLES if count * len(units) <= MOST_NUMBERS):
            samples = np.r_[samples, sampled(count - len(samples))]
            if len(samples) <= _CHECKS:
                break
            basis, fresh = _basis(samples[_CHECKS:]), samples[:_CHECKS]
            for used in range(1, _MOST_PROBES + 1):
                own = slice(entries, entries + used * size)
                fit = np.linalg.pinv(basis[:, own])
                error = float(np.abs(fresh[:, own] @ fit @ basis - fresh).max())
                if error < _MOST_ERROR and 2 * len(basis) <= size:
                    matrices, error = (basis * units)[:, :entries], max(10 * error, ROUNDING)
                    return cls(
                        precision, scale, probes[:, :used], matrices, basis[:, own], fit, error
                    )
        return None

    def at(self, theta: Array) -> Quadratic:
        """By two or three gradients, and by `Precision.at` wherever the span does not hold."""
        arrow = self.precision.arrow
        gradient, response = self.precision.times(self.probes, theta)
        response = (response / self.scale).reshape(len(theta), -1)
        amounts = response @ self.fit
        matrix = (amounts @ self.matrices).reshape(len(theta), *arrow.shape)
        doubt = self.error * np.abs(response).max(axis=1, keepdims=True)
        missed = (np.abs(amounts @ self.responses - response) > doubt).any(axis=1)
        doubt = doubt * self.scale**2
        # A diagonal entry that is lost in the doubt cannot even start a refinement.
        missed |= (matrix[:, *arrow.diagonal] < 1000 * doubt).any(axis=1)
        strays = np.zeros(len(theta), bool)
        if missed.any():
            _, matrix[missed], doubt[missed], strays[missed] = self.precision.at(theta[missed])
        return Quadratic(gradient, matrix, doubt, strays)


def _basis(rows: Array) -> Array:
    """Orthonormal rows that span these, but for rounding."""
    left, sizes, _ = np.linalg.svd(np.linalg.qr(rows.T, mode="r").T, full_matrices=False)
    held = sizes > ROUNDING * sizes[0]
    return (left[:, held] / sizes[held]).T @ rows
