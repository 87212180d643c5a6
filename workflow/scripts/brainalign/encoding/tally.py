"""Scores added up over folds: per target, per region and per block of stimuli."""

import numpy as np

from brainalign.arrays import Array


def training_factor(generalising: Array) -> Array:
    """A score's variance over new stimuli, divided by what resampling its test blocks shows.

    Each block also trains the models that the other blocks test. That doubles the variance where
    the weights are mostly noise, and adds little where other stimuli would give the same weights.
    `generalising` runs from 0 to 1 between the two. The curve is a fit to simulations.
    """
    return 2 - 0.85 * np.clip(generalising, 0, 1) ** 4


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
        self._block_places: dict[int, int] = {}
        self.inner = np.zeros((cells, folds), np.float32)
        self.generalising = np.zeros((cells, folds), np.float32)
        self.edges = np.zeros((cells, folds, 2), np.float32)

    def begin_fold(self, place: int, fold: int, selected: Array, block: Array) -> None:
        """`selected`: the fold's targets. `block`: the block of each of its test rows or draws."""
        self._place, self._selected = place, selected
        self._times_selected[selected] += 1
        position = np.full(self.targets, -1)
        position[selected] = np.arange(len(selected))
        self.members = [own[own >= 0] for own in (position[region] for region in self.regions)]
        self._ids, self._member, self._sizes = np.unique(
            block, return_inverse=True, return_counts=True
        )
        for number, size in zip(self._ids.tolist(), self._sizes, strict=True):
            self._block_places[number] = place
            self._block_facts[number] = (fold, size / len(block) / self.inner.shape[1])

    def block_means(self, by_draw: Array) -> Array:
        """cells × the fold's draws to cells × its blocks."""
        return np.stack([np.bincount(self._member, own) / self._sizes for own in by_draw])

    def add(self, cells: slice, by_target: Array, by_block: Array) -> None:
        """`by_block` is cells × regions × the fold's blocks. It may hold the first region alone."""
        if self._map is not None:
            everything = len(self._selected) == self.targets
            self._map[cells, slice(None) if everything else self._selected] += by_target
        for region, members in enumerate(self.members):
            if len(members):
                values = by_target[:, members] if region else by_target
                self._by_region[cells, self._place, region] = values.mean(axis=1, dtype=float)
        for number, values in zip(self._ids.tolist(), np.moveaxis(by_block, 2, 0), strict=True):
            if number not in self._blocks:
                self._blocks[number] = np.zeros((len(self.inner), values.shape[1]), np.float32)
            self._blocks[number][cells] = values

    def arrays(self) -> dict[str, Array]:
        """`regions` begins with all targets, which is what `blocks @ weights` gives too."""
        counts = np.isfinite(self._by_region).sum(axis=1)
        numbers = sorted(self._blocks)
        blocks = np.stack([self._blocks[number] for number in numbers], axis=-1)
        arrays = {
            "regions": np.nansum(self._by_region, axis=1) / np.where(counts, counts, np.nan),
            "blocks": blocks[:, 0],
            "block_ids": np.array(numbers),
            "block_folds": np.array([self._block_facts[number][0] for number in numbers]),
            "weights": np.array([self._block_facts[number][1] for number in numbers]),
            "inner": self.inner,
            "variance_factor": training_factor(self.generalising.mean(axis=1, keepdims=True)),
            "edges": self.edges.mean(axis=1),
        }
        if blocks.shape[1] > 1:
            # A fold that selected none of a region's targets takes the other folds' mean.
            places = [self._block_places[number] for number in numbers]
            unscored = np.isnan(self._by_region[:, places, 1:]).swapaxes(1, 2)
            means = arrays["regions"][:, 1:, None]
            arrays["region_blocks"] = np.where(unscored, means, blocks[:, 1:])
        if self._map is not None:
            times = np.where(self._times_selected, self._times_selected, np.nan).astype(np.float32)
            arrays["map"] = self._map / times
        return arrays
