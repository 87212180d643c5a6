"""One subject in one fold: what a metric is computed from, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array, renumbered
from brainalign.data.columns import derived
from brainalign.encoding.correlation import Averages, Jackknife
from brainalign.encoding.fitting import Fit
from brainalign.encoding.protocol import Protocol, Subject
from brainalign.encoding.ridge import FixedPenalty, Ridge
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Split
from brainalign.encoding.target_chunks import TargetChunks

# The scaled training and test rows of a design, in float64.
Scaled = tuple[Tensor, Tensor]


@dataclass
class TargetScores:
    """One metric of a batch of cells, with a value for each target."""

    # cells × targets
    by_target: Tensor
    # cells × regions × the fold's blocks, where the first region is all targets and may be the only
    # one. A metric without them gets no intervals.
    by_block: Tensor | None
    # For each cell: the share of the fit to the training rows that holds on the test rows, and the
    # score on the inner folds, by which the best layer is chosen.
    generalising: Tensor
    inner: Tensor
    # cells × 2: how often the smallest and the largest penalty were chosen.
    edges: Tensor

    @classmethod
    def of(cls, averages: Averages, inner: Tensor, edges: Tensor) -> list["TargetScores"]:
        """Return the scores of each of the measures that were averaged."""
        measures = zip(averages.by_target(), averages.by_block(), strict=True)
        return [cls(*pair, averages.generalising(), inner, edges) for pair in measures]

    @classmethod
    def joined(cls, batches: Iterable["TargetScores"]) -> "TargetScores":
        """Make one batch of several."""
        return cls(*map(torch.cat, zip(*(vars(batch).values() for batch in batches), strict=True)))


class SubjectFold:
    """One subject's responses in one fold, raw or freed of the confounds as `scaler` has them.

    `control_bands` gives the bands of the controls, which the subjects of a panel share.
    """

    def __init__(
        self,
        subject: Subject,
        protocol: Protocol,
        split: Split,
        scaler: Scaler,
        control_bands: Callable[[], list[Scaled]],
    ) -> None:
        self.subject, self.protocol, self.split, self.scaler = subject, protocol, split, scaler
        self.control_bands, count = control_bands, subject.responses.shape[1]
        # The targets that this fold scores, and among those the members of each region.
        self.selected = subject.selected(split) if subject.selected else np.arange(count)
        self.regions = renumbered(subject.regions, self.selected, count)
        # The block of each test row.
        self.block = protocol.block[split.test]
        self.targets = TargetChunks(scaler, derived(subject.responses, self.selected), self.block)
        detrended = split.trends is not None
        self.jackknife = Jackknife(self.block, scaler.free_rows, detrended, scaler.device)

    def averages(self) -> Averages:
        """Start to average some scores over the fold's targets."""
        regions = self.regions * (len(self.regions) <= self.protocol.most_regions)
        return Averages(self.jackknife, self.targets.count, regions)


def subject_folds(
    subjects: list[Subject], protocol: Protocol, split: Split, scaler: Scaler
) -> list[SubjectFold]:
    """Return one fold of each subject of a panel."""

    @cache
    def control_bands() -> list[Scaled]:
        return [scaler.design(band.load(split.fold, slice(1))[0]) for band in protocol.controls]

    return [SubjectFold(subject, protocol, split, scaler, control_bands) for subject in subjects]


@dataclass
class Needs:
    """What a fit must give beside r."""

    predictions: bool
    r2: bool


@dataclass
class PanelBatch:
    """A batch of cells whose ridge is solved, and one fold of each subject who shares it."""

    folds: list[SubjectFold]
    # cells × rows × features
    design: Scaled
    ridge: Ridge | FixedPenalty
    # Targets are fitted this many at a time.
    width: int
    # What a scorer has worked out for all of the subjects at once, under a name of its own.
    shared: dict[str, Any] = field(default_factory=dict)


class Batch:
    """A batch of cells, to be fitted to one subject's fold."""

    def __init__(self, fold: SubjectFold, panel: PanelBatch, needs: Needs) -> None:
        self.fold, self.panel, self.needs = fold, panel, needs
        self.cells, self.width = len(panel.design[0]), panel.width

    def fit(self, targets: TargetChunks) -> Fit:
        """Fit the ridge to any responses on the fold's rows."""
        return Fit(self.panel.ridge, self.cells, targets, self.fold.protocol.penalty, self.width)

    @property
    def pearson(self) -> TargetScores:
        """Pearson's r on the test rows."""
        return self._fitted[0][0]

    @property
    def r2(self) -> TargetScores:
        """The share of the test rows' variance that is explained. Needs `Scorer.needs_r2`."""
        return self._fitted[0][1]

    @property
    def predictions(self) -> Tensor:
        """cells × test rows × targets, centred, on the CPU. Needs `Scorer.needs_predictions`."""
        assert self.needs.predictions
        return self._fitted[1]

    @cached_property
    def _fitted(self) -> tuple[list[TargetScores], Tensor]:
        """One fit serves every metric that asks."""
        fit, averages = self.fit(self.fold.targets), self.fold.averages()
        shape = self.cells * self.needs.predictions, len(self.fold.block), self.fold.targets.count
        kept = torch.empty(shape)
        for predicted in fit:
            if self.needs.predictions:
                kept[:, :, predicted.columns] = predicted.values
            averages.add(predicted.columns, predicted.agreement(self.needs.r2))
        return TargetScores.of(averages, fit.inner_score(), fit.edge_shares()), kept


class Scorer(ABC):
    """Computes one or more metrics in one subject's fold. study/metrics.py names each subclass."""

    needs_predictions: ClassVar = False
    needs_r2: ClassVar = False

    def __init__(self, fold: SubjectFold) -> None:
        self.fold = fold
        # The block of each thing that the metric averages over. Usually those are the test rows.
        self.block = fold.block
        # Measures for quality.tsv, which are averaged over the folds.
        self.quality: dict[str, float] = {}

    @staticmethod
    def average_folds(by_fold: Array) -> Array:
        """Turn cells × folds into cells, for a metric that has one value for all targets."""
        return by_fold.mean(axis=1)

    @abstractmethod
    def measure(self, batch: Batch) -> Mapping[str, TargetScores | Array]:
        """Return each metric by its name: for each target, or as one value for each cell.

        A metric that removes the confounds is found under the name of its raw counterpart.
        """
