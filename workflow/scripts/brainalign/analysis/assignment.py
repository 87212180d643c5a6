"""Each sentence's or volume's fold and block. The stimuli alone decide, so all subjects agree."""

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array, codes, combined
from brainalign.data.dataset import Stimuli
from brainalign.data.stimuli import check_not_in_two_folds, sentence_key
from brainalign.delays import default_delays
from brainalign.encoding.folds import balanced, contiguous, equal_parts, whole_groups
from brainalign.errors import UserError
from brainalign.features.timeline import Timeline

FEWEST_TEST_SENTENCES, FEWEST_TEST_VOLUMES = 3, 10
_BLOCK_SENTENCES, _BLOCK_SECONDS = 4, 30
# How long the response to the start of a story lasts.
_ONSET_SECONDS = 20
_MOST_RUN_FOLDS = 5


def place_of(settings: Settings) -> str:
    return f"experiments.{settings['experiment']}" if "experiment" in settings else "folds"


class SentenceFolds:
    def __init__(self, stimuli: Stimuli, settings: Settings) -> None:
        where, rows, rng = (
            place_of(settings),
            len(stimuli.text),
            np.random.default_rng(settings["seed"]),
        )
        self.scheme, count = settings["fold_by"], settings.get("folds", 5)
        if self.scheme == "auto":
            self.scheme = "given" if stimuli.fold else "group" if stimuli.group else "contiguous"
        self.group = _joined_groups(stimuli) if stimuli.group else None
        if self.scheme == "given":
            if not stimuli.fold:
                raise UserError(f"{where}.fold_by: the stimulus table has no `fold` column.")
            self.fold = codes(stimuli.fold)
            if settings.get("folds", count := self.fold.max() + 1) != count:
                raise UserError(
                    f"{where}.folds: the stimulus table's `fold` column gives {count} folds."
                )
        elif self.scheme == "group":
            groups = 0 if self.group is None else self.group.max() + 1
            if self.group is None or groups < max(count, 3):
                raise UserError(
                    f"{where}: {count} folds of whole groups need at least {max(count, 3)} "
                    f"groups, but the stimuli have {groups}. Lower `folds`, or check the `group` "
                    "column."
                )
            self.fold = whole_groups(self.group, count, rng)
        else:
            self.fold = contiguous(rows, count)
            self.fold = rng.permutation(self.fold) if self.scheme == "shuffled" else self.fold
        smallest = np.bincount(self.fold, minlength=max(count, 2)).min()
        if smallest < FEWEST_TEST_SENTENCES:
            raise UserError(
                f"{where}: of {rows} sentences, a fold would hold {smallest}, but there must be "
                f"two folds or more with at least {FEWEST_TEST_SENTENCES} each. Use fewer `folds` "
                "or more stimuli."
            )
        check_not_in_two_folds(stimuli.text, self.fold.tolist(), where)
        together = np.arange(rows) // _BLOCK_SENTENCES if self.group is None else self.group
        self.block = combined(self.fold, together)


def _joined_groups(stimuli: Stimuli) -> Array:
    """Groups that share a sentence count as one, so that it cannot lie in two folds."""
    group, first = codes(stimuli.group or []), dict[str, int]()
    for row, text in enumerate(stimuli.text):
        earlier = first.setdefault(sentence_key(text), row)
        if group[earlier] != group[row]:
            group[group == group[row]] = group[earlier]
    return combined(group)


class VolumeFolds:
    """Laid over each run from the end of its trimmed start to its last word. Any later volumes go
    with the last of these. `first` is each run's first scored volume, and `trimmed_end` the number
    of volumes left out at each run's end."""

    def __init__(self, stimuli: Stimuli, settings: Settings) -> None:
        where, runs = place_of(settings), len(stimuli.runs)
        self.word_run, onset = np.array(stimuli.run), np.array(stimuli.onset)
        self.first_onset = onset[np.searchsorted(self.word_run, np.arange(runs))]
        if settings["trim"] == "auto":
            settled = np.ceil((self.first_onset + _ONSET_SECONDS) / stimuli.tr - 1e-9)
            self.first, self.trimmed_end = settled.clip(0).astype(int), 0
        else:
            self.first, self.trimmed_end = np.full(runs, settings["trim"][0]), settings["trim"][1]
        delays = default_delays(stimuli.tr) if settings["delays"] == "auto" else settings["delays"]
        self.timeline = Timeline(self.word_run, onset, stimuli.tr, delays, settings["resampling"])
        self.ends = np.array(
            [self.timeline.word_volume[self.word_run == run].max() + 1 for run in range(runs)]
        )
        self.lengths = np.maximum(self.ends - self.first, 1)
        self.run = np.repeat(np.arange(runs), self.lengths)
        self.scheme = settings["fold_by"]
        if self.scheme == "auto":
            self.scheme = (
                "run" if runs > 1 and settings.get("folds", runs) <= runs else "contiguous"
            )
        count = settings.get("folds", self._most_run_folds() if self.scheme == "run" else 4)
        if self.scheme == "run":
            if runs < max(count, 2):
                raise UserError(
                    f"{where}: {max(count, 2)} folds of whole runs need as many runs, but "
                    f"there are {runs}."
                )
            self.fold = balanced(self.lengths, count)[self.run]
        else:
            self.fold = contiguous(len(self.run), count)
        self.segment = combined(self.run, self.fold)
        if self.scheme == "shuffled":
            self.fold, self.segment = (
                np.random.default_rng(settings["seed"]).permutation(self.fold),
                self.run,
            )
        if (smallest := np.bincount(self.fold, minlength=count).min()) < FEWEST_TEST_VOLUMES:
            raise UserError(
                f"{where}: after each run's trimmed start, the words span {len(self.run)} volumes, "
                f"so one of {count} folds would hold {smallest}, but each needs "
                f"{FEWEST_TEST_VOLUMES}. Use fewer `folds`, and check `tr`, `trim` and the onsets."
            )
        self.count, self.block = count, self.blocks(_BLOCK_SECONDS / stimuli.tr)

    def _most_run_folds(self) -> int:
        """Fewer than the usual number where a short run would be a fold by itself."""
        count = min(len(self.lengths), _MOST_RUN_FOLDS)
        while (
            count > 2
            and np.bincount(balanced(self.lengths, count), self.lengths).min() < FEWEST_TEST_VOLUMES
        ):
            count -= 1
        return count

    def blocks(self, volumes: float) -> Array:
        return combined(self.fold, equal_parts(self.segment, volumes))

    def places(self, run: Array, volume: Array) -> Array:
        """Indices into `fold`, `segment` and `block`."""
        starts = np.cumsum(self.lengths) - self.lengths
        return starts[run] + np.clip(volume - self.first[run], 0, self.lengths[run] - 1)

    def word_places(self) -> Array:
        return self.places(self.word_run, self.timeline.word_volume)

    def words_feeding(self, fold: int) -> Array:
        """Whether each word enters any design row of the fold."""
        reach = self.ends + self.timeline.delays.max() + 4
        run = np.repeat(np.arange(len(reach)), reach)
        volume = np.concatenate([np.arange(end) for end in reach])
        own = (self.fold[self.places(run, volume)] == fold) & (volume >= self.first[run])
        feeds = np.isin(self.timeline.word_slots, self.timeline.sources(run[own], volume[own]))
        return feeds.sum(axis=1) > 0
