"""Words, TR and cleaned runs from a BIDS dataset and its fMRIPrep derivatives."""

import json

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.data.readers import responses
from brainalign.data.readers.sheets import read_text
from brainalign.data.readers.tables import read_table
from brainalign.data.recording import usable_targets
from brainalign.data.stimuli import finish_stimuli, join_runs, text_columns, timed_words
from brainalign.errors import UserError

_MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_ONSET_TOLERANCE = 0.25


def read_stimuli(settings: Settings) -> Stimuli:
    stimuli = join_runs([_events(file, settings) for file in settings["files"]["events"]])
    stimuli.tr = _repetition_time(settings, settings.get("tr"))
    return stimuli


def read_recording(settings: Settings, stimuli: Stimuli) -> Recording:
    _repetition_time(settings, stimuli.tr)
    for file in settings["files"]["events"]:
        _check_same_words(file, settings, stimuli)
    tables = {file["run"]: file["path"] for file in settings["files"]["nuisance"]}

    def clean(values: Array, file: Settings) -> Array:
        return _without_nuisance(values, tables[file["run"]], settings.get("nuisance", _MOTION))

    recording = responses.read_recording(settings, stimuli, clean if tables else None)
    # fMRIPrep's headers say MNI for every template, so the file's name decides.
    in_mni = "_space-MNI152" in settings["files"]["responses"][0]["path"]
    recording.space = "mni" if in_mni else "native"
    return recording


def _events(file: Settings, settings: Settings) -> Stimuli:
    table = read_table(file["path"], text_columns(settings))
    # In BIDS, n/a marks an event that is no word.
    words = table.columns[str(table.first_of(text_columns(settings)))]
    table = table.keep([word not in ("", "n/a") for word in words])
    if not table.lines:
        raise UserError(f"{file['path']} holds no words.")
    table.columns.pop("run", None)
    return timed_words(table, file["run"], settings)


def _repetition_time(settings: Settings, known: float | None) -> float:
    stated = {}
    for file in settings["files"]["sidecars"]:
        try:
            sidecar = json.loads(read_text(file["path"]))
            if "RepetitionTime" in sidecar:
                stated[file["run"]] = (file["path"], float(sidecar["RepetitionTime"]))
        except (ValueError, TypeError) as error:
            raise UserError(f"{file['path']} cannot be read: {error}") from None
    for path, seconds in stated.values():
        known = known or seconds
        if not 0.05 <= seconds <= 30:
            raise UserError(f"{path}: a RepetitionTime of {seconds:g} cannot be in seconds.")
        if not np.isclose(seconds, known, rtol=1e-3):
            raise UserError(
                f"{path} gives a TR of {seconds:g} s, but the dataset's is {known:g} s."
            )
    if known is None:
        raise UserError("No sidecar gives a RepetitionTime. Add one, or set `tr`.")
    return known


def _check_same_words(file: Settings, settings: Settings, stimuli: Stimuli) -> None:
    own = _events(file, settings)
    own.tr = stimuli.tr
    finish_stimuli(own, file["path"])
    words = np.flatnonzero(np.array(stimuli.run) == stimuli.runs.index(file["run"]))
    if own.text != [stimuli.text[word] for word in words]:
        difference = "other words"
    elif (shift := np.abs(np.array(stimuli.onset)[words] - own.onset).max()) > _ONSET_TOLERANCE:
        difference = f"onsets that differ by up to {shift:.2f} s"
    else:
        return
    raise UserError(
        f"{file['path']} has {difference}, compared with the first subject's {file['run']}. "
        "Everyone must meet the same words at the same times in runs of the same name."
    )


def _without_nuisance(values: Array, path: str, columns: list[str]) -> Array:
    from nilearn.signal import clean

    table = read_table(path, columns)
    regressors = np.column_stack([table.numbers(name, allow_missing=True) for name in columns])
    if len(regressors) != len(values):
        raise UserError(
            f"{path} has {len(regressors)} rows, but its run has {len(values)} volumes."
        )
    # Derivatives have no value at the first volume.
    missing = np.isnan(regressors)
    means = np.nansum(regressors, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    regressors = np.where(missing, 0, regressors - means)
    # Regression would turn a constant voxel into rounding dust, which would no longer be dropped.
    usable = usable_targets(values)
    cleaned = np.full(values.shape, np.nan, np.float32)
    if usable.any():
        centred = values[:, usable] - values[:, usable].mean(axis=0, dtype=float)
        cleaned[:, usable] = clean(
            centred,
            confounds=regressors,
            detrend=False,
            standardize=None,
            filter=False,
        )
    return cleaned
