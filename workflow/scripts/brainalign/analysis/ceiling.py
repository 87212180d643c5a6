"""Noise ceilings, on the folds and targets that the models are scored on."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from brainalign.aliases import Settings
from brainalign.analysis.assignment import place_of
from brainalign.analysis.rows import Rows, rows_of
from brainalign.analysis.scoring import penalty_of
from brainalign.analysis.selecting import Selection, select
from brainalign.analysis.split_half import SplitHalves, within_ceilings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.folds import Split
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.errors import UserError
from brainalign.features.feature_file import NO_CONTEXT
from brainalign.results.scores import Cell, SubjectScores

_COMPONENTS = 50
_Subjects = Iterator[tuple[Recording, Rows, Selection]]


def ceilings(
    stimuli: Stimuli,
    recordings: Callable[[], Iterable[Recording]],
    settings: Settings,
    device: torch.device,
) -> Iterator[SubjectScores]:
    """Each subject's ceiling. `recordings` may be called twice, so that few are held at once."""

    def subjects() -> _Subjects:
        for recording in recordings():
            rows = rows_of(stimuli, recording, settings)
            yield recording, rows, select(recording, rows, settings)

    if settings["ceiling"] == "within":
        yield from _within(subjects(), settings)
        return
    others = _Others(subjects(), device)
    for index, (recording, rows, selection) in enumerate(subjects()):
        rows.splits = [split for split in rows.splits if others.cover(index, rows, split)]
        if rows.splits:
            regions, penalty = list(selection.regions.values()), penalty_of(settings)
            subject = Subject(selection.responses, regions, selection.in_fold)
            protocol = Protocol(
                rows.splits, penalty, ["r"], rows.block, keep_maps=False, regional_blocks=True
            )
            (found,) = cross_validate([others.designs(index, rows)], [subject], protocol, device)
            scores = _unscored(recording, rows, selection)
            scores.units["layer"] = found.arrays(["r"])
            yield scores


def _within(subjects: _Subjects, settings: Settings) -> Iterator[SubjectScores]:
    found, halves = [], []
    for recording, rows, selection in subjects:
        if selection.halves is None:
            raise UserError(
                f"{place_of(settings)}.ceiling: subject {recording.subject} has no repeats of "
                "every stimulus."
            )
        found.append(_unscored(recording, rows, selection))
        halves.append(SplitHalves(selection.halves, selection, rows))
    for scores, arrays in zip(found, within_ceilings(halves), strict=True):
        scores.units["layer"] = {"r": arrays}
        yield scores


def _unscored(recording: Recording, rows: Rows, selection: Selection) -> SubjectScores:
    sizes = {name: len(own) for name, own in selection.regions.items()}
    folds, cells = [split.fold for split in rows.splits], [Cell("ceiling", 0, 0, NO_CONTEXT)]
    return SubjectScores(recording.subject, selection.targets, sizes, folds, {"layer": cells})


class _Others:
    """Everyone else's responses as a design: their mean where all have the same named targets,
    and otherwise the leading components of each one's leading components."""

    def __init__(self, subjects: _Subjects, device: torch.device) -> None:
        self.times: list[Array] = []
        self.reduced: list[dict[int, Array]] = []
        self.named: list[Array] = []
        names = set()
        for recording, rows, selection in subjects:
            self.times.append(rows.time)
            own = (
                [recording.target_names[t] for t in selection.targets]
                if recording.target_names
                else []
            )
            names.add(tuple(sorted(own)))
            if 0 < len(own) <= _COMPONENTS:
                self.named.append(
                    selection.responses[:, np.argsort(own)]
                    / selection.responses.std(axis=0)[np.argsort(own)].clip(1e-30)
                )
            self.reduced.append({})
            for split in rows.splits:
                scaler = Scaler(split, None, device)
                values = selection.responses[:, selection.in_fold(split)]
                components, _ = scaler.targets(values).components(_COMPONENTS)
                scores = np.zeros((len(rows.time), components.train.shape[1]), np.float32)
                scores[split.train], scores[split.test] = (
                    components.train.cpu(),
                    components.test.cpu(),
                )
                self.reduced[-1][split.fold] = scores / np.sqrt(values.shape[1])
        self.matched = len(names) == 1 and len(self.named) == len(self.times)

    def cover(self, index: int, rows: Rows, split: Split) -> bool:
        """Whether anyone else has both the test rows and the training rows of a fold."""
        return any(
            np.isin(rows.time[split.test], time).any()
            and np.isin(rows.time[split.train], time).any()
            for other, time in enumerate(self.times)
            if other != index
        )

    def _on_rows(self, values: Array, other: int, rows: Rows) -> Array:
        """Zeros where the other subject has no such row."""
        aligned = np.zeros((len(rows.time), values.shape[1]), np.float32)
        _, here, there = np.intersect1d(rows.time, self.times[other], return_indices=True)
        aligned[here] = values[there]
        return aligned

    def designs(self, index: int, rows: Rows) -> Designs:
        others = [other for other in range(len(self.times)) if other != index]
        if self.matched:
            mean = np.mean(
                [self._on_rows(self.named[other], other, rows) for other in others], axis=0
            )
            return Designs(1, mean.shape[1], lambda fold, cells: mean[None])
        train = {split.fold: split.train for split in rows.splits}

        def load(fold: int, _: slice) -> Array:
            parts = [
                self._on_rows(self.reduced[o][fold], o, rows)
                for o in others
                if fold in self.reduced[o]
            ]
            stacked = np.hstack([np.zeros((len(rows.time), 1), np.float32), *parts])
            axes = np.linalg.svd(stacked[train[fold]], full_matrices=False)[2][:_COMPONENTS]
            return (stacked @ axes.T)[None]

        return Designs(1, _COMPONENTS, load)
