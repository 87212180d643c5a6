"""Scores added up over folds: per target, per region and per block of stimuli."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from brainalign.arrays import Array, finite_mean
from brainalign.encoding.protocol import Protocol, Subject
from brainalign.encoding.subject_fold import Scorer, TargetScores
from brainalign.results.scores import MetricScores


def training_factor(generalising: Array) -> Array:
    """Return a score's variance over new stimuli, divided by what resampling its blocks shows.

    Each block also trains the models that the other blocks test. That doubles the variance where
    the weights are mostly noise, and adds little where other stimuli would give the same weights.
    `generalising` runs from 0 to 1 between the two. The curve is a fit to simulations.
    """
    return 2 - 0.85 * np.clip(generalising, 0, 1) ** 4


class Tallies:
    """One subject's scores on all metrics, as they come in fold by fold and batch by batch."""

    def __init__(self, cells: int, subject: Subject, protocol: Protocol) -> None:
        self._cells, self._subject, self._protocol = cells, subject, protocol
        self._by_target: dict[str, _Tally] = {}
        self._overall: dict[str, tuple[Callable[[Array], Array], Array]] = {}
        self._quality: dict[str, list[float]] = defaultdict(list)

    def add(
        self, metric: str, place: int, cells: slice, scorer: Scorer, found: TargetScores | Array
    ) -> None:
        """Add a batch of cells from the fold at that place among the subject's folds."""
        shape = self._cells, len(self._protocol.splits)
        if not isinstance(found, TargetScores):
            if metric not in self._overall:
                self._overall[metric] = scorer.average_folds, np.zeros(shape)
            self._overall[metric][1][cells, place] = found
            return
        if metric not in self._by_target:
            self._by_target[metric] = _Tally(*shape, self._subject, self._protocol.keep_maps)
        self._by_target[metric].add(place, cells, scorer, found)

    def note(self, measures: Mapping[str, float]) -> None:
        """Add one fold's measures of quality."""
        for name, value in measures.items():
            self._quality[name].append(value)

    def scores(self) -> dict[str, MetricScores]:
        """Return each metric's scores over all folds."""
        scores = {metric: tally.scores() for metric, tally in self._by_target.items()}
        for metric, (average, by_fold) in self._overall.items():
            scores[metric] = MetricScores(average(by_fold)[:, None])
        return {metric: scores[metric] for metric in self._protocol.metrics}

    def quality(self) -> dict[str, float]:
        """Return each measure of quality as its mean over the folds."""
        return {name: round(float(np.mean(values)), 4) for name, values in self._quality.items()}


class _Tally:
    """One metric that has a value per target. Every mean is over targets first, then over folds."""

    def __init__(self, cells: int, folds: int, subject: Subject, keep_map: bool) -> None:
        targets = subject.responses.shape[1]
        self._map = np.zeros((cells, targets), np.float32) if keep_map else None
        self._times_selected = np.zeros(targets)
        self._by_region = np.full((cells, folds, 1 + len(subject.regions)), np.nan)
        self._inner = np.zeros((cells, folds), np.float32)
        self._generalising = np.zeros((cells, folds), np.float32)
        self._edges = np.zeros((cells, folds, 2), np.float32)
        # By each block's number: its values as cells × regions; its fold, place and weight.
        self._blocks: dict[int, Array] = {}
        self._block_facts: dict[int, tuple[int, int, float]] = {}

    def add(self, place: int, cells: slice, scorer: Scorer, found: TargetScores) -> None:
        fold, by_target = scorer.fold, found.by_target.cpu().numpy()
        self._times_selected[fold.selected] += cells.start == 0
        if self._map is not None:
            everything = len(fold.selected) == self._map.shape[1]
            self._map[cells, slice(None) if everything else fold.selected] += by_target
        self._by_region[cells, place, 0] = by_target.mean(axis=1, dtype=float)
        for region, members in enumerate(fold.regions, 1):
            if len(members):
                self._by_region[cells, place, region] = by_target[:, members].mean(
                    axis=1, dtype=float
                )
        self._generalising[cells, place] = found.generalising.cpu().numpy()
        self._inner[cells, place] = found.inner.cpu().numpy()
        self._edges[cells, place] = found.edges.cpu().numpy()
        if found.by_block is None:
            return
        numbers, sizes = np.unique(scorer.block, return_counts=True)
        by_block, (all_cells, folds) = found.by_block.cpu().numpy(), self._inner.shape
        for number, size, values in zip(
            numbers.tolist(), sizes, np.moveaxis(by_block, 2, 0), strict=True
        ):
            if number not in self._blocks:
                self._blocks[number] = np.zeros((all_cells, values.shape[1]), np.float32)
                self._block_facts[number] = fold.split.fold, place, size / len(scorer.block) / folds
            self._blocks[number][cells] = values

    def scores(self) -> MetricScores:
        # The blocks of a fixed test set train nothing, so resampling them shows all their variance.
        factor = training_factor(self._generalising.mean(axis=1, keepdims=True))
        scores = MetricScores(
            finite_mean(self._by_region, axis=1),
            inner=self._inner,
            variance_factor=factor if self._inner.shape[1] > 1 else np.ones_like(factor),
            edges=self._edges.mean(axis=1),
        )
        if self._map is not None:
            times = np.where(self._times_selected, self._times_selected, np.nan).astype(np.float32)
            scores.map = self._map / times
        if not (numbers := sorted(self._blocks)):
            return scores
        blocks = np.stack([self._blocks[number] for number in numbers], axis=-1)
        folds, places, weights = map(
            np.array, zip(*(self._block_facts[number] for number in numbers), strict=True)
        )
        scores.blocks, scores.block_ids = blocks[:, 0], np.array(numbers)
        scores.block_folds, scores.weights = folds, weights
        if blocks.shape[1] > 1:
            # A fold that selected none of a region's targets takes the other folds' mean.
            unscored = np.isnan(self._by_region[:, places, 1:]).swapaxes(1, 2)
            scores.region_blocks = np.where(unscored, scores.regions[:, 1:, None], blocks[:, 1:])
        return scores
