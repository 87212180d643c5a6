"""Noise ceilings, on the folds and targets that the models are scored on."""

from collections.abc import Iterator

import numpy as np
import torch

from brainalign.aliases import Array, Settings
from brainalign.analysis.assignment import place_of
from brainalign.analysis.rows import Rows, rows_of
from brainalign.analysis.scoring import penalty_of
from brainalign.analysis.selecting import Selection, select
from brainalign.data.dataset import Recording, Stimuli
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.fitting import Correlation
from brainalign.encoding.folds import Split
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler, Targets
from brainalign.encoding.tally import Tally
from brainalign.errors import UserError
from brainalign.models.features import NO_CONTEXT
from brainalign.results.scores import Cell, SubjectScores

_COMPONENTS = 50


def ceilings(
    stimuli: Stimuli, paths: list[str], settings: Settings, device: torch.device
) -> Iterator[SubjectScores]:
    def subjects() -> Iterator[tuple[Recording, Rows, Selection]]:
        for path in paths:
            recording = Recording.load(path)
            rows = rows_of(stimuli, recording, settings)
            yield recording, rows, select(recording, rows, settings)

    others = _Others(subjects(), device) if settings["ceiling"] == "between" else None
    for index, (recording, rows, selection) in enumerate(subjects()):
        if others:
            rows.splits = [split for split in rows.splits if others.cover(index, rows, split)]
            if not rows.splits:
                continue
            subject = Subject(
                selection.responses, list(selection.regions.values()), selection.in_fold
            )
            protocol = Protocol(
                rows.splits, penalty_of(settings), ["r"], rows.block, keep_maps=False
            )
            tally = cross_validate([others.designs(index, rows)], [subject], protocol, device)[
                0
            ].tallies["r"]
        elif selection.halves is None:
            raise UserError(
                f"{place_of(settings)}.ceiling: subject {recording.subject} has no repeats of "
                "every stimulus."
            )
        else:
            tally = _split_half(selection.halves, selection, rows, device)
        sizes = {name: len(own) for name, own in selection.regions.items()}
        scores = SubjectScores(
            recording.subject, selection.targets, sizes, [split.fold for split in rows.splits]
        )
        scores.cells["layer"], scores.units["layer"] = (
            [Cell("ceiling", 0, 0, NO_CONTEXT)],
            {"r": tally.arrays()},
        )
        yield scores


def _split_half(halves: Array, selection: Selection, rows: Rows, device: torch.device) -> Tally:
    tally = Tally(
        1, halves.shape[2], list(selection.regions.values()), len(rows.splits), keep_map=False
    )
    for place, split in enumerate(rows.splits):
        selected, scaler = selection.in_fold(split), Scaler(split, None, device)
        odd, even = (Targets(*scaler(torch.as_tensor(half[:, selected]))) for half in halves)
        r = Correlation(1, odd)
        r.add(slice(None), even.test[None])
        tally.begin_fold(place, split.fold, selected, rows.block[split.test])
        tally.add(slice(None), r.by_target.cpu().numpy(), r.by_row().cpu().numpy())
    return tally


class _Others:
    """Everyone else's responses as a design: their mean where all have the same named targets,
    and otherwise the leading components of each one's leading components."""

    def __init__(
        self, subjects: Iterator[tuple[Recording, Rows, Selection]], device: torch.device
    ) -> None:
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
                components, _ = Targets(*scaler(torch.as_tensor(values))).components(_COMPONENTS)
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
