"""Scores and contrasts per voxel, as NIfTI files in the space that the responses came in."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording
from brainalign.features.feature_file import NO_CONTEXT
from brainalign.layout import slug
from brainalign.results.experiment import LEADING_METRICS, Results, choice_column
from brainalign.results.scores import Cell, read_scores
from brainalign.store import Stored

_LARGEST_GRID = 256**3


@dataclass
class GroupMap:
    """The mean over subjects in MNI space. `image` is None where the points lie on no grid."""

    model: str
    name: str
    coordinates: Array
    values: Array
    image: Any


def write_maps(
    results: Results, dataset: Settings, leaders: list[Settings], folder: Path
) -> list[GroupMap]:
    """Each model at the layer and context that its folds chose most often for that metric."""
    recordings = {
        s: Recording.load(dataset["recordings"][s]["path"], responses=False)
        for s in results.subjects
    }
    if any(recording.coordinates is None for recording in recordings.values()):
        return []
    in_mni = all(recording.space == "mni" for recording in recordings.values())
    note, group_maps = "simulated responses" if dataset["simulated"] else "", []
    for leader in (row for row in leaders if row["class"] != "baseline"):
        for name, by_subject in sorted(_model_maps(results, leader).items()):
            stem = folder / slug(leader["model"]) / slug(name.replace(" ", "_"))
            points = []
            for subject, (targets, values) in by_subject.items():
                recording, scored = recordings[subject], np.isfinite(values)
                points.append((np.asarray(recording.coordinates)[targets[scored]], values[scored]))
                _write(f"{stem}.sub-{slug(subject)}.nii.gz", *points[-1], [recording], note)
            if in_mni:
                coordinates, values = _pooled(points)
                image = _write(
                    f"{stem}.mean.nii.gz", coordinates, values, list(recordings.values()), note
                )
                group_maps.append(GroupMap(leader["model"], name, coordinates, values, image))
    return group_maps


def _model_maps(results: Results, leader: Settings) -> dict[str, dict[str, tuple[Array, Array]]]:
    """name → subject → targets and values, averaged over seeds."""
    found: dict[tuple, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    targets, cells = {}, {}
    for metric in filter(results.has, LEADING_METRICS):
        layer, context = (leader[choice_column(metric, axis)] for axis in ("layer", "context"))
        cells[metric] = Cell(leader["model"], layer, 0, context or NO_CONTEXT)
    for job in results.settings["jobs"]:
        wildcards = job["wildcards"]
        if job["missing"] or job["step"] != "score" or wildcards["model"] != slug(leader["model"]):
            continue
        wanted = {
            m: cell for m, cell in cells.items() if wildcards["layer"] in ("all", str(cell.layer))
        }
        if not wanted:
            continue
        with Stored(job["path"]) as stored:
            condition = [stored.meta["condition"][key] for key in ("position", "punctuation")]
            for index, scores in enumerate(read_scores(stored)):
                targets[scores.subject] = scores.targets
                for metric, cell in wanted.items():
                    row = scores.cells["layer"].index(cell)
                    values = stored.file[f"{index}/layer/{metric}/map"][row]
                    found[metric, *condition][scores.subject].append(values)
    reference, maps = (leader["position"], leader["punctuation"]), {}
    for (metric, *condition), by_subject in sorted(found.items()):
        changed = [name for name, usual in zip(condition, reference, strict=True) if name != usual]
        if changed and (metric != "r" or len(changed) > 1):
            continue
        base = found[metric, *reference]
        name = (
            f"r {changed[0]} minus {reference[condition.index(changed[0])]}" if changed else metric
        )
        maps[name] = {
            subject: (
                targets[subject],
                np.mean(seeds, axis=0) - (np.mean(base[subject], axis=0) if changed else 0),
            )
            for subject, seeds in by_subject.items()
        }
    return maps


def _pooled(points: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    coordinates, values = (np.concatenate(part) for part in zip(*points, strict=True))
    # One number per place, as sorting rows is many times slower.
    keys = (np.round(coordinates * 100).astype(np.int64) + 2**19) @ [2**40, 2**20, 1]
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return coordinates[first], np.bincount(place, values) / np.bincount(place)


def _grid(recordings: list[Recording]) -> tuple[Array, Array] | None:
    """The recordings' common grid, or else the lattice that their MNI coordinates lie on."""
    affine, shape = recordings[0].affine, recordings[0].grid_shape
    if affine is not None and shape is not None:
        alike = (
            r.affine is not None
            and np.allclose(r.affine, affine)
            and np.array_equal(np.asarray(r.grid_shape), shape)
            for r in recordings
        )
        return (affine, shape) if all(alike) else None
    if recordings[0].space != "mni":
        return None
    points = np.vstack([np.asarray(recording.coordinates) for recording in recordings])
    steps = np.array([np.diff(np.unique(axis.round(3))).min(initial=8.0) for axis in points.T])
    places = (points - points.min(axis=0)) / steps
    shape = places.max(axis=0).round().astype(int) + 1
    if (
        not np.allclose(places, places.round(), atol=0.02)
        or np.prod(shape, dtype=float) > _LARGEST_GRID
    ):
        return None
    affine = np.diag([*steps, 1.0])
    affine[:3, 3] = points.min(axis=0)
    return affine, shape


def _write(
    path: str, coordinates: Array, values: Array, recordings: list[Recording], note: str
) -> Any:
    """Voxels that were not scored are NaN."""
    if (grid := _grid(recordings)) is None:
        return None
    import nibabel
    from nibabel.affines import apply_affine

    affine, shape = grid
    volume = np.full(shape, np.nan, np.float32)
    volume[tuple(apply_affine(np.linalg.inv(affine), coordinates).round().astype(int).T)] = values
    image = nibabel.Nifti1Image(volume, affine)
    image.header.set_sform(affine, "mni" if recordings[0].space == "mni" else "aligned")
    image.header["descrip"] = note
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return image
