"""One subject's held-out predictions and recorded test rows, written as they come."""

import h5py
import numpy as np
from torch import Tensor

from brainalign.arrays import Array
from brainalign.data.columns import STRIP, taken
from brainalign.encoding.splits import Splits
from brainalign.encoding.subject_fold import SubjectFold
from brainalign.results.scores import Cell


class KeptPredictions:
    """The rows are those of each fold in turn. A target that a fold did not score has NaN."""

    def __init__(self, group: h5py.Group, splits: Splits, cells: list[Cell], level: Array) -> None:
        self._level, targets = level, len(level)
        tested = np.concatenate([split.test for split in splits.by_fold])
        group["row"], self._fold = tested, splits.fold[tested]
        group["fold"] = self._fold
        group["layer"], group["context"] = np.array([(c.layer, c.context) for c in cells])[
            self._fold
        ].T
        for name, labels in splits.row_labels().items():
            group[name] = labels[tested].astype(
                h5py.string_dtype() if labels.dtype == object else int
            )
        tile = min(len(tested), 64), min(targets, STRIP)
        self._arrays = [
            group.create_dataset(name, (len(tested), targets), "f4", chunks=tile, fillvalue=np.nan)
            for name in ("predicted", "recorded")
        ]

    def write(self, fold: SubjectFold, columns: slice, scaled: Tensor) -> None:
        """Store the predictions of some of the fold's targets, in the units of their responses."""
        responses = taken(fold.targets.responses, columns)
        train, rows = responses[fold.split.train], np.flatnonzero(self._fold == fold.split.fold)
        predicted = scaled.cpu().numpy() * train.std(axis=0, dtype=float) + train.mean(
            axis=0, dtype=float
        )
        targets = fold.selected[columns]
        for array, values in zip(
            self._arrays, (predicted, responses[fold.split.test]), strict=True
        ):
            spanned = np.full((len(rows), targets[-1] + 1 - targets[0]), np.nan, np.float32)
            spanned[:, targets - targets[0]] = values + self._level[targets]
            array[rows[0] : rows[-1] + 1, targets[0] : targets[-1] + 1] = spanned
