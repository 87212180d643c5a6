"""The searchlight's draws and neighbourhoods."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.encoding.splits import Splits, VolumeSplits
from brainalign.errors import UserError
from brainalign.study.experiment_keys import SearchlightOptions


@dataclass
class Draws:
    """draws × chunk test rows: those that were recorded, and those of the wrong prediction."""

    right: Array
    wrong: Array


def draws_by_fold(
    splits: Splits, options: SearchlightOptions, seed: int
) -> dict[int, tuple[Draws, Array]]:
    """Draw each fold's pairs of chunks, and say in which block each pair is counted."""
    chunk, consecutive, found = options.chunk, options.sampling == "consecutive", {}
    # Draws that share rows are not independent, so their blocks are two chunks long.
    block = splits.long_blocks(2 * chunk) if consecutive else splits.fold
    for split in splits.by_fold:
        rng, rows = np.random.default_rng([seed, split.fold]), len(split.test)
        time = splits.time[split.test] if isinstance(splits, VolumeSplits) else np.arange(rows)
        if (draws := draw_chunks(time, options.draws, chunk, consecutive, rng)) is None:
            raise UserError(
                f"accuracy needs two chunks of {chunk} consecutive rows in every fold, which the "
                f"{rows} rows of fold {split.fold + 1} do not hold. Use fewer `folds` or a shorter "
                "`searchlight.chunk`."
            )
        found[split.fold] = draws, block[split.test][draws.right[:, chunk // 2]]
    return found


def draw_chunks(
    time: Array, count: int, chunk: int, consecutive: bool, rng: np.random.Generator
) -> Draws | None:
    """`time` rises by 1 from a test row to its successor. None if two chunks do not fit."""
    if len(time) < 2 * chunk:
        return None
    if not consecutive:
        return Draws(*rng.integers(len(time), size=(2, count, chunk)))
    starts = np.flatnonzero(time[chunk - 1 :] - time[: len(time) - chunk + 1] == chunk - 1)
    before = np.searchsorted(starts, starts - chunk, side="right")
    after = np.searchsorted(starts, starts + chunk)
    partners = before + len(starts) - after
    if not partners.any():
        return None
    # Every ordered pair of chunks that do not overlap is equally likely.
    right = rng.choice(len(starts), count, p=partners / partners.sum())
    wrong = rng.integers(partners[right])
    wrong += (wrong >= before[right]) * (after - before)[right]
    return Draws(*(starts[first][:, None] + np.arange(chunk) for first in (right, wrong)))


def spheres(coordinates: Array, radius: float, most: int) -> Array:
    """targets × width, padded with -1: each target and its `most` nearest within the radius."""
    from scipy.spatial import KDTree

    tree, reach = KDTree(coordinates), radius * (1 + 1e-6)
    width = min(int(tree.query_ball_point(coordinates, reach, return_length=True).max()), most)
    found = tree.query(coordinates, k=[*range(1, width + 1)], distance_upper_bound=reach)[1]
    return np.where(found < len(coordinates), found, -1).astype(np.int32)


def restrict(neighbours: Array, kept: Array) -> Array:
    """The table of the kept targets alone, renumbered. One listed twice counts once."""
    renumbered = np.full(len(neighbours) + 1, -1, np.int32)
    renumbered[kept] = np.arange(len(kept))
    table = -np.sort(-renumbered[neighbours[kept]], axis=1)
    table[:, 1:][table[:, 1:] == table[:, :-1]] = -1
    return -np.sort(-table, axis=1)
