"""Scores of a fit to the responses' leading principal components."""

import torch

from brainalign.arrays import Array
from brainalign.encoding.correlation import Correlation, Observed
from brainalign.encoding.subject_fold import Batch, Scorer, SubjectFold, TargetScores


class ResponsePca(Scorer):
    """`r_components` scores the components, and `r_pca` their projection back to the targets."""

    def __init__(self, fold: SubjectFold) -> None:
        super().__init__(fold)
        whole_brain = fold.subject.whole_brain
        source = fold.targets if whole_brain is None else fold.scaler.targets(whole_brain)
        self.components, kept = source.components(fold.protocol.components)
        self.quality["variance kept by PCA"] = kept
        self.observed_components = Observed(self.components, fold.block)
        train = self.components.train
        self.loadings = (train / train.square().sum(dim=0)).T @ fold.targets.train

    def measure(self, batch: Batch) -> dict[str, TargetScores | Array]:
        """Fit the components, and correlate both them and their projection."""
        fit = batch.fit(self.components)
        _, parts, leverages = zip(*fit, strict=True)
        predictions = torch.cat(parts, dim=-1)
        leverage = torch.cat(leverages, dim=-1).mean(dim=-1, keepdim=True)
        r = Correlation(batch.cells, self.fold.observed)
        for start in range(0, len(self.fold.selected), batch.width):
            targets = slice(start, start + batch.width)
            r.add(targets, predictions @ self.loadings[:, targets], leverage)
        of_components = Correlation(batch.cells, self.observed_components)
        of_components.add(slice(None), predictions, leverage)
        return {
            "r_pca": TargetScores(r.by_target, r.by_block(), r.generalising(), fit),
            "r_components": of_components.by_target.mean(dim=1).cpu().numpy(),
        }
