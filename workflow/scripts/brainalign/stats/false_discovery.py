"""The false discovery rate."""

import numpy as np

from brainalign.arrays import Array


def q_values(p: Array) -> Array:
    """Correct p-values by Benjamini and Hochberg's method. NaN stays, and does not count."""
    # Written out, since importing scipy.stats for it would add half a second to every job.
    q, order = np.full(len(p), np.nan), np.argsort(-p)[: np.isfinite(p).sum()]
    q[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return q
