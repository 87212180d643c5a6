"""Each sentence's or volume's fold and block. The stimuli alone decide, so all subjects agree.

A block is a part of a fold that the statistics resample as one. A subject whose stories do not
reach two of a narrative's folds gets its folds within stories instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from brainalign import store
from brainalign.arrays import Array, codes, combined
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.data.stimulus_checks import check_not_in_two_folds, sentence_key
from brainalign.delays import default_delays
from brainalign.encoding.grouping import balanced, contiguous, equal_parts, whole_groups
from brainalign.errors import UserError, suggestion
from brainalign.features.feature_file import ItemVolumes
from brainalign.features.timeline import Timeline, Timing
from brainalign.features.volume_series import ItemPlaces
from brainalign.study.experiment_keys import FoldScheme, NarrativeFolding, SentenceFolding
from brainalign.study.experiments import Folding

FEWEST_TEST_SENTENCES, FEWEST_TEST_VOLUMES = 3, 10
# How long the response to the start of a story lasts.
ONSET_SECONDS = 20
# The fold of the stories that are only ever trained on.
NEVER_TESTED = -1
_BLOCK_SENTENCES, _BLOCK_SECONDS = 4, 30
_SENTENCE_FOLDS, _MOST_RUN_FOLDS, _FOLDS_OF_ONE_RUN = 5, 5, 4


@dataclass
class SentenceFolds:
    """The fold and the block of each sentence, from 0."""

    scheme: FoldScheme
    fold: Array
    block: Array
    # Each sentence's group; and the same, with groups that share a sentence counted as one.
    passage: Array | None = None
    group: Array | None = None

    def description(self) -> dict[str, Any]:
        """Describe the folds for results/folds/, counted from 1."""
        counts = {"scheme": self.scheme, "folds": len(np.unique(self.fold))}
        return counts | {"fold_of_sentence": (self.fold + 1).tolist()}

    def timing(self) -> None:
        """Sentences have none."""


@dataclass
class VolumeFolds:
    """Folds laid over each story, from the end of its trimmed start to its last word.

    Those volumes are called places. Any later volumes go with a story's last place.
    """

    scheme: FoldScheme
    story_names: list[str]
    tr: float
    delays: list[int]
    resampling: str
    # The volumes that are left out at the end of each run.
    trimmed_end: int
    # For each word.
    story_of_word: Array
    onset: Array
    # For each story: its first scored volume, and its number of places.
    first: Array
    lengths: Array
    # For each place. A segment is the part of a story that lies in one fold.
    fold: Array
    segment: Array
    block: Array

    @cached_property
    def within_stories(self) -> "VolumeFolds | None":
        """Further folds, of which each holds a quarter of every story. Their numbers follow on.

        They are cut between blocks, so that subjects with either kind of folds share their blocks.
        """
        if len(self.story_names) == 1 or self.scheme in ("shuffled", "test_runs"):
            return None
        story, quarters = np.repeat(np.arange(len(self.lengths)), self.lengths), []
        for blocks in np.split(self.block, np.cumsum(self.lengths)[:-1]):
            in_order = np.cumsum(np.diff(blocks, prepend=blocks[0]) != 0)
            quarters.append(contiguous(in_order[-1] + 1, _FOLDS_OF_ONE_RUN)[in_order])
        fold = self.fold.max() + 1 + np.concatenate(quarters)
        return replace(self, scheme="contiguous", fold=fold, segment=combined(story, fold))

    @cached_property
    def timeline(self) -> Timeline:
        """How the words reach the volumes."""
        return Timeline(self.story_of_word, self.onset, self.tr, self.delays, self.resampling)

    @property
    def are_within_stories(self) -> bool:
        """Whether these are the further folds that `within_stories` gives."""
        return bool(self.fold.min() > 0)

    @property
    def first_onset(self) -> Array:
        """The onset of each story's first word."""
        return self.onset[np.searchsorted(self.story_of_word, np.arange(len(self.first)))]

    def timing(self) -> Timing:
        """Return how words are laid over volumes."""
        return Timing(self.tr, self.delays, self.resampling)

    def blocks(self, volumes: float) -> Array:
        """Cut the segments into blocks of about so many volumes, and return each place's."""
        # Folds within stories must not reuse the numbers of the other folds' blocks.
        return _blocks(self.fold, self.segment, volumes) + len(self.fold) * self.are_within_stories

    def places(self, story: Array, volume: Array) -> Array:
        """Return the place of each of these volumes."""
        starts = np.cumsum(self.lengths) - self.lengths
        return starts[story] + np.clip(volume - self.first[story], 0, self.lengths[story] - 1)

    def item_places(self, volumes: ItemVolumes | None) -> ItemPlaces:
        """Say in which segment each word lies, and which folds' test rows it enters.

        Features that have a row for each of some `volumes` take the place of the words.
        """
        timeline, story_of_item = self.timeline_of(volumes), self.story_of_word
        story_of_item = story_of_item if volumes is None else volumes.story
        reach = _last_volumes(timeline, story_of_item) + max(self.delays) + 5
        story = np.repeat(np.arange(len(reach)), reach)
        volume = np.concatenate([np.arange(end) for end in reach])
        held_out: list[Array] = []
        for folds in filter(None, (self, self.within_stories)):
            fold_of_row = folds.fold[self.places(story, volume)]
            for fold in range(len(held_out), folds.fold.max() + 1):
                tested = (fold_of_row == fold) & (volume >= self.first[story])
                sources = timeline.sources(story[tested], volume[tested])
                held_out.append(np.isin(timeline.word_slots, sources).sum(axis=1) > 0)
        segment = self.segment[self.places(story_of_item, timeline.word_volume)]
        return ItemPlaces(timeline, segment, held_out)

    def timeline_of(self, volumes: ItemVolumes | None) -> Timeline:
        """Return how the words reach the volumes, or else features that are given by volume."""
        if volumes is None:
            return self.timeline
        middles = (volumes.volume + 0.5) * self.tr
        return Timeline(volumes.story, middles, self.tr, self.delays, "mean")

    def description(self) -> dict[str, Any]:
        """Describe the folds for results/folds/, counted from 1."""
        return {
            "scheme": self.scheme,
            "folds": int(self.fold.max()) + 1,
            "tr": self.tr,
            "delays": self.delays,
            "first_volume": dict(zip(self.story_names, self.first.tolist(), strict=True)),
            "fold_of_volume": self._by_story(),
            "fold_within_stories": self.within_stories and self.within_stories._by_story(),
        }

    def _by_story(self) -> dict[str, list[int]]:
        parts = np.split(self.fold + 1, np.cumsum(self.lengths)[:-1])
        return {name: part.tolist() for name, part in zip(self.story_names, parts, strict=True)}


Folds = SentenceFolds | VolumeFolds


def plan_folds(stimuli: Stimuli, folding: Folding, seed: int) -> Folds:
    """Assign the stimuli to folds, and refuse folds that would leak or be too small."""
    rng = np.random.default_rng(seed)
    if isinstance(stimuli, Sentences):
        assert isinstance(folding, SentenceFolding)
        return _sentence_folds(stimuli, folding, rng)
    assert isinstance(folding, NarrativeFolding)
    return _volume_folds(stimuli, folding, rng)


def save_folds(folds: Folds, output: store.Output) -> None:
    """Store the folds, for every later step to read."""
    values = {name: getattr(folds, name) for name in folds.__dataclass_fields__}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    others = {name: value for name, value in values.items() if name not in arrays}
    store.write(output, {"narrative": isinstance(folds, VolumeFolds), "fields": others}, arrays)


def load_folds(path: Path) -> Folds:
    """Read what `save_folds` stored."""
    with store.Stored(path) as stored:
        arrays = {name: stored[name] for name in stored.file if name != "meta"}
        kind = VolumeFolds if stored.meta["narrative"] else SentenceFolds
        return kind(**stored.meta["fields"] | arrays)


def _sentence_folds(
    sentences: Sentences, folding: SentenceFolding, rng: np.random.Generator
) -> SentenceFolds:
    rows, count, scheme = len(sentences.text), folding.folds or _SENTENCE_FOLDS, folding.fold_by
    if scheme == "auto":
        scheme = "given" if sentences.fold else "group" if sentences.group else "contiguous"
    passage = codes(sentences.group) if sentences.group else None
    group = None if passage is None else _joined_groups(passage, sentences.text)
    if scheme == "given":
        if not sentences.fold:
            raise UserError("`fold_by`: the stimulus table has no `fold` column.")
        fold = codes(sentences.fold)
        if folding.folds not in (None, count := fold.max() + 1):
            raise UserError(f"`folds`: the stimulus table's `fold` column gives {count} folds.")
    elif scheme == "group":
        groups = 0 if group is None else group.max() + 1
        if group is None or groups < max(count, 3):
            raise UserError(
                f"{count} folds of whole groups need at least {max(count, 3)} groups, but the "
                f"stimuli have {groups}. Lower `folds`, or check the `group` column."
            )
        fold = whole_groups(group, count, rng)
    else:
        fold = contiguous(rows, count)
        fold = rng.permutation(fold) if scheme == "shuffled" else fold
    if (smallest := np.bincount(fold, minlength=max(count, 2)).min()) < FEWEST_TEST_SENTENCES:
        raise UserError(
            f"of {rows} sentences, a fold would hold {smallest}, but there must be two folds or "
            f"more with at least {FEWEST_TEST_SENTENCES} each. Use fewer `folds` or more stimuli."
        )
    check_not_in_two_folds(sentences, fold.tolist())
    together = np.arange(rows) // _BLOCK_SENTENCES if group is None else group
    return SentenceFolds(scheme, fold, combined(fold, together), passage, group)


def _joined_groups(passage: Array, texts: list[str]) -> Array:
    """Groups that share a sentence count as one, so that it cannot lie in two folds."""
    group, first = passage.copy(), dict[str, int]()
    for row, text in enumerate(texts):
        earlier = first.setdefault(sentence_key(text), row)
        if group[earlier] != group[row]:
            group[group == group[row]] = group[earlier]
    return combined(group)


def first_scored_volumes(narrative: Narrative, folding: NarrativeFolding) -> Array:
    """Return the volume at which each story's trimmed start ends."""
    if folding.trim != "auto":
        return np.full(len(narrative.stories), folding.trim[0])
    first_onset = np.array([story.onsets[0] for story in narrative.stories])
    return np.ceil((first_onset + ONSET_SECONDS) / narrative.tr - 1e-9).clip(0).astype(int)


def _volume_folds(
    narrative: Narrative, folding: NarrativeFolding, rng: np.random.Generator
) -> VolumeFolds:
    stories, tr = len(narrative.stories), narrative.tr
    first = first_scored_volumes(narrative, folding)
    delays = default_delays(tr) if folding.delays == "auto" else folding.delays
    timeline = Timeline(narrative.story_of_word, narrative.onset, tr, delays, folding.resampling)
    lengths = np.maximum(_last_volumes(timeline, narrative.story_of_word) + 1 - first, 1)
    story = np.repeat(np.arange(stories), lengths)
    scheme: FoldScheme = "run" if stories >= (folding.folds or 2) else "contiguous"
    if folding.fold_by != "auto":
        scheme = folding.fold_by
    if folding.test_runs:
        scheme, fold = "test_runs", _fixed_test_set(narrative.names, folding.test_runs)[story]
    else:
        fold = _rotating_folds(scheme, folding.folds, story)
    segment = combined(story, fold)
    if scheme == "shuffled":
        fold, segment = rng.permutation(fold), story
    return VolumeFolds(
        scheme=scheme,
        story_names=narrative.names,
        tr=tr,
        delays=delays,
        resampling=folding.resampling,
        trimmed_end=0 if folding.trim == "auto" else folding.trim[1],
        story_of_word=narrative.story_of_word,
        onset=narrative.onset,
        first=first,
        lengths=lengths,
        fold=fold,
        segment=segment,
        block=_blocks(fold, segment, _BLOCK_SECONDS / tr),
    )


def _blocks(fold: Array, segment: Array, volumes: float) -> Array:
    return combined(fold, equal_parts(segment, volumes))


def _fixed_test_set(names: list[str], test_runs: list[str]) -> Array:
    """The fold of each story."""
    for name in (name for name in test_runs if name not in names):
        raise UserError(
            f"`test_runs`: the dataset has no story '{name}'. {suggestion(name, names)}"
        )
    if len(test_runs) == len(names):
        raise UserError("`test_runs` holds every story, which leaves none to train on.")
    return np.where(np.isin(names, test_runs), 0, NEVER_TESTED)


def _rotating_folds(scheme: FoldScheme, count: int | None, story: Array) -> Array:
    """The fold of each place."""
    lengths = np.bincount(story)
    count = count or (_run_fold_count(lengths) if scheme == "run" else _FOLDS_OF_ONE_RUN)
    if scheme == "run" and len(lengths) < max(count, 2):
        raise UserError(
            f"{max(count, 2)} folds of whole runs need as many runs, but there are {len(lengths)}."
        )
    fold = balanced(lengths, count)[story] if scheme == "run" else contiguous(len(story), count)
    if (smallest := np.bincount(fold, minlength=count).min()) < FEWEST_TEST_VOLUMES:
        raise UserError(
            f"after each run's trimmed start, the words span {len(story)} volumes, so one of "
            f"{count} folds would hold {smallest}, but each needs {FEWEST_TEST_VOLUMES}. Use fewer "
            "`folds`, and check `tr`, `trim` and the onsets."
        )
    return fold


def _last_volumes(timeline: Timeline, story_of_word: Array) -> Array:
    """The volume of each story's last word."""
    return timeline.word_volume[np.flatnonzero(np.diff(story_of_word, append=-1))]


def _run_fold_count(lengths: Array) -> int:
    """Fewer than the usual number where a short run would be a fold by itself."""
    count = min(len(lengths), _MOST_RUN_FOLDS)
    while count > 2 and np.bincount(balanced(lengths, count), lengths).min() < FEWEST_TEST_VOLUMES:
        count -= 1
    return count
