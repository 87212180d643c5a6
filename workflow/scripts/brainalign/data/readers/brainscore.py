"""Brain-Score's NetCDF-4 assembly of the Pereira et al. (2018) language voxels."""

from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli, place_on_grid
from brainalign.data.readers.matlab import documented_layout
from brainalign.data.readers.pereira import grouped_sentences
from brainalign.errors import UserError, listing

_GRID = np.array([79, 95, 69])
_AFFINE = np.array([[-2, 0, 0, 78], [0, 2, 0, -112], [0, 0, 2, -50], [0, 0, 0, 1]], float)


def _labels(file: h5py.File, name: str) -> Array:
    values = file[name][()]
    if values.ndim == 2:  # One character per column.
        values = np.array([b"".join(row) for row in values])
    if values.dtype.kind in "OS":
        return np.array([value.decode() for value in values])
    return values


@contextmanager
def _assembly(settings: Settings) -> Iterator[tuple[h5py.File, Array]]:
    """The file, and the rows of the chosen experiment in stimulus order."""
    path, count = settings["files"]["release"][0]["path"], settings.get("sentence_set", 243)
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(f"{path} is not a whole NetCDF-4 file: {error}") from None
    with file, documented_layout(path):
        rows = np.flatnonzero(_labels(file, "experiment") == f"{count}sentences")
        if len(rows) != count:
            raise ValueError(f"{len(rows)} presentations of the experiment {count}sentences")
        yield file, rows[np.argsort(_labels(file, "stimulus_num")[rows].astype(int))]


def read_stimuli(settings: Settings) -> Stimuli:
    with _assembly(settings) as (file, rows):
        # Not passage_label, which names the topic in the 243 set.
        groups = {
            "passage": _labels(file, "passage_index")[rows],
            "topic": _labels(file, "passage_category")[rows],
        }
        return grouped_sentences(_labels(file, "sentence")[rows].tolist(), groups, settings)


def read_recording(settings: Settings, stimuli: Stimuli) -> Recording:
    with _assembly(settings) as (file, rows):
        subjects, values = _labels(file, "subject"), file["data"][()]
        values = (values if values.shape[1] == len(subjects) else values.T)[rows]
        took_part = np.isfinite(values).any(axis=0)
        own = took_part & (subjects == settings["subject"])
        if not own.any():
            raise UserError(
                f"Subject {settings['subject']} did not read these {len(rows)} sentences. "
                f"These did: {listing(np.unique(subjects[took_part]))}."
            )
        roi = _labels(file, "roi")[own]
        regions = {str(name): np.flatnonzero(roi == name) for name in np.unique(roi)}
        voxels = (
            np.column_stack([_labels(file, f"col_to_coord_{axis}")[own] for axis in "123"]).astype(
                int
            )
            - 1
        )
    recording = Recording(values[:, own], regions=regions, space="mni")
    place_on_grid(recording, voxels, _AFFINE, _GRID)
    return recording
