"""Scores of a fit to the responses' leading principal components."""

import torch

from brainalign.arrays import Array
from brainalign.encoding.components import leading_components
from brainalign.encoding.subject_fold import Batch, Scorer, SubjectFold, TargetScores
from brainalign.encoding.target_chunks import TargetChunks


class ResponsePca(Scorer):
    """`r_components` scores the components, and `r_pca` their projection back to the targets."""

    def __init__(self, fold: SubjectFold) -> None:
        super().__init__(fold)
        source, whole_brain = fold.targets, fold.subject.whole_brain
        if whole_brain is not None:
            source = TargetChunks(fold.scaler, whole_brain, fold.block)
        components, kept = leading_components(source, fold.protocol.components)
        self.quality["variance kept by PCA"] = kept
        self.components = TargetChunks.of(fold.scaler, components, fold.block)
        inverse = (components.train / components.train.square().sum(dim=0)).T
        self.loadings = torch.cat([inverse @ chunk.targets.train for chunk in fold.targets], dim=1)

    def measure(self, batch: Batch) -> dict[str, TargetScores | Array]:
        """Fit the components, and correlate both them and their projection."""
        fit, averages = batch.fit(self.components), self.fold.averages()
        parts = list(fit)
        predictions = torch.cat([part.values for part in parts], dim=-1)
        leverage = torch.cat([part.leverage for part in parts], dim=-1).mean(dim=-1, keepdim=True)
        for chunk in self.fold.targets:
            loadings = self.loadings[:, chunk.columns]
            for start in range(0, loadings.shape[1], batch.width):
                block = slice(start, start + batch.width)
                found = chunk.observed.compare(block, predictions @ loadings[:, block], leverage)
                first = chunk.columns.start + start
                averages.add(slice(first, first + found.scores.shape[-1]), found)
        of_components = torch.cat([part.agreement().scores[0] for part in parts], dim=-1)
        return {
            "r_pca": TargetScores.of(averages, fit.inner_score(), fit.edge_shares())[0],
            "r_components": of_components.mean(dim=1).cpu().numpy(),
        }
