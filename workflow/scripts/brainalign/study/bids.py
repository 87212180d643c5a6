"""Find runs, events and sidecars in a BIDS dataset and its fMRIPrep derivatives."""

import glob
import os
import re
from pathlib import Path

from brainalign.aliases import Settings
from brainalign.errors import UserError, listing

_RUN_ENTITIES = ("ses", "task", "acq", "dir", "run")


def natural_order(text: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]


def stimulus_files(where: str, dataset: Settings) -> dict[str, list[Settings]]:
    """One events file for each run that anyone has, whether the study lists them or not."""
    runs: dict[str, Path] = {}
    for bold in _bold_files(where, dataset, "*"):
        runs.setdefault(_run_label(bold), bold)
    ordered = {label: runs[label] for label in sorted(runs, key=natural_order)}
    return _describing(where, dataset, ordered)


def subject_files(where: str, dataset: Settings, subject: str) -> dict[str, list[Settings]]:
    bolds = _bold_files(where, dataset, glob.escape(subject.removeprefix("sub-")))
    runs = {_run_label(bold): bold for bold in bolds}
    if len(runs) < len(bolds):
        raise UserError(
            f"{where}: subject {subject} has several images of one run: "
            f"{listing(bold.name for bold in bolds)}. Choose among them with `template`, "
            "such as MNI152NLin2009cAsym_res-2."
        )
    files = _describing(where, dataset, runs)
    files |= {"responses": [], "nuisance": [], "mask": []}
    for label, bold in runs.items():
        files["responses"].append({"path": str(bold), "run": label})
        mask = bold.with_name(bold.name.replace("desc-preproc_bold", "desc-brain_mask"))
        files["mask"] += [{"path": str(mask)}] if mask.exists() else []
        if dataset.get("nuisance") != []:
            stem = re.split("_(?:space|res|desc)-", bold.name)[0]
            table = bold.with_name(f"{stem}_desc-confounds_timeseries.tsv")
            if not table.exists():
                raise UserError(f"{where}: no file {table}. To do without, set `nuisance: []`.")
            files["nuisance"].append({"path": str(table), "run": label})
    return files


def _entities(path: Path) -> dict[str, str]:
    pairs = (part.split("-", 1) for part in path.name.split("_") if "-" in part)
    return {
        key: str(int(value)) if key == "run" and value.isdigit() else value for key, value in pairs
    }


def _run_label(bold: Path) -> str:
    entities = _entities(bold)
    return "_".join(f"{key}-{entities[key]}" for key in _RUN_ENTITIES if key in entities)


def _bold_files(where: str, dataset: Settings, subject: str) -> list[Path]:
    root = Path(dataset.get("derivatives", os.path.join(dataset["folder"], "derivatives/fmriprep")))
    every = sorted(root.glob(f"sub-{subject}/**/func/*_desc-preproc_bold.nii*"))
    template = f"_space-{dataset['template']}_" if "template" in dataset else ""
    found = [p for p in every if _entities(p).get("task") in dataset["task"] and template in p.name]
    if not found:
        raise UserError(
            f"{where}: no *_desc-preproc_bold.nii.gz of task {listing(dataset['task'])} "
            f"{template.strip('_')} under {root}/sub-{subject}. "
            f"Images there: {listing(path.name for path in every)}."
        )
    return found


def _describing(where: str, dataset: Settings, runs: dict[str, Path]) -> dict[str, list[Settings]]:
    files: dict[str, list[Settings]] = {"events": [], "sidecars": []}
    for label, bold in runs.items():
        events = _inherited(Path(dataset["folder"]), bold, "events.tsv")
        if not events:
            raise UserError(f"{where}: {dataset['folder']} holds no events.tsv for {bold.name}.")
        files["events"].append({"path": str(events[-1]), "run": label})
        own = bold.with_name(re.sub(r"\.nii(\.gz)?$", ".json", bold.name))
        sidecars = _inherited(Path(dataset["folder"]), bold, "bold.json") + [own] * own.exists()
        files["sidecars"] += [{"path": str(path), "run": label} for path in sidecars]
    return files


def _inherited(root: Path, bold: Path, suffix: str) -> list[Path]:
    """The files that apply to an image under BIDS's inheritance rule, the most specific last."""
    entities = _entities(bold)
    folders = [root]
    for key in (key for key in ("sub", "ses") if key in entities):
        folders.append(folders[-1] / f"{key}-{entities[key]}")
    return [
        path
        for folder in [*folders, folders[-1] / "func"]
        for path in sorted(folder.glob(f"*{suffix}"), key=lambda path: len(path.name))
        if _entities(path).items() <= entities.items()
    ]
