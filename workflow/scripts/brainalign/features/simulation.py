"""Simulated voxels with a signal planted from one layer of a model."""

import numpy as np

from brainalign.arrays import Array
from brainalign.data.recording import Recording, Run, rows_of_runs
from brainalign.data.space import Space
from brainalign.data.stimuli import Narrative, Stimuli
from brainalign.digests import derive_seed
from brainalign.features.timeline import Timeline, delayed
from brainalign.features.word_pca import components_by_fold
from brainalign.study.step_settings import SimulationSettings

_COMPONENTS = 10
# The size of the response at each delay, in volumes.
_RESPONSE = {1: 0.4, 2: 1.0, 3: 0.7, 4: 0.2}
# A block of 6 mm voxels in the left temporal lobe.
_AFFINE = np.array([[6, 0, 0, -66], [0, 6, 0, -48], [0, 0, 6, -18], [0, 0, 0, 1]], float)


def simulate(
    features: Array, present: Array, stimuli: Stimuli, settings: SimulationSettings
) -> Recording:
    """Simulate one subject. Half of the voxels mix the features' leading components."""
    rng = np.random.default_rng(derive_seed(settings.seed, settings.subject))
    count, runs = settings.planted.targets, list[Run]()
    if not isinstance(stimuli, Narrative):
        features = (features - features.mean(axis=0)) / features.std(axis=0).clip(1e-6)
    nothing_held_out = [np.zeros(len(present), bool)]
    latent = next(components_by_fold(features, present, nothing_held_out, _COMPONENTS))
    latent /= latent[present].std(axis=0).clip(1e-6)
    if isinstance(stimuli, Narrative):
        runs = [
            Run(index, int(max(story.onsets) / stimuli.tr + 1e-9) + 6)
            for index, story in enumerate(stimuli.stories)
        ]
        latent = haemodynamic_response(latent, present, stimuli, runs)
    responds = np.arange(count) < (count + 1) // 2
    signal = latent @ rng.standard_normal((latent.shape[1], count))
    noise = settings.planted.noise * rng.standard_normal(signal.shape)
    shape = np.full(3, int(np.ceil(count ** (1 / 3) - 1e-9)))
    space = Space.of_voxels(np.argwhere(np.ones(shape))[:count, [1, 0, 2]], _AFFINE, shape, True)
    space.regions = {"planted": np.flatnonzero(responds), "noise": np.flatnonzero(~responds)}
    return Recording(responds * signal / signal.std(axis=0).clip(1e-12) + noise, space, runs)


def haemodynamic_response(
    values: Array, present: Array, narrative: Narrative, runs: list[Run]
) -> Array:
    """Turn words × columns into the delayed response to them in each volume of the runs."""
    timeline = Timeline(
        narrative.story_of_word, narrative.onset, narrative.tr, [*_RESPONSE], "mean"
    )
    story, volume = rows_of_runs(runs)
    shifted = delayed(timeline.resample(values, present), timeline.sources(story, volume))
    return np.array([*_RESPONSE.values()]) @ shifted.reshape(len(story), len(_RESPONSE), -1)
