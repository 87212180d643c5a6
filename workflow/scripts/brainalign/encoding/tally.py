"""Scores added up over folds: per target, per region and per block of stimuli."""

import numpy as np

from brainalign.aliases import Array


class Tally:
    """One subject's scores on one metric. Every mean is over targets first, then over folds."""

    def __init__(
        self, cells: int, targets: int, regions: list[Array], folds: int, keep_map: bool
    ) -> None:
        self.targets, self.regions = targets, [np.arange(targets), *regions]
        self._map = np.zeros((cells, targets), np.float32) if keep_map else None
        self._times_selected = np.zeros(targets)
        self._by_region = np.full((cells, folds, len(self.regions)), np.nan)
        self._blocks: dict[int, Array] = {}
        self._block_facts: dict[int, tuple[int, float]] = {}
        self.inner = np.zeros((cells, folds), np.float32)
        self.edges = np.zeros((cells, folds, 2), np.float32)

    def begin_fold(self, place: int, fold: int, selected: Array, block: Array) -> None:
        """`selected`: the fold's targets. `block`: the block of each of its test rows or draws."""
        self._place, self._selected = place, selected
        self._times_selected[selected] += 1
        position = np.full(self.targets, -1)
        position[selected] = np.arange(len(selected))
        self._members = [own[own >= 0] for own in (position[region] for region in self.regions)]
        self._ids, member, sizes = np.unique(block, return_inverse=True, return_counts=True)
        self._averaging = np.eye(len(sizes), dtype=np.float32)[member] / sizes.astype(np.float32)
        for number, size in zip(self._ids.tolist(), sizes, strict=True):
            self._blocks[number] = np.zeros(len(self.inner), np.float32)
            self._block_facts[number] = (fold, size / len(block) / self.inner.shape[1])

    def add(self, cells: slice, by_target: Array, by_item: Array) -> None:
        if self._map is not None:
            everything = len(self._selected) == self.targets
            self._map[cells, slice(None) if everything else self._selected] += by_target
        for region, members in enumerate(self._members):
            if len(members):
                values = by_target[:, members] if region else by_target
                self._by_region[cells, self._place, region] = values.mean(axis=1, dtype=float)
        # einsum stays clear of NumPy's BLAS, whose idle threads would spin against torch's.
        for number, values in zip(
            self._ids.tolist(), np.einsum("ci,ib->bc", by_item, self._averaging), strict=True
        ):
            self._blocks[number][cells] = values

    def arrays(self) -> dict[str, Array]:
        """`regions` begins with all targets, which is what `blocks @ weights` gives too."""
        counts = np.isfinite(self._by_region).sum(axis=1)
        numbers = sorted(self._blocks)
        arrays = {
            "regions": np.nansum(self._by_region, axis=1) / np.where(counts, counts, np.nan),
            "blocks": np.column_stack([self._blocks[number] for number in numbers]),
            "block_ids": np.array(numbers),
            "block_folds": np.array([self._block_facts[number][0] for number in numbers]),
            "weights": np.array([self._block_facts[number][1] for number in numbers]),
            "inner": self.inner,
            "edges": self.edges.mean(axis=1),
        }
        if self._map is not None:
            times = np.where(self._times_selected, self._times_selected, np.nan).astype(np.float32)
            arrays["map"] = self._map / times
        return arrays
