"""Cross-validated scores of many designs on the subjects who share their rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from brainalign.aliases import Array
from brainalign.compute import backing_off
from brainalign.encoding.draws import Draws, restrict
from brainalign.encoding.fitting import Correlation, Fit, Penalty
from brainalign.encoding.folds import Split
from brainalign.encoding.ridge import Ridge, has_few_features
from brainalign.encoding.scaling import Scaler, Targets
from brainalign.encoding.tally import Tally

# The values in one block of predictions: what fits a CPU's cache, or keeps a GPU busy.
_BLOCK_VALUES = {"cpu": 1 << 20, "cuda": 1 << 27}
_BATCH_BYTES = {"cpu": 3e7, "cuda": 4e9}


@dataclass
class Subject:
    """`responses` is rows × targets. `selected` gives the targets that a fold scores."""

    responses: Array
    regions: list[Array] = field(default_factory=list)
    selected: Callable[[Split], Array] | None = None
    neighbours: Array | None = None
    # What the principal components are taken from, if not from the selected targets.
    whole_brain: Array | None = None


@dataclass
class Designs:
    """`load(fold, cells)` gives cells × rows × features. All cells have one width."""

    count: int
    width: int
    load: Callable[[int, slice], Array]


@dataclass
class Protocol:
    splits: list[Split]
    penalty: Penalty
    metrics: list[str]
    # The block of each row.
    block: Array
    confounds: Array | None = None
    components: int = 50
    # Per fold: the searchlight's draws, and the block of each.
    draws: dict[int, tuple[Draws, Array]] = field(default_factory=dict)
    keep_maps: bool = True


@dataclass
class Scores:
    tallies: dict[str, Tally]
    # cells × folds
    fisher: Array
    variance_kept: list[float] = field(default_factory=list)

    def arrays(self, metrics: list[str]) -> dict[str, dict[str, Array]]:
        arrays = {metric: tally.arrays() for metric, tally in self.tallies.items()}
        if "r_components" in metrics:  # Components belong to no region or target.
            arrays["r_components"] = {"regions": arrays["r_components"]["regions"][:, :1]}
        if "fisher_log10_p" in metrics:
            arrays["fisher_log10_p"] = {"regions": np.median(self.fisher, axis=1, keepdims=True)}
        return {metric: arrays[metric] for metric in metrics}


def cross_validate(
    designs: list[Designs],
    subjects: list[Subject],
    protocol: Protocol,
    device: torch.device,
    advance: Callable[[int], object] = lambda cells: None,
) -> list[Scores]:
    """Cells are numbered through all `designs`. `advance` hears of each batch of cells in each
    fold, once raw and once more if confounds are to be removed."""
    cells, folds = sum(group.count for group in designs), len(protocol.splits)
    names = [name for name in protocol.metrics if name != "fisher_log10_p"]
    scores = [
        Scores(
            {
                name: Tally(
                    cells, subject.responses.shape[1], subject.regions, folds, protocol.keep_maps
                )
                for name in names
            },
            np.zeros((cells, folds)),
        )
        for subject in subjects
    ]
    suffixes = ["", "_partial"] if any(name.endswith("_partial") for name in names) else [""]
    for place, split in enumerate(protocol.splits):
        for suffix in suffixes:
            scaler = Scaler(split, protocol.confounds if suffix else None, device)
            folds_of = [
                _SubjectFold(subject, own, protocol, place, suffix, scaler)
                for subject, own in zip(subjects, scores, strict=True)
            ]
            first = 0
            for group in designs:
                _score_group(group, first, folds_of, protocol, split, scaler, advance)
                first += group.count
            del folds_of  # Before the next fold's copies of the responses are made.
    return scores


def _score_group(
    group: Designs,
    first: int,
    subjects: list["_SubjectFold"],
    protocol: Protocol,
    split: Split,
    scaler: Scaler,
    advance: Callable[[int], object],
) -> None:
    penalty, kind = protocol.penalty, scaler.device.type
    n, m, p, a = len(split.train), len(split.test), group.width, len(penalty.alphas)
    few_features, each = has_few_features(n, p), penalty.per_target and a > 1
    inner = len(split.edges) - 1 if penalty.validated else 0
    # Per cell: the values that one target takes in a block, and the bytes that the solver takes.
    per_target = max(m, inner * p if few_features else a * n) if each else m
    solver = 24 * (n + m) * p + (
        40 * inner * p * (p + n) if few_features else (12 * a * bool(inner) + 32) * n * n
    )
    if protocol.draws:
        solver += 4 * m * max(len(subject.selected) for subject in subjects)
    start, budget = 0, _BLOCK_VALUES[kind]
    while start < group.count:

        def work(budget: int, start: int = start) -> tuple[int, list[dict[str, tuple]]]:
            most = min(
                _BATCH_BYTES[kind] * budget / _BLOCK_VALUES[kind] / solver,
                budget / (1024 * per_target),
            )
            count = int(np.clip(most, 1, group.count - start))
            design = torch.as_tensor(
                group.load(split.fold, slice(start, start + count)), device=scaler.device
            )
            ridge = penalty.solve(*scaler(design.double()), split.edges)
            # Odd widths would halve the speed of the products.
            width = max(budget // (count * per_target) // 256 * 256, min(budget, 1024))
            return count, [subject.score(ridge, count, width) for subject in subjects]

        # Nothing is tallied until a batch has gone through, so a retry counts nothing twice.
        (count, results), budget = backing_off(work, budget)
        for subject, result in zip(subjects, results, strict=True):
            subject.tally(slice(first + start, first + start + count), result)
        start += count
        advance(count)


class _SubjectFold:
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
            for name in ("r", "r_pca", "r_components", "accuracy")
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
