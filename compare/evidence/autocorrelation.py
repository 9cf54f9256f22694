"""Autocorrelation times of many series at once."""

import numpy as np
from scipy import fft

from ...problem.checks import Array

_CONSTANT = 1e-12  # a series that varies by less than this share of its size varies by rounding
_LEAST_TAU = 0.1  # an estimate below this, from chains that swing to and fro, is noise


def in_halves(series: Array) -> Array:
    """Each chain as two, so that a drift shows as a gap between them. An odd middle draw goes."""
    count, chains, length = series.shape
    even = np.delete(series, length // 2, axis=2) if length % 2 else series
    return even.reshape(count, 2 * chains, length // 2)


def autocorrelations(series: Array) -> Array:
    """The autocorrelation at each lag of each of `series` (feature, chain, draw).

    Chains are split in two, and differences between the halves count as autocorrelation (Vehtari
    and others, 2021). A constant series has 1 at every lag.
    """
    halves = in_halves(series)
    half, means = halves.shape[-1], halves.mean(axis=-1, keepdims=True)
    centred = halves - means
    size = np.abs(centred).max(axis=(1, 2), keepdims=True) + np.ptp(means, axis=1, keepdims=True)
    constant = size.ravel() <= _CONSTANT * np.abs(means).max(axis=(1, 2))
    size[constant] = np.inf
    # In units of `size` float32 has digits to spare, and halves the time of the transforms.
    length = fft.next_fast_len(2 * half, real=True)
    spectrum = np.asarray(fft.rfft((centred / size).astype(np.float32), length), np.complex64)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.asarray(fft.irfft(power, length), dtype=float)[:, :half] / half
    between = (means / size).var(axis=1, ddof=1)
    total = np.where(constant[:, None], 1, covariance[:, :1] + between)
    rho = (covariance + between) / total
    rho[:, 1:] -= covariance[:, :1] / (half - 1) / total
    rho[constant] = 1
    return rho


def autocorrelation_time(series: Array) -> tuple[Array, Array]:
    """τ for each of `series` (feature, chain, draw), and the degrees of freedom of that estimate.

    The mean of n draws has the variance of n/τ independent ones. Lags are summed in pairs, for as
    long as those stay positive and fall (Geyer's initial monotone sequence).
    """
    rho, n = autocorrelations(series), series.shape[1] * series.shape[2]
    even = rho.shape[1] // 2 * 2
    pairs = np.minimum.accumulate(rho[:, :even:2] + rho[:, 1:even:2], axis=1)
    tau = np.where((rho == 1).all(axis=1), n, 2 * pairs.clip(0).sum(axis=1) - 1)
    return tau.clip(_LEAST_TAU, n), n / (4 * (pairs > 0).sum(axis=1) + 1)
