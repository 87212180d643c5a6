"""Fit and score the encoding models of one part of the grid."""

from contextlib import nullcontext

from brainalign.analysis.scoring import score_subjects
from brainalign.data.dataset import Recording, Stimuli
from brainalign.device import choose_device
from brainalign.job import Job
from brainalign.results.scores import write_scores
from brainalign.store import Stored


def run(job: Job) -> None:
    stimuli, device = Stimuli.load(job.inputs["stimuli"]), choose_device(job.machine["device"])
    with Stored(job.inputs["features"]) if "features" in job.inputs else nullcontext() as features:
        meta = {
            "condition": job.settings["condition"],
            "features": features.meta if features else None,
        }
        recordings = map(Recording.load, job.inputs["subjects"])
        scores = score_subjects(features, stimuli, recordings, job.settings, device)
        write_scores(job.output, job.fingerprint, meta, scores)
    print(f"Scored on {device}.")
