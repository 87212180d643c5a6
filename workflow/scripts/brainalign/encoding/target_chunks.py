"""One subject's responses in one fold, read in chunks of targets where they are large."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.data.columns import Columns, chunks_of, taken
from brainalign.encoding.correlation import Observed
from brainalign.encoding.scaling import Scaler, Targets


@dataclass
class Chunk:
    """Some consecutive targets, and the block of each test row."""

    columns: slice
    targets: Targets
    block: Array

    @cached_property
    def observed(self) -> Observed:
        """The test rows, ready to be correlated with predictions."""
        return Observed(self.targets, self.block)


class TargetChunks:
    """Iterating yields every chunk. A single one is kept, and several are read anew each time."""

    def __init__(self, scaler: Scaler, responses: Array | Columns, block: Array) -> None:
        self.scaler, self.responses, self.block = scaler, responses, block
        self.count, self.slices = responses.shape[1], chunks_of(responses)

    @classmethod
    def of(cls, scaler: Scaler, targets: Targets, block: Array) -> "TargetChunks":
        """Wrap responses that are scaled already."""
        chunks = cls(scaler, targets.train[:0].cpu().numpy(), block)
        chunks._only = Chunk(slice(0, chunks.count), targets, block)
        return chunks

    def __iter__(self) -> Iterator[Chunk]:
        return self.recorded()

    def recorded(self) -> Iterator[Chunk]:
        """Yield the chunks by which a penalty for all targets is chosen."""
        return iter([self._only]) if len(self.slices) == 1 else map(self._read, self.slices)

    @cached_property
    def test(self) -> Tensor:
        """The test rows of all targets at once, for the metrics that need them so."""
        parts = [
            chunk.targets.test.clone() if self.slices[1:] else chunk.targets.test for chunk in self
        ]
        return torch.cat(parts, dim=1) if parts[1:] else parts[0]

    @cached_property
    def _only(self) -> Chunk:
        return self._read(self.slices[0])

    def _read(self, columns: slice) -> Chunk:
        return Chunk(columns, self.scaler.targets(taken(self.responses, columns)), self.block)
