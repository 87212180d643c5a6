"""Reorderings of the rows that keep what passages or time alone would give."""

import numpy as np

from brainalign.aliases import Array


def passage_permutations(group: Array, count: int, rng: np.random.Generator) -> Array:
    """count × rows. Whole passages of equal size swap places, each keeping its inner order."""
    passages = [np.flatnonzero(group == label) for label in np.unique(group)]
    orders = np.empty((count, len(group)), np.int64)
    for size in sorted({len(rows) for rows in passages}):
        alike = np.array([rows for rows in passages if len(rows) == size])
        swaps = rng.permuted(np.tile(np.arange(len(alike)), (count, 1)), axis=1)
        orders[:, alike.ravel()] = alike[swaps].reshape(count, -1)
    return orders


def circular_shifts(rows: int, count: int, rng: np.random.Generator) -> Array:
    """At most count × rows. Small shifts count too: leaving them out makes the test too lenient."""
    shifts = rng.permutation(np.arange(1, rows))[:count]
    return (np.arange(rows) + shifts[:, None]) % rows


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
