"""The rows on which a subject is scored, for either kind of dataset."""

from abc import ABC, abstractmethod

import numpy as np

from brainalign.aliases import Settings
from brainalign.analysis.assignment import FEWEST_TEST_VOLUMES, SentenceFolds, VolumeFolds, place_of
from brainalign.analysis.confounds import Confounds, narrative_confounds, sentence_confounds
from brainalign.arrays import Array, codes
from brainalign.data.dataset import Recording, Stimuli
from brainalign.detrending import detrend_and_scale, trend_basis
from brainalign.encoding.draws import Draws, draw_chunks
from brainalign.encoding.folds import Split, contiguous, make_split, whole_groups, within_gap
from brainalign.errors import UserError
from brainalign.features.autocorrelation import blurred_identity, bumps_in_time
from brainalign.features.timeline import delayed

# By default a narrative has this many inner folds, or more where they would be longer than this.
_INNER_FOLDS, _INNER_VOLUMES = 10, 100


class Rows(ABC):
    settings: Settings
    # Per row: its index in the recording, a time that names it for all subjects, fold and block.
    kept: Array
    time: Array
    fold: Array
    block: Array
    confounds: Array
    splits: list[Split]
    # The columns of the design that each feature becomes.
    delay_count = 1

    @abstractmethod
    def responses(self, values: Array) -> Array:
        """A recording's rows, ready to be fitted."""

    @abstractmethod
    def design(self, features: Array) -> Array:
        """Stored features, items or slots × dimensions, as rows × columns."""

    @abstractmethod
    def nearness(self) -> Array:
        """The design of the autocorrelation baseline."""

    def long_blocks(self, rows: int) -> Array:
        return self.fold

    def draws(self) -> dict[int, tuple[Draws, Array]]:
        """Per fold, the searchlight's draws and the block in which each is counted."""
        options, found = self.settings["searchlight"], {}
        chunk, consecutive = options["chunk"], options["sampling"] == "consecutive"
        # Draws that share rows are not independent, so their blocks are two chunks long.
        block = self.long_blocks(2 * chunk) if consecutive else self.fold
        for split in self.splits:
            rng = np.random.default_rng([self.settings["seed"], split.fold])
            time = (
                self.time[split.test]
                if isinstance(self, VolumeRows)
                else np.arange(len(split.test))
            )
            draws = draw_chunks(time, options["draws"], chunk, consecutive, rng)
            if draws is None:
                raise UserError(
                    f"{place_of(self.settings)}: accuracy needs two chunks of {chunk} consecutive "
                    f"rows in every fold, which the {len(split.test)} rows of fold "
                    f"{split.fold + 1} do not hold. Use fewer `folds` or a shorter "
                    "`searchlight.chunk`."
                )
            found[split.fold] = draws, block[split.test][draws.right[:, chunk // 2]]
        return found

    def _split(self, fold: int, train: Array, scheme: str, group: Array | None = None) -> Split:
        """Inner folds are of the outer folds' kind."""
        rng = np.random.default_rng([self.settings["seed"], fold, 1])
        if (count := self.settings["inner_folds"]) == "auto":
            count = max(_INNER_FOLDS, round(len(train) / _INNER_VOLUMES))
        if scheme in ("group", "given") and group is not None and len(np.unique(group[train])) > 1:
            inner = whole_groups(group[train], count, rng)
        else:
            inner = contiguous(len(train), count)
        inner = rng.permutation(inner) if scheme == "shuffled" else inner
        return make_split(fold, train, np.flatnonzero(self.fold == fold), inner)

    def _smallest_test_fold(self) -> int:
        return min(len(split.test) for split in self.splits)

    def _take_confounds(self, confounds: Confounds) -> None:
        counts = [confounds.count(min(len(split.test), len(split.train))) for split in self.splits]
        for split, count in zip(self.splits, counts, strict=True):
            split.confound_count = count
        self.confounds = confounds.columns[:, : max(counts)]


class SentenceRows(Rows):
    def __init__(self, stimuli: Stimuli, settings: Settings) -> None:
        folds = SentenceFolds(stimuli, settings)
        self.settings, self.fold, self.block = settings, folds.fold, folds.block
        self.kept = self.time = np.arange(len(stimuli.text))
        self.passage = codes(stimuli.group) if stimuli.group else None
        self.splits = [
            self._split(fold, np.flatnonzero(self.fold != fold), folds.scheme, folds.group)
            for fold in np.unique(self.fold).tolist()
        ]
        self._take_confounds(sentence_confounds(stimuli, settings, self._smallest_test_fold()))

    def responses(self, values: Array) -> Array:
        return values

    def design(self, features: Array) -> Array:
        return features

    def nearness(self) -> Array:
        return blurred_identity(self.passage, len(self.kept))


class VolumeRows(Rows):
    def __init__(self, stimuli: Stimuli, recording: Recording, settings: Settings) -> None:
        assert (
            recording.run is not None
            and recording.volume is not None
            and recording.run_length is not None
        )
        self.settings, self.tr, self.folds = settings, stimuli.tr, VolumeFolds(stimuli, settings)
        start, end = self.folds.first[recording.run], recording.run_length - self.folds.trimmed_end
        self.kept = np.flatnonzero((recording.volume >= start) & (recording.volume < end))
        self.run, self.volume = recording.run[self.kept], recording.volume[self.kept]
        self.time = self.run * 10**7 + self.volume
        self.seconds = self.volume * self.tr - self.folds.first_onset[self.run]
        self._places = self.folds.places(self.run, self.volume)
        self.fold, self.block = self.folds.fold[self._places], self.folds.block[self._places]
        self.segment = self.folds.segment[self._places]
        self._sources = self.folds.timeline.sources(self.run, self.volume)
        self.delay_count = self._sources.shape[1]
        gap = (
            0 if self.folds.scheme == "shuffled" else int(np.ceil(settings["gap"] / self.tr - 1e-9))
        )
        self.splits = []
        for fold in np.unique(self.fold).tolist():
            train = np.flatnonzero(~within_gap(self.run, self.volume, self.fold == fold, gap))
            self.splits.append(split := self._split(fold, train, self.folds.scheme))
            if len(train):
                # A block was detrended with its gap in it. Left at that, the training rows' slope
                # would betray the gap's noise, which the test rows share.
                split.trends = trend_basis(self.volume[split.train], self.segment[split.train])
        fewest = min((min(len(split.train), len(split.test)) for split in self.splits), default=0)
        if fewest < FEWEST_TEST_VOLUMES:
            raise UserError(
                f"{place_of(settings)}: subject {recording.subject} has {len(self.kept)} volumes "
                f"in {len(self.splits)} folds, which leaves {fewest} to train or test on, but "
                f"{FEWEST_TEST_VOLUMES} are needed. Check `trim`, `gap` and `folds`; with folds "
                "by run, a subject needs runs in two folds, which more `folds` may give."
            )
        self._take_confounds(
            narrative_confounds(
                stimuli,
                settings,
                self._smallest_test_fold(),
                self.folds,
                lambda series: delayed(series, self._sources),
                self.seconds,
            )
        )
        # A curve that all runs share would lose its shape if each run scaled its own part of it.
        linear = settings["confound_model"] == "linear"
        self.confounds = detrend_and_scale(self.confounds, self.segment, scale=linear)

    def responses(self, values: Array) -> Array:
        return detrend_and_scale(
            values if len(values) == len(self.kept) else values[self.kept], self.segment
        )

    def design(self, features: Array) -> Array:
        return detrend_and_scale(delayed(features, self._sources), self.segment)

    def nearness(self) -> Array:
        bumps = [bumps_in_time(self.run, self.seconds)]
        if len(self.folds.first) > 1:
            bumps.append(bumps_in_time(np.zeros_like(self.run), self.seconds))
        return detrend_and_scale(np.hstack(bumps), self.segment)

    def long_blocks(self, rows: int) -> Array:
        return self.folds.blocks(rows)[self._places]


def rows_of(stimuli: Stimuli, recording: Recording, settings: Settings) -> Rows:
    if stimuli.kind == "sentences":
        return SentenceRows(stimuli, settings)
    return VolumeRows(stimuli, recording, settings)
