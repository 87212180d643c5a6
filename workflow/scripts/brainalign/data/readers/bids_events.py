"""The stories of a BIDS dataset, from its events or from word timings that lie outside it."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np

from brainalign.data.readers.stimulus_tables import (
    StimulusFiles,
    StimulusOptions,
    chosen_stories,
    text_column,
    timed_words,
    word_columns,
)
from brainalign.data.readers.tables import read_table
from brainalign.data.readers.text_files import read_text
from brainalign.data.stimuli import Narrative, Story
from brainalign.errors import UserError
from brainalign.labels import label_key
from brainalign.store import Quality
from brainalign.study.sources import SourceFile


class BidsStories(StimulusFiles):
    """The events and sidecars of each story's first scan. `stimuli` has any outside timings."""

    events: list[SourceFile]
    sidecars: list[SourceFile]

    def read(self) -> Narrative:
        """Read each story once, however many subjects heard it."""
        tr = repetition_time(self.sidecars, self.options.tr)
        if not self.stimuli:
            quality = Quality()
            stories = chosen_stories(self._distinct_stories(quality), self.options.runs)
            return Narrative(stories, tr, quality)
        narrative = self.read_stories(tr)
        starts = {label_key(str(file.run)): audio_start(file.path)[0] for file in self.events}
        stories = [story.delayed(starts.get(story.name, 0)) for story in narrative.stories]
        return replace(narrative, stories=stories)

    def _distinct_stories(self, quality: Quality) -> list[Story]:
        """A story has its task's name, or that of its first scan where a task has several."""
        first: dict[tuple[str, ...], tuple[SourceFile, Story]] = {}
        for file in self.events:
            story = story_in_events(file.path, self.options, quality)
            first.setdefault(tuple(story.words), (file, story))
        per_task, used, stories = (
            Counter(file.run for file, _ in first.values()),
            Counter[str](),
            [],
        )
        for file, story in first.values():
            name = label_key(str(file.run if per_task[file.run] == 1 else file.repeat))
            used[name] += 1
            stories.append(replace(story, name=name + f"_{used[name]}" * (used[name] > 1)))
        return stories


def story_in_events(path: str, options: StimulusOptions, quality: Quality) -> Story:
    """Read the words of an events file."""
    try:
        table = read_table(path, word_columns(options))
    except UserError as error:
        raise UserError(f"{error} If the words' timings lie elsewhere, set `stimuli`.") from None
    # In BIDS, n/a marks an event that is no word.
    column = text_column(table, word_columns(options), timed=True)
    table = table.keep([word not in ("", "n/a") for word in table.columns[column]])
    if not table.lines:
        raise UserError(f"{path} holds no words.")
    table.columns.pop("run", None)
    return timed_words(table, "", options, quality)[0].delayed(-options.first_volume_at)


def audio_start(path: str) -> tuple[float, str]:
    """Return the onset of the first event that names the story's audio file, and that file."""
    table = read_table(path, ("onset",))
    absent = ["n/a"] * len(table.lines)
    files, kinds = (table.columns.get(name, absent) for name in ("stim_file", "trial_type"))
    stories = [row for row, kind in enumerate(kinds) if kind == "story"]
    named = [row for row in stories or range(len(files)) if files[row] not in ("", "n/a")]
    if len({files[row] for row in named}) > 1 or len(named or stories) == 0:
        raise UserError(
            f"{path} must name one audio file as its story's `stim_file`, so that the words can be "
            "timed. If every run starts alike, set `first_volume_at` instead."
        )
    row = files.index(files[named[0]]) if named else stories[0]
    return float(table.numbers("onset")[row]), files[row]


def repetition_time(sidecars: list[SourceFile], known: float | None) -> float:
    """Return the TR on which the most specific sidecars of all scans, and any `known`, agree."""
    stated = {}
    for file in sidecars:
        try:
            sidecar = json.loads(read_text(file.path))
            if "RepetitionTime" in sidecar:
                stated[file.repeat] = (file.path, float(sidecar["RepetitionTime"]))
        except (ValueError, TypeError) as error:
            raise UserError(f"{file.path} cannot be read: {error}") from None
    for path, seconds in stated.values():
        known = known or seconds
        if not 0.05 <= seconds <= 30:
            raise UserError(f"{path}: a RepetitionTime of {seconds:g} cannot be in seconds.")
        if not np.isclose(seconds, known, rtol=3e-3):
            raise UserError(
                f"{path} gives a TR of {seconds:g} s, but the dataset's is {known:g} s."
            )
    if known is None:
        raise UserError("No sidecar gives a RepetitionTime. Add one, or set `tr`.")
    return known
