"""Responses that are too large to hold at once, and are read in chunks of targets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array

# Up to this many values are held whole. A chunk of any more has about the second number.
HELD_VALUES, _CHUNK_VALUES = 100_000_000, 30_000_000
# Chunks are multiples of this many columns wide, both on disk and in memory.
STRIP = 1024


@dataclass
class Columns:
    """A matrix of rows × targets. `read` gives the columns of some ascending indices."""

    shape: tuple[int, int]
    read: Callable[[Array], Array]


def taken(values: Array | Columns, columns: Array | slice = slice(None)) -> Array:
    """Return some columns in memory, by ascending indices or a slice."""
    if isinstance(values, Columns):
        return values.read(np.arange(values.shape[1])[columns])
    if isinstance(columns, slice):
        return values[:, columns]
    return values if len(columns) == values.shape[1] else values.take(columns, axis=1)


def derived(
    values: Array | Columns,
    columns: Array,
    rows: int | None = None,
    change: Callable[[Array], Array] = lambda values: values,
) -> Array | Columns:
    """Take some columns and `change` each by itself into so many `rows`: now, if they are few
    enough to be held, and otherwise whenever they are read."""
    shape = rows or values.shape[0], len(columns)
    found = Columns(shape, lambda wanted: change(taken(values, columns[wanted])))
    return taken(found) if shape[0] * shape[1] <= HELD_VALUES else found


def chunks_of(values: Array | Columns) -> list[slice]:
    """Cut the columns into chunks, or into one if they can be held whole."""
    rows, count = values.shape
    width = count if rows * count <= HELD_VALUES else max(_CHUNK_VALUES // rows // STRIP, 1) * STRIP
    return [slice(start, min(start + width, count)) for start in range(0, count, width)]
