"""Run a dataset's stimuli through one model in one condition."""

from brainalign import store
from brainalign.data.dataset import Stimuli
from brainalign.device import choose_device
from brainalign.features.extraction import extract
from brainalign.job import Job


def run(job: Job) -> None:
    download = store.read_record(job.inputs["download"]) if "download" in job.inputs else {}
    stimuli, device = Stimuli.load(job.inputs["stimuli"]), choose_device(job.machine["device"])
    meta: dict = {}
    with store.creating(job.output, job.fingerprint, meta) as file:
        folder = download["folder"] if download else job.settings["source"]
        meta |= extract(folder, stimuli, job.settings, file, device, job.machine["batch_tokens"])
        meta["model"]["revision"] = download.get("revision", "local folder")
    print(f"Extracted on {device}: {meta['quality']}")
