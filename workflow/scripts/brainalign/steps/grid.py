"""Print the overview that the plan wrote."""

from brainalign.job import Job


def run(job: Job) -> None:
    print(f"\n{job.settings['text']}\n")
