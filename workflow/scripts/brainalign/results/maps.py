"""The maps of an experiment's scores and contrasts, at the leaderboard's layers."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brainalign.arrays import Array
from brainalign.contexts import context_number
from brainalign.results.brain_maps import BrainMap, Spaces
from brainalign.results.experiment import ExperimentScores, choice_column
from brainalign.results.result_files import ResultFiles
from brainalign.results.scores import Cell, ScoreFile
from brainalign.results.tsv import TableRow
from brainalign.study.metrics import metrics_for


def ceiling_maps(files: ResultFiles, spaces: Spaces) -> Iterator[BrainMap]:
    """Yield each target's ceiling, where repeats give one. These maps belong to no model."""
    for file in files.ceilings:
        with ScoreFile(Path(file.path)) as stored:
            yield from spaces.maps("", "ceiling", stored.ceiling_maps())


def score_maps(
    results: ExperimentScores, files: ResultFiles, leader: TableRow, spaces: Spaces
) -> Iterator[BrainMap]:
    """Yield one model's maps, at the layer and context that its folds chose most often."""
    for name, by_subject in sorted(_model_maps(results, files, leader).items()):
        yield from spaces.maps(leader["model"], name, by_subject)


def best_layers(
    results: ExperimentScores, files: ResultFiles, leader: TableRow, spaces: Spaces
) -> dict[str | None, Array]:
    """Return the layer of highest held-out r at each target, by subject and for their mean."""
    model, condition = leader["model"], {key: leader[key] for key in ("position", "punctuation")}
    layers = sorted(set(results.cells.loc[results.cells["model"] == model, "layer"]))
    highest: dict[str | None, Array] = {}
    best: dict[str | None, Array] = {}
    for layer in layers if layers[1:] else ():
        cell = Cell(model, layer, 0, context_number(leader["context"]))
        by_subject: dict[str, tuple[Array, Array]] = {}
        for file in files.holding(cell, seed=0, **condition):
            with ScoreFile(Path(file.path)) as stored:
                by_subject |= {s: (t, values["r"]) for s, t, values in stored.target_values(cell)}
        for found in spaces.maps(model, "r", by_subject):
            so_far = highest.get(found.subject, -np.inf)
            best[found.subject] = np.where(
                found.values > so_far, layer, best.get(found.subject, np.nan)
            )
            highest[found.subject] = np.fmax(found.values, so_far)
    return best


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
