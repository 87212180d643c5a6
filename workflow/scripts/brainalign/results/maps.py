"""Scores and contrasts per voxel or vertex, in the responses' own format and space."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.arrays import Array
from brainalign.contexts import context_number
from brainalign.data.recording import Recording
from brainalign.data.space import Space, common_grid
from brainalign.layout import slug
from brainalign.results.experiment import ExperimentScores, choice_column
from brainalign.results.result_files import ResultFiles
from brainalign.results.scores import Cell, ScoreFile
from brainalign.results.tsv import TableRow
from brainalign.study.metrics import metrics_for


@dataclass
class GroupMap:
    """The mean over subjects in MNI space. `image` is None where the points lie on no grid."""

    model: str
    name: str
    coordinates: Array
    values: Array
    image: Any


def write_maps(
    results: ExperimentScores, files: ResultFiles, leaders: list[TableRow], folder: Path
) -> list[GroupMap]:
    """Write each model's maps, at the layer and context that its folds chose most often."""
    spaces = {
        subject: Recording.load(Path(files.recordings[subject].path), responses=False).space
        for subject in results.subjects
    }
    if any(space.coordinates is None and not space.surface for space in spaces.values()):
        return []
    note, group_maps = "simulated responses" if results.simulated else "", []
    for file in files.ceilings:
        with ScoreFile(Path(file.path)) as stored:
            ceilings = stored.ceiling_maps()
        _write_map(ceilings, spaces, folder / "ceiling", note)
    for leader in (row for row in leaders if row["class"] != "baseline"):
        for name, by_subject in sorted(_model_maps(results, files, leader).items()):
            stem = folder / slug(leader["model"]) / slug(name.replace(" ", "_"))
            if mean := _write_map(by_subject, spaces, stem, note):
                group_maps.append(GroupMap(leader["model"], name, *mean))
    return group_maps


def _write_map(
    by_subject: dict[str, tuple[Array, Array]], spaces: dict[str, Space], stem: Path, note: str
) -> tuple[Array, Array, Any] | None:
    """Write each subject's map, and their mean if they share a space. Return a mean in a volume."""
    by_subject = {subject: found for subject, found in by_subject.items() if subject in spaces}
    points, every = [], list(spaces.values())
    for subject, (targets, values) in by_subject.items():
        space, scored = spaces[subject], np.isfinite(values)
        places = space.surface.vertices if space.surface else np.asarray(space.coordinates)
        points.append((places[targets[scored]], values[scored]))
        _save(space.images(targets, values, note), f"{stem}.sub-{slug(subject)}")
    if not points or not all(space.is_mni for space in every):
        return None
    places, values = _pooled(points)
    if surface := every[0].surface:
        if all(space.surface and space.surface.empty_maps == surface.empty_maps for space in every):
            _save(surface.images(places, values, note), f"{stem}.mean")
        return None
    grid = common_grid(every)
    image = grid.image(places, values, True, note) if grid else None
    _save({"nii.gz": image} if grid else {}, f"{stem}.mean")
    return places, values, image


def _save(images: dict[str, Any], stem: str) -> None:
    for ending, image in images.items():
        Path(stem).parent.mkdir(parents=True, exist_ok=True)
        image.to_filename(f"{stem}.{ending}")


def _model_maps(
    results: ExperimentScores, files: ResultFiles, leader: TableRow
) -> dict[str, dict[str, tuple[Array, Array]]]:
    """By the name of the map and the subject: the targets, and their values averaged over seeds."""
    found: dict[tuple, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    targets = {}
    for metric in filter(results.has, metrics_for("leaderboard")):
        layer, context = (leader[choice_column(metric, axis)] for axis in ("layer", "context"))
        cell = Cell(leader["model"], layer, 0, context_number(context))
        for file in files.holding(cell):
            with ScoreFile(Path(file.path)) as stored:
                key = metric, stored.condition.position, stored.condition.punctuation
                for subject, scored, values in stored.target_values(cell):
                    targets[subject] = scored
                    found[key][subject].append(values[metric])
    reference, maps = (leader["position"], leader["punctuation"]), {}
    for (metric, *condition), by_subject in sorted(found.items()):
        changes = [pair for pair in zip(condition, reference, strict=True) if pair[0] != pair[1]]
        if changes and (metric != "r" or len(changes) > 1):
            continue
        base = found[metric, *reference]
        maps[f"r {' minus '.join(changes[0])}" if changes else metric] = {
            subject: (
                targets[subject],
                np.mean(seeds, axis=0) - (np.mean(base[subject], axis=0) if changes else 0),
            )
            for subject, seeds in by_subject.items()
        }
    return maps


def _pooled(points: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The mean at each place, which is a vertex's number or a voxel's coordinates."""
    places, values = (np.concatenate(part) for part in zip(*points, strict=True))
    # One number per place, as sorting rows is many times slower.
    keys = places
    if places.ndim == 2:
        keys = (np.round(places * 100).astype(np.int64) + 2**19) @ [2**40, 2**20, 1]
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return places[first], np.bincount(place, values) / np.bincount(place)
