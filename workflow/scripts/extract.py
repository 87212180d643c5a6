"""Run a dataset's stimuli through one model in one condition."""

from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.device import choose_device
from brainalign.features.extraction import extract
from brainalign.features.kernels import limit_kernel_caches
from brainalign.store import Output, as_json, creating, read_record
from brainalign.study.step_settings import ExtractSettings
from brainalign.study.study import Machine


def main(
    stimuli: Path,
    downloads: list[Path],
    settings: ExtractSettings,
    machine: Machine,
    output: Output,
) -> None:
    folder, revision = settings.checkpoint.source, "local folder"
    for record in map(read_record, downloads):
        folder, revision = record["folder"], record["revision"]
    limit_kernel_caches()
    device = choose_device(machine.device)
    with creating(output) as file:
        info = extract(folder, load_stimuli(stimuli), settings, file, device, machine.batch_tokens)
        info.model.revision = revision
        file["meta"] = as_json(info)
    print(f"Extracted on {device}: {info.quality}")
