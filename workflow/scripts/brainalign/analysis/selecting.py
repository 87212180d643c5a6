"""Which of a subject's targets an experiment scores."""

from dataclasses import dataclass

import numpy as np

from brainalign.aliases import Settings
from brainalign.analysis.assignment import place_of
from brainalign.analysis.rows import Rows
from brainalign.arrays import Array, column_correlation
from brainalign.data.dataset import Recording
from brainalign.encoding.folds import Split
from brainalign.encoding.selection import most_reliable
from brainalign.errors import UserError, suggestion


@dataclass
class Selection:
    """`targets` index the recording; `regions` index `targets`."""

    targets: Array
    regions: dict[str, Array]
    responses: Array
    halves: Array | None
    # Below 1 where reliability comes from repeats, and so must be judged anew in every fold.
    share: float

    def reliable(self, rows: Array | slice) -> Array:
        if self.share == 1 or self.halves is None:
            return np.arange(len(self.targets))
        return most_reliable(column_correlation(*self.halves[:, rows]), self.share)

    def in_fold(self, split: Split) -> Array:
        return self.reliable(split.train)


def select(recording: Recording, rows: Rows, settings: Settings) -> Selection:
    where, share = place_of(settings), settings["top_share"]
    regions, targets = recording.regions, np.arange(recording.responses.shape[1])
    if "regions" in settings:
        for name in (name for name in settings["regions"] if name not in regions):
            raise UserError(
                f"{where}.regions: subject {recording.subject} has no usable target in a region "
                f"'{name}'. {suggestion(name, regions)}"
            )
        regions = {name: regions[name] for name in settings["regions"]}
        targets = np.unique(np.concatenate(list(regions.values())))
    if share < 1 and recording.reliability is not None:
        targets, share = targets[most_reliable(recording.reliability[targets], share)], 1
    elif share < 1 and recording.halves is None:
        raise UserError(
            f"{where}.top_share: subject {recording.subject} has no reliability to rank targets "
            "by. That takes repeats of every stimulus or, in the Pereira release, the three "
            "files of experiment 1."
        )

    def prepared(values: Array) -> Array:
        return rows.responses(
            values if len(targets) == values.shape[1] else values.take(targets, axis=1)
        )

    halves = None
    if recording.halves is not None and (share < 1 or settings.get("ceiling") == "within"):
        halves = np.stack([prepared(half) for half in recording.halves])
    position = np.full(recording.responses.shape[1], -1)
    position[targets] = np.arange(len(targets))
    members = {name: position[own][position[own] >= 0] for name, own in regions.items()}
    return Selection(targets, members, prepared(recording.responses), halves, share)
