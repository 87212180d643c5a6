"""Fetch one file of a dataset."""

from brainalign.data.download import download
from brainalign.job import Job
from brainalign.store import atomic


def run(job: Job) -> None:
    with atomic(job.output) as folder:
        download(job.settings, folder)
