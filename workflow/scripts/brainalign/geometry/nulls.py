"""Reorderings of the rows that keep what passages or time alone would give."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from brainalign.arrays import Array, combined, place_in_group
from brainalign.detrending import detrend_and_scale, trend_basis
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.splits import SentenceSplits, Splits, VolumeSplits

# In a list without passages, sentences up to this far apart may share drift or topic.
_NEAR_SENTENCES = 10
# The same for volumes, however short the folds' gap is.
_NEAR_SECONDS = 20
_BLOCKS = 4


class Null(ABC):
    """`orders` is any × rows, with the true order first."""

    orders: Array

    @abstractmethod
    def informative(self, matrix: Array) -> Array:
        """A symmetric rows × rows matrix, less the part that unrelated data would share."""

    def products(self, first: Array, others: Array) -> Array:
        """others × orders: the inner products of informative matrices, with `first` reordered."""
        return products_under(self.orders, first, others)


class PassageSwaps(Null):
    """Whole passages of equal size swap places, each keeping its inner order."""

    def __init__(self, group: Array, count: int, rng: np.random.Generator) -> None:
        passages = [np.flatnonzero(group == label) for label in np.unique(group)]
        self.orders = np.tile(np.arange(len(group)), (count + 1, 1))
        for size in sorted({len(rows) for rows in passages}):
            alike = np.array([rows for rows in passages if len(rows) == size])
            swaps = rng.permuted(np.tile(np.arange(len(alike)), (count, 1)), axis=1)
            self.orders[1:, alike.ravel()] = alike[swaps].reshape(count, -1)
        # Pairs of one kind are those that a swap can turn into each other.
        kind = combined(np.bincount(group)[group], np.array(place_in_group(group)))
        pairs = 2 * (kind[:, None] * len(group) + kind) + (group[:, None] == group)
        self._kind = np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)

    def informative(self, matrix: Array) -> Array:
        """Subtract the mean of each kind of pair."""
        kinds = self._kind.ravel()
        return matrix - (np.bincount(kinds, matrix.ravel()) / np.bincount(kinds))[self._kind]


class Shifts(Null):
    """The rows move round in a circle, and only the pairs that `far` marks are compared.

    Both sides are smooth in time and were detrended over the same stretches. In the true order,
    their nearer pairs would agree for that reason alone.
    """

    def __init__(
        self,
        far: Array,
        count: int,
        rng: np.random.Generator,
        trends: Array | None = None,
        covariance: Array | None = None,
    ) -> None:
        """`trends` is rows × any and orthonormal, and is taken out of both sides. `covariance` is
        that of the responses' rows before that."""
        rows, self._far = len(far), far.astype(float)
        self._trends = np.zeros((rows, 0)) if trends is None else trends
        # Small shifts count too: leaving them out makes the test too lenient.
        shifts = np.array([0, *rng.permutation(np.arange(1, rows))[:count]])
        self.orders = (np.arange(rows) + shifts[:, None]) % rows
        # A shifted sum varies less than the true one: fewer pairs are far on both sides, and the
        # two sides no longer lack the same trends. Each is scaled up to match.
        spread = np.sqrt(_overlap(self._far).clip(1))
        if covariance is not None:
            used = np.outer(far.any(axis=1), far.any(axis=1)) * 1.0
            alike = _overlap(self._detrended(covariance) * used).clip(1e-9)
            spread *= alike / np.sqrt(_overlap(used).clip(1))
        self._scale = spread[0] / spread[shifts]
        self._row_effects = cho_factor(self._far + np.diag(far.sum(axis=1) + 1e-6))

    def _detrended(self, matrix: Array) -> Array:
        for _ in range(2):
            matrix = (matrix - self._trends @ (self._trends.T @ matrix)).T
        return matrix

    def informative(self, matrix: Array) -> Array:
        """Keep the far pairs, less the trends and each row's own spread."""
        matrix = self._detrended(matrix)
        # Each row's variance adds to all its distances, and depends on its place for both sides.
        effects = cho_solve(self._row_effects, (matrix * self._far).sum(axis=1))
        return (matrix - effects - effects[:, None]) * self._far

    def products(self, first: Array, others: Array) -> Array:
        """Return the inner products, with each shift's scaled to the spread of the true order's."""
        return super().products(first, others) * self._scale


def _overlap(matrix: Array) -> Array:
    """For every shift, the inner product of the matrix with its shifted self."""
    rows = np.arange(len(matrix))
    diagonals = matrix[rows[:, None], (rows[:, None] + rows) % len(rows)]
    return np.fft.irfft(np.square(np.abs(np.fft.rfft(diagonals, axis=0))).sum(axis=1), len(rows))


def products_under(orders: Array, first: Array, others: Array) -> Array:
    """others × orders: Σ first[order][:, order] · other, for symmetric rows × rows matrices."""
    flat, step = others.reshape(len(others), -1), max(1, 4_000_000 // first.size)
    parts = [
        flat
        @ np.stack(
            [first[order].take(order, axis=1).ravel() for order in orders[start : start + step]]
        ).T
        for start in range(0, len(orders), step)
    ]
    return np.hstack(parts)


def p_value(observed: Array, null: Array) -> Array:
    """One-sided, for large values. The observed order is one of the possible ones."""
    as_large = null >= observed[:, None] - 1e-9 * np.abs(observed[:, None])
    return (1 + as_large.sum(axis=1)) / (1 + null.shape[1])


def null_for(splits: Splits, responses: Array, count: int, seed: int) -> Null:
    """Choose the null: swaps of whole passages where there are any, and otherwise shifts.

    `responses` are as they were recorded, and `count` is the number of reorderings.
    """
    rng = np.random.default_rng(seed)
    if isinstance(splits, SentenceSplits) and splits.passage is not None:
        return PassageSwaps(combined(splits.passage), count, rng)
    apart, total = np.abs(splits.time[:, None] - splits.time), len(splits.time)
    if not isinstance(splits, VolumeSplits):
        return Shifts(
            np.minimum(apart, total - apart) > min(_NEAR_SENTENCES, total // 4), count, rng
        )
    # Shuffled folds leave a single run in one piece, so the null cuts its own.
    segment = splits.segment if np.ptp(splits.segment) else contiguous(total, _BLOCKS)
    other, gap = segment[:, None] != segment, max(splits.gap, _NEAR_SECONDS) / splits.folds.tr
    # A block's trend carries the noise at its edge, which the next block shares, to all its rows.
    # So the rows beside a cut are left out, and the rest are detrended again.
    kept = ~(other & (apart <= gap / 2)).any(axis=1)
    far, trends = other & (apart > gap) & np.outer(kept, kept), np.zeros((total, 0))
    if kept.any():
        lines = trend_basis(splits.volume[kept], segment[kept])
        trends = np.zeros((total, lines.shape[1]))
        trends[kept] = lines
    by_lag = _autocorrelation(
        detrend_and_scale(responses[splits.kept], splits.story, splits.volume)
    )
    return Shifts(far, count, rng, trends, by_lag[np.minimum(apart, len(by_lag) - 1)])


def _autocorrelation(responses: Array) -> Array:
    """The mean over targets, from lag 0 to the first lag at which it has died away."""
    by_lag = [np.einsum("ij,ij->", responses, responses, dtype=float)]
    while by_lag[-1] > 0:
        lag = len(by_lag)
        by_lag.append(np.einsum("ij,ij->", responses[lag:], responses[:-lag], dtype=float))
    return np.maximum(by_lag, 0) / max(by_lag[0], 1e-300)
