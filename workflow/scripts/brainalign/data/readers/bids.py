"""The format `bids`: words, TR and cleaned runs from a BIDS dataset and fMRIPrep's derivatives."""

import json
import os
from pathlib import Path

import numpy as np
from pydantic import Field

from brainalign.arrays import Array
from brainalign.data.readers.bids_tree import BidsTree
from brainalign.data.readers.responses import ResponseFiles, ResponseOptions
from brainalign.data.readers.sheets import read_text
from brainalign.data.readers.stimulus_tables import text_columns, timed_words
from brainalign.data.readers.tables import read_table
from brainalign.data.recording import Recording
from brainalign.data.recording_checks import usable_targets
from brainalign.data.stimuli import Narrative, Stimuli, StimulusSource, Story
from brainalign.data.stimulus_checks import tidy
from brainalign.errors import UserError
from brainalign.study.dataset_keys import Anatomy, Folder, RepetitionTime, TextColumn
from brainalign.study.datasets import Dataset
from brainalign.study.file_patterns import locate
from brainalign.study.section import Choices, DistinctList, FilePath, Name, Text
from brainalign.study.sources import SourceFile

_ONSET_TOLERANCE = 0.25


class Bids(Anatomy, Dataset):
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
    nuisance: DistinctList[Text] = Field(
        default=[f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"],
        description="The columns of fMRIPrep's confounds that are regressed out, or `[]`.",
    )
    text_column: TextColumn = None
    tr: RepetitionTime = None

    def stimulus_source(self, subject: str) -> "BidsEvents":
        """Find one events file for each run that anyone has, listed in the study or not."""
        tree = self._tree()
        images = tree.first_image_of_each_run()
        return BidsEvents(
            events=tree.events(images),
            sidecars=tree.sidecars(images),
            text_column=self.text_column,
            tr=self.tr,
        )

    def recording_source(self, subject: str) -> "BidsRuns":
        """Find one subject's images, and the files that describe them."""
        tree = self._tree()
        images = tree.images_of(subject)
        # fMRIPrep's headers say MNI for every template, so the file's name decides.
        in_mni = "_space-MNI152" in next(iter(images.values())).name
        return BidsRuns(
            subject=subject,
            responses=[SourceFile(path=str(path), run=run) for run, path in images.items()],
            masks=locate("mask", self.mask, subject) or tree.brain_masks(images),
            atlas=locate("atlas", self.atlas, subject),
            atlas_labels=locate("atlas_labels", self.atlas_labels, subject),
            options=ResponseOptions(space="mni" if in_mni else "native"),
            events=tree.events(images),
            sidecars=tree.sidecars(images),
            nuisance_tables=tree.confound_tables(images) if self.nuisance else [],
            nuisance=self.nuisance,
            text_column=self.text_column,
        )

    def _tree(self) -> BidsTree:
        derivatives = self.derivatives or os.path.join(self.folder, "derivatives/fmriprep")
        return BidsTree(Path(self.folder), Path(derivatives), self.task, self.template)


class BidsEvents(StimulusSource):
    """The events and the sidecars of each run."""

    events: list[SourceFile]
    sidecars: list[SourceFile]
    text_column: str | None = None
    tr: float | None = None

    def read(self) -> Narrative:
        """Read each run's words as a story."""
        stories = [_story(file, self.text_column) for file in self.events]
        return Narrative(stories, _repetition_time(self.sidecars, self.tr))


class BidsRuns(ResponseFiles):
    """One subject's preprocessed runs."""

    events: list[SourceFile]
    sidecars: list[SourceFile]
    nuisance_tables: list[SourceFile]
    nuisance: list[str]
    text_column: str | None = None

    def read(self, stimuli: Stimuli) -> Recording:
        """Check that the subject met the same words at the same times, and read the runs."""
        assert isinstance(stimuli, Narrative)
        _repetition_time(self.sidecars, stimuli.tr)
        for file in self.events:
            story = _story(file, self.text_column)
            _check_same_words(story, stimuli.stories[stimuli.names.index(story.name)], file.path)
        return super().read(stimuli)

    def cleaned(self, values: Array, file: SourceFile) -> Array:
        """Regress the nuisance columns out of one run."""
        tables = [table.path for table in self.nuisance_tables if table.run == file.run]
        return _without_nuisance(values, tables[0], self.nuisance) if tables else values


def _story(events: SourceFile, text_column: str | None) -> Story:
    table = read_table(events.path, text_columns(text_column))
    # In BIDS, n/a marks an event that is no word.
    words = table.columns[str(table.first_of(text_columns(text_column)))]
    table = table.keep([word not in ("", "n/a") for word in words])
    if not table.lines:
        raise UserError(f"{events.path} holds no words.")
    table.columns.pop("run", None)
    return timed_words(table, str(events.run), text_column)[0]


def _repetition_time(sidecars: list[SourceFile], known: float | None) -> float:
    stated = {}
    for file in sidecars:
        try:
            sidecar = json.loads(read_text(file.path))
            if "RepetitionTime" in sidecar:
                stated[file.run] = (file.path, float(sidecar["RepetitionTime"]))
        except (ValueError, TypeError) as error:
            raise UserError(f"{file.path} cannot be read: {error}") from None
    for path, seconds in stated.values():
        known = known or seconds
        if not 0.05 <= seconds <= 30:
            raise UserError(f"{path}: a RepetitionTime of {seconds:g} cannot be in seconds.")
        if not np.isclose(seconds, known, rtol=1e-3):
            raise UserError(
                f"{path} gives a TR of {seconds:g} s, but the dataset's is {known:g} s."
            )
    if known is None:
        raise UserError("No sidecar gives a RepetitionTime. Add one, or set `tr`.")
    return known


def _check_same_words(heard: Story, expected: Story, path: str) -> None:
    if tidy(heard.words) != expected.words:
        difference = "other words"
    elif (shift := np.abs(np.subtract(expected.onsets, heard.onsets)).max()) > _ONSET_TOLERANCE:
        difference = f"onsets that differ by up to {shift:.2f} s"
    else:
        return
    raise UserError(
        f"{path} has {difference}, compared with the first subject's {heard.name}. "
        "Everyone must meet the same words at the same times in runs of the same name."
    )


def _without_nuisance(values: Array, path: str, columns: list[str]) -> Array:
    from nilearn.signal import clean

    table = read_table(path, columns)
    regressors = np.column_stack([table.numbers(name, allow_missing=True) for name in columns])
    if len(regressors) != len(values):
        raise UserError(
            f"{path} has {len(regressors)} rows, but its run has {len(values)} volumes."
        )
    # Derivatives have no value at the first volume.
    missing = np.isnan(regressors)
    means = np.nansum(regressors, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    regressors = np.where(missing, 0, regressors - means)
    # Regression would turn a constant voxel into rounding dust, which would no longer be dropped.
    usable = usable_targets(values)
    cleaned = np.full(values.shape, np.nan, np.float32)
    if usable.any():
        centred = values[:, usable] - values[:, usable].mean(axis=0, dtype=float)
        cleaned[:, usable] = clean(
            centred,
            confounds=regressors,
            detrend=False,
            standardize=None,
            filter=False,
        )
    return cleaned
