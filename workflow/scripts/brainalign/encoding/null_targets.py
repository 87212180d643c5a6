"""Made-up targets that behave like a subject's own, but are unrelated to any features.

They go through the very fit that the recorded targets do, with its folds and its choice of
penalties. Their scores thus show what chance gives when folds train on each other's test rows.
"""

from collections.abc import Iterator

import numpy as np

from brainalign.arrays import Array
from brainalign.data.columns import Columns, taken
from brainalign.encoding.splits import Splits
from brainalign.encoding.target_chunks import Chunk, TargetChunks

NULL_TARGETS = 1000


def null_responses(responses: Array | Columns, splits: Splits, rng: np.random.Generator) -> Array:
    """Return rows × `NULL_TARGETS`, each made from a recorded target.

    Every passage or segment is shifted in a circle and given a random sign. That keeps what its
    rows share, and their autocorrelation.
    """
    count = min(responses.shape[1], NULL_TARGETS)
    sources = taken(responses, np.sort(rng.choice(responses.shape[1], count, replace=False)))
    values = (sources - sources.mean(axis=0))[:, np.arange(NULL_TARGETS) % count]
    stretch = splits.stretches()
    for rows in (np.flatnonzero(stretch == label) for label in np.unique(stretch)):
        # A small shift would leave a true effect in place.
        shifts = (len(rows) * rng.uniform(0.1, 0.9, NULL_TARGETS)).round().astype(int)
        places = (np.arange(len(rows))[:, None] + shifts) % len(rows)
        signs = rng.choice(np.array([-1, 1], values.dtype), NULL_TARGETS)
        values[rows] = np.take_along_axis(values[rows], places, axis=0) * signs
    return splits.prepared(values, slice(None))


class WithNullTargets(TargetChunks):
    """Yields the null targets after the recorded ones. They have no say in a shared penalty."""

    def __init__(self, recorded: TargetChunks, null: Array) -> None:
        super().__init__(recorded.scaler, recorded.responses, recorded.block)
        columns = slice(self.count, self.count + NULL_TARGETS)
        self._null = Chunk(columns, self.scaler.targets(null), self.block)

    def __iter__(self) -> Iterator[Chunk]:
        yield from self.recorded()
        yield self._null
