"""Which of a subject's targets an experiment scores."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array, column_correlation, renumbered
from brainalign.data.recording import Recording
from brainalign.encoding.splits import Split, Splits
from brainalign.errors import UserError, suggestion
from brainalign.study.experiments import TargetChoice


@dataclass
class SelectedTargets:
    """The targets that may be scored, with their responses ready to be fitted."""

    # Indices into the recording.
    targets: Array
    # Indices into `targets`.
    regions: dict[str, Array]
    responses: Array
    halves: Array | None
    # Below 1 where reliability comes from repeats, and so must be judged anew in every fold.
    share: float

    def reliable(self, rows: Array | slice) -> Array:
        """Return the indices of the targets that are most reliable on these rows."""
        if self.share == 1 or self.halves is None:
            return np.arange(len(self.targets))
        return _most_reliable(column_correlation(*self.halves[:, rows]), self.share)

    def in_fold(self, split: Split) -> Array:
        """Return the indices of the targets that a fold scores, judged on its training rows."""
        return self.reliable(split.train)


def check_choice(recording: Recording, choice: TargetChoice, needs_repeats: bool = False) -> None:
    """Refuse a choice that the recording cannot meet. Its responses are not looked at."""
    regions = recording.space.regions
    for name in (name for name in choice.regions or [] if name not in regions):
        raise UserError(
            f"`regions`: subject {recording.subject} has no usable target in a region '{name}'. "
            f"{suggestion(name, regions)}"
        )
    if choice.top_share < 1 and recording.reliability is None and recording.halves is None:
        raise UserError(
            f"`top_share`: subject {recording.subject} has no reliability to rank targets by. That "
            "takes repeats of every stimulus or, in the Pereira release, the three files of "
            "experiment 1."
        )
    if needs_repeats and recording.halves is None:
        raise UserError(f"`ceiling`: subject {recording.subject} has no repeats of every stimulus.")


def select_targets(
    recording: Recording, splits: Splits, choice: TargetChoice, needs_repeats: bool = False
) -> SelectedTargets:
    """Keep the targets in the chosen regions, and of those the most reliable."""
    check_choice(recording, choice, needs_repeats)
    count, share = recording.responses.shape[1], choice.top_share
    regions, targets = recording.space.regions, np.arange(count)
    if choice.regions:
        regions = {name: regions[name] for name in choice.regions}
        targets = np.unique(np.concatenate(list(regions.values())))
    if share < 1 and recording.reliability is not None:
        targets, share = targets[_most_reliable(recording.reliability[targets], share)], 1

    def prepared(values: Array) -> Array:
        return splits.responses(values if len(targets) == count else values.take(targets, axis=1))

    halves = None
    if recording.halves is not None and (share < 1 or needs_repeats):
        halves = np.stack([prepared(half) for half in recording.halves])
    members = dict(zip(regions, renumbered(regions.values(), targets, count), strict=True))
    return SelectedTargets(targets, members, prepared(recording.responses), halves, share)


def _most_reliable(reliability: Array, share: float) -> Array:
    count = max(1, round(share * len(reliability)))
    return np.sort(np.argsort(-reliability, kind="stable")[:count])
