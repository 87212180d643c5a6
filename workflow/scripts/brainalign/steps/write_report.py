"""Write the HTML report."""

from brainalign import store
from brainalign.job import Job
from brainalign.report.page import render
from brainalign.results.experiment import load_gathered


def run(job: Job) -> None:
    experiments, study = load_gathered(job.inputs["gathered"])
    tables, figures = (store.read_record(job.inputs[name]) for name in ("statistics", "figures"))
    page = render(experiments, study | job.settings | job.machine, tables, figures["figures"])
    with store.atomic(f"{job.settings['root']}/report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
    store.write_record(job.output, job.fingerprint, {"version": job.machine["version"]})
