"""Estimate an experiment's noise ceiling."""

from brainalign.analysis.ceiling import ceilings
from brainalign.data.dataset import Recording, Stimuli
from brainalign.device import choose_device
from brainalign.job import Job
from brainalign.results.scores import write_scores


def run(job: Job) -> None:
    scores = ceilings(
        Stimuli.load(job.inputs["stimuli"]),
        lambda: map(Recording.load, job.inputs["subjects"]),
        job.settings,
        choose_device("cpu"),
    )
    write_scores(job.output, job.fingerprint, {}, scores)
