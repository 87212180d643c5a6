"""Simulated voxels with a signal planted from one layer of a model."""

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli, place_on_grid
from brainalign.data.recording import from_runs
from brainalign.features.timeline import Timeline, delayed
from brainalign.features.word_pca import components_by_fold
from brainalign.job import derive_seed

_COMPONENTS = 10
_RESPONSE = {1: 0.4, 2: 1.0, 3: 0.7, 4: 0.2}
# A block of 6 mm voxels in the left temporal lobe.
_AFFINE = np.array([[6, 0, 0, -66], [0, 6, 0, -48], [0, 0, 6, -18], [0, 0, 0, 1]], float)


def simulate(features: Array, present: Array, stimuli: Stimuli, settings: Settings) -> Recording:
    """The first half of the voxels mix the layer's leading components. The rest are noise alone."""
    rng, count = (
        np.random.default_rng(derive_seed(settings["seed"], settings["subject"])),
        settings["targets"],
    )
    if stimuli.kind == "sentences":
        features = (features - features.mean(axis=0)) / features.std(axis=0).clip(1e-6)
    latent = next(
        components_by_fold(features, present, [np.zeros(len(present), bool)], _COMPONENTS)
    )
    latent /= latent[present].std(axis=0).clip(1e-6)
    if stimuli.kind == "narrative":
        timeline = Timeline(
            np.array(stimuli.run), np.array(stimuli.onset), stimuli.tr, list(_RESPONSE), "mean"
        )
        lengths = [
            timeline.word_volume[np.array(stimuli.run) == run].max() + 6
            for run in range(len(stimuli.runs))
        ]
        run, volume = (
            np.repeat(np.arange(len(lengths)), lengths),
            np.concatenate([np.arange(n) for n in lengths]),
        )
        shifted = delayed(timeline.resample(latent, present), timeline.sources(run, volume))
        latent = np.array(list(_RESPONSE.values())) @ shifted.reshape(len(run), len(_RESPONSE), -1)
    planted = np.arange(count) < (count + 1) // 2
    signal = latent @ rng.standard_normal((latent.shape[1], count))
    values = planted * signal / signal.std(axis=0).clip(1e-12) + settings[
        "noise"
    ] * rng.standard_normal(signal.shape)
    recording = Recording(values)
    if stimuli.kind == "narrative":
        runs = {label: values[run == index] for index, label in enumerate(stimuli.runs)}
        recording = from_runs(runs, stimuli, dict.fromkeys(runs, "the simulation"))
    recording.regions = {"planted": np.flatnonzero(planted), "noise": np.flatnonzero(~planted)}
    shape = np.full(3, int(np.ceil(count ** (1 / 3) - 1e-9)))
    place_on_grid(recording, np.argwhere(np.ones(shape))[:count, [1, 0, 2]], _AFFINE, shape)
    recording.subject, recording.space = settings["subject"], "mni"
    return recording
