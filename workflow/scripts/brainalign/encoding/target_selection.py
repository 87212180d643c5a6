"""Which of a subject's targets an experiment scores."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array, column_correlation, renumbered
from brainalign.data.columns import Columns, derived, taken
from brainalign.data.recording import Recording
from brainalign.encoding.splits import Split, Splits
from brainalign.errors import UserError, suggestion
from brainalign.study.experiment_keys import TargetChoice

_FEWEST_REPEATED = 20
# A ceiling needs repeats of at least this share of the scored rows, as the others are noisier.
_MOSTLY = 0.9


@dataclass
class SelectedTargets:
    """The targets that may be scored, with their responses ready to be fitted."""

    # Indices into the recording.
    targets: Array
    # Indices into `targets`.
    regions: dict[str, Array]
    responses: Array | Columns
    # 2 × rows × targets, which is 0 in the rows that are not `repeated`.
    halves: Array | None
    repeated: Array
    # Below 1 where reliability comes from repeats, and so must be judged anew in every fold.
    share: float

    def reliable(self, rows: Array | slice) -> Array:
        """Return the indices of the targets that are most reliable on these rows."""
        if self.share == 1 or self.halves is None:
            return np.arange(len(self.targets))
        usable = np.arange(len(self.repeated))[rows][self.repeated[rows]]
        return _most_reliable(column_correlation(*self.halves[:, usable]), self.share)

    def in_fold(self, split: Split) -> Array:
        """Return the indices of the targets that a fold scores, judged on its training rows."""
        return self.reliable(split.train)


def check_choice(
    recording: Recording, splits: Splits, choice: TargetChoice, needs_repeats: bool = False
) -> None:
    """Refuse a choice that the recording cannot meet. Its responses are not looked at."""
    regions = recording.space.regions
    for name in (name for name in choice.regions or [] if name not in regions):
        raise UserError(
            f"`regions`: subject {recording.subject} has no usable target in a region '{name}'. "
            f"{suggestion(name, regions)}"
        )
    repeated = _repeated(recording, splits)
    in_training = min(repeated[split.train].sum() for split in splits.by_fold)
    too_few = in_training < _FEWEST_REPEATED and not repeated.all()
    if choice.top_share < 1 and recording.reliability is None and too_few:
        raise UserError(
            f"`top_share`: subject {recording.subject} has no reliability to rank targets by. That "
            "takes repeats among each fold's training rows or, in the Pereira release, the three "
            "files of experiment 1."
        )
    shares = [repeated[split.test].mean() for split in splits.by_fold]
    if needs_repeats and (np.mean(shares) < _MOSTLY or min(shares) < 0.5):
        raise UserError(
            f"`ceiling`: subject {recording.subject} has no repeats of every stimulus that is "
            "scored. Where only some stories were repeated, name them as `test_runs`."
        )


def _repeated(recording: Recording, splits: Splits) -> Array:
    """Whether each row was presented more than once."""
    return np.isin(splits.kept, [] if recording.repeated is None else recording.repeated)


def select_targets(
    recording: Recording, splits: Splits, choice: TargetChoice, needs_repeats: bool = False
) -> SelectedTargets:
    """Keep the targets in the chosen regions, and of those the most reliable."""
    check_choice(recording, splits, choice, needs_repeats)
    count, share = recording.responses.shape[1], choice.top_share
    regions, targets = recording.space.regions, np.arange(count)
    if choice.regions:
        regions = {name: regions[name] for name in choice.regions}
        targets = np.unique(np.concatenate(list(regions.values())))
    if share < 1 and recording.reliability is not None:
        targets, share = targets[_most_reliable(recording.reliability[targets], share)], 1

    halves, repeated = None, _repeated(recording, splits)
    if recording.halves is not None and (share < 1 or needs_repeats):
        halves = np.zeros((2, len(repeated), len(targets)), np.float32)
        scored = np.isin(np.asarray(recording.repeated), splits.kept)
        for half, values in zip(halves, recording.halves, strict=True):
            half[repeated] = splits.prepared(taken(values[scored], targets), repeated)
    members = dict(zip(regions, renumbered(regions.values(), targets, count), strict=True))
    responses = prepared_responses(recording, splits, targets)
    return SelectedTargets(targets, members, responses, halves, repeated, share)


def prepared_responses(
    recording: Recording, splits: Splits, targets: Array | None = None
) -> Array | Columns:
    """Return the scored rows of some targets, or of all, ready to be fitted."""
    values = recording.stored_responses
    targets = np.arange(values.shape[1]) if targets is None else targets
    return derived(values, targets, len(splits.kept), splits.responses)


def _most_reliable(reliability: Array, share: float) -> Array:
    count = max(1, round(share * len(reliability)))
    return np.sort(np.argsort(-reliability, kind="stable")[:count])
