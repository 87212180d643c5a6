"""Each target's p and q, from its evidence and that of its subject's null targets."""

import numpy as np
from scipy.special import ndtr, ndtri

from brainalign.encoding.evidence import Evidence
from brainalign.encoding.null_targets import NULL_TARGETS
from brainalign.results.target_tests import TargetTests
from brainalign.stats.false_discovery import q_values

# Below this p, the null targets are too few to count, and a normal tail goes on from them.
_COUNTED_DOWN_TO = 0.05


def tested_targets(evidence: Evidence) -> TargetTests:
    """Compare each target's standardised score with those of the null targets."""
    spread = np.sqrt(evidence.variance)
    found, null = np.split(evidence.score / np.where(spread > 0, spread, np.inf), [-NULL_TARGETS])
    null.sort()
    as_high, higher = (
        NULL_TARGETS - np.searchsorted(null, found, side) for side in ("left", "right")
    )
    p = (as_high + 1) / (NULL_TARGETS + 1)
    z = -ndtri(((as_high + higher) / 2 + 0.5) / (NULL_TARGETS + 1))
    # Each pair of folds enters the sum twice, once as trained on and once as tested. That doubles
    # the variance at most, and the true tail is lighter than the normal one with that variance.
    tail_spread = max(np.sqrt(min(evidence.folds.max(), 2)), null.std())
    beyond = (found - max(np.quantile(null, 1 - _COUNTED_DOWN_TO), 0)) / tail_spread
    z = np.where(beyond > 0, beyond - ndtri(_COUNTED_DOWN_TO), z)
    p = np.where(beyond > 0, ndtr(-z), p)
    scored = np.where(evidence.folds > 0, 1, np.nan)[:-NULL_TARGETS]
    score = (evidence.score / evidence.folds.clip(1))[:-NULL_TARGETS]
    by_blocks = evidence.by_blocks[:, :-NULL_TARGETS]
    by_blocks = by_blocks / np.linalg.norm(by_blocks, axis=0).clip(1e-30)
    p = p * scored
    return TargetTests(score * scored, p, q_values(p), z * scored, by_blocks.astype(np.float16))
