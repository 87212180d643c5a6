"""Each fold's best layer and context, by the inner folds of its training rows in all subjects."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainalign.arrays import Array, finite_mean
from brainalign.results.scores import Cell, ScoreFile

# Inner scores closer than this are the same score, such as those of layer 0 at two contexts.
_TIED = 1e-6


def best_candidates(inner: Array) -> tuple[Array, Array]:
    """From candidates × subjects × folds: which candidates lead each fold, and its best score."""
    means = np.nan_to_num(finite_mean(inner, axis=1))
    return means >= means.max(axis=0) - _TIED, means.max(axis=0)


@dataclass
class ChosenCells:
    """The cell of each fold, by the fold's number, and the one that most folds chose."""

    by_fold: list[Cell]
    most_frequent: Cell


def chosen_cells(score_files: list[Path], metric: str) -> ChosenCells:
    """Choose as the leaderboard does, from the scores of one model in one condition."""
    found: dict[Cell, dict[str, dict[int, float]]] = defaultdict(dict)
    for path in score_files:
        with ScoreFile(path) as stored:
            for subject, folds, cells, inner in stored.inner_scores(metric):
                for cell, values in zip(cells, inner, strict=True):
                    found[cell][subject] = dict(zip(folds, values, strict=True))
    cells = sorted(found)
    subjects, used = sorted(found[cells[0]]), sorted(set[int]().union(*found[cells[0]].values()))
    every = range(used[-1] + 1)
    table = [[[found[c][s].get(fold, np.nan) for fold in every] for s in subjects] for c in cells]
    leading = best_candidates(np.array(table, np.float32))[0]
    by_fold = [cells[place] for place in leading.argmax(axis=0)]
    return ChosenCells(by_fold, cells[leading[:, used].sum(axis=1).argmax()])
