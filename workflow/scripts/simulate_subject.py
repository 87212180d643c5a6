"""Simulate one subject from a model's layer."""

from pathlib import Path

from brainalign.data.recording_checks import checked_recording
from brainalign.data.stimuli import load_stimuli
from brainalign.features.feature_file import FeatureFile
from brainalign.features.simulation import simulate
from brainalign.store import Output
from brainalign.study.step_settings import Layers, SimulationSettings


def main(stimuli: Path, features: Path, settings: SimulationSettings, output: Output) -> None:
    with FeatureFile(features) as stored:
        name = stored.array_names(Layers([settings.planted.layer]))[0]
        recording = simulate(
            stored[str(name)][:, 0], stored["present"], load_stimuli(stimuli), settings
        )
    checked_recording(recording, settings.subject, "the simulation").save(output)
