"""Scores and contrasts per voxel, as NIfTI files in the space that the responses came in."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.arrays import Array
from brainalign.data.recording import Recording
from brainalign.data.space import common_grid
from brainalign.features.feature_file import NO_CONTEXT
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
    if any(space.coordinates is None for space in spaces.values()):
        return []
    in_mni = all(space.is_mni for space in spaces.values())
    grid = common_grid(list(spaces.values())) if in_mni else None
    note, group_maps = "simulated responses" if results.simulated else "", []
    for leader in (row for row in leaders if row["class"] != "baseline"):
        for name, by_subject in sorted(_model_maps(results, files, leader).items()):
            stem, points = folder / slug(leader["model"]) / slug(name.replace(" ", "_")), []
            for subject, (targets, values) in by_subject.items():
                space, scored = spaces[subject], np.isfinite(values)
                points.append((np.asarray(space.coordinates)[targets[scored]], values[scored]))
                _save(space.image(targets, values, note), f"{stem}.sub-{slug(subject)}.nii.gz")
            if in_mni:
                coordinates, values = _pooled(points)
                image = grid.image(coordinates, values, in_mni, note) if grid else None
                _save(image, f"{stem}.mean.nii.gz")
                group_maps.append(GroupMap(leader["model"], name, coordinates, values, image))
    return group_maps


def _save(image: Any, path: str) -> None:
    if image is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        image.to_filename(path)


def _model_maps(
    results: ExperimentScores, files: ResultFiles, leader: TableRow
) -> dict[str, dict[str, tuple[Array, Array]]]:
    """By the name of the map and the subject: the targets, and their values averaged over seeds."""
    found: dict[tuple, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    targets = {}
    for metric in filter(results.has, metrics_for("leaderboard")):
        layer, context = (leader[choice_column(metric, axis)] for axis in ("layer", "context"))
        cell = Cell(leader["model"], layer, 0, context or NO_CONTEXT)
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
    coordinates, values = (np.concatenate(part) for part in zip(*points, strict=True))
    # One number per place, as sorting rows is many times slower.
    keys = (np.round(coordinates * 100).astype(np.int64) + 2**19) @ [2**40, 2**20, 1]
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return coordinates[first], np.bincount(place, values) / np.bincount(place)
