"""A test at each place of a space that subjects share."""

import numpy as np
from scipy.special import ndtr, stdtr

from brainalign.arrays import Array
from brainalign.results.target_tests import TargetTests

_FEWEST_SUBJECTS = 2


class GroupTest:
    """Combines the subjects' normal scores by Stouffer's method, allowing for what they share.

    Everyone meets the same stimuli, so subjects can agree by chance. The variance of their sum is
    therefore taken from how alike their scores are built up from the blocks of stimuli.
    """

    def __init__(self, places: int) -> None:
        self._subjects, self._z = np.zeros((2, places))
        self._by_blocks = np.zeros((1, places), np.float32)

    def add(self, places: Array, tests: TargetTests) -> None:
        """Add a subject, whose targets lie at these places."""
        if len(self._by_blocks) == 1:
            self._by_blocks = self._by_blocks.repeat(len(tests.by_blocks), axis=0)
        scored = np.isfinite(tests.z)
        self._subjects[places[scored]] += 1
        self._z[places[scored]] += tests.z[scored]
        self._by_blocks[:, places[scored]] += tests.by_blocks[:, scored]

    def p(self) -> Array:
        """Return each place's one-sided p. It is NaN where only one subject was scored."""
        variance = np.maximum(np.square(self._by_blocks).sum(axis=0), self._subjects.clip(1))
        degrees = np.maximum(np.count_nonzero(self._by_blocks, axis=0) - 1, 1)
        p = stdtr(degrees, -self._z / np.sqrt(variance))
        # Few blocks say little, but subjects can never agree more than perfectly.
        p = np.minimum(p, ndtr(-self._z / self._subjects.clip(1)))
        return np.where(self._subjects >= _FEWEST_SUBJECTS, p, np.nan)
