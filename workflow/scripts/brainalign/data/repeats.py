"""Averaging the presentations of the same stimuli, some of whose rows may be missing."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.missing_rows import missing_rows

_FEWEST_SHARED_ROWS = 10


@dataclass
class Repeat:
    """One presentation: the rows that it holds, and their values as rows × targets."""

    rows: Array
    values: Array


def average_repeats(repeats: list[Repeat], count: int, drift: bool) -> tuple[Array, Array | None]:
    """Return the mean of each of `count` rows, and the means of its odd and its even repeats.

    A mean of no repeats is NaN. `drift` says that the rows are a time series.
    """
    if len(repeats) == 1 and np.array_equal(repeats[0].rows, np.arange(count)):
        return repeats[0].values, None
    present = []
    for repeat in repeats:
        kept = ~missing_rows(repeat.values)
        present += [Repeat(repeat.rows[kept], repeat.values[kept])] * bool(kept.any())
    sums, counts = np.zeros((2, count, repeats[0].values.shape[1])), np.zeros((2, count, 1))
    for repeat in _levelled(present, count, drift):
        half = (counts.sum(axis=0)[repeat.rows, 0] % 2).astype(int)
        sums[half, repeat.rows] += repeat.values
        counts[half, repeat.rows] += 1
    with np.errstate(invalid="ignore"):
        return sums.sum(axis=0) / counts.sum(axis=0), sums / counts if counts[1].any() else None


def _levelled(repeats: list[Repeat], count: int, drift: bool) -> list[Repeat]:
    """Give the repeats one level and drift, or else the mean would jump where one is missing."""
    times = np.bincount(np.concatenate([np.zeros(0, int), *(r.rows for r in repeats)]), None, count)
    shared = np.flatnonzero(times == len(repeats))
    if len(shared) < _FEWEST_SHARED_ROWS or len(shared) == np.count_nonzero(times):
        return repeats
    terms = np.vander(np.linspace(-1, 1, count), 1 + drift)
    weights = [
        np.linalg.pinv(terms[repeat.rows[among]]) @ repeat.values[among]
        for repeat in repeats
        for among in [np.isin(repeat.rows, shared)]
    ]
    common = np.mean(weights, axis=0)
    return [
        Repeat(repeat.rows, repeat.values - terms[repeat.rows] @ (fitted - common))
        for repeat, fitted in zip(repeats, weights, strict=True)
    ]
