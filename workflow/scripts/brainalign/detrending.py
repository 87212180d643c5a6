"""Removing a straight line from each run or block of a time series."""

from itertools import pairwise

import numpy as np

from brainalign.arrays import DUST, Array


def detrend_and_scale(values: Array, segment: Array, volume: Array, scale: bool = True) -> Array:
    """Remove a line from each segment's columns and z-score them. What is flat there becomes 0.

    `volume` is the time of each row, which skips those that are missing.
    """
    result = np.empty(values.shape, np.float32)
    edges = [0, *(np.flatnonzero(np.diff(segment)) + 1), len(values)]
    for column in range(0, values.shape[1], 1024):
        columns = slice(column, column + 1024)
        block = values[:, columns].astype(float)
        floor = DUST**2 * np.einsum("ij,ij->j", block, block) / len(block)
        for start, stop in pairwise(edges):
            part = block[start:stop]
            line = _line(volume[start:stop] - volume[start])
            part -= line @ (line.T @ part)
            variance = np.einsum("ij,ij->j", part, part) / len(part)
            result[start:stop, columns] = part / np.sqrt(
                np.where(variance > floor, variance if scale else 1, np.inf)
            )
    return result


def trend_basis(volume: Array, segment: Array) -> Array:
    """Return an orthonormal constant and slope for each segment, as rows × terms."""
    parts = []
    for label in np.unique(segment):
        line = _line(volume[segment == label])
        parts.append(np.zeros((len(volume), line.shape[1])))
        parts[-1][segment == label] = line
    return np.hstack(parts)


def _line(time: Array) -> Array:
    return np.linalg.qr(np.vander(time.astype(float), 2))[0]
