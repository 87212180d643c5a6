"""The noise ceiling between subjects: how well everyone else's responses predict each one's."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from brainalign.arrays import Array
from brainalign.data.recording import Recording
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Split, Splits
from brainalign.encoding.target_selection import select_targets
from brainalign.results.scores import SubjectScores, ceiling_scores
from brainalign.study.experiments import TargetChoice
from brainalign.study.step_settings import CeilingSettings

_COMPONENTS = 50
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
                covered, penalty, ["r"], splits.block, keep_maps=False, regional_blocks=True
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
        self.named: list[Array] = []
        sets_of_names = set()
        for recording, splits in subjects:
            selected, all_names = select_targets(recording, splits, choice), recording.space.names
            self.times.append(splits.time)
            names = [all_names[target] for target in selected.targets] if all_names else []
            sets_of_names.add(tuple(sorted(names)))
            if 0 < len(names) <= _COMPONENTS:
                scaled = selected.responses / selected.responses.std(axis=0).clip(1e-30)
                self.named.append(scaled[:, np.argsort(names)])
            self.reduced.append({})
            for split in splits.by_fold:
                values = selected.responses[:, selected.in_fold(split)]
                components, _ = Scaler(split, None, _CPU).targets(values).components(_COMPONENTS)
                scores = np.zeros((len(splits.time), components.train.shape[1]), np.float32)
                scores[split.train], scores[split.test] = components.train, components.test
                self.reduced[-1][split.fold] = scores / np.sqrt(values.shape[1])
        self.matched = len(sets_of_names) == 1 and len(self.named) == len(self.times)

    def cover(self, index: int, split: Split) -> bool:
        """Whether anyone else has both test rows and training rows of this subject's fold."""
        test, train = self.times[index][split.test], self.times[index][split.train]
        return any(
            np.isin(test, time).any() and np.isin(train, time).any()
            for other, time in enumerate(self.times)
            if other != index
        )

    def _on_rows(self, values: Array, other: int, index: int) -> Array:
        """Zeros where the other subject has no such row."""
        aligned = np.zeros((len(self.times[index]), values.shape[1]), np.float32)
        _, here, there = np.intersect1d(self.times[index], self.times[other], return_indices=True)
        aligned[here] = values[there]
        return aligned

    def designs(self, index: int, splits: list[Split]) -> Designs:
        others = [other for other in range(len(self.times)) if other != index]
        if self.matched:
            mean = np.mean(
                [self._on_rows(self.named[other], other, index) for other in others], axis=0
            )
            return Designs(1, mean.shape[1], lambda fold, cells: mean[None])
        train = {split.fold: split.train for split in splits}

        def load(fold: int, _: slice) -> Array:
            parts = [
                self._on_rows(self.reduced[other][fold], other, index)
                for other in others
                if fold in self.reduced[other]
            ]
            stacked = np.hstack([np.zeros((len(self.times[index]), 1), np.float32), *parts])
            axes = np.linalg.svd(stacked[train[fold]], full_matrices=False)[2][:_COMPONENTS]
            return (stacked @ axes.T)[None]

        return Designs(1, _COMPONENTS, load)
