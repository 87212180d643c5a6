"""What the recordings of every format go through: checks, and dropping unusable targets."""

from dataclasses import replace
from functools import partial

import numpy as np

from brainalign.arrays import Array
from brainalign.data.columns import Columns, taken
from brainalign.data.missing_rows import missing_rows, with_gaps_marked
from brainalign.data.recording import Recording, Run
from brainalign.data.run_store import StackedRuns, StoredRun
from brainalign.data.space import ALL_TARGETS
from brainalign.data.stimuli import Narrative, Story
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit
from brainalign.store import Quality

_LONGEST_SILENCE = 120.0
# Scans are often stopped, or trimmed, a little before the story ends.
_UNRECORDED_END = 30.0
# The squares of larger or smaller values would leave the range of float32.
_LARGEST, _SMALLEST = 1e12, 1e-15
WORRYING_SHARE = 0.2


def from_runs(runs: dict[str, StoredRun], narrative: Narrative, paths: dict[str, str]) -> Recording:
    """Stack whole runs in the order of the stories.

    `runs` has volumes × targets by the name of the story, and `paths` names each one's file.
    """
    heard = {index: story for index, story in enumerate(narrative.stories) if story.name in runs}
    for story in heard.values():
        check_covers_words(runs[story.name].shape, story, narrative.tr, paths[story.name])
    recording = Recording(
        StackedRuns([runs[story.name] for story in heard.values()]),
        runs=[Run(index, runs[story.name].shape[0]) for index, story in heard.items()],
    )
    ends = {name: run.shape[0] * narrative.tr for name, run in runs.items()}
    if late := sum(onset >= ends[story.name] for story in heard.values() for onset in story.onsets):
        recording.quality["words after the last volume"] = late
    if missed := [f"run {name}" for name in narrative.names if name not in runs]:
        recording.quality["runs missed"] = listing(missed, 100)
    return recording


def check_covers_words(shape: tuple[int, ...], story: Story, tr: float, path: str) -> None:
    """Refuse volumes × columns that end long before the story's last word, or long after it."""
    last = max(story.onsets)

    def fits(volumes: int) -> bool:
        return last - _UNRECORDED_END <= volumes * tr <= max(1.5 * last, last + _LONGEST_SILENCE)

    if fits(shape[0]):
        return
    duration = shape[0] * tr
    if fits(shape[1]):
        advice = f"With its {shape[1]} columns it looks transposed: save it as volumes × targets."
    elif last > duration:
        advice = (
            f"Onsets are more than {_UNRECORDED_END:g} s past the run's end: check `tr`, and that "
            "they count seconds from this run's first volume."
        )
    else:
        advice = (
            "Check `tr`, that onsets are in seconds and that rows are volumes; or cut the silent "
            "end off."
        )
    raise UserError(
        f"{path}: run {story.name} has {shape[0]} volumes, or {duration:g} s at a TR of "
        f"{tr:g} s, but its last word begins at {last:g} s. {advice}"
    )


def usable_targets(values: Array) -> Array:
    """Say which columns are finite and not constant."""
    highest, lowest = values.max(axis=0), values.min(axis=0)
    with np.errstate(invalid="ignore"):
        return np.isfinite(highest) & np.isfinite(lowest) & (highest > lowest)


def checked_recording(recording: Recording, subject: str, where: str) -> Recording:
    """Return the recording's usable targets, centred and in float32. `where` names its file."""
    count = recording.responses.shape[1]
    check_limit("targets", count, where)
    runs = _marked_runs(recording)
    survey = _Survey(runs)
    usable = survey.usable
    if not usable.any():
        raise UserError(
            f"Subject {subject} has no usable target: all {count} in {where} are constant or not "
            "finite. Mend the file, or take the subject out of `subjects`."
        )
    kept, missing = np.flatnonzero(usable), np.concatenate(survey.gaps)
    means = survey.sums[kept] / (~missing).sum()
    centred = [
        StoredRun((len(gap), len(kept)), partial(_read_centred, run, kept, means, gap))
        for run, gap in zip(runs.runs, survey.gaps, strict=True)
    ]
    checked = replace(
        recording,
        subject=subject,
        responses=StackedRuns(centred),
        missing=np.flatnonzero(missing),
        space=recording.space.keeping(kept, count),
        columns=kept,
        means=means,
        quality=recording.quality
        | {"targets kept": len(kept), "targets dropped": count - len(kept)},
    )
    if (
        not _SMALLEST
        < (
            size := float(
                (survey.highest[kept] - means).max() - (survey.lowest[kept] - means).min()
            )
        )
        < _LARGEST
    ):
        raise UserError(f"{where}: its values span {size:.3g}. Save them in a more usual unit.")
    if missing.any():
        checked.quality |= {"rows kept": int((~missing).sum()), "rows missing": int(missing.sum())}
    if recording.halves is not None:
        rows = np.arange(len(missing)) if recording.repeated is None else recording.repeated
        both = ~(missing[rows] | np.any([*map(missing_rows, recording.halves)], axis=0))
        halves = [taken(half[both], kept) for half in recording.halves]
        halves = [
            _centred(half, half.sum(axis=0, dtype=float) / max(len(half), 1)) for half in halves
        ]
        checked.repeated, checked.halves = rows[both], np.stack(halves)
    if recording.reliability is not None:
        checked.reliability = recording.reliability[kept]
    if recording.neighbours is not None:
        renumbered = np.where(usable, np.cumsum(usable) - 1, -1)
        checked.neighbours = _neighbours(recording.neighbours, renumbered, where)[kept]
    if ALL_TARGETS in checked.space.regions:
        checked.space.regions[f"{ALL_TARGETS} (region)"] = checked.space.regions.pop(ALL_TARGETS)
    return checked


def data_warnings(subject: str, quality: Quality) -> list[str]:
    """Say in a sentence each if a large share of a subject's targets or rows cannot be used."""
    causes = {
        ("targets", "dropped"): "They are constant, not finite, or hold a stray value. For voxels "
        "outside the brain, set `mask`.",
        ("rows", "missing"): "They are censored, empty, or filled with one value.",
    }
    found = []
    for (what, outcome), cause in causes.items():
        lost, kept = (int(quality.get(f"{what} {end}", 0)) for end in (outcome, "kept"))
        if lost > WORRYING_SHARE * (lost + kept):
            found.append(
                f"Subject {subject}: {lost:,} of {lost + kept:,} {what} "
                f"({lost / (lost + kept):.0%}) were left out. {cause}"
            )
    return found


def _marked_runs(recording: Recording) -> StackedRuns:
    runs = recording.responses
    assert not isinstance(runs, Columns)
    if not isinstance(runs, StackedRuns):
        edges = np.cumsum([len(run.volumes) for run in recording.runs], dtype=int)[:-1]
        runs = StackedRuns([*map(StoredRun.held, np.split(runs, edges))])
    if recording.gaps_marked:
        return runs
    return StackedRuns([StoredRun.held(with_gaps_marked(run)) for run in runs])


class _Survey:
    """One pass over the runs: each one's missing rows, and each target's range and sum."""

    def __init__(self, runs: StackedRuns) -> None:
        count, usable = runs.shape[1], []
        self.gaps: list[Array] = []
        self.highest, self.lowest = np.full(count, -np.inf), np.full(count, np.inf)
        self.sums = np.zeros(count)
        for run in runs:
            self.gaps.append(gap := missing_rows(run))
            if len(recorded := run[~gap] if gap.any() else run):
                highest, lowest = recorded.max(axis=0), recorded.min(axis=0)
                self.highest, self.lowest = (
                    np.fmax(self.highest, highest),
                    np.fmin(self.lowest, lowest),
                )
                self.sums += recorded.sum(axis=0, dtype=float)
                if len(recorded) > 1:
                    usable.append(usable_targets(np.stack([highest, lowest])))
        self.usable = np.all(usable or [np.zeros(count, bool)], axis=0) & np.isfinite(self.sums)


def _read_centred(run: StoredRun, kept: Array, means: Array, missing: Array) -> Array:
    centred = _centred(taken(run.read(), kept), means)
    centred[missing] = 0
    return centred


def _centred(values: Array, means: Array) -> Array:
    """Means go first, so that float32 loses nothing to a scanner's large baseline."""
    with np.errstate(over="ignore"):
        return np.subtract(values, means, out=np.empty(values.shape, np.float32), casting="unsafe")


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
