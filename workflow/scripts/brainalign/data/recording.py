"""What every reader's recording goes through: checks, and dropping unusable targets."""

import numpy as np

from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

_LONGEST_SILENCE = 120.0


def from_runs(runs: dict[str, Array], stimuli: Stimuli, paths: dict[str, str]) -> Recording:
    """Stack whole runs, volumes × targets each, in the order of the stimuli."""
    present = [label for label in stimuli.runs if label in runs]
    for label in present:
        _check_covers_words(runs[label], stimuli, label, paths[label])
    lengths = [len(runs[label]) for label in present]
    missed = [label for label in stimuli.runs if label not in runs]
    return Recording(
        np.concatenate([runs[label] for label in present]),
        run=np.repeat([stimuli.runs.index(label) for label in present], lengths),
        volume=np.concatenate([np.arange(length) for length in lengths]),
        run_length=np.repeat(lengths, lengths),
        quality={"runs missed": listing((f"run {label}" for label in missed), 100)}
        if missed
        else {},
    )


def _check_covers_words(values: Array, stimuli: Stimuli, label: str, path: str) -> None:
    last = np.array(stimuli.onset)[np.array(stimuli.run) == stimuli.runs.index(label)].max()

    def fits(volumes: int) -> bool:
        return last <= volumes * stimuli.tr <= max(1.5 * last, last + _LONGEST_SILENCE)

    if fits(len(values)):
        return
    duration = len(values) * stimuli.tr
    if fits(values.shape[1]):
        advice = (
            f"With its {values.shape[1]} columns it looks transposed: save it as volumes × targets."
        )
    elif last > duration:
        advice = (
            "Onsets past the run's end: check `tr`, and that they count seconds from this run's "
            "first volume."
        )
    else:
        advice = (
            "Check `tr`, that onsets are in seconds and that rows are volumes; or cut the silent "
            "end off."
        )
    raise UserError(
        f"{path}: run {label} has {len(values)} volumes, or {duration:g} s at a TR of "
        f"{stimuli.tr:g} s, but its last word begins at {last:g} s. {advice}"
    )


def usable_targets(values: Array) -> Array:
    """Finite, and not constant."""
    highest, lowest = values.max(axis=0), values.min(axis=0)
    with np.errstate(invalid="ignore"):
        return np.isfinite(highest) & np.isfinite(lowest) & (highest > lowest)


def finish_recording(recording: Recording, where: str) -> None:
    values = recording.responses
    count = values.shape[1]
    check_limit("targets", count, where)
    run = np.zeros(len(values), int) if recording.run is None else recording.run
    runs = np.split(values, np.flatnonzero(np.diff(run)) + 1)
    usable = np.all([usable_targets(part) for part in runs], axis=0)
    if not usable.any():
        empty = np.flatnonzero(~np.isfinite(values).any(axis=1)) + 1
        cause = f" Rows {listing(empty)} hold no number at all." if len(empty) else ""
        raise UserError(
            f"Subject {recording.subject} has no usable target: all {count} in {where} are "
            f"constant or not finite.{cause} Mend the file, or take the subject out of `subjects`."
        )
    kept = np.flatnonzero(usable)
    renumbered = np.where(usable, np.cumsum(usable) - 1, -1)
    recording.responses, recording.columns = _centred(values, kept), kept
    if recording.halves is not None:
        recording.halves = np.stack([_centred(half, kept) for half in recording.halves])
    if recording.reliability is not None:
        recording.reliability = recording.reliability[kept]
    if recording.coordinates is not None:
        recording.coordinates = recording.coordinates[kept]
    if recording.target_names:
        recording.target_names = [recording.target_names[column] for column in kept]
    if recording.neighbours is not None:
        recording.neighbours = _neighbours(recording.neighbours, renumbered, where)[kept]
    if "all" in recording.regions:  # That name is kept for the mean over all targets.
        recording.regions["all (region)"] = recording.regions.pop("all")
    regions = {name: renumbered[own[usable[own]]] for name, own in recording.regions.items()}
    recording.regions = {name: targets for name, targets in regions.items() if len(targets)}
    recording.quality |= {"targets kept": len(kept), "targets dropped": count - len(kept)}


def _centred(values: Array, kept: Array) -> Array:
    """Means go first, so that float32 loses nothing to a scanner's large baseline."""
    centred = np.empty((len(values), len(kept)), np.float32)
    for start in range(0, len(kept), 4096):
        block = values[:, kept[start : start + 4096]].astype(float)
        centred[:, start : start + 4096] = block - block.mean(axis=0)
    return centred


def _neighbours(table: Array, renumbered: Array, where: str) -> Array:
    count = len(renumbered)
    table = np.nan_to_num(table, nan=-1)
    if table.ndim != 2 or len(table) != count or table.max() >= count or (table % 1).any():
        raise UserError(
            f"{where}: its neighbour table has the shape {table.shape} and values up to "
            f"{table.max():g}. It needs {count} rows of columns counted from 0, padded with -1."
        )
    check_limit("neighbours of one target", table.shape[1], where)
    return np.where(table < 0, -1, renumbered[np.maximum(table, 0).astype(int)]).astype(np.int32)
