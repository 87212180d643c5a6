"""Which reorderings of an experiment's rows make the null of its geometry."""

import numpy as np

from brainalign.aliases import Settings
from brainalign.analysis.rows import Rows, SentenceRows, VolumeRows
from brainalign.arrays import Array
from brainalign.detrending import detrend_and_scale, trend_basis
from brainalign.encoding.folds import contiguous
from brainalign.geometry.nulls import Null, PassageSwaps, Shifts

# In a list without passages, sentences up to this far apart may share drift or topic.
_NEAR_SENTENCES = 10
# The same for volumes, however short the folds' gap is.
_NEAR_SECONDS = 20
_BLOCKS = 4


def null_for(rows: Rows, responses: Array, settings: Settings) -> Null:
    """Swaps of whole passages where there are any, and otherwise shifts. `responses` are as
    they were recorded."""
    rng, count = np.random.default_rng(settings["seed"]), settings["permutations"]
    if isinstance(rows, SentenceRows) and rows.passage is not None:
        return PassageSwaps(rows.passage, count, rng)
    apart, total = np.abs(rows.time[:, None] - rows.time), len(rows.time)
    if not isinstance(rows, VolumeRows):
        return Shifts(
            np.minimum(apart, total - apart) > min(_NEAR_SENTENCES, total // 4), count, rng
        )
    # Shuffled folds leave a single run in one piece, so the null cuts its own.
    segment = rows.segment if np.ptp(rows.segment) else contiguous(total, _BLOCKS)
    other, gap = segment[:, None] != segment, max(settings["gap"], _NEAR_SECONDS) / rows.tr
    # A block's trend carries the noise at its edge, which the next block shares, to all its rows.
    # So the rows beside a cut are left out, and the rest are detrended again.
    kept = ~(other & (apart <= gap / 2)).any(axis=1)
    far, trends = other & (apart > gap) & np.outer(kept, kept), np.zeros((total, 0))
    if kept.any():
        lines = trend_basis(rows.volume[kept], segment[kept])
        trends = np.zeros((total, lines.shape[1]))
        trends[kept] = lines
    by_lag = _autocorrelation(detrend_and_scale(responses[rows.kept], rows.run))
    return Shifts(far, count, rng, trends, by_lag[np.minimum(apart, len(by_lag) - 1)])


def _autocorrelation(responses: Array) -> Array:
    """The mean over targets, from lag 0 to the first lag at which it has died away."""
    by_lag = [np.einsum("ij,ij->", responses, responses, dtype=float)]
    while by_lag[-1] > 0:
        lag = len(by_lag)
        by_lag.append(np.einsum("ij,ij->", responses[lag:], responses[:-lag], dtype=float))
    return np.maximum(by_lag, 0) / max(by_lag[0], 1e-300)
