"""Simulated designs and responses that behave like a language model's features and fMRI."""

import numpy as np
from scipy.signal import lfilter

from brainalign.arrays import Array

DELAYS = 4
RESPONSE = np.array([0, 0.5, 1, 0.7, 0.2], np.float32)


def autocorrelated(rng: np.random.Generator, rows: int, columns: int, memory: float) -> Array:
    """Columns of unit variance, whose neighbouring rows correlate by `memory`."""
    noise = rng.standard_normal((rows, columns), np.float32)
    noise[1:] *= np.float32((1 - memory**2) ** 0.5)
    for row in range(1, rows):
        noise[row] += np.float32(memory) * noise[row - 1]
    return noise


def word_features(rng: np.random.Generator, rows: int, dimensions: int) -> Array:
    """Rotated components whose variances fall off as one over their rank."""
    spectrum = np.arange(1, dimensions + 1, dtype=np.float32) ** -0.5
    rotation = np.linalg.qr(rng.standard_normal((dimensions, dimensions)))[0].astype(np.float32)
    features = (autocorrelated(rng, rows, dimensions, 0.3) * spectrum) @ rotation
    return features / features.std(axis=0)


def delayed(features: Array) -> Array:
    return np.hstack([np.roll(features, delay, axis=0) for delay in range(1, DELAYS + 1)])


def responses(rng: np.random.Generator, bands: list[Array], targets: int) -> Array:
    """Each target mixes the bands in its own proportions. Many are nearly all noise."""
    rows = len(bands[0])
    y = autocorrelated(rng, rows, targets, 0.4)
    for start in range(0, targets, 4096):
        block = y[:, start : start + 4096]
        strength = 0.6 * rng.random(block.shape[1]) ** 2
        shares = rng.dirichlet([0.5] * len(bands), block.shape[1]).T
        for features, share in zip(bands, shares, strict=True):
            signal = features @ rng.standard_normal((features.shape[1], len(share)), np.float32)
            signal = lfilter(RESPONSE, RESPONSE[2:3], signal, axis=0)
            block += signal * np.float32(strength * share**0.5 / signal.std(axis=0))
    return y


def problem(rows: int, widths: list[int], targets: int) -> tuple[Array, Array]:
    """Return the design, whose later bands share a part of the first, and the responses."""
    rng = np.random.default_rng(0)
    bands = [word_features(rng, rows, width // DELAYS) for width in widths]
    for band in bands[1:]:
        mixing = rng.standard_normal((bands[0].shape[1], band.shape[1]), np.float32)
        band += bands[0] @ mixing * np.float32(0.4 / len(mixing) ** 0.5)
        band /= band.std(axis=0)
    return np.hstack([*map(delayed, bands)]), responses(rng, bands, targets)
