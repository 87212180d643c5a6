"""The format `brainscore`: Brain-Score's assembly of the Pereira et al. (2018) language voxels."""

from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.matlab import documented_layout
from brainalign.data.readers.pereira import grouped_sentences
from brainalign.data.recording import Recording, RecordingSource
from brainalign.data.space import Space
from brainalign.data.stimuli import Sentences, Stimuli, StimulusSource
from brainalign.errors import UserError, listing
from brainalign.study.dataset_keys import GroupColumn, Release, SentenceSet
from brainalign.study.datasets import Dataset
from brainalign.study.sources import Download, SourceFile

_NAME = "assy_Pereira2018_language.nc"
_ASSEMBLY = Download(
    urls=[f"https://brainscore-storage.s3.amazonaws.com/brainscore-language/{_NAME}"],
    name=_NAME,
    checksum="sha1:f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96",
)
_GRID = np.array([79, 95, 69])
_AFFINE = np.array([[-2, 0, 0, 78], [0, 2, 0, -112], [0, 0, 2, -50], [0, 0, 0, 1]], float)


class BrainScore(Release, Dataset):
    """One NetCDF-4 file with all subjects and both sets of sentences."""

    only_kind = "sentences"

    sentence_set: SentenceSet = 243
    group_column: GroupColumn = None

    def stimulus_source(self, subject: str) -> "AssemblySentences":
        """Find the assembly."""
        return AssemblySentences(
            assembly=self.release_file(_ASSEMBLY, subject),
            sentence_set=self.sentence_set,
            group_column=self.group_column,
        )

    def recording_source(self, subject: str) -> "AssemblySubject":
        """Find the assembly."""
        assembly = self.release_file(_ASSEMBLY, subject)
        return AssemblySubject(subject=subject, assembly=assembly, sentence_set=self.sentence_set)


class AssemblySentences(StimulusSource):
    """One set of sentences in the assembly."""

    assembly: SourceFile
    sentence_set: int
    group_column: str | None = None

    def read(self) -> Sentences:
        """Read the sentences and their groups."""
        with _opened(self.assembly.path, self.sentence_set) as (file, rows):
            # Not passage_label, which names the topic in the 243 set.
            groups = {
                "passage": _labels(file, "passage_index")[rows],
                "topic": _labels(file, "passage_category")[rows],
            }
            text = _labels(file, "sentence")[rows].tolist()
            return grouped_sentences(text, groups, self.group_column)


class AssemblySubject(RecordingSource):
    """One subject's voxels in the assembly."""

    assembly: SourceFile
    sentence_set: int

    def read(self, stimuli: Stimuli) -> Recording:
        """Read the responses, with each voxel's region and place."""
        with _opened(self.assembly.path, self.sentence_set) as (file, rows):
            subjects, values = _labels(file, "subject"), file["data"][()]
            values = (values if values.shape[1] == len(subjects) else values.T)[rows]
            took_part = np.isfinite(values).any(axis=0)
            if not (columns := took_part & (subjects == self.subject)).any():
                raise UserError(
                    f"Subject {self.subject} did not read these {len(rows)} sentences. "
                    f"These did: {listing(np.unique(subjects[took_part]))}."
                )
            places = [_labels(file, f"col_to_coord_{axis}")[columns] for axis in "123"]
            space = Space.of_voxels(np.column_stack(places).astype(int) - 1, _AFFINE, _GRID, True)
            roi = _labels(file, "roi")[columns]
        space.regions = {str(name): np.flatnonzero(roi == name) for name in np.unique(roi)}
        return Recording(values[:, columns], space)


def _labels(file: h5py.File, name: str) -> Array:
    values = file[name][()]
    if values.ndim == 2:  # One character per column.
        values = np.array([b"".join(row) for row in values])
    if values.dtype.kind in "OS":
        return np.array([value.decode() for value in values])
    return values


@contextmanager
def _opened(path: str, count: int) -> Iterator[tuple[h5py.File, Array]]:
    """The file, and the rows of the set of `count` sentences in stimulus order."""
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(f"{path} is not a whole NetCDF-4 file: {error}") from None
    with file, documented_layout(path):
        rows = np.flatnonzero(_labels(file, "experiment") == f"{count}sentences")
        if len(rows) != count:
            raise ValueError(f"{len(rows)} presentations of the experiment {count}sentences")
        yield file, rows[np.argsort(_labels(file, "stimulus_num")[rows].astype(int))]
