"""Stacking the scores of many jobs into arrays over cells, subjects, regions and blocks."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from brainalign.arrays import finite_mean
from brainalign.data.space import ALL_TARGETS
from brainalign.results.experiment import ExperimentScores
from brainalign.results.scores import MetricScores, SubjectScores
from brainalign.study.step_settings import Condition

_PER_CELL = ("regions", "blocks", "variance_factor", "inner", "training")


@dataclass
class _Part:
    """One job's scores of one subject on one metric, with the row that names each cell."""

    cells: list[tuple]
    subject: str
    scores: MetricScores


class ScoreStack:
    """Collects one experiment's scores, in any order and however its jobs were split."""

    def __init__(self) -> None:
        self._region_sizes: dict[str, dict[str, int]] = {}
        self._folds: dict[str, list[int]] = {}
        self._parts: dict[str, list[_Part]] = defaultdict(list)
        self._heads: list[_Part] = []

    def add(self, condition: Condition, scores: SubjectScores) -> None:
        """Add one subject's scores from one job."""
        subject = scores.subject
        if scores.folds:  # Geometry has neither folds nor regions.
            self._region_sizes[subject], self._folds[subject] = scores.regions, scores.folds
        for unit, found in scores.units.items():
            shared = (condition.position, condition.punctuation, condition.seed, unit)
            rows = [(cell.model, *shared, cell.layer, cell.context) for cell in found.cells]
            heads = max(cell.head for cell in found.cells) or 1
            if unit != "layer":
                numbered = [(*row, cell.head) for row, cell in zip(rows, found.cells, strict=True)]
                self._heads.append(
                    _Part(numbered, subject, MetricScores(found.metrics["r"].regions))
                )
            for metric, values in found.metrics.items():
                means = {
                    name: array.reshape(-1, heads, array.shape[1]).mean(axis=1)
                    for name, array in values.arrays().items()
                    if name in _PER_CELL
                }
                self._parts[metric].append(_Part(rows[::heads], subject, replace(values, **means)))

    def fill(self, results: ExperimentScores) -> None:
        """Put the arrays into `results`. A cell that a subject lacks cannot be paired, and goes."""
        results.subjects, results.region_sizes = sorted(self._region_sizes), self._region_sizes
        named = (name for subject in results.subjects for name in self._region_sizes[subject])
        results.regions = [ALL_TARGETS, *dict.fromkeys(named)]
        subjects_with: dict[tuple, set[str]] = defaultdict(set)
        for part in self._parts.get("r", []):
            for cell in part.cells:
                subjects_with[cell].add(part.subject)
        cells = sorted(
            cell for cell, who in subjects_with.items() if len(who) == len(results.subjects)
        )
        results.cell_rows, complete = [list(cell) for cell in cells], set(cells)
        for metric, parts in self._parts.items() if cells else ():
            # In a partial run, geometry may be done only for subjects who have no scores yet.
            if scored := [part for part in parts if part.subject in self._region_sizes]:
                results.metrics[metric] = self._stacked(results, cells, scored)
        heads = sorted(
            {head for part in self._heads for head in part.cells if head[:-1] in complete}
        )
        if heads:
            results.head_rows = [list(head) for head in heads]
            score = self._stacked(results, heads, self._heads)["score"]
            results.by_head = xr.Dataset(
                {"r": score.reduce(finite_mean, "subject").rename(cell="head")}
            )

    def _stacked(
        self, results: ExperimentScores, cells: list[tuple], parts: list[_Part]
    ) -> xr.Dataset:
        shape, present = (len(cells), len(results.subjects)), parts[0].scores.arrays()
        by_region = any(part.scores.regions.shape[1] > 1 for part in parts)
        regions = results.regions if by_region else results.regions[:1]
        block_ids = np.unique(np.concatenate([part.scores.block_ids for part in parts])).astype(int)
        folds = max(map(max, self._folds.values())) + 1
        widths = {"regions": len(regions), "blocks": len(block_ids), "variance_factor": 1}
        widths |= {"inner": folds, "training": folds}
        arrays = {
            name: np.full((*shape, widths[name]), np.nan, np.float32)
            for name in _PER_CELL
            if name in present
        }
        weights, block_fold = (
            np.zeros((shape[1], len(block_ids))),
            np.zeros((shape[1], len(block_ids)), int),
        )
        tested_regions = (len(regions) - 1) * any(part.scores.region_blocks.size for part in parts)
        region_blocks = np.full((shape[0], tested_regions, shape[1], len(block_ids)), np.nan, "f4")
        cell_places = {cell: place for place, cell in enumerate(cells)}
        region_places = {name: place for place, name in enumerate(results.regions)}
        for part in parts:
            scores, subject = part.scores, results.subjects.index(part.subject)
            kept = [row for row, cell in enumerate(part.cells) if cell in cell_places]
            places = np.array([cell_places[part.cells[row]] for row in kept], int)[:, None]
            blocks = np.searchsorted(block_ids, scores.block_ids).tolist()
            block_fold[subject] = self._folds[part.subject][0]  # For the blocks that it lacks.
            weights[subject, blocks], block_fold[subject, blocks] = (
                scores.weights,
                scores.block_folds,
            )
            subject_regions = [
                0,
                *(region_places[name] for name in self._region_sizes[part.subject]),
            ]
            columns = {"regions": subject_regions[: scores.regions.shape[1]], "blocks": blocks}
            columns |= dict.fromkeys(("inner", "training"), self._folds[part.subject])
            for name, array in arrays.items():
                array[places, subject, columns.get(name, [0])] = getattr(scores, name)[kept]
            if scores.region_blocks.size:
                others = np.array(subject_regions[1:])[:, None] - 1
                region_blocks[places[:, None], others, subject, blocks] = scores.region_blocks[kept]
        stacked = xr.Dataset(
            {"score": (("cell", "subject", "region"), arrays["regions"])},
            {"subject": np.array(results.subjects, object), "region": np.array(regions, object)},
        )
        for name in {"inner", "training"} & set(arrays):
            stacked[name] = ("cell", "subject", "fold"), arrays[name]
        if tested_regions:
            stacked["region_blocks"] = ("cell", "named_region", "subject", "block"), region_blocks
        if "blocks" in arrays:
            stacked["blocks"] = ("cell", "subject", "block"), arrays["blocks"]
            stacked["weights"] = ("subject", "block"), weights
            stacked["variance_factor"] = ("cell", "subject"), arrays["variance_factor"][:, :, 0]
            stacked.coords.update(
                {"block": block_ids, "block_fold": (("subject", "block"), block_fold)}
            )
        return stacked
