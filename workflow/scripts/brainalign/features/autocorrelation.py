"""Designs that hold no language, only nearness. They score where folds leak, or where the
responses follow the same course in every run."""

import numpy as np

from brainalign.arrays import Array, place_in_group

_SENTENCE_WIDTH, _REACH = 1.5, 3
MOST_INDICATORS = 1000
_BUMP_SPACING, _BUMP_WIDTH = 8.0, 5.0
_MOST_BUMPS = 600


def blurred_identity(group: Array | None, count: int, train: Array, test: Array) -> Array:
    """OASM: each sentence's own indicator, blurred within its passage, or else along the list.

    Where whole passages are held out, only neighbours in the list can leak, so the blur runs along
    the list there too. Only an indicator that reaches both `train` and `test` sentences can predict
    anything. Where there is none, the design is empty. Of very many sentences, only some are taken.
    """
    if group is None or not np.isin(group[test], group[train]).any():
        group = np.zeros(count, int)
    place = np.array(place_in_group(group))
    # On this line, passages lie out of each other's reach.
    line, reach = group * (count + _REACH + 1) + place, np.arange(-_REACH, _REACH + 1)
    shared = np.isin(line, line[train][:, None] + reach) & np.isin(
        line, line[test][:, None] + reach
    )
    if not shared.any():
        return np.zeros((count, 1), np.float32)
    centres = (
        line if count <= MOST_INDICATORS else line[shared][:: -(-shared.sum() // MOST_INDICATORS)]
    )
    return _bumps(line[:, None] - centres, _SENTENCE_WIDTH)


def bumps_in_time(run: Array, seconds: Array) -> Array:
    """A Gaussian every 8 s of each run, spread further apart in very long recordings."""
    runs = [
        (in_run := run == label, seconds[in_run].min(), seconds[in_run].max())
        for label in np.unique(run)
    ]
    stretch = max(1.0, sum(end - start for _, start, end in runs) / _BUMP_SPACING / _MOST_BUMPS)
    return np.hstack(
        [
            _bumps(
                seconds[:, None] - np.arange(start, end + 1, _BUMP_SPACING * stretch),
                _BUMP_WIDTH * stretch,
            )
            * in_run[:, None]
            for in_run, start, end in runs
        ]
    )


def _bumps(distance: Array, width: float) -> Array:
    # Cut off, since z-scoring would blow a faint tail up.
    return (np.exp(-0.5 * (distance / width) ** 2) * (np.abs(distance) <= 2 * width)).astype(
        np.float32
    )
