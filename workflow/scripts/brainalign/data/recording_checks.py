"""What the recordings of every format go through: checks, and dropping unusable targets."""

from dataclasses import replace

import numpy as np

from brainalign.arrays import Array
from brainalign.data.recording import Recording, Run
from brainalign.data.space import ALL_TARGETS
from brainalign.data.stimuli import Narrative, Story
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

_LONGEST_SILENCE = 120.0


def from_runs(runs: dict[str, Array], narrative: Narrative, paths: dict[str, str]) -> Recording:
    """Stack whole runs in the order of the stories.

    `runs` has volumes × targets by the name of the story, and `paths` names each one's file.
    """
    heard = {index: story for index, story in enumerate(narrative.stories) if story.name in runs}
    for story in heard.values():
        _check_covers_words(runs[story.name], story, narrative.tr, paths[story.name])
    recording = Recording(
        np.concatenate([runs[story.name] for story in heard.values()]),
        runs=[Run(index, len(runs[story.name])) for index, story in heard.items()],
    )
    if missed := [f"run {name}" for name in narrative.names if name not in runs]:
        recording.quality["runs missed"] = listing(missed, 100)
    return recording


def _check_covers_words(values: Array, story: Story, tr: float, path: str) -> None:
    last = max(story.onsets)

    def fits(volumes: int) -> bool:
        return last <= volumes * tr <= max(1.5 * last, last + _LONGEST_SILENCE)

    if fits(len(values)):
        return
    duration = len(values) * tr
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
        f"{path}: run {story.name} has {len(values)} volumes, or {duration:g} s at a TR of "
        f"{tr:g} s, but its last word begins at {last:g} s. {advice}"
    )


def usable_targets(values: Array) -> Array:
    """Say which columns are finite and not constant."""
    highest, lowest = values.max(axis=0), values.min(axis=0)
    with np.errstate(invalid="ignore"):
        return np.isfinite(highest) & np.isfinite(lowest) & (highest > lowest)


def checked_recording(recording: Recording, subject: str, where: str) -> Recording:
    """Return the recording's usable targets, centred and in float32. `where` names its file."""
    values, count = recording.responses, recording.responses.shape[1]
    check_limit("targets", count, where)
    runs = np.split(values, np.cumsum([len(run.volumes) for run in recording.runs], dtype=int)[:-1])
    usable = np.all([usable_targets(run) for run in runs], axis=0)
    if not usable.any():
        empty = np.flatnonzero(~np.isfinite(values).any(axis=1)) + 1
        cause = f" Rows {listing(empty)} hold no number at all." if len(empty) else ""
        raise UserError(
            f"Subject {subject} has no usable target: all {count} in {where} are constant or not "
            f"finite.{cause} Mend the file, or take the subject out of `subjects`."
        )
    kept = np.flatnonzero(usable)
    checked = replace(
        recording,
        subject=subject,
        responses=_centred(values, kept),
        space=recording.space.keeping(kept, count),
        columns=kept,
        quality=recording.quality
        | {"targets kept": len(kept), "targets dropped": count - len(kept)},
    )
    if recording.halves is not None:
        checked.halves = np.stack([_centred(half, kept) for half in recording.halves])
    if recording.reliability is not None:
        checked.reliability = recording.reliability[kept]
    if recording.neighbours is not None:
        renumbered = np.where(usable, np.cumsum(usable) - 1, -1)
        checked.neighbours = _neighbours(recording.neighbours, renumbered, where)[kept]
    if ALL_TARGETS in checked.space.regions:
        checked.space.regions[f"{ALL_TARGETS} (region)"] = checked.space.regions.pop(ALL_TARGETS)
    return checked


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
