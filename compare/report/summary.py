"""Monte Carlo errors, ESS and R-hat, of many quantities at once.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-
normalization, folding, and localization". A test holds the figures equal to ArviZ's. Its own
functions take three times as long, and importing them takes longer than a whole verdict.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...problem.checks import Array
from ..evidence.autocorrelation import autocorrelations, in_halves
from ..evidence.draw_test import LEAST_DRAWS

DIAGNOSTICS = ("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat")

_BLOCK = 100_000  # draws in a working array, which then stays in the processor's cache


def of_chains(values: Array, *, tails: bool = True) -> dict[str, Array]:
    """The `DIAGNOSTICS` of `values` (chain, draw, quantity); NaN for what is short or constant.

    Without `tails` their ESS is NaN too, which saves about a quarter of the time.
    """
    *first, r_hat = _in_blocks(values, _diagnostics, len(DIAGNOSTICS) - 1)
    tail = tail_ess(values) if tails else np.full_like(r_hat, np.nan)
    return dict(zip(DIAGNOSTICS, [*first, tail, r_hat], strict=True))


def tail_ess(values: Array) -> Array:
    """The lesser ESS of the 5% and the 95% quantile, for each quantity of `values`."""
    return _in_blocks(values, _tail_ess, 1)[0]


@np.errstate(all="ignore")
def _in_blocks(values: Array, measure: Callable[[Array], ArrayLike], rows: int) -> Array:
    """So many `rows` of figures, which `measure` gives of draws (quantity, chain, draw)."""
    chains, length, count = values.shape
    found = np.full((rows, count), np.nan)
    if length >= LEAST_DRAWS:
        size = 1 + _BLOCK // (chains * length)
        for start in range(0, count, size):
            block = np.moveaxis(values[..., start : start + size], -1, 0).copy()
            varies = np.ptp(block, axis=(1, 2)) > 0
            if varies.any():
                found[:, start + np.flatnonzero(varies)] = measure(block[varies])
    return found


@np.errstate(all="ignore")
def of_independent(values: Array, effective: float) -> dict[str, Array]:
    """The same for an approximation's draws, of which so many are `effective`: errors alone."""
    found = {name: np.full(values.shape[-1], np.nan) for name in DIAGNOSTICS}
    if values.size:
        squares = (values - values.mean(axis=(0, 1))) ** 2
        sd = np.sqrt(squares.mean(axis=(0, 1)))
        found["mcse_mean"] = sd / np.sqrt(effective)
        found["mcse_sd"] = (squares / sd).std(axis=(0, 1)) / (2 * np.sqrt(effective))
    return found


def _diagnostics(draws: Array) -> list[Array]:
    """All but the tails' ESS, of `draws` (quantity, chain, draw) of which none is constant."""
    count, chains, _ = draws.shape
    flat = draws.reshape(count, -1)
    z = draws - flat.mean(axis=1)[:, None, None]
    unit = np.abs(z).max(axis=(1, 2))  # so that fourth powers neither overflow nor vanish
    z /= unit[:, None, None]
    squares = z * z
    variance = squares.mean(axis=(1, 2))
    halves = in_halves(draws)
    scores = _normal_scores(halves)
    r_hat = np.full(count, np.nan)
    if chains > 1:
        middle = np.median(halves.reshape(count, -1), axis=1)
        folded = _normal_scores(np.abs(halves - middle[:, None, None]))
        r_hat = np.fmax(_r_hat(scores), _r_hat(folded))
    return [
        unit * np.sqrt(variance * flat.shape[1] / (flat.shape[1] - 1) / _ess(z)),
        unit * np.sqrt(squares.var(axis=(1, 2)) / _ess(squares) / (4 * variance)),
        _ess(scores.reshape(count, chains, -1)),
        r_hat,
    ]


def _tail_ess(draws: Array) -> Array:
    ordered = np.sort(draws.reshape(len(draws), -1), axis=1)  # quicker than `quantile` alone
    edges = np.quantile(ordered, [0.05, 0.95], axis=1)[..., None, None]
    return np.minimum(*(_ess((draws <= edge).astype(np.float32)) for edge in edges))


@lru_cache(maxsize=2)
def _score_of_rank(n: int) -> Array:
    """Blom's normal score of the ranks 1, 1.5, 2, ..., n."""
    return special.ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))


def _normal_scores(draws: Array) -> Array:
    """Each draw as the normal score of its rank among its quantity's. Ties share a mean rank."""
    flat = draws.reshape(len(draws), -1)
    scores, n = np.empty_like(flat), flat.shape[1]
    for row, order, into in zip(flat, flat.argsort(axis=1), scores, strict=True):
        ordered = row[order]
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        into[order] = _score_of_rank(n)[starts[:-1] + starts[1:] - 1].repeat(np.diff(starts))
    return scores.reshape(draws.shape)


def _r_hat(halves: Array) -> Array:
    n = halves.shape[-1]
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt(between / halves.var(axis=2, ddof=1).mean(axis=1) + (n - 1) / n)


def _ess(draws: Array) -> Array:
    """By Geyer's initial monotone sequence: pairs of lags are summed while they are positive."""
    count, chains, length = draws.shape
    n, rho = chains * (length // 2 * 2), autocorrelations(draws)[:, : (length // 2 - 1) // 2 * 2]
    pairs, each = rho[:, ::2] + rho[:, 1::2], np.arange(count)
    stop = np.where((pairs <= 0).any(axis=1), (pairs <= 0).argmax(axis=1), pairs.shape[1] - 1)
    before = np.arange(pairs.shape[1]) < stop[:, None]
    summed = (np.minimum.accumulate(pairs, axis=1) * before).sum(axis=1)
    # The even lag of the pair that stopped the sum steadies the estimate for antithetic chains.
    last = np.where(pairs[each, stop] < 0, rho[each, 2 * stop].clip(0), rho[each, 2 * stop])
    tau = np.maximum(2 * summed - 1 + last, 1 / np.log10(n))
    return np.where(np.ptp(draws, axis=(1, 2)) > 0, n / tau, n)
