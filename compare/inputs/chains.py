"""Layouts in which right draws would fail a test that takes them for independent chains."""

import math
from itertools import combinations

import numpy as np

from ...problem import InputError
from ...problem.checks import Array

_CHAINS, _DRAWS, _QUANTITIES = 16, 4096, 8  # that are looked at; more would only cost time

_SURE = 7.0  # standard errors: chance reaches that under once in 10¹¹ tries
_LEAST_SHARED = 20  # fewer shared moves could be chance in chains that seldom move
_PLAIN = 0.3  # an autocorrelation this far above all at shorter lags is no sampler's own
_MOST_INTERLEAVED = 512  # walkers of an ensemble


def require_independent(values: Array) -> None:
    """Refuse `values` (chain, draw, quantity) if the first axis is not independent chains."""
    values = values[..., :: math.ceil(values.shape[-1] / _QUANTITIES) or 1]
    if not values.size:
        return
    if _steps_first(values):
        chains, draws = values.shape[:2]
        raise InputError(
            f"read as {chains} chains of {draws} draws, each chain follows on from the one before. "
            "The first axis seems to be the steps, as in emcee; swap the first two axes, with "
            "draws.swapaxes(0, 1)"
        )
    if pair := _copies(values):
        raise InputError(
            f"chains {pair[0]} and {pair[1]} are the same chain, or merge into one, counting from "
            "0; give each file once, and each chain its own seed"
        )
    if pair := _in_step(values[:_CHAINS, -_DRAWS:]):
        raise InputError(
            f"chains {pair[0]} and {pair[1]} move in step, counting from 0, as chains do that "
            "share a seed; give each chain its own seed"
        )
    if len(values) == 1 and (count := _interleaved(values[0, -4 * _DRAWS :])):
        raise InputError(
            f"the draws seem to be {count} chains that take turns, as in emcee's flat chain; "
            "give them with the axes (chain, draw, ...), or with a `chain` column"
        )


def _sides(values: Array) -> Array:
    """−1 below each quantity's median and 1 above, so that heavy tails do not count."""
    sides = np.sign(values - np.median(values, axis=tuple(range(values.ndim - 1))))
    return sides - sides.mean(axis=tuple(range(values.ndim - 1)))


def _steps_first(values: Array) -> bool:
    """Whether neighbouring chains are more alike than distant chains or neighbouring draws."""
    if len(values) <= _CHAINS or values.shape[1] < 2:
        return False
    sides = _sides(values[:_DRAWS, :_DRAWS])
    next_chain = (sides[1:] * sides[:-1]).mean()
    far_chain = (sides * np.roll(sides, len(sides) // 2, axis=0)).mean()
    next_draw = (sides[:, 1:] * sides[:, :-1]).mean()
    # Chains that mix slowly are worth little more than one draw each.
    worth = len(sides) if next_draw > _PLAIN else sides[..., 0].size
    return bool(next_chain > max(2 * far_chain, next_draw, 0) + _SURE / math.sqrt(worth))


def _copies(values: Array) -> tuple[int, int] | None:
    """Two chains whose second halves move, and are equal."""
    seen: dict[bytes, int] = {}
    for index, chain in enumerate(values[:, values.shape[1] // 2 :]):
        moves = (chain[1:] != chain[:-1]).any(axis=-1).sum()
        if moves >= _LEAST_SHARED and seen.setdefault(chain.tobytes(), index) != index:
            return seen[chain.tobytes()], index
    return None


def _in_step(values: Array) -> tuple[int, int] | None:
    """Two chains that step in the same direction far more often than if one is shifted in time."""
    if values.shape[1] <= _LEAST_SHARED:
        return None
    steps = np.sign(np.diff(values, axis=1))
    spectra = np.fft.rfft(steps - steps.mean(axis=1, keepdims=True), axis=1)
    for first, second in combinations(range(len(values)), 2):
        cross = (spectra[first] * spectra[second].conj()).mean(axis=-1)
        shared = np.fft.irfft(cross, steps.shape[1])
        if shared[0] > max(_SURE * shared[2:-1].std(), _LEAST_SHARED):
            return first, second
    return None


def _interleaved(chain: Array) -> int | None:
    """The lag at which one chain is plainly more like itself than at any shorter lag."""
    length = len(chain)
    power = (np.abs(np.fft.rfft(_sides(chain), 2 * length, axis=0)) ** 2).sum(axis=-1)
    covariance = np.fft.irfft(power)[: min(length // _LEAST_SHARED, _MOST_INTERLEAVED) + 1]
    shorter = np.maximum.accumulate(np.abs(covariance[1:-1]))
    margin = max(_PLAIN, _SURE / math.sqrt(length)) * covariance[0]
    lags = 2 + np.flatnonzero(covariance[2:] > shorter + margin)
    return int(lags[0]) if len(lags) else None
