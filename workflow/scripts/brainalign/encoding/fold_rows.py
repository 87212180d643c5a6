"""Dealing one subject's rows into the training rows, inner folds and test rows of each fold."""

import numpy as np

from brainalign.arrays import Array
from brainalign.data.recording import Recording
from brainalign.encoding.folds import (
    FEWEST_TEST_SENTENCES,
    FEWEST_TEST_VOLUMES,
    NEVER_TESTED,
    Folds,
    SentenceFolds,
    VolumeFolds,
)
from brainalign.encoding.grouping import contiguous, inner_fold_count, whole_groups
from brainalign.encoding.splits import SentenceSplits, Split, Splits, VolumeSplits, make_split
from brainalign.errors import UserError, listing
from brainalign.study.experiment_keys import NarrativeSplitting
from brainalign.study.experiments import Splitting

# By default there are this many inner folds, or more where they would be long.
SENTENCE_INNER_FOLDS, NARRATIVE_INNER_FOLDS = 5, 10

# The training rows and the test rows of each fold.
_Sides = dict[int, tuple[Array, Array]]


def split_rows(folds: Folds, recording: Recording, splitting: Splitting, seed: int) -> Splits:
    """Split one subject's rows in each fold. The responses themselves are not looked at."""
    splits: Splits
    if isinstance(folds, SentenceFolds):
        kept = np.setdiff1d(np.arange(len(folds.fold)), recording.missing)
        splits = SentenceSplits(folds, kept, [])
        for fold, rows in _sentence_sides(splits.fold, recording.subject).items():
            splits.by_fold.append(_with_inner_folds(splits, fold, *rows, splitting, seed))
        return splits
    assert isinstance(splitting, NarrativeSplitting)
    splits, by_fold_sides = _volume_sides(folds, recording, splitting.gap)
    for fold, (train, test) in by_fold_sides.items():
        splits.add(_with_inner_folds(splits, fold, train, test, splitting, seed))
    return splits


def whole_split(splits: Splits, splitting: Splitting, seed: int) -> Split:
    """Return a split that trains on all rows outside `test_runs`. Its test rows mean nothing."""
    if splits.folds.scheme == "test_runs":
        return splits.by_fold[0]
    rows = np.arange(len(splits.kept))
    split = _with_inner_folds(splits, 0, rows, rows[:2], splitting, seed)
    return splits.with_trends(split) if isinstance(splits, VolumeSplits) else split


def _with_inner_folds(
    splits: Splits, fold: int, train: Array, test: Array, splitting: Splitting, seed: int
) -> Split:
    """Inner folds are of the outer folds' kind."""
    folds, rng, group = splits.folds, np.random.default_rng([seed, fold, 1]), None
    fewest = SENTENCE_INNER_FOLDS if isinstance(folds, SentenceFolds) else NARRATIVE_INNER_FOLDS
    wanted = splitting.inner_folds
    count = inner_fold_count(len(train), fewest) if wanted == "auto" else wanted
    if isinstance(folds, SentenceFolds) and folds.scheme in ("group", "given"):
        group = None if folds.group is None else folds.group[splits.kept][train]
    if group is not None and len(np.unique(group)) > 1:
        inner = whole_groups(group, count, rng)
    else:
        inner = contiguous(len(train), count)
    inner = rng.permutation(inner) if folds.scheme == "shuffled" else inner
    return make_split(fold, train, test, inner)


def _fewest(sides: _Sides) -> int:
    return min((len(rows) for pair in sides.values() for rows in pair), default=0)


def _sentence_sides(fold_of_row: Array, subject: str) -> _Sides:
    sides = {
        fold: (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in np.unique(fold_of_row).tolist()
    }
    if _fewest(sides) < FEWEST_TEST_SENTENCES:
        raise UserError(
            f"subject {subject} lacks so many responses that a fold has {_fewest(sides)} to train "
            f"or test on, but {FEWEST_TEST_SENTENCES} are needed. Use fewer `folds`."
        )
    return sides


def _volume_sides(
    planned: VolumeFolds, recording: Recording, gap: float
) -> tuple[VolumeSplits, _Sides]:
    """By the planned folds, or else by the folds within stories."""
    kept = np.setdiff1d(_untrimmed_rows(planned, recording), recording.missing)
    volumes = 0 if planned.scheme == "shuffled" else int(np.ceil(gap / planned.tr - 1e-9))
    for folds in filter(None, (planned, planned.within_stories)):
        splits, sides = VolumeSplits(folds, recording, kept, gap), {}
        for fold in np.setdiff1d(splits.fold, NEVER_TESTED).tolist():
            near = _within_gap(splits.story, splits.volume, splits.fold == fold, volumes)
            sides[fold] = np.flatnonzero(~near), np.flatnonzero(splits.fold == fold)
        if _fewest(sides) >= FEWEST_TEST_VOLUMES:
            return splits, sides
    if planned.scheme == "test_runs":
        heard = (planned.story_names[run.story] for run in recording.runs)
        raise UserError(
            f"subject {recording.subject} heard {listing(heard)}, but needs at least "
            f"{FEWEST_TEST_VOLUMES} volumes of the `test_runs` and as many of other stories."
        )
    raise UserError(
        f"subject {recording.subject} has {len(kept)} volumes in {len(sides)} folds, which leaves "
        f"{_fewest(sides)} to train or test on, but {FEWEST_TEST_VOLUMES} are needed. Check "
        "`trim`, `gap`, `folds` and how many volumes are missing."
    )


def _untrimmed_rows(folds: VolumeFolds, recording: Recording) -> Array:
    wanted = [
        (run.volumes >= folds.first[run.story]) & (run.volumes < run.length - folds.trimmed_end)
        for run in recording.runs
    ]
    return np.flatnonzero(np.concatenate(wanted))


def _within_gap(story: Array, volume: Array, test: Array, gap: int) -> Array:
    """Whether each row is a test row, or at most `gap` volumes from one in the same run."""
    time = story * (volume.max() + gap + 1) + volume
    return np.isin(time, time[test][:, None] + np.arange(-gap, gap + 1))
