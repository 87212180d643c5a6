"""Input sequences in batches that suit the device, and their features written as they come."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.device import backing_off
from brainalign.errors import UserError
from brainalign.features.feature_file import ArrayName
from brainalign.features.language_model import LanguageModel
from brainalign.features.pooling import Pooled
from brainalign.features.windows import InputSequence
from brainalign.progress import progress

_VALUES_IN_MEMORY = 25_000_000
_TOKENS_IN_MEMORY = 1_000_000


@dataclass
class Batches:
    """Runs sequences through `pool`, about `tokens` at a time, or fewer if the GPU demands it."""

    model: LanguageModel
    pool: Callable[[list[InputSequence]], Pooled]
    tokens: int

    def pooled(self, sequences: list[InputSequence]) -> Iterator[Pooled]:
        """Sort the sequences in place, the longest first, and yield each batch's features."""
        sequences.sort(key=lambda sequence: -len(sequence.ids))
        done = 0
        while done < len(sequences):

            def work(tokens: int, done: int = done) -> tuple[int, Pooled]:
                most = max(tokens // len(sequences[done].ids), 1)
                batch = self._alike(sequences[done : done + most], tokens // 64)
                return len(batch), self.pool(batch)

            (count, pooled), self.tokens = backing_off(work, self.tokens)
            done += count
            yield pooled

    def _alike(self, longest_first: list[InputSequence], most_padding: int) -> list[InputSequence]:
        """Padding must waste less than a new batch would, and must change no token's state."""
        longest, padding = len(longest_first[0].ids), 0
        short = self.model.longest_short_input()
        for count, sequence in enumerate(longest_first):
            padding += longest - len(sequence.ids)
            too_much = padding > most_padding * self.model.ignores_padding
            if too_much or len(sequence.ids) <= short < longest:
                return longest_first[:count]
        return longest_first


def write_features(
    batches: Batches,
    sequences: Iterable[InputSequence],
    file: h5py.File,
    contexts: int,
    values_per_pool: int,
) -> None:
    """Pool all sequences into the file, which must have `present`. Only a chunk is ever held."""
    present = file["present"][()]
    with progress(int(present.sum()) * contexts, "windows") as bar:
        for chunk in _chunks(sequences, _VALUES_IN_MEMORY // values_per_pool):
            features: Pooled = {}
            count, done = sum(len(sequence.pools) for sequence in chunk), 0
            for pooled in batches.pooled(chunk):
                for key, values in pooled.items():
                    if key not in features:
                        features[key] = np.empty((count, *values.shape[1:]), np.float32)
                    features[key][done : done + len(values)] = values
                done += len(values)
                bar.update(len(values))
            pools = np.array([pool[:2] for sequence in chunk for pool in sequence.pools])
            _write(file, features, pools, len(present))


def _chunks(sequences: Iterable[InputSequence], most_pools: int) -> Iterator[list[InputSequence]]:
    chunk: list[InputSequence] = []
    pools = tokens = 0
    for sequence in sequences:
        chunk.append(sequence)
        pools, tokens = pools + len(sequence.pools), tokens + len(sequence.ids)
        if pools >= most_pools or tokens >= _TOKENS_IN_MEMORY:
            yield chunk
            chunk, pools, tokens = [], 0, 0
    if chunk:
        yield chunk


def _write(file: h5py.File, features: Pooled, pools: Array, items: int) -> None:
    """`pools` has each row's context and item. Stretches of consecutive items are one write."""
    order = np.lexsort((pools[:, 1], pools[:, 0]))
    pools = pools[order]
    breaks = np.flatnonzero((np.diff(pools[:, 0]) != 0) | (np.diff(pools[:, 1]) != 1)) + 1
    for (unit, layer), values in features.items():
        if not np.isfinite(values).all():
            raise UserError(
                f"Its layer {layer} gave NaN or infinity. In half precision, try bfloat16 or "
                "float32."
            )
        arrays = {
            context: file.require_dataset(
                str(ArrayName(unit, context, layer)), (items, *values.shape[1:]), np.float32
            )
            for context in np.unique(pools[:, 0])
        }
        for start, stop in pairwise([0, *breaks, len(pools)]):
            context, item = pools[start]
            arrays[context][item : item + stop - start] = values[order[start:stop]]
