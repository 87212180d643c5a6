"""The format `bids`: stories and cleaned runs from a BIDS dataset and fMRIPrep's derivatives."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import Field

from brainalign.arrays import Array
from brainalign.data.readers.bids_events import (
    BidsStories,
    audio_start,
    repetition_time,
    story_in_events,
)
from brainalign.data.readers.bids_tree import BidsTree
from brainalign.data.readers.nuisance import MOTION, NuisanceOptions, NuisanceTable, cleaned_run
from brainalign.data.readers.number_tables import Matrix
from brainalign.data.readers.presentations import Presentation
from brainalign.data.readers.responses import ResponseFiles, ResponseOptions
from brainalign.data.readers.stimulus_tables import StimulusOptions, WordOptions
from brainalign.data.readers.text_files import read_text
from brainalign.data.recording_checks import usable_targets
from brainalign.data.run_store import RunStore
from brainalign.data.stimuli import Narrative, Story
from brainalign.data.stimulus_checks import tidy
from brainalign.errors import UserError
from brainalign.labels import label_key
from brainalign.study.dataset_keys import STIMULUS_PATH, Anatomy, Folder, TranscriptPath
from brainalign.study.datasets import Dataset
from brainalign.study.file_patterns import locate, natural_order
from brainalign.study.section import Choices, FilePath, Name, Text
from brainalign.study.sources import SourceFile

_ONSET_TOLERANCE = 0.25
# Tissue is at least this many times brighter than it varies. Air is not.
_TISSUE_SIGNAL_TO_NOISE = 20


class Bids(NuisanceOptions, WordOptions, Anatomy, Dataset):
    """A BIDS dataset that fMRIPrep has preprocessed."""

    only_kind = "narrative"

    folder: Folder
    task: Choices[Name] = Field(description="One task, or several.")
    derivatives: FilePath | None = Field(
        default=None,
        description="fMRIPrep's output, if it is not in `FOLDER/derivatives/fmriprep`.",
    )
    template: Text | None = Field(
        default=None, description="What follows `space-` in the file names, if there are several."
    )
    stimuli: FilePath | None = Field(default=None, description=STIMULUS_PATH)
    transcript: TranscriptPath = None

    def stimulus_source(self, subject: str) -> BidsStories:
        """Find each story's first scan among the listed subjects, in the order of that list."""
        tree, first = self._tree(), dict[object, SourceFile]()
        for image in (image for listed in self.subjects for image in tree.images_of(listed)):
            # Events that differ only in their times are the same story.
            words = (
                "" if self.stimuli else re.sub(r"\d+\.\d+", "", read_text(tree.events(image).path))
            )
            first.setdefault((image.run, words), image)
        images = sorted(first.values(), key=lambda image: natural_order(str(image.repeat)))
        tasks = sorted({label_key(str(image.run)) for image in images})
        timings, transcripts = (
            [
                file.model_copy(update={"run": file.run or tasks[0]})
                for file in locate(key, path, runs=tasks)
            ]
            for key, path in (("stimuli", self.stimuli), ("transcript", self.transcript))
        )
        options = self._word_options().model_copy(update={"runs": tasks} if timings else {})
        return BidsStories(
            stimuli=timings,
            transcripts=transcripts,
            events=[tree.events(image) for image in images if self._needs_events()],
            sidecars=[sidecar for image in images for sidecar in tree.sidecars(image)],
            options=options,
        )

    def recording_source(self, subject: str) -> "BidsRuns":
        """Find one subject's images, and the files that describe them."""
        tree = self._tree()
        images = tree.images_of(subject)
        scans = list({image.repeat: image for image in images}.values())
        nuisance = MOTION if self.nuisance is None else self.nuisance
        tables = (tree.confounds(scan, bool(nuisance or self.motion_threshold)) for scan in scans)
        return BidsRuns(
            subject=subject,
            responses=images,
            masks=locate("mask", self.mask, subject) or tree.brain_masks(images),
            atlas=locate("atlas", self.atlas, subject),
            atlas_labels=locate("atlas_labels", self.atlas_labels, subject),
            options=ResponseOptions(nuisance=nuisance, motion_threshold=self.motion_threshold),
            events=[tree.events(scan) for scan in scans if self._needs_events()],
            sidecars=[sidecar for scan in scans for sidecar in tree.sidecars(scan)],
            nuisance_tables=[table for table in tables if table],
            words_in_events=None if self.stimuli else self._word_options(),
        )

    def _word_options(self) -> StimulusOptions:
        return StimulusOptions(**self.part(WordOptions).model_dump())

    def _needs_events(self) -> bool:
        return not (self.stimuli and "first_volume_at" in self.model_fields_set)

    def _tree(self) -> BidsTree:
        derivatives = self.derivatives or os.path.join(self.folder, "derivatives/fmriprep")
        tasks = [
            task
            for task in self.task
            if any(
                run == label_key(task) or f"task-{task}_" in f"{run}_"
                for run in self.runs or [task]
            )
        ]
        return BidsTree(Path(self.folder), Path(derivatives), tasks, self.template)


class BidsRuns(ResponseFiles):
    """One subject's preprocessed scans."""

    events: list[SourceFile]
    sidecars: list[SourceFile]
    # How to read the words, if the events hold them.
    words_in_events: StimulusOptions | None = None

    def header_tr_is_binding(self) -> bool:
        """Some versions of fMRIPrep wrote a wrong TR into the headers, so a sidecar wins."""
        return not any("RepetitionTime" in read_text(file.path) for file in self.sidecars)

    def presentations(
        self, matrices: Iterator[tuple[SourceFile, Matrix]], narrative: Narrative, store: RunStore
    ) -> list[Presentation]:
        """Find out which story each scan holds, clean it, and line it up with that story."""
        repetition_time(self.sidecars, narrative.tr)
        events = {file.repeat: file.path for file in self.events}
        tables = {file.repeat: file.path for file in self.nuisance_tables}
        self._check_repeats_share_their_audio()
        found, longest = [], defaultdict[str, int](int)
        for file, matrix in matrices:
            story, later = self._story_of(file, events.get(file.repeat), narrative)
            if story is None:
                continue
            path = tables.get(file.repeat)
            table = NuisanceTable(path, len(matrix.values)) if path else None
            if not self.masks and "_desc-preproc_bold.nii" in file.path:
                steady = ~table.censored(self.options) if table else slice(None)
                _check_holds_no_air(matrix.values[steady], file.path)
            values = _padded(cleaned_run(matrix.values, table, self.options), -later, 0)
            found.append(Presentation(story.name, store.put(values), file.path))
            longest[story.name] = max(longest[story.name], len(values))
        if not found:
            raise UserError(f"Subject {self.subject} heard none of the `runs`.")
        # One repeat may have been stopped early. Without events, it may be another story.
        for heard in found if self.events else ():
            if lacking := longest[heard.story] - heard.values.shape[0]:
                heard.values = store.put(_padded(heard.values.read(), 0, lacking))
        return found

    def _check_repeats_share_their_audio(self) -> None:
        audio: dict[str | None, str] = {}
        for file in () if self.words_in_events else self.events:
            if audio.setdefault(file.run, name := audio_start(file.path)[1]) != name:
                raise UserError(
                    f"{file.path} names {name}, but another run of its task names "
                    f"{audio[file.run]}. With `stimuli`, all runs of a task must be one story."
                )

    def _story_of(
        self, image: SourceFile, events: str | None, narrative: Narrative
    ) -> tuple[Story | None, int]:
        """The story of a scan, and by how many volumes it began later than in the first scan."""
        if not (options := self.words_in_events):
            story = narrative.stories[narrative.names.index(label_key(str(image.run)))]
            delays = np.array([audio_start(events)[0] - story.clock_start if events else 0])
        else:
            heard = story_in_events(str(events), options, {})
            same = [story for story in narrative.stories if story.words == tidy(heard.words)]
            if not same and options.runs:
                return None, 0
            if not same:
                raise UserError(f"{events} has other words than any of the first subjects' runs.")
            story, delays = same[0], np.subtract(heard.onsets, same[0].onsets)
        volumes = round(np.median(delays) / narrative.tr)
        if (rest := np.abs(delays - volumes * narrative.tr).max()) > _ONSET_TOLERANCE:
            raise UserError(
                f"{events} has onsets that differ by up to {rest:.2f} s from those of the first "
                f"subject who heard {story.name}, beyond a shift by whole volumes."
            )
        return story, volumes


def _padded(values: Array, before: int, after: int) -> Array:
    """With so many missing rows at each end. A negative number at the start cuts rows off."""
    if before == after == 0:
        return values
    ends = (max(before, 0), after), (0, 0)
    return np.pad(values[max(-before, 0) :], ends, constant_values=np.nan)


def _check_holds_no_air(values: Array, path: str) -> None:
    """Only an image that has been cut down to tissue can do without a mask."""
    varying = values[:, usable_targets(values)]
    means, spreads = varying.mean(axis=0, dtype=float), varying.std(axis=0, dtype=float)
    if ((means < 0.5 * means.max(initial=0)) | (means < _TISSUE_SIGNAL_TO_NOISE * spreads)).any():
        raise UserError(
            f"There is no desc-brain_mask beside {path}, so the air around the head would be "
            "scored. Fetch the mask, or set `mask`."
        )
