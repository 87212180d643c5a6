"""Each subject's training and test rows in every fold. They are made once, and then read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from brainalign import store
from brainalign.arrays import Array
from brainalign.data.recording import Recording, rows_of_runs
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.detrending import detrend_and_scale, trend_basis
from brainalign.encoding.folds import FEWEST_TEST_VOLUMES, Folds, SentenceFolds, VolumeFolds
from brainalign.encoding.grouping import contiguous, whole_groups
from brainalign.errors import UserError
from brainalign.features.autocorrelation import blurred_identity, bumps_in_time
from brainalign.features.confounds import Confounds, narrative_confounds, sentence_confounds
from brainalign.features.timeline import delayed
from brainalign.study.experiments import Confounding, NarrativeSplitting, Splitting

SENTENCE_INNER_FOLDS = 5
# By default a narrative has this many inner folds, or more where they would be longer than this.
NARRATIVE_INNER_FOLDS, INNER_FOLD_VOLUMES = 10, 100


@dataclass
class Split:
    """One fold's rows. Inner fold k holds out `train[edges[k]:edges[k + 1]]`."""

    fold: int
    train: Array
    test: Array
    edges: list[int]
    # train × any, orthonormal: a constant and a slope for each run or block of the training rows.
    trends: Array | None = None
    # How many of the leading confounds the fold can afford. None means all.
    confound_count: int | None = None


def make_split(fold: int, train: Array, test: Array, inner: Array) -> Split:
    """Order the training rows by `inner`, which gives the inner fold of each."""
    sizes = np.unique(inner, return_counts=True)[1]
    return Split(
        fold, train[np.argsort(inner, kind="stable")], test, [0, *np.cumsum(sizes).tolist()]
    )


class Splits(ABC):
    """The rows on which one subject is scored, and their split in each fold."""

    by_fold: list[Split]
    # For each row: its index in the recording, a time that names it for all subjects, its fold and
    # its block.
    kept: Array
    time: Array
    fold: Array
    block: Array
    # The columns of the design that each feature becomes.
    delay_count = 1

    @abstractmethod
    def responses(self, values: Array) -> Array:
        """Take a recording's rows, and make them ready to be fitted."""

    @abstractmethod
    def design(self, features: Array) -> Array:
        """Turn stored features, items or slots × dimensions, into rows × columns."""

    @abstractmethod
    def autocorrelation_design(self) -> Array:
        """Return the design of the autocorrelation baseline."""

    @abstractmethod
    def confounds(self, stimuli: Stimuli, confounding: Confounding) -> Confounds:
        """Return the confounds of the rows."""

    def with_confounds(
        self, stimuli: Stimuli, confounding: Confounding
    ) -> tuple[list[Split], Array]:
        """Return splits that know how many confounds each can afford, and rows × confounds."""
        confounds = self.confounds(stimuli, confounding)
        counts = [confounds.count(min(len(split.test), len(split.train))) for split in self.by_fold]
        pairs = zip(self.by_fold, counts, strict=True)
        splits = [replace(split, confound_count=count) for split, count in pairs]
        return splits, confounds.columns[:, : max(counts)]

    def long_blocks(self, rows: int) -> Array:
        """Return blocks of at least so many consecutive rows."""
        return self.fold

    def _smallest_test_fold(self) -> int:
        return min(len(split.test) for split in self.by_fold)


class SentenceSplits(Splits):
    """Every sentence is a row."""

    def __init__(self, folds: SentenceFolds, by_fold: list[Split]) -> None:
        self.by_fold, self.fold, self.block = by_fold, folds.fold, folds.block
        self.kept = self.time = np.arange(len(folds.fold))
        self.passage = folds.passage

    def responses(self, values: Array) -> Array:
        """Return the responses as they are."""
        return values

    def design(self, features: Array) -> Array:
        """Return the features as they are."""
        return features

    def autocorrelation_design(self) -> Array:
        """Return each sentence's indicator, blurred over its neighbours."""
        return blurred_identity(self.passage, len(self.kept))

    def confounds(self, stimuli: Stimuli, confounding: Confounding) -> Confounds:
        """Return the sentences' lengths and places, and any confounds that the study adds."""
        assert isinstance(stimuli, Sentences)
        return sentence_confounds(stimuli, confounding, self._smallest_test_fold())


class VolumeSplits(Splits):
    """The rows are the volumes that trimming leaves. `gap` is in seconds."""

    def __init__(self, folds: VolumeFolds, recording: Recording, kept: Array, gap: float) -> None:
        self.folds, self.kept, self.gap, self.by_fold = folds, kept, gap, []
        self.story, self.volume = (values[kept] for values in rows_of_runs(recording.runs))
        self.time = self.story * 10**7 + self.volume
        self.seconds = self.volume * folds.tr - folds.first_onset[self.story]
        self._places = folds.places(self.story, self.volume)
        self.fold, self.block = folds.fold[self._places], folds.block[self._places]
        self.segment = folds.segment[self._places]
        self._sources = folds.timeline.sources(self.story, self.volume)
        self.delay_count = len(folds.delays)

    def add(self, split: Split) -> None:
        """Add a fold's split, with the trends of its training rows.

        A block was detrended with its gap in it. Left at that, the training rows' slope would
        betray the gap's noise, which the test rows share.
        """
        trends = trend_basis(self.volume[split.train], self.segment[split.train])
        self.by_fold.append(replace(split, trends=trends))

    def responses(self, values: Array) -> Array:
        """Trim the runs, and detrend and z-score each segment."""
        rows = values if len(values) == len(self.kept) else values[self.kept]
        return detrend_and_scale(rows, self.segment)

    def design(self, features: Array) -> Array:
        """Delay the features, and detrend and z-score each segment."""
        return detrend_and_scale(delayed(features, self._sources), self.segment)

    def autocorrelation_design(self) -> Array:
        """Return bumps in time: each run's own, and some that all runs share."""
        bumps = [bumps_in_time(self.story, self.seconds)]
        if len(self.folds.story_names) > 1:
            bumps.append(bumps_in_time(np.zeros_like(self.story), self.seconds))
        return detrend_and_scale(np.hstack(bumps), self.segment)

    def confounds(self, stimuli: Stimuli, confounding: Confounding) -> Confounds:
        """Return the rates of speech and the time in the run, and any that the study adds."""
        assert isinstance(stimuli, Narrative)
        found = narrative_confounds(
            stimuli,
            confounding,
            self._smallest_test_fold(),
            self.folds.timeline,
            self._sources,
            self.seconds,
        )
        # A curve that all runs share would lose its shape if each run scaled its own part of it.
        scale = confounding.confound_model == "linear"
        return replace(found, columns=detrend_and_scale(found.columns, self.segment, scale))

    def long_blocks(self, rows: int) -> Array:
        """Cut each segment into blocks of about so many volumes."""
        return self.folds.blocks(rows)[self._places]


def split_rows(folds: Folds, recording: Recording, splitting: Splitting, seed: int) -> Splits:
    """Split one subject's rows in each fold. Only the recording's runs are looked at."""

    def split(fold: int, train: Array, test: Array, usual_count: int, group: Array | None) -> Split:
        """Inner folds are of the outer folds' kind."""
        rng = np.random.default_rng([seed, fold, 1])
        count = usual_count if splitting.inner_folds == "auto" else splitting.inner_folds
        if group is not None and len(np.unique(group[train])) > 1:
            inner = whole_groups(group[train], count, rng)
        else:
            inner = contiguous(len(train), count)
        inner = rng.permutation(inner) if folds.scheme == "shuffled" else inner
        return make_split(fold, train, test, inner)

    if isinstance(folds, SentenceFolds):
        group = folds.group if folds.scheme in ("group", "given") else None
        tested = {fold: folds.fold == fold for fold in np.unique(folds.fold).tolist()}
        by_fold = [
            split(fold, np.flatnonzero(~test), np.flatnonzero(test), SENTENCE_INNER_FOLDS, group)
            for fold, test in tested.items()
        ]
        return SentenceSplits(folds, by_fold)
    assert isinstance(splitting, NarrativeSplitting)
    splits = VolumeSplits(folds, recording, _untrimmed_rows(folds, recording), splitting.gap)
    gap = 0 if folds.scheme == "shuffled" else int(np.ceil(splitting.gap / folds.tr - 1e-9))
    sides = {}
    for fold in np.unique(splits.fold).tolist():
        near = _within_gap(splits.story, splits.volume, splits.fold == fold, gap)
        sides[fold] = np.flatnonzero(~near), np.flatnonzero(splits.fold == fold)
    fewest = min((len(rows) for pair in sides.values() for rows in pair), default=0)
    if fewest < FEWEST_TEST_VOLUMES:
        raise UserError(
            f"subject {recording.subject} has {len(splits.kept)} volumes in {len(sides)} folds, "
            f"which leaves {fewest} to train or test on, but {FEWEST_TEST_VOLUMES} are needed. "
            "Check `trim`, `gap` and `folds`; with folds by run, a subject needs runs in two "
            "folds, which more `folds` may give."
        )
    for fold, (train, test) in sides.items():
        count = max(NARRATIVE_INNER_FOLDS, round(len(train) / INNER_FOLD_VOLUMES))
        splits.add(split(fold, train, test, count, None))
    return splits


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


def save_splits(subjects: Iterable[tuple[str, Splits]], output: store.Output) -> None:
    """Store the splits of some subjects, each under its name."""
    meta, arrays = {}, {}
    for index, (subject, splits) in enumerate(subjects):
        meta[subject] = {
            "index": index,
            "gap": splits.gap if isinstance(splits, VolumeSplits) else None,
            "edges": [[split.fold, split.edges] for split in splits.by_fold],
        }
        arrays[f"{index}/kept"] = splits.kept
        for split in splits.by_fold:
            arrays[f"{index}/train/{split.fold}"] = split.train
            arrays[f"{index}/test/{split.fold}"] = split.test
    store.write(output, meta, arrays)


def load_subjects(
    recordings: list[Path], split_files: list[Path], folds: Folds, responses: bool = True
) -> Iterator[tuple[Recording, Splits]]:
    """Read each recording with its stored splits, one subject at a time."""
    file_of = {subject: path for path in split_files for subject in store.read_meta(path)}
    for path in recordings:
        recording = Recording.load(path, responses)
        yield recording, _load_splits(file_of[recording.subject], recording, folds)
        del recording  # Before the next one is read.


def _load_splits(path: Path, recording: Recording, folds: Folds) -> Splits:
    with store.Stored(path) as stored:
        meta = stored.meta[recording.subject]
        index, kept = meta["index"], stored[f"{meta['index']}/kept"]
        by_fold = [
            Split(fold, stored[f"{index}/train/{fold}"], stored[f"{index}/test/{fold}"], edges)
            for fold, edges in meta["edges"]
        ]
    if isinstance(folds, SentenceFolds):
        return SentenceSplits(folds, by_fold)
    splits = VolumeSplits(folds, recording, kept, meta["gap"])
    for split in by_fold:
        splits.add(split)
    return splits
