"""What the subjects read or heard: a list of sentences, or the stories of a narrative."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from brainalign import store
from brainalign.arrays import Array
from brainalign.store import Output, Quality
from brainalign.study.sources import Source

# Numbers for each sentence or word, by name. An experiment may list them as confounds.
Columns = dict[str, list[float]]


@dataclass
class Sentences:
    """Stimuli that each have one response. The lists have one entry for each sentence."""

    text: list[str]
    ids: list[str] | None = None
    # The passage, or whatever else is held out whole.
    group: list[str] | None = None
    fold: list[str] | None = None
    columns: Columns = field(default_factory=dict)
    quality: Quality = field(default_factory=dict)


@dataclass
class Story:
    """A name and timed words. Onsets are in seconds from the first volume of a run."""

    name: str
    words: list[str]
    onsets: list[float]
    columns: Columns = field(default_factory=dict)
    # When the clock of the user's file began, which is usually the start of the audio.
    clock_start: float = 0

    def delayed(self, seconds: float) -> "Story":
        """Return the story as it is where it begins so much later in the run."""
        onsets = [onset + seconds for onset in self.onsets]
        return replace(self, onsets=onsets, clock_start=self.clock_start + seconds)


@dataclass
class Narrative:
    """Stories during which a volume was recorded every `tr` seconds.

    The properties run through the words of all stories, in order.
    """

    stories: list[Story]
    tr: float
    quality: Quality = field(default_factory=dict)
    # The names of all stories in the user's files, with those that `runs` left out.
    listed: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The names of the stories."""
        return [story.name for story in self.stories]

    @cached_property
    def text(self) -> list[str]:
        """Each word."""
        return [word for story in self.stories for word in story.words]

    @cached_property
    def onset(self) -> Array:
        """Each word's onset."""
        return np.concatenate([story.onsets for story in self.stories])

    @cached_property
    def story_of_word(self) -> Array:
        """Each word's index into `stories`."""
        return np.repeat(np.arange(len(self.stories)), [len(story.words) for story in self.stories])

    @cached_property
    def columns(self) -> Columns:
        """The columns that every story has."""
        names = sorted(set.intersection(*(set(story.columns) for story in self.stories)))
        return {
            name: [value for story in self.stories for value in story.columns[name]]
            for name in names
        }


Stimuli = Sentences | Narrative


class StimulusSource(Source):
    """The files that a dataset's stimuli come from."""

    def read(self) -> Stimuli:
        """Read the stimuli. The checks that all formats share come afterwards."""
        raise NotImplementedError


def save_stimuli(stimuli: Stimuli, output: Output) -> None:
    """Store the stimuli, with the sizes that the estimates of costs need."""
    kind, tr = ("narrative", stimuli.tr) if isinstance(stimuli, Narrative) else ("sentences", 0.0)
    size = {"items": len(stimuli.text), "characters": sum(map(len, stimuli.text))}
    size["stories"] = len(stimuli.stories) if isinstance(stimuli, Narrative) else 1
    store.write(output, {kind: stimuli, "size": {**size, "tr": tr}}, {})


def load_stimuli(path: Path) -> Stimuli:
    """Read what `save_stimuli` stored."""
    meta = store.read_meta(path)
    if "narrative" in meta:
        return store.typed(Narrative, meta["narrative"])
    return store.typed(Sentences, meta["sentences"])
