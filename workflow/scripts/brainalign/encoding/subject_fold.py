"""The metrics of one subject in one fold."""

import numpy as np
import torch
from torch import Tensor

from brainalign.encoding.draws import restrict
from brainalign.encoding.fitting import Correlation, Fit
from brainalign.encoding.protocol import Protocol, Scores, Subject
from brainalign.encoding.ridge import Ridge
from brainalign.encoding.scaling import Scaler, Targets

# With the suffix _partial, where the schema offers it, the confounds are removed first.
METRICS = ("r", "r_pca", "r_components", "accuracy")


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
        self.targets = Targets(*scaler(torch.as_tensor(responses)))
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
        if "accuracy" in self.tallies:
            alone = np.arange(subject.responses.shape[1])[:, None]
            self.neighbours = restrict(
                alone if subject.neighbours is None else subject.neighbours, self.selected
            )
        if {"r_pca", "r_components"} & set(self.tallies):
            source = (
                self.targets
                if subject.whole_brain is None
                else Targets(*scaler(torch.as_tensor(subject.whole_brain)))
            )
            self.components, kept = source.components(protocol.components)
            train = self.components.train
            self.loadings = (train / train.square().sum(dim=0)).T @ self.targets.train
            scores.variance_kept += [] if suffix else [kept]

    def score(self, ridge: Ridge | Tensor, cells: int, width: int) -> dict[str, tuple]:
        """Per metric: values by target, values by row or draw, and the fit behind them."""
        results: dict[str, tuple] = {}
        if {"r", "accuracy"} & set(self.tallies):
            fit, r = (
                Fit(ridge, cells, self.targets, self.protocol.penalty, width),
                Correlation(cells, self.targets),
            )
            whole = (
                torch.empty((cells, *self.targets.test.shape))
                if "accuracy" in self.tallies
                else None
            )
            for block, predictions in fit:
                if whole is not None:
                    whole[:, :, block] = predictions
                r.add(block, predictions)
            results["r"] = (r.by_target, r.by_row(), fit)
            if whole is not None:
                results["accuracy"] = (*self._accuracy(whole), fit)
        if {"r_pca", "r_components"} & set(self.tallies):
            fit = Fit(ridge, cells, self.components, self.protocol.penalty, width)
            predictions = torch.cat([predictions for _, predictions in fit], dim=-1)
            r, own = Correlation(cells, self.targets), Correlation(cells, self.components)
            for start in range(0, len(self.selected), width):
                r.add(
                    slice(start, start + width),
                    predictions @ self.loadings[:, start : start + width],
                )
            own.add(slice(None), predictions)
            results["r_pca"] = (r.by_target, r.by_row(), fit)
            mean = own.by_target.mean(dim=1, keepdim=True)
            results["r_components"] = (mean.expand_as(r.by_target), own.by_row(), fit)
        return results

    def _accuracy(self, predictions: Tensor) -> tuple[Tensor, Tensor]:
        from brainalign.encoding.searchlight import searchlight

        observed, draws = self.targets.test.cpu().numpy(), self.protocol.draws[self.split.fold][0]
        found = [
            searchlight(cell, observed, draws, self.neighbours) for cell in predictions.numpy()
        ]
        by_target, by_draw = (torch.as_tensor(np.stack(part)) for part in zip(*found, strict=True))
        return by_target, by_draw

    def tally(self, cells: slice, results: dict[str, tuple]) -> None:
        for name, tally in self.tallies.items():
            by_target, by_item, fit = results[name]
            tally.add(cells, by_target.cpu().numpy(), by_item.cpu().numpy())
            tally.inner[cells, self.place] = fit.inner_score().cpu().numpy()
            tally.edges[cells, self.place] = fit.edge_shares().cpu().numpy()
        if self.wants_fisher:
            from brainalign.encoding.fisher import fisher_log10_p

            self.scores.fisher[cells, self.place] = fisher_log10_p(
                results["r"][0].cpu().numpy(), len(self.split.test)
            )
