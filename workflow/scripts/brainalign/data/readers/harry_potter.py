"""The preprocessed Harry Potter release of Toneva and Wehbe (2019)."""

import os
import pickle
from typing import Any

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.data.readers.matlab import documented_layout
from brainalign.data.readers.matrices import load_array
from brainalign.errors import UserError

_WHERE_TO_GET = "https://drive.google.com/drive/folders/1Q6zVCAJtKuLOh-zWpkS3lH8LBvHcEOE8"
_TRIMMED_START, _TRIMMED_END = 20, 15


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


def read_pickled_array(path: str) -> Array:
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


def _path(settings: Settings, role: str) -> str:
    path: str = settings["files"][role][0]["path"]
    if not os.path.isfile(path):
        raise UserError(
            f"There is no {os.path.basename(path)} under {os.path.dirname(path)}. Download the "
            f"folders fMRI and voxel_neighborhoods from {_WHERE_TO_GET} and put them there, or "
            "point the dataset's `folder` at them."
        )
    return path


def words_on_one_clock(words: list[str], onsets: Array, times: Array, runs: Array) -> Stimuli:
    """Both releases time all words and volumes on one clock that goes on through the runs."""
    if len(words) != len(onsets) or len(times) != len(runs):
        raise ValueError(
            "the words and their onsets, or the volumes' times and runs, differ in number"
        )
    firsts = np.flatnonzero(np.diff(runs, prepend=np.nan))
    run = np.maximum(np.searchsorted(times[firsts], onsets, side="right") - 1, 0)
    return Stimuli(
        "narrative",
        words,
        runs=[str(int(label)) for label in runs[firsts]],
        run=run.tolist(),
        onset=(onsets - times[firsts][run]).tolist(),
        tr=float(np.median(np.diff(times))),
    )


def read_stimuli(settings: Settings) -> Stimuli:
    onsets, times, runs = (
        load_array(_path(settings, role)).astype(float).ravel()
        for role in ("onsets", "times", "runs")
    )
    words = load_array(_path(settings, "words"), numeric=False).ravel().tolist()
    with documented_layout(_path(settings, "words")):
        return words_on_one_clock(
            [w.decode() if isinstance(w, bytes) else w for w in words], onsets, times, runs
        )


def read_recording(settings: Settings, stimuli: Stimuli) -> Recording:
    path = _path(settings, "responses")
    values, labels = load_array(path), load_array(_path(settings, "runs")).ravel()
    lengths = np.array([(labels == int(label)).sum() for label in stimuli.runs])
    kept = lengths - _TRIMMED_START - _TRIMMED_END
    if values.ndim != 2 or len(values) != kept.sum():
        raise UserError(
            f"{path} has the shape {values.shape}, but must be {kept.sum()} volumes × voxels."
        )
    recording = Recording(
        values,
        run=np.repeat(np.arange(len(kept)), kept),
        volume=np.concatenate([_TRIMMED_START + np.arange(count) for count in kept]),
        run_length=np.repeat(lengths, kept),
        neighbours=np.array(load_array(_path(settings, "neighbours"))),
    )
    if os.path.isfile(masks := settings["files"]["regions"][0]["path"]):
        with documented_layout(masks):
            for name, mask in read_pickled_array(masks).item()[settings["subject"]].items():
                if len(mask) != values.shape[1]:
                    raise ValueError(f"a mask of {len(mask)} voxels for {values.shape[1]}")
                recording.regions["all language regions" if name == "all" else name] = (
                    np.flatnonzero(mask)
                )
    return recording
