"""The metrics of one subject in one fold."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from brainalign.encoding.correlation import Correlation, Observed
from brainalign.encoding.draws import restrict
from brainalign.encoding.fitting import Fit
from brainalign.encoding.protocol import Protocol, Scores, Subject
from brainalign.encoding.ridge import FixedPenalty, Ridge
from brainalign.encoding.scaling import Scaler

# With the suffix _partial, where the schema offers it, the confounds are removed first.
METRICS = ("r", "r_pca", "r_components", "accuracy")


class Measured(NamedTuple):
    """One metric of a batch of cells. `by_block` is cells × regions × the fold's blocks."""

    by_target: Tensor
    by_block: Tensor
    generalising: Tensor
    fit: Fit


class SubjectFold:
    """One subject in one fold, with the responses raw or freed of the confounds."""

    def __init__(
        self,
        subject: Subject,
        scores: Scores,
        protocol: Protocol,
        place: int,
        suffix: str,
        scaler: Scaler,
    ) -> None:
        self.scores, self.protocol, self.place, self.split = (
            scores,
            protocol,
            place,
            protocol.splits[place],
        )
        responses = subject.responses
        self.selected = np.arange(responses.shape[1])
        if subject.selected:
            self.selected = subject.selected(self.split)
            responses = responses[:, self.selected]
        self.targets = scaler.targets(responses)
        self.tallies = {
            name: scores.tallies[name + suffix]
            for name in METRICS
            if name + suffix in scores.tallies
        }
        self.wants_fisher = not suffix and "fisher_log10_p" in protocol.metrics
        for name, tally in self.tallies.items():
            block = (
                protocol.draws[self.split.fold][1]
                if name == "accuracy"
                else protocol.block[self.split.test]
            )
            tally.begin_fold(place, self.split.fold, self.selected, block)
        block = protocol.block[self.split.test]
        regions = self.tallies["r"].members[1:] if protocol.regional_blocks else None
        self.observed = Observed(self.targets, block, regions)
        if "accuracy" in self.tallies:
            alone = np.arange(subject.responses.shape[1])[:, None]
            self.neighbours = restrict(
                alone if subject.neighbours is None else subject.neighbours, self.selected
            )
        if {"r_pca", "r_components"} & set(self.tallies):
            source = (
                self.targets if subject.whole_brain is None else scaler.targets(subject.whole_brain)
            )
            self.components, kept = source.components(protocol.components)
            self.observed_components = Observed(self.components, block)
            train = self.components.train
            self.loadings = (train / train.square().sum(dim=0)).T @ self.targets.train
            scores.variance_kept += [] if suffix else [kept]

    def score(self, ridge: Ridge | FixedPenalty, cells: int, width: int) -> dict[str, Measured]:
        """Every metric of a batch of cells, in blocks of `width` targets."""
        results: dict[str, Measured] = {}
        if {"r", "accuracy"} & set(self.tallies):
            fit = Fit(ridge, cells, self.targets, self.protocol.penalty, width)
            r = Correlation(cells, self.observed)
            whole = (
                torch.empty((cells, *self.targets.test.shape))
                if "accuracy" in self.tallies
                else None
            )
            for block, predictions, leverage in fit:
                if whole is not None:
                    whole[:, :, block] = predictions
                r.add(block, predictions, leverage)
            results["r"] = Measured(r.by_target, r.by_block(), r.generalising(), fit)
            if whole is not None:
                results["accuracy"] = Measured(*self._accuracy(whole), r.generalising(), fit)
        if {"r_pca", "r_components"} & set(self.tallies):
            fit = Fit(ridge, cells, self.components, self.protocol.penalty, width)
            _, parts, leverages = zip(*fit, strict=True)
            predictions = torch.cat(parts, dim=-1)
            leverage = torch.cat(leverages, dim=-1).mean(dim=-1, keepdim=True)
            r, own = Correlation(cells, self.observed), Correlation(cells, self.observed_components)
            for start in range(0, len(self.selected), width):
                block = slice(start, start + width)
                r.add(block, predictions @ self.loadings[:, block], leverage)
            own.add(slice(None), predictions, leverage)
            results["r_pca"] = Measured(r.by_target, r.by_block(), r.generalising(), fit)
            mean = own.by_target.mean(dim=1, keepdim=True).expand_as(r.by_target)
            results["r_components"] = Measured(mean, own.by_block(), own.generalising(), fit)
        return results

    def _accuracy(self, predictions: Tensor) -> tuple[Tensor, Tensor]:
        from brainalign.encoding.searchlight import searchlight

        observed, draws = self.targets.test.cpu().numpy(), self.protocol.draws[self.split.fold][0]
        found = [
            searchlight(cell, observed, draws, self.neighbours) for cell in predictions.numpy()
        ]
        by_target, by_draw = (np.stack(part) for part in zip(*found, strict=True))
        by_block = self.tallies["accuracy"].block_means(by_draw)[:, None]
        return torch.as_tensor(by_target), torch.as_tensor(by_block)

    def tally(self, cells: slice, results: dict[str, Measured]) -> None:
        """Add what `score` found to the subject's scores."""
        for name, tally in self.tallies.items():
            found = results[name]
            tally.add(cells, found.by_target.cpu().numpy(), found.by_block.cpu().numpy())
            tally.generalising[cells, self.place] = found.generalising.cpu().numpy()
            tally.inner[cells, self.place] = found.fit.inner_score().cpu().numpy()
            tally.edges[cells, self.place] = found.fit.edge_shares().cpu().numpy()
        if self.wants_fisher:
            from brainalign.encoding.fisher import fisher_log10_p

            self.scores.fisher[cells, self.place] = fisher_log10_p(
                results["r"].by_target.cpu().numpy(), len(self.split.test)
            )
