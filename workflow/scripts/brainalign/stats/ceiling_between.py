"""The noise ceiling between subjects: how well everyone else's responses predict each one's."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from brainalign.arrays import Array
from brainalign.data.columns import derived, taken
from brainalign.data.recording import Recording
from brainalign.encoding.components import leading_components
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Split, Splits
from brainalign.encoding.target_chunks import TargetChunks
from brainalign.encoding.target_selection import select_targets
from brainalign.results.scores import SubjectScores, ceiling_scores
from brainalign.study.experiment_keys import TargetChoice
from brainalign.study.step_settings import CeilingSettings

_COMPONENTS = 50
_COVERED = 0.85
_CPU = torch.device("cpu")


def between_ceilings(
    subjects: Callable[[], Iterable[tuple[Recording, Splits]]], settings: CeilingSettings
) -> Iterator[SubjectScores]:
    """Yield each subject's ceiling, on the folds and targets that the models are scored on.

    `subjects` is called twice, so that few recordings are held at once.
    """
    others, penalty = _Others(subjects(), settings.targets), Penalty.of(settings.ridge)
    for index, (recording, splits) in enumerate(subjects()):
        if covered := [split for split in splits.by_fold if others.cover(index, split)]:
            selected = select_targets(recording, splits, settings.targets)
            subject = Subject(selected.responses, list(selected.regions.values()), selected.in_fold)
            protocol = Protocol(
                covered, penalty, ["r"], splits.block, keep_maps=False, most_regions=np.inf
            )
            (found,) = cross_validate([others.designs(index, covered)], [subject], protocol, _CPU)
            folds, r = [split.fold for split in covered], found.scores()["r"]
            yield ceiling_scores(recording.subject, selected.targets, selected.regions, folds, r)


class _Others:
    """Everyone else's responses as a design.

    That is their mean where all have the same named targets, and otherwise the leading components
    of each one's leading components.
    """

    def __init__(self, subjects: Iterable[tuple[Recording, Splits]], choice: TargetChoice) -> None:
        self.times: list[Array] = []
        self.reduced: list[dict[int, Array]] = []
        self.trained_on: list[dict[int, Array]] = []
        self.named: list[Array] = []
        sets_of_names = set()
        for recording, splits in subjects:
            selected, all_names = select_targets(recording, splits, choice), recording.space.names
            self.times.append(splits.time)
            names = [all_names[target] for target in selected.targets] if all_names else []
            sets_of_names.add(tuple(sorted(names)))
            if 0 < len(names) <= _COMPONENTS:
                whole = taken(selected.responses)
                scaled = whole / whole.std(axis=0).clip(1e-30)
                self.named.append(scaled[:, np.argsort(names)])
            self.reduced.append({})
            self.trained_on.append(
                {split.fold: splits.time[split.train] for split in splits.by_fold}
            )
            for split in splits.by_fold:
                values = derived(selected.responses, selected.in_fold(split))
                chunks = TargetChunks(Scaler(split, None, _CPU), values, splits.block[split.test])
                components, _ = leading_components(chunks, _COMPONENTS)
                scores = np.zeros((len(splits.time), components.train.shape[1]), np.float32)
                scores[split.train], scores[split.test] = components.train, components.test
                self.reduced[-1][split.fold] = scores / np.sqrt(values.shape[1])
        self.matched = len(sets_of_names) == 1 and len(self.named) == len(self.times)

    def cover(self, index: int, split: Split) -> bool:
        """Whether others have nearly all of the split's test rows. Any other would score 0."""
        times = [self.times[other] for other in self.helpers(index, split)]
        test = self.times[index][split.test]
        return bool(times) and bool(np.isin(test, np.concatenate(times)).mean() >= _COVERED)

    def helpers(self, index: int, split: Split) -> dict[int, int]:
        """Find the others who have both test rows and training rows of this subject's split.

        Each comes with a fold of its own whose components have seen none of those test rows.
        """
        test, train, found = self.times[index][split.test], self.times[index][split.train], {}
        for other, time in enumerate(self.times):
            if other != index and np.isin(test, time).any() and np.isin(train, time).any():
                folds = sorted(self.trained_on[other], key=lambda fold: fold != split.fold)
                blind = (f for f in folds if not np.isin(test, self.trained_on[other][f]).any())
                if (fold := next(blind, None)) is not None or self.matched:
                    found[other] = split.fold if fold is None else fold
        return found

    def _on_rows(self, values: Array, other: int, index: int) -> Array:
        """Zeros where the other subject has no such row."""
        aligned = np.zeros((len(self.times[index]), values.shape[1]), np.float32)
        _, here, there = np.intersect1d(self.times[index], self.times[other], return_indices=True)
        aligned[here] = values[there]
        return aligned

    def designs(self, index: int, splits: list[Split]) -> Designs:
        if self.matched:
            total, count = np.zeros((2, *self.named[index].shape), np.float32)
            for other, values in enumerate(self.named):
                if other != index:
                    total += self._on_rows(values, other, index)
                    count += np.isin(self.times[index], self.times[other])[:, None]
            mean = total / count.clip(1)
            return Designs(1, mean.shape[1], lambda fold, cells: mean[None])
        by_fold = {split.fold: split for split in splits}

        def load(fold: int, _: slice) -> Array:
            parts = [
                self._on_rows(self.reduced[other][its_fold], other, index)
                for other, its_fold in self.helpers(index, by_fold[fold]).items()
            ]
            stacked = np.hstack([np.zeros((len(self.times[index]), 1), np.float32), *parts])
            train = stacked[by_fold[fold].train].astype(float)
            axes = np.linalg.eigh(train.T @ train)[1][:, : -min(_COMPONENTS, len(train)) - 1 : -1]
            return (stacked @ axes.astype(np.float32))[None]

        return Designs(1, _COMPONENTS, load)
