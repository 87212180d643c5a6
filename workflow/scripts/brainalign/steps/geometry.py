"""Compare representations by CKA and Gromov-Wasserstein."""

from brainalign.analysis.comparing import compare_subjects
from brainalign.data.dataset import Recording, Stimuli
from brainalign.job import Job
from brainalign.results.scores import write_scores
from brainalign.store import Stored


def run(job: Job) -> None:
    with Stored(job.inputs["features"]) as features:
        stimuli = Stimuli.load(job.inputs["stimuli"])
        recordings = map(Recording.load, job.inputs["subjects"])
        scores = compare_subjects(features, stimuli, recordings, job.settings)
        write_scores(
            job.output,
            job.fingerprint,
            {"condition": job.settings["condition"], "features": features.meta},
            scores,
        )
