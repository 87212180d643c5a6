"""One subject in one fold: what a metric is computed from, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array, renumbered
from brainalign.encoding.correlation import Correlation, Observed
from brainalign.encoding.fitting import Fit
from brainalign.encoding.protocol import Protocol, Subject
from brainalign.encoding.ridge import FixedPenalty, Ridge
from brainalign.encoding.scaling import Scaler, Targets
from brainalign.encoding.splits import Split


@dataclass
class TargetScores:
    """One metric of a batch of cells, with a value for each target."""

    # cells × targets
    by_target: Tensor
    # cells × regions × the fold's blocks, where the first region is all targets and may be the only
    # one. A metric without them gets no intervals.
    by_block: Tensor | None
    # For each cell, the share of the fit to the training rows that holds on the test rows.
    generalising: Tensor
    fit: Fit


class SubjectFold:
    """One subject's responses in one fold, raw or freed of the confounds as `scaler` has them."""

    def __init__(self, subject: Subject, protocol: Protocol, split: Split, scaler: Scaler) -> None:
        self.subject, self.protocol, self.split, self.scaler = subject, protocol, split, scaler
        responses, count = subject.responses, subject.responses.shape[1]
        # The targets that this fold scores, and among those the members of each region.
        self.selected = subject.selected(split) if subject.selected else np.arange(count)
        self.regions = renumbered(subject.regions, self.selected, count)
        self.targets = scaler.targets(
            responses[:, self.selected] if subject.selected else responses
        )
        # The block of each test row.
        self.block = protocol.block[split.test]
        self.observed = Observed(self.targets, self.block, self.regions * protocol.regional_blocks)


@dataclass
class Batch:
    """A batch of cells whose ridge is solved, to be fitted to one subject's fold."""

    fold: SubjectFold
    ridge: Ridge | FixedPenalty
    cells: int
    # Targets are fitted this many at a time.
    width: int
    keeps_predictions: bool

    def fit(self, targets: Targets) -> Fit:
        """Fit the ridge to any responses on the fold's rows."""
        return Fit(self.ridge, self.cells, targets, self.fold.protocol.penalty, self.width)

    @property
    def pearson(self) -> TargetScores:
        """Pearson's r on the test rows."""
        return self._fitted[0]

    @property
    def predictions(self) -> Tensor:
        """cells × test rows × targets, centred, on the CPU. Needs `Scorer.needs_predictions`."""
        assert self.keeps_predictions
        return self._fitted[1]

    @cached_property
    def _fitted(self) -> tuple[TargetScores, Tensor]:
        """One fit serves every metric that asks."""
        fit, r = self.fit(self.fold.targets), Correlation(self.cells, self.fold.observed)
        kept = torch.empty((self.cells * self.keeps_predictions, *self.fold.targets.test.shape))
        for targets, predictions, leverage in fit:
            if self.keeps_predictions:
                kept[:, :, targets] = predictions
            r.add(targets, predictions, leverage)
        return TargetScores(r.by_target, r.by_block(), r.generalising(), fit), kept


class Scorer(ABC):
    """Computes one or more metrics in one subject's fold. study/metrics.py names each subclass."""

    needs_predictions: ClassVar = False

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
