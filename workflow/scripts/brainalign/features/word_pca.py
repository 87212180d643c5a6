"""Principal components of word features, fitted anew for each fold."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from brainalign.arrays import DUST, Array


def components_by_fold(
    features: Array, present: Array, held_out: list[Array], count: int
) -> Iterator[Array]:
    """Per fold, words × `count` scores on its principal axes. An absent word's are of no use."""
    exact = features.astype(float)
    for mean, axes in principal_axes(features, present, held_out, count):
        yield exact @ axes - mean @ axes


def principal_axes(
    features: Array, present: Array, held_out: list[Array], count: int
) -> Iterator[tuple[Array, Array]]:
    """Per fold, the mean and the axes of the exact PCA of the present words not held out.

    A fold's scatter matrix is the total minus that of the words held out. Components that hold
    only rounding error, or that the features lack, are zero.
    """
    size = float(np.square(features[present], dtype=float).sum())
    centred = features - (overall := features[present].mean(axis=0, dtype=float))
    centred[~present] = 0
    total, dimensions = centred.T @ centred, features.shape[1]
    for held in held_out:
        part, training = centred[held], int((present & ~held).sum())
        mean = -part.sum(axis=0) / max(training, 1)
        scatter = total - part.T @ part - training * np.outer(mean, mean)
        wanted = (max(dimensions - count, 0), dimensions - 1)
        variances, axes = eigh(
            scatter, subset_by_index=wanted, overwrite_a=True, check_finite=False
        )
        axes = (axes * (variances > DUST**2 * size / dimensions))[:, ::-1]
        yield overall + mean, axes


def centred_by_segment(features: Array, present: Array, segment: Array) -> Array:
    """Without PCA nothing is fitted: each run or block is centred on its own words."""
    centred = np.zeros(features.shape)
    for label in np.unique(segment[present]):
        words = present & (segment == label)
        part = features[words].astype(float)
        deviation = part - part.mean(axis=0)
        centred[words] = deviation * (
            np.square(deviation).sum(0) > DUST**2 * np.square(part).sum(0)
        )
    return centred
