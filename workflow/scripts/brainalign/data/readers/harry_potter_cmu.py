"""The Harry Potter release of Wehbe et al. (2014): one subject_N.mat per person."""

import numpy as np
from scipy.ndimage import gaussian_filter

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli, place_on_grid, regions_from_labels
from brainalign.data.readers.harry_potter import words_on_one_clock
from brainalign.data.readers.matlab import documented_layout, integers, read_variables, text, texts
from brainalign.data.recording import from_runs, usable_targets
from brainalign.detrending import detrend_and_scale
from brainalign.errors import UserError


def _stimuli(variables: Settings) -> Stimuli:
    words, time = variables["words"].ravel(), variables["time"].astype(float)
    onsets = np.array([float(np.ravel(word["start"])[0]) for word in words])
    return words_on_one_clock(
        [text(word["text"]).strip() for word in words], onsets, time[:, 0], time[:, 1]
    )


def read_stimuli(settings: Settings) -> Stimuli:
    path = settings["files"]["release"][0]["path"]
    with documented_layout(path):
        return _stimuli(read_variables(path, path, ("words", "time")))


def read_recording(settings: Settings, stimuli: Stimuli) -> Recording:
    path = settings["files"]["release"][0]["path"]
    variables = read_variables(path, path, ("data", "words", "time", "meta"))
    with documented_layout(path):
        own = _stimuli(variables)
        if own.run != stimuli.run or not np.allclose(own.onset, stimuli.onset, atol=0.01):
            raise UserError(f"{path} times its words otherwise than the first subject's file.")
        meta, values = variables["meta"][0, 0], variables["data"]
        voxels = meta["colToCoord"].astype(np.int64) - 1
        shape = np.array([integers(meta[f"dim{axis}"])[0] for axis in "xyz"])
        if voxels.shape != (values.shape[1], 3) or voxels.min() < 0 or (voxels >= shape).any():
            raise ValueError("colToCoord does not hold each voxel's place, counted from 1")
        runs = {
            label: _smoothed(
                values[variables["time"][:, 1] == int(label)],
                voxels,
                shape,
                settings.get("smoothing", 1.0),
            )
            for label in stimuli.runs
        }
        recording = from_runs(runs, stimuli, dict.fromkeys(runs, path))
        # The last name stands for unlabelled voxels.
        names = dict(enumerate(texts(meta["ROInumToName"])[:-1], 1))
        labels = integers(meta["colToROInum"])
        recording.regions = regions_from_labels(np.where(labels <= len(names), labels, 0), names)
        # MATLAB's matrix takes places counted from 1.
        affine = meta["matrix"].astype(float)
        affine[:3, 3] += affine[:3, :3].sum(axis=1)
    place_on_grid(recording, voxels, affine, shape)
    recording.space = "mni"
    return recording


def _smoothed(run: Array, voxels: Array, shape: Array, sigma: float) -> Array:
    """Detrended, z-scored, then blurred. Unusable voxels stay out, and are marked to be dropped."""
    usable = usable_targets(run)
    result = np.full(run.shape, np.nan, np.float32)
    places, volume = tuple(voxels[usable].T), np.zeros(shape, np.float32)
    for row, values in enumerate(detrend_and_scale(run[:, usable], np.zeros(len(run), int))):
        volume[places] = values
        result[row, usable] = gaussian_filter(volume, sigma, mode="constant")[places]
    return result
