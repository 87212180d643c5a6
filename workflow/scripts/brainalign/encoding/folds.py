"""Folds and the splits that they imply."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array


@dataclass
class Split:
    """Training rows are ordered so that inner fold k is `train[edges[k]:edges[k + 1]]`."""

    fold: int
    train: Array
    test: Array
    edges: list[int]
    # train × any, orthonormal: a constant and a slope for each run or block of the training rows.
    trends: Array | None = None
    # How many of the leading confounds the fold can afford. None means all.
    confound_count: int | None = None


def contiguous(rows: int, count: int) -> Array:
    """Consecutive parts; the first ones are a row longer where the rows do not divide."""
    return np.repeat(np.arange(count), rows // count + (np.arange(count) < rows % count))


def whole_groups(group: Array, count: int, rng: np.random.Generator) -> Array:
    """Groups in random order, each to the fold that has the fewest rows so far."""
    _, member, sizes = np.unique(group, return_inverse=True, return_counts=True)
    return _fill(sizes, rng.permutation(len(sizes)), count)[member]


def balanced(sizes: Array, count: int) -> Array:
    """The fold of each group: from the largest down, each goes to the fold with the fewest rows.
    Folds are numbered by their first group."""
    fold = _fill(sizes, np.argsort(-sizes, kind="stable"), count)
    return np.argsort(np.argsort(np.unique(fold, return_index=True)[1]))[fold]


def _fill(sizes: Array, order: Array, count: int) -> Array:
    fold, filled = np.zeros(len(sizes), int), np.zeros(count, int)
    for index in order:
        fold[index] = filled.argmin()
        filled[fold[index]] += sizes[index]
    return fold


def make_split(fold: int, train: Array, test: Array, inner: Array) -> Split:
    sizes = np.unique(inner, return_counts=True)[1]
    return Split(
        fold, train[np.argsort(inner, kind="stable")], test, [0, *np.cumsum(sizes).tolist()]
    )


def within_gap(run: Array, volume: Array, test: Array, gap: int) -> Array:
    """Whether each row is a test row, or at most `gap` volumes from one in the same run."""
    time = run * (volume.max() + gap + 1) + volume
    return np.isin(time, time[test][:, None] + np.arange(-gap, gap + 1))


def equal_parts(label: Array, length: float) -> Array:
    """Cut each stretch of equal labels into parts of about `length`, numbered from 0 throughout."""
    parts, first = [], 0
    for stretch in np.split(label, np.flatnonzero(np.diff(label)) + 1):
        count = max(1, int(len(stretch) / length))
        parts.append(first + contiguous(len(stretch), count))
        first += count
    return np.concatenate(parts)
