"""How often a searchlight tells a recorded chunk's own prediction from another chunk's."""

from dataclasses import replace

import numpy as np
import torch

from brainalign.encoding.draws import restrict
from brainalign.encoding.searchlight import searchlight
from brainalign.encoding.subject_fold import Batch, Scorer, SubjectFold, TargetScores


class Accuracy(Scorer):
    """The metric `accuracy`. It averages over draws, so its blocks are those of the draws."""

    needs_predictions = True

    def __init__(self, fold: SubjectFold) -> None:
        super().__init__(fold)
        self.draws, self.block = fold.protocol.draws[fold.split.fold]
        neighbours = fold.subject.neighbours
        if neighbours is None:  # Each target is then a searchlight by itself.
            neighbours = np.arange(fold.subject.responses.shape[1])[:, None]
        self.neighbours = restrict(neighbours, fold.selected)

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Return the share of draws that each target's searchlight gets right."""
        observed = self.fold.targets.test.cpu().numpy()
        found = [
            searchlight(predicted, observed, self.draws, self.neighbours)
            for predicted in batch.predictions.numpy()
        ]
        _, member, sizes = np.unique(self.block, return_inverse=True, return_counts=True)
        by_target = torch.as_tensor(np.stack([targets for targets, _ in found]))
        by_block = torch.as_tensor(
            np.stack([np.bincount(member, draws) / sizes for _, draws in found])
        )
        return {"accuracy": replace(batch.pearson, by_target=by_target, by_block=by_block[:, None])}
