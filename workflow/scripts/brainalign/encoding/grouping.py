"""Ways to deal rows, or groups of rows, into parts of about equal size."""

import numpy as np

from brainalign.arrays import Array

# Longer inner folds choose penalties no better, and the wide solver's cost grows with their length.
INNER_FOLD_ROWS = 100


def inner_fold_count(rows: int, fewest: int) -> int:
    """Return `fewest`, or more where the inner folds of so many rows would be long."""
    return max(fewest, round(rows / INNER_FOLD_ROWS))


def contiguous(rows: int, count: int) -> Array:
    """Number consecutive parts. The first ones are a row longer where the rows do not divide."""
    return np.repeat(np.arange(count), rows // count + (np.arange(count) < rows % count))


def whole_groups(group: Array, count: int, rng: np.random.Generator) -> Array:
    """Give each row a part. Groups go in random order to the part with the fewest rows so far."""
    _, member, sizes = np.unique(group, return_inverse=True, return_counts=True)
    return _fill(sizes, rng.permutation(len(sizes)), count)[member]


def balanced(sizes: Array, count: int) -> Array:
    """Give each group a part. From the largest down, they go to the part with the fewest rows.

    Parts are numbered by their first group.
    """
    part = _fill(sizes, np.argsort(-sizes, kind="stable"), count)
    return np.argsort(np.argsort(np.unique(part, return_index=True)[1]))[part]


def _fill(sizes: Array, order: Array, count: int) -> Array:
    part, filled = np.zeros(len(sizes), int), np.zeros(count, int)
    for index in order:
        part[index] = filled.argmin()
        filled[part[index]] += sizes[index]
    return part


def equal_parts(label: Array, length: float) -> Array:
    """Cut each stretch of equal labels into parts of about `length`, numbered from 0 throughout."""
    parts, first = [], 0
    for stretch in np.split(label, np.flatnonzero(np.diff(label)) + 1):
        count = max(1, int(len(stretch) / length))
        parts.append(first + contiguous(len(stretch), count))
        first += count
    return np.concatenate(parts)
