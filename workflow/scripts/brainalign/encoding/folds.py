"""Each sentence's or volume's fold and block. The stimuli alone decide, so all subjects agree.

A block is a part of a fold that the statistics resample as one.
"""

from dataclasses import dataclass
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
from brainalign.errors import UserError
from brainalign.features.timeline import Timeline
from brainalign.features.volume_series import WordPlaces
from brainalign.study.experiments import Folding, FoldScheme, NarrativeFolding, SentenceFolding

FEWEST_TEST_SENTENCES, FEWEST_TEST_VOLUMES = 3, 10
# How long the response to the start of a story lasts.
ONSET_SECONDS = 20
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

    @cached_property
    def timeline(self) -> Timeline:
        """How the words reach the volumes."""
        return Timeline(self.story_of_word, self.onset, self.tr, self.delays, self.resampling)

    @cached_property
    def block(self) -> Array:
        """The block of each place."""
        return self.blocks(_BLOCK_SECONDS / self.tr)

    @property
    def first_onset(self) -> Array:
        """The onset of each story's first word."""
        return self.onset[np.searchsorted(self.story_of_word, np.arange(len(self.first)))]

    def blocks(self, volumes: float) -> Array:
        """Cut the segments into blocks of about so many volumes, and return each place's."""
        return combined(self.fold, equal_parts(self.segment, volumes))

    def places(self, story: Array, volume: Array) -> Array:
        """Return the place of each of these volumes."""
        starts = np.cumsum(self.lengths) - self.lengths
        return starts[story] + np.clip(volume - self.first[story], 0, self.lengths[story] - 1)

    def word_places(self) -> WordPlaces:
        """Say in which segment each word lies, and which folds' test rows it enters."""
        timeline = self.timeline
        reach = _last_volumes(timeline, self.story_of_word) + max(self.delays) + 5
        story = np.repeat(np.arange(len(reach)), reach)
        volume = np.concatenate([np.arange(end) for end in reach])
        held_out: list[Array] = []
        for fold in range(self.fold.max() + 1):
            tested = (self.fold[self.places(story, volume)] == fold) & (volume >= self.first[story])
            sources = timeline.sources(story[tested], volume[tested])
            held_out.append(np.isin(timeline.word_slots, sources).sum(axis=1) > 0)
        segment = self.segment[self.places(self.story_of_word, timeline.word_volume)]
        return WordPlaces(timeline, segment, held_out)

    def description(self) -> dict[str, Any]:
        """Describe the folds for results/folds/, counted from 1."""
        by_story = np.split(self.fold + 1, np.cumsum(self.lengths)[:-1])
        return {
            "scheme": self.scheme,
            "folds": len(np.unique(self.fold)),
            "tr": self.tr,
            "delays": self.delays,
            "first_volume": dict(zip(self.story_names, self.first.tolist(), strict=True)),
            "fold_of_volume": {
                name: folds.tolist() for name, folds in zip(self.story_names, by_story, strict=True)
            },
        }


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


def _volume_folds(
    narrative: Narrative, folding: NarrativeFolding, rng: np.random.Generator
) -> VolumeFolds:
    stories, tr, scheme = len(narrative.stories), narrative.tr, folding.fold_by
    if folding.trim == "auto":
        first_onset = np.array([story.onsets[0] for story in narrative.stories])
        first = np.ceil((first_onset + ONSET_SECONDS) / tr - 1e-9).clip(0).astype(int)
    else:
        first = np.full(stories, folding.trim[0])
    delays = default_delays(tr) if folding.delays == "auto" else folding.delays
    timeline = Timeline(narrative.story_of_word, narrative.onset, tr, delays, folding.resampling)
    lengths = np.maximum(_last_volumes(timeline, narrative.story_of_word) + 1 - first, 1)
    story = np.repeat(np.arange(stories), lengths)
    if scheme == "auto":
        scheme = "run" if stories >= (folding.folds or 2) else "contiguous"
    count = folding.folds or (_run_fold_count(lengths) if scheme == "run" else _FOLDS_OF_ONE_RUN)
    if scheme == "run" and stories < max(count, 2):
        raise UserError(
            f"{max(count, 2)} folds of whole runs need as many runs, but there are {stories}."
        )
    fold = balanced(lengths, count)[story] if scheme == "run" else contiguous(len(story), count)
    segment = combined(story, fold)
    if scheme == "shuffled":
        fold, segment = rng.permutation(fold), story
    if (smallest := np.bincount(fold, minlength=count).min()) < FEWEST_TEST_VOLUMES:
        raise UserError(
            f"after each run's trimmed start, the words span {len(story)} volumes, so one of "
            f"{count} folds would hold {smallest}, but each needs {FEWEST_TEST_VOLUMES}. Use fewer "
            "`folds`, and check `tr`, `trim` and the onsets."
        )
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
    )


def _last_volumes(timeline: Timeline, story_of_word: Array) -> Array:
    """The volume of each story's last word."""
    return timeline.word_volume[np.flatnonzero(np.diff(story_of_word, append=-1))]


def _run_fold_count(lengths: Array) -> int:
    """Fewer than the usual number where a short run would be a fold by itself."""
    count = min(len(lengths), _MOST_RUN_FOLDS)
    while count > 2 and np.bincount(balanced(lengths, count), lengths).min() < FEWEST_TEST_VOLUMES:
        count -= 1
    return count
