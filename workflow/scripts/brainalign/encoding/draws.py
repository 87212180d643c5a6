"""The searchlight's draws and neighbourhoods."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array


@dataclass
class Draws:
    """draws × chunk test rows: those that were recorded, and those of the wrong prediction."""

    right: Array
    wrong: Array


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
