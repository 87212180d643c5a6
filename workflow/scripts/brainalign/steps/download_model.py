"""Fetch one model, and record the revision that all later jobs use."""

from brainalign.features.hub import fetch_model
from brainalign.job import Job
from brainalign.store import write_record


def run(job: Job) -> None:
    write_record(job.output, job.fingerprint, fetch_model(**job.settings))
