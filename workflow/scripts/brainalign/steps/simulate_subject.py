"""Simulate one subject from a model's layer."""

from brainalign.analysis.simulation import simulate
from brainalign.data.dataset import Stimuli
from brainalign.data.recording import finish_recording
from brainalign.features.feature_file import feature_key, stored_arrays
from brainalign.job import Job
from brainalign.store import Stored


def run(job: Job) -> None:
    with Stored(job.inputs["features"]) as features:
        array = stored_arrays(features.meta, [job.settings["layer"]], job.settings["model"])[0]
        values, present = features[feature_key(*array)][:, 0], features["present"]
    recording = simulate(values, present, Stimuli.load(job.inputs["stimuli"]), job.settings)
    finish_recording(recording, "the simulation")
    recording.save(job.output, job.fingerprint)
