"""The 20 v 20 searchlight: is a recorded chunk nearer to its own prediction than to another?"""

from functools import lru_cache

import numpy as np
from numba import njit, prange

from brainalign.aliases import Array
from brainalign.encoding.draws import Draws

# Targets and draws are handled in groups that fill whole vector registers.
_TILE, _LANES = 64, 64
_BUFFER_VALUES = 1 << 25


def searchlight(
    predicted: Array, observed: Array, draws: Draws, neighbours: Array
) -> tuple[Array, Array]:
    """The accuracy per target, and per draw. Ties score one half.

    predicted, observed: rows × targets in float32. neighbours: as `draws.restrict` leaves them.
    """
    targets, count = predicted.shape[1], len(draws.right)
    by_target, by_draw = np.zeros(targets), np.zeros(count)
    step = _LANES * max(1, _BUFFER_VALUES // (targets * _LANES))
    for start in range(0, count, step):
        right, wrong = (
            rows[start : start + step].astype(np.uint32) for rows in (draws.right, draws.wrong)
        )
        margins = _buffer(-(-len(right) // _LANES), targets)
        _margins(
            np.ascontiguousarray(predicted), np.ascontiguousarray(observed), right, wrong, margins
        )
        target_votes, draw_votes = _votes(margins, neighbours)
        by_target += target_votes.sum(axis=0)
        by_draw[start : start + step] = draw_votes.ravel()[: len(right)]
    return 0.5 + by_target / (2 * count), 0.5 + by_draw / (2 * targets)


@lru_cache(maxsize=2)
def _buffer(groups: int, targets: int) -> Array:
    """Kept between calls, as fresh pages cost as much as the work. Its last row stays zero, so
    that the padding index -1 adds nothing. It starts on a cache line."""
    size = groups * (targets + 1) * _LANES
    flat = np.zeros(size + 16, np.float32)
    skip = -flat.ctypes.data % 64 // 4
    return flat[skip : skip + size].reshape(groups, targets + 1, _LANES)


@njit(parallel=True, fastmath=True, cache=True)
def _margins(predicted: Array, observed: Array, right: Array, wrong: Array, margins: Array) -> None:
    """Per draw and target, right minus wrong squared distance as Σ (p − q)(p + q − 2y), which
    keeps its precision when the predictions are tiny."""
    rows, targets = predicted.shape
    for tile in prange(-(-targets // _TILE)):
        first = tile * _TILE
        width = min(_TILE, targets - first)
        own = np.zeros((rows, _TILE), np.float32)
        lifted = np.zeros((rows, _TILE), np.float32)
        for row in range(rows):
            for t in range(width):
                own[row, t] = predicted[row, first + t]
                lifted[row, t] = own[row, t] - np.float32(2) * observed[row, first + t]
        sums = np.empty((_LANES, _TILE), np.float32)
        for group in range(len(margins)):
            sums[:] = 0
            for lane in range(min(_LANES, len(right) - group * _LANES)):
                draw = group * _LANES + lane
                for step in range(right.shape[1]):
                    a, b = right[draw, step], wrong[draw, step]
                    for t in range(_TILE):
                        sums[lane, t] += (own[a, t] - own[b, t]) * (lifted[a, t] + own[b, t])
            for t in range(width):
                for lane in range(_LANES):
                    margins[group, first + t, lane] = sums[lane, t]


@njit(parallel=True, fastmath=True, cache=True)
def _votes(margins: Array, neighbours: Array) -> tuple[Array, Array]:
    """Wins minus losses: groups × targets, and groups × lanes."""
    targets, width = neighbours.shape
    by_target = np.zeros((len(margins), targets), np.int32)
    by_draw = np.zeros((len(margins), _LANES), np.int32)
    for group in prange(len(margins)):
        own = margins[group]
        total = np.empty(_LANES, np.float32)
        for target in range(targets):
            total[:] = 0
            for slot in range(width):
                other = neighbours[target, slot]
                if other < 0:
                    break
                for lane in range(_LANES):
                    total[lane] += own[other, lane]
            votes = 0
            for lane in range(_LANES):
                vote = np.int32(total[lane] < 0) - np.int32(total[lane] > 0)
                by_draw[group, lane] += vote
                votes += vote
            by_target[group, target] = votes
    return by_target, by_draw
