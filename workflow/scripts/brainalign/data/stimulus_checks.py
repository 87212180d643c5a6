"""What the stimuli of every format go through: tidying, and refusing what would mislead."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brainalign.data.stimuli import Narrative, Sentences, Stimuli, Story
from brainalign.errors import UserError, about, listing
from brainalign.limits import check_limit

_LONGEST_TYPICAL_GAP = 20.0
_CLOSERS = "\"'”’»)]"


def checked_stimuli(stimuli: Stimuli, where: str) -> Stimuli:
    """Return the stimuli with tidy text and the optional confounds. `where` names their file."""
    check_limit(
        "words" if isinstance(stimuli, Narrative) else "sentences", len(stimuli.text), where
    )
    check_limit("characters in one stimulus", max(map(len, stimuli.text)), where)
    if "" in (text := tidy(stimuli.text)):
        raise UserError(f"{where}: stimulus {text.index('') + 1} is empty.")
    quality = stimuli.quality | {"stimuli": len(text)}
    if isinstance(stimuli, Narrative):
        if len(set(stimuli.names)) < len(stimuli.names):
            raise UserError(f"Several stimulus files hold the same run: {listing(stimuli.names)}.")
        _check_timing(stimuli, where)
        _check_stories_differ(stimuli, where)
        stories = [_completed(story, list(stimuli.columns)) for story in stimuli.stories]
        if early := int((stimuli.onset < 0).sum()):
            quality["words before the first volume"] = early
        return Narrative(stories, stimuli.tr, quality, stimuli.listed or stimuli.names)
    if twice := [name for name, count in Counter(stimuli.ids or []).items() if count > 1]:
        raise UserError(f"{where}: the ids {listing(twice)} stand in more than one row.")
    sentences = replace(stimuli, text=text, quality=quality)
    if sentences.fold:
        with about(where):
            check_not_in_two_folds(sentences, sentences.fold)
    return sentences


def tidy(texts: list[str]) -> list[str]:
    """Compose accents with their letters, and leave single spaces between words."""
    return [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]


def sentence_key(text: str) -> str:
    """Return what two copies of a sentence have in common."""
    return text.casefold().rstrip(".!? ")


def check_not_in_two_folds(sentences: Sentences, folds: Sequence[object]) -> None:
    """Refuse a sentence that would be both trained and tested on."""
    first: dict[str, int] = {}
    for row, text in enumerate(sentences.text):
        if folds[earlier := first.setdefault(sentence_key(text), row)] != folds[row]:
            raise UserError(
                f"{text!r} is stimulus {earlier + 1} and stimulus {row + 1}, which lie in two "
                "folds, so it would be tested on what it was trained on. Put both in one fold or "
                "group, or list it once and give its responses as repeats."
            )


def out_of_order(word: int, text: str, onset: float) -> UserError:
    """Return the error for a word, counted from 0, that comes before the one above it."""
    return UserError(
        f"word {word + 1}, {text!r} at {onset:g} s, is out of order. List the words run by run in "
        "order of onset; several runs need a `run` column, or `run_column`."
    )


def _check_timing(narrative: Narrative, where: str) -> None:
    onset = narrative.onset
    steps, same_story = np.diff(onset), np.diff(narrative.story_of_word) == 0
    for word in np.flatnonzero(same_story & (steps < 0))[:1] + 1:
        with about(where):
            raise out_of_order(word, narrative.text[word], onset[word])
    gaps = steps[same_story & (steps > 0)]
    if len(gaps) and np.median(gaps) > _LONGEST_TYPICAL_GAP:
        raise UserError(
            f"{where}: onsets typically lie {np.median(gaps):g} apart and reach {onset.max():g}, "
            "which looks like milliseconds. Give them in seconds."
        )
    for story in (story for story in narrative.stories if max(story.onsets) < 0):
        raise UserError(
            f"{where}: all words of run {story.name} come before the first volume. Onsets "
            "count from each run's first volume; see `first_volume_at`."
        )
    check_limit("volumes in one run", (onset.max() - min(onset.min(), 0)) / narrative.tr, where)


def _check_stories_differ(narrative: Narrative, where: str) -> None:
    """By phrases of eight words, since two transcripts of one story seldom agree throughout."""
    first_told: dict[tuple[str, ...], str] = {}
    for story in narrative.stories:
        words = re.findall(r"\w+", " ".join(tidy(story.words)).casefold())
        phrases = {tuple(words[start : start + 8]) for start in range(len(words) - 7)}
        told = Counter(first_told.setdefault(phrase, story.name) for phrase in phrases)
        for earlier, shared in told.items():
            if earlier != story.name and shared > 0.6 * len(words):
                raise UserError(
                    f"{where}: runs {earlier} and {story.name} hold the same words, or nearly, so "
                    "a model would be tested on the story that it was trained on. Keep one, or "
                    "give them the same words and make them repeats."
                )


def _completed(story: Story, shared_columns: list[str]) -> Story:
    words, onset = tidy(story.words), np.array(story.onsets)
    columns = {name: story.columns[name] for name in shared_columns}
    # Without durations, the time to the next word stands in for the pause.
    end = onset + np.array(columns.get("duration", 0.0))
    columns.setdefault("pauses", [*np.maximum(onset[1:] - end[:-1], 0).tolist(), 0.0])
    ends = (word.rstrip(_CLOSERS).endswith((*".!?…。",)) for word in words)
    columns.setdefault("sentence_ends", [float(flag) for flag in ends])
    return replace(story, words=words, columns=columns)
