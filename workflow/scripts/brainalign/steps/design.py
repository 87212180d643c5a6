"""Reduce a narrative's word features and resample them to volumes."""

from brainalign import store
from brainalign.analysis.designing import design_series
from brainalign.data.dataset import Stimuli
from brainalign.job import Job


def run(job: Job) -> None:
    stimuli = Stimuli.load(job.inputs["stimuli"])
    with (
        store.Stored(job.inputs["features"]) as features,
        store.creating(job.output, job.fingerprint, features.meta) as file,
    ):
        for key, series in design_series(features, stimuli, job.settings):
            file[key] = series
