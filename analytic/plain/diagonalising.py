"""From the data's factor and the prior to a basis in which both precisions are diagonal.

This is the cosine-sine decomposition. docs/theory.md works it through, with its sources.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...problem import Known, Regression
from ...problem.checks import EPS, Array
from ...problem.factor import blas, lapack
from ...problem.priors import Centring
from ..mixture import LOG_2PI
from .diagonal import Diagonal
from .solving import Solution, System, carefully, directly


class _Rotation(NamedTuple):
    """The orthogonal `turn` of a solution's basis, and `Diagonal`'s fields in the new basis."""

    turn: Array
    c: Array
    s: Array
    conflict: Array
    unexplained: float


def has_fixed_mean(problem: Regression) -> bool:
    """Whether E(w | σ, y) is the same for every σ that can occur."""
    prior = problem.term_prior
    return len(prior.root) == 0 or prior.scaled or isinstance(problem.noise, Known)


def diagonalise(problem: Regression, sigma0: float) -> Diagonal:
    """p(w | σ, y) for every σ, from the least-squares problem at σ = σ₀."""
    system = System.of(problem, sigma0)
    solution = directly(system)
    if has_fixed_mean(problem):
        result = _unrotated(problem, sigma0, solution or carefully(system)[0])
    else:
        rotation = solution and _by_eigenvalues(system, solution)
        if not (solution and rotation):
            solution, Q, residual = carefully(system)
            rotation = _by_singular_values(system, solution, Q, residual)
        result = _rotated(_unrotated(problem, sigma0, solution), system, rotation)
    centring = problem.term_prior.centring
    return _uncentred(result, centring) if centring else result


def _unrotated(problem: Regression, sigma0: float, solution: Solution) -> Diagonal:
    """The solution as it stands, which is all that is needed if the mean is fixed."""
    prior, factor = problem.term_prior, problem.factor
    K, held = len(solution.whitener), len(prior.root)
    zeros = np.zeros(K)
    return Diagonal(
        origin=solution.w,
        basis=solution.basis,
        whitener=solution.whitener,
        sigma0=sigma0,
        c=zeros + 1,
        s=zeros,
        conflict=zeros,
        unexplained=solution.misfit if solution.misfit > (2 * EPS * solution.size) ** 2 else 0.0,
        fixed_mean=True,
        log_volume=solution.log_volume,
        log_constant=(factor.log_weights + (K - factor.rows - held) * LOG_2PI) / 2
        + prior.log_det
        + solution.log_volume,
        sigma_power=factor.rows + held * prior.scaled,
    )


def _rotated(given: Diagonal, system: System, rotation: _Rotation) -> Diagonal:
    turn, c, s, conflict, unexplained = rotation
    basis = given.basis @ turn
    # Rounding must not lend the coefficients that have a prior the flat ones' infinite variance.
    basis[system.prior.normal[:, None] & (s == 0)] = 0
    return replace(
        given,
        basis=basis,
        whitener=turn.T @ given.whitener,
        c=c,
        s=s,
        conflict=conflict,
        unexplained=unexplained if system.problem.factor.least_squares[1] else 0.0,
        fixed_mean=False,
    )


def _by_eigenvalues(system: System, solution: Solution) -> _Rotation | None:
    """The rotation from one symmetric eigenproblem, at a fifth of the cost of two SVDs.

    It finds each s² only to within rounding of the largest, and each c² to within rounding of 1.
    None if that leaves some of them too few digits.
    """
    rows, K, flat = system.prior_rows, len(solution.w), system.prior.flat_count
    block = blas.dtrmm(1.0, solution.basis, rows, side=1)  # the prior's rows of Q
    squares, turn, failed = lapack.dsyevd(blas.dsyrk(1.0, block, trans=1), overwrite_a=True)
    seen = min(system.problem.rows, K)  # the directions past these are the prior's alone
    least = 1e-4 if system.is_small else 1e-8  # which leaves twelve digits, or eight
    shared = slice(flat, seen)
    if failed or (np.minimum(squares / squares[-1], 1 - squares)[shared] < least).any():
        return None
    squares[:flat], squares[seen:] = 0, 1
    c, s, conflict = np.sqrt(1 - squares), np.sqrt(squares), np.zeros(K)
    along_prior = (rows @ (system.prior.mean - solution.w)) @ block @ turn
    conflict[shared] = -along_prior[shared] / (c * s)[shared]
    unexplained = solution.misfit - float(conflict @ conflict)
    if system.problem.rows > K and unexplained < 100 * least * solution.misfit:
        return None  # it is a small difference of large numbers
    return _Rotation(turn, c, s, conflict, unexplained)


def _by_singular_values(system: System, solution: Solution, Q: Array, residual: Array) -> _Rotation:
    """The rotation to full accuracy, from the orthogonal factor `Q` of the stacked rows.

    An SVD finds small singular values accurately but not those near one. So the data's block of
    Q resolves the directions that the prior leads, and the prior's block resolves the others.
    """
    problem, K = system.problem, Q.shape[1]
    top = len(problem.factor.root)

    def decompose(block: Array, residual: Array) -> tuple[Array, Array, Array, Array]:
        U, values, Vt = np.linalg.svd(block)
        along, padding = residual @ U, np.zeros(len(Vt) - len(values))
        return np.r_[values, padding], np.r_[along[: len(values)], padding], Vt.T, along[K:]

    c, along_data, turn, outside = decompose(Q[:top], residual[:top])
    led = int((c > np.sqrt(0.5)).sum())  # by the data
    s_led, along_prior, second_turn, _ = decompose(Q[top:] @ turn[:, :led], residual[top:])
    turn[:, :led] = turn[:, :led] @ second_turn
    flat = slice(led - system.prior.flat_count, led)
    s_led[flat] = along_prior[flat] = 0
    c[problem.rows :] = along_data[problem.rows :] = 0
    c[:led] = np.sqrt(1 - s_led**2)
    s = np.r_[s_led, np.sqrt(1 - c[led:] ** 2)]
    conflict = np.r_[-along_prior / c[:led], along_data[led:] / s[led:]]
    unexplained = float(outside @ outside)
    if conflict @ conflict < unexplained:  # the misfit, which may have been refined, is then better
        unexplained = solution.misfit - float(conflict @ conflict)
    return _Rotation(turn, c, s, conflict, unexplained)


def _uncentred(given: Diagonal, centring: Centring) -> Diagonal:
    """From the variables that a centred prior is stated for, back to w. No volume changes."""
    intercept, means = centring
    origin, basis = given.origin.copy(), given.basis.copy()
    origin[intercept] -= means @ origin
    basis[intercept] -= means @ basis
    whitener = given.whitener + np.outer(given.whitener[:, intercept], means)
    return replace(given, origin=origin, basis=basis, whitener=whitener)
