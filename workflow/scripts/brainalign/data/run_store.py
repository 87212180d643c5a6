"""A recording's runs while it is imported. Those that memory should not hold wait on disk."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np

from brainalign.arrays import Array
from brainalign.layout import RESOURCES

HELD_BYTES = 500_000_000


@dataclass
class StoredRun:
    """Rows × targets that `read` gives when they are needed."""

    shape: tuple[int, ...]
    read: Callable[[], Array]

    @classmethod
    def held(cls, values: Array) -> "StoredRun":
        """Wrap values that stay in memory."""
        return cls(values.shape, lambda: values)


@dataclass
class StackedRuns:
    """Runs whose rows follow one another. Iterating reads them one at a time."""

    runs: list[StoredRun]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows of all runs, and the targets."""
        return sum(run.shape[0] for run in self.runs), self.runs[0].shape[1]

    def __iter__(self) -> Iterator[Array]:
        return (run.read() for run in self.runs)


class RunStore:
    """Holds the first runs that it is given, and writes the rest to a file that has no name."""

    def __init__(self) -> None:
        self._bytes = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        # A cluster's temporary folder may itself lie in memory.
        os.makedirs(RESOURCES, exist_ok=True)
        return tempfile.TemporaryFile(dir=RESOURCES)

    def put(self, values: Array) -> StoredRun:
        """Keep one run."""
        self._bytes += values.nbytes
        if self._bytes <= HELD_BYTES:
            return StoredRun.held(values)
        file, shape, kind = self._file, values.shape, values.dtype
        start = file.seek(0, os.SEEK_END)
        file.write(np.ascontiguousarray(values).data)

        def read() -> Array:
            file.seek(start)
            return np.fromfile(file, kind, shape[0] * shape[1]).reshape(shape)

        return StoredRun(shape, read)


def release_pages(values: Array) -> None:
    """Let go of what was read of a mapped file, which would otherwise count as the job's memory."""
    if isinstance(values.base, mmap.mmap):
        values.base.madvise(mmap.MADV_DONTNEED)
