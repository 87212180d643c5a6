"""Stimuli from a user's tables, or from files of timed words that have a reader of their own."""

import importlib
import re
from dataclasses import replace
from itertools import groupby

from pydantic import Field

from brainalign.data.readers.tables import ID_COLUMNS, Table, label_key, read_table
from brainalign.data.stimuli import Narrative, Sentences, Stimuli, StimulusSource, Story
from brainalign.data.stimulus_checks import out_of_order
from brainalign.errors import UserError, about
from brainalign.store import Quality
from brainalign.study.dataset_keys import GroupColumn, RepetitionTime, TextColumn
from brainalign.study.experiments import Kind
from brainalign.study.readers import file_type_module
from brainalign.study.section import DistinctList, Section, Text
from brainalign.study.sources import SourceFile

_TEXT_COLUMNS = ("text", "sentence", "word")


class StimulusOptions(Section):
    """The keys that say how to read a file of stimuli."""

    text_column: TextColumn = None
    group_column: GroupColumn = None
    tr: RepetitionTime = None
    first_volume_at: float = Field(
        default=0.0, description="The time of each run's first volume on the stimuli's clock."
    )
    tier: Text | None = Field(
        default=None, description="A TextGrid's tier of words, if its name does not tell."
    )
    silences: DistinctList[Text] | None = Field(
        default=None,
        description="A TextGrid's labels that are no words. By default, the aligners' usual ones.",
    )


class StimulusFiles(StimulusSource):
    """One table of sentences, or any number of files of timed words."""

    stimuli: list[SourceFile]
    transcripts: list[SourceFile]
    kind: Kind
    options: StimulusOptions

    def read(self) -> Stimuli:
        """Read the stimuli."""
        options, first = self.options, self.stimuli[0].path
        if self.kind == "sentences":
            if len(self.stimuli) > 1:
                raise UserError(f"{first}: sentences must all stand in one table.")
            return _sentences(read_table(first, text_columns(options.text_column)), options)
        assert options.tr is not None
        narrative = Narrative([], options.tr)
        for file in self.stimuli:
            for story in self._stories(file, narrative.quality):
                onsets = [onset - options.first_volume_at for onset in story.onsets]
                narrative.stories.append(replace(story, onsets=onsets))
        return narrative

    def _stories(self, file: SourceFile, quality: Quality) -> list[Story]:
        name, column = label_key(file.run or "1"), self.options.text_column
        transcripts = {transcript.run: transcript.path for transcript in self.transcripts}
        if (module := file_type_module(file.path)) is None:
            if transcripts:
                raise UserError(
                    f"{file.path}: `transcript` applies only to a narrative's .TextGrid."
                )
            return timed_words(read_table(file.path, text_columns(column)), name, column)
        if transcripts and file.run not in transcripts:
            raise UserError(f"{file.path} has no transcript: use {{run}} in both paths or neither.")
        if (read_story := getattr(importlib.import_module(module), "read_story", None)) is None:
            raise UserError(f"{file.path}: a file of this type holds no words.")
        story, measures = read_story(file.path, transcripts.get(file.run), name, self.options)
        quality |= measures
        return [story]


def text_columns(chosen: str | None) -> tuple[str, ...]:
    """List the names under which to look for the text, given the dataset's `text_column`."""
    return (chosen,) if chosen else _TEXT_COLUMNS


def _sentences(table: Table, options: StimulusOptions) -> Sentences:
    def labels(*names: str) -> list[str] | None:
        return table.labels(name) if (name := table.first_of(names)) else None

    group = (
        table.labels(options.group_column) if options.group_column else labels("group", "passage")
    )
    for name, fields in table.columns.items() if group is None else ():
        if re.search("passage|group|story|paragraph", name) and 1 < len(set(fields)) < len(fields):
            raise UserError(
                f"{table.path}: the column '{name}' seems to group the sentences, and folds that "
                f"ignore groups leak. Set `group_column: {name}`, or else rename the column."
            )
    text = table.texts(str(table.first_of(text_columns(options.text_column))))
    return Sentences(text, labels(*ID_COLUMNS), group, labels("fold"), table.numeric_columns())


def timed_words(table: Table, name: str, text_column: str | None) -> list[Story]:
    """Read a story for each value of the column `run`, or else a single story called `name`."""
    words = table.texts(str(table.first_of(text_columns(text_column))))
    labels = table.labels("run") if "run" in table.columns else [name] * len(words)
    onsets, columns = table.numbers("onset").tolist(), table.numeric_columns()
    stories: dict[str, Story] = {}
    start = 0
    for label, rows in groupby(labels):
        if label in stories:
            with about(table.path):
                raise out_of_order(start, words[start], onsets[start])
        part = slice(start, start := start + len(list(rows)))
        values = {column: numbers[part] for column, numbers in columns.items()}
        stories[label] = Story(label, words[part], onsets[part], values)
    return list(stories.values())
