"""The format `harry_potter`: the preprocessed release of Toneva and Wehbe (2019)."""

import os
import pickle
from typing import Any

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.matlab import documented_layout
from brainalign.data.readers.matrices import load_array
from brainalign.data.recording import Recording, RecordingSource, Run
from brainalign.data.space import Space
from brainalign.data.stimuli import Narrative, Stimuli, StimulusSource, Story
from brainalign.errors import UserError
from brainalign.study.dataset_keys import Folder
from brainalign.study.datasets import Dataset
from brainalign.study.file_patterns import files_named
from brainalign.study.sources import SourceFile

_WHERE_TO_GET = "https://drive.google.com/drive/folders/1Q6zVCAJtKuLOh-zWpkS3lH8LBvHcEOE8"
# The volumes that the release lacks at the start and the end of each run.
_TRIMMED = (20, 15)


class _ArraysOnly(pickle.Unpickler):
    """Rebuilds NumPy arrays and refuses every other callable."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return np.zeros(0).__reduce__()[0]
        if (module, name) == ("_codecs", "encode"):
            return lambda text, _: text.encode("latin1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _read_pickled_array(path: str) -> Array:
    with open(path, "rb") as file:
        try:
            short = np.lib.format.read_magic(file) == (1, 0)
            (np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0)(
                file
            )
            return _ArraysOnly(file, encoding="latin1").load()
        except (pickle.UnpicklingError, ValueError, EOFError) as error:
            raise UserError(
                f"{path} was not read, as it holds more than arrays: {error}."
            ) from None


def _existing(file: SourceFile) -> str:
    if not os.path.isfile(file.path):
        raise UserError(
            f"There is no {os.path.basename(file.path)} under {os.path.dirname(file.path)}. "
            f"Download the folders fMRI and voxel_neighborhoods from {_WHERE_TO_GET} and put them "
            "there, or point the dataset's `folder` at them."
        )
    return file.path


def words_on_one_clock(words: list[str], onsets: Array, times: Array, runs: Array) -> Narrative:
    """Cut the chapter into its runs. Both releases time all words and volumes on one clock."""
    if len(words) != len(onsets) or len(times) != len(runs):
        raise ValueError(
            "the words and their onsets, or the volumes' times and runs, differ in number"
        )
    firsts = np.flatnonzero(np.diff(runs, prepend=np.nan))
    run_of_word = np.maximum(np.searchsorted(times[firsts], onsets, side="right") - 1, 0)
    if (np.diff(run_of_word) < 0).any() or len(set(run_of_word)) < len(firsts):
        raise ValueError("the words are out of order, or a run has none")
    stories = []
    for run, first in enumerate(firsts):
        inside = np.flatnonzero(run_of_word == run)
        from_start = (onsets[inside] - times[first]).tolist()
        stories.append(Story(str(int(runs[first])), [words[word] for word in inside], from_start))
    return Narrative(stories, float(np.median(np.diff(times))))


class HarryPotter(Dataset):
    """A folder of .npy files that the user has downloaded by hand."""

    only_kind = "narrative"

    folder: Folder

    def stimulus_source(self, subject: str) -> "HarryPotterWords":
        """Find the words, and the times of the words and of the volumes."""
        return HarryPotterWords(
            words=self._file("words_fmri.npy"),
            onsets=self._file("time_words_fmri.npy"),
            times=self._file("time_fmri.npy"),
            runs=self._file("runs_fmri.npy"),
        )

    def recording_source(self, subject: str) -> "HarryPotterSubject":
        """Find one subject's files."""
        return HarryPotterSubject(
            subject=subject,
            responses=self._file(f"data_subject_{subject}.npy"),
            neighbours=self._file(f"{subject}_ars_auto2.npy"),
            regions=self._file("HP_subj_roi_inds.npy"),
            runs=self._file("runs_fmri.npy"),
        )

    def _file(self, name: str) -> SourceFile:
        """A missing file is left to the import, so that a dry run works without the data."""
        return SourceFile(
            path=[*files_named(self.folder, name), os.path.join(self.folder, name)][0]
        )


class HarryPotterWords(StimulusSource):
    """The words of the chapter, and the clock."""

    words: SourceFile
    onsets: SourceFile
    times: SourceFile
    runs: SourceFile

    def read(self) -> Narrative:
        """Read each run's part of the chapter as a story."""
        onsets, times, runs = (
            load_array(_existing(file)).astype(float).ravel()
            for file in (self.onsets, self.times, self.runs)
        )
        words = load_array(_existing(self.words), numeric=False).ravel().tolist()
        with documented_layout(self.words.path):
            text = [word.decode() if isinstance(word, bytes) else word for word in words]
            return words_on_one_clock(text, onsets, times, runs)


class HarryPotterSubject(RecordingSource):
    """One subject's voxels, their searchlights and, if that file is there, their regions."""

    responses: SourceFile
    neighbours: SourceFile
    regions: SourceFile
    runs: SourceFile

    def read(self, stimuli: Stimuli) -> Recording:
        """Read the trimmed runs."""
        assert isinstance(stimuli, Narrative)
        values, labels = load_array(_existing(self.responses)), load_array(_existing(self.runs))
        runs = [
            Run(story, int((labels == int(name)).sum()), _TRIMMED)
            for story, name in enumerate(stimuli.names)
        ]
        rows = sum(len(run.volumes) for run in runs)
        if values.ndim != 2 or len(values) != rows:
            raise UserError(
                f"{self.responses.path} has the shape {values.shape}, but must be {rows} volumes × "
                "voxels."
            )
        neighbours = np.array(load_array(_existing(self.neighbours)))
        return Recording(values, Space(self._regions(values.shape[1])), runs, neighbours=neighbours)

    def _regions(self, voxels: int) -> dict[str, Array]:
        if not os.path.isfile(path := self.regions.path):
            return {}
        regions = {}
        with documented_layout(path):
            for name, mask in _read_pickled_array(path).item()[self.subject].items():
                if len(mask) != voxels:
                    raise ValueError(f"a mask of {len(mask)} voxels for {voxels}")
                regions["all language regions" if name == "all" else name] = np.flatnonzero(mask)
        return regions
