"""The 20 v 20 searchlight: is a recorded chunk nearer to its own prediction than to another?"""

from functools import lru_cache

import numpy as np
from numba import njit, prange

from brainalign.arrays import Array
from brainalign.encoding.draws import Draws

# Targets and draws are handled in groups that fill whole vector registers.
_TILE, _LANES = 128, 128
_BUFFER_VALUES = 1 << 25
# Rows and neighbours are added this many at a time, which spares loads and stores of the sums.
_STEPS, _SLOTS = 4, 8


def searchlight(
    predicted: Array, observed: Array, draws: Draws, neighbours: Array
) -> tuple[Array, Array]:
    """The accuracy per target, and per draw. Ties score one half.

    predicted, observed: rows × targets in float32. neighbours: as `draws.restrict` leaves them.
    """
    targets, count = predicted.shape[1], len(draws.right)
    by_target, by_draw = np.zeros(targets), np.zeros(count)
    step = _LANES * max(1, _BUFFER_VALUES // (targets * _LANES))
    neighbours = _padded(neighbours, _SLOTS, -1)
    # In this order, one draw's recorded rows are still in the cache for the next.
    order = np.argsort(draws.right[:, 0])
    for start in range(0, count, step):
        part = order[start : start + step]
        # Padding sets a row against itself, which adds nothing.
        right, wrong = (_padded(rows[part], _STEPS, 0) for rows in (draws.right, draws.wrong))
        margins = _buffer(-(-len(right) // _LANES), targets)
        _margins(
            np.ascontiguousarray(predicted), np.ascontiguousarray(observed), right, wrong, margins
        )
        target_votes, draw_votes = _votes(margins, neighbours)
        by_target += target_votes.sum(axis=0)
        by_draw[part] = draw_votes.ravel()[: len(right)]
    return 0.5 + by_target / (2 * count), 0.5 + by_draw / (2 * targets)


def _padded(table: Array, multiple: int, filler: int) -> Array:
    """As unsigned numbers, which spare numba a check for negative indices."""
    if missing := -table.shape[1] % multiple:
        table = np.pad(table, ((0, 0), (0, missing)), constant_values=filler)
    return np.ascontiguousarray(table, np.int32).view(np.uint32)


@lru_cache(maxsize=2)
def _buffer(groups: int, targets: int) -> Array:
    """Kept between calls, as fresh pages cost as much as the work. Its last row stays zero, so
    that padding adds nothing."""
    return _aligned_zeros(groups * (targets + 1), _LANES).reshape(groups, targets + 1, _LANES)


@njit(cache=True)
def _aligned_zeros(rows: int, columns: int) -> Array:
    """Starting on a cache line, so that no vector load straddles two."""
    flat = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(flat.ctypes.data) % 64) // 4
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@njit(parallel=True, fastmath=True, cache=True)
def _margins(predicted: Array, observed: Array, right: Array, wrong: Array, margins: Array) -> None:
    """Per draw and target, right minus wrong squared distance as Σ (p − q)(p + q − 2y), which
    keeps its precision when the predictions are tiny."""
    rows, targets = predicted.shape
    for tile in prange(-(-targets // _TILE)):
        first = tile * _TILE
        width = min(_TILE, targets - first)
        tile_predicted = _aligned_zeros(rows, _TILE)
        lifted = _aligned_zeros(rows, _TILE)
        for row in range(rows):
            p, y = predicted[row, first : first + width], observed[row, first : first + width]
            for t in range(width):
                tile_predicted[row, t], lifted[row, t] = p[t], p[t] - np.float32(2) * y[t]
        sums = _aligned_zeros(_LANES, _TILE)
        for group in range(len(margins)):
            sums[:] = 0
            for lane in range(min(_LANES, len(right) - group * _LANES)):
                draw = group * _LANES + lane
                for step in range(0, right.shape[1], _STEPS):
                    a, b = right[draw, step : step + _STEPS], wrong[draw, step : step + _STEPS]
                    rows_a, rows_b = (a[0], a[1], a[2], a[3]), (b[0], b[1], b[2], b[3])
                    for t in range(_TILE):
                        total = sums[lane, t]
                        for k in range(_STEPS):
                            other = tile_predicted[rows_b[k], t]
                            total += (tile_predicted[rows_a[k], t] - other) * (
                                lifted[rows_a[k], t] + other
                            )
                        sums[lane, t] = total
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
        group_margins = margins[group]
        total, n = _aligned_zeros(1, _LANES)[0], np.empty(_SLOTS, np.uint32)
        for target in range(targets):
            total[:] = 0
            for slot in range(0, width, _SLOTS):
                for k in range(_SLOTS):
                    n[k] = min(neighbours[target, slot + k], targets)
                others = (n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7])
                if others[0] == targets:
                    break
                for lane in range(_LANES):
                    added = total[lane]
                    for k in range(_SLOTS):
                        added += group_margins[others[k], lane]
                    total[lane] = added
            votes = np.int64(0)
            for lane in range(_LANES):
                vote = np.int32(total[lane] < 0) - np.int32(total[lane] > 0)
                by_draw[group, lane] += vote
                votes += vote
            by_target[group, target] = votes
    return by_target, by_draw
