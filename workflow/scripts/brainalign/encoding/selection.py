"""Choosing targets by their reliability."""

import numpy as np

from brainalign.aliases import Array


def column_correlation(first: Array, second: Array) -> Array:
    """Pearson's r of each pair of columns; 0 where either is constant or not finite."""
    with np.errstate(all="ignore"):
        first, second = first - first.mean(axis=0), second - second.mean(axis=0)
        spreads = np.einsum("ij,ij->j", first, first).astype(float) * np.einsum(
            "ij,ij->j", second, second
        )
        r = np.einsum("ij,ij->j", first, second) / np.sqrt(spreads)
    return np.nan_to_num(r, posinf=0, neginf=0)


def most_reliable(reliability: Array, share: float) -> Array:
    count = max(1, round(share * len(reliability)))
    return np.sort(np.argsort(-reliability, kind="stable")[:count])
