"""Choosing targets by their reliability."""

import numpy as np

from brainalign.arrays import Array


def most_reliable(reliability: Array, share: float) -> Array:
    count = max(1, round(share * len(reliability)))
    return np.sort(np.argsort(-reliability, kind="stable")[:count])
