"""Line up the scores of many jobs by cell, subject, region and block."""

from collections import defaultdict

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.results.experiment import Results
from brainalign.results.scores import SubjectScores

_PER_FOLD = ("inner", "training")
_PER_CELL = ("regions", "blocks", "variance_factor", *_PER_FOLD)


class Aligner:
    def __init__(self) -> None:
        self.sizes: dict[str, dict[str, int]] = {}
        self.folds: dict[str, list[int]] = {}
        # metric → (cell keys, subject, arrays) per job and subject
        self.parts: dict[str, list[tuple[list[tuple], str, dict[str, Array]]]] = defaultdict(list)
        self.heads: list[tuple[list[tuple], str, Array]] = []

    def add(self, condition: Settings, scores: SubjectScores) -> None:
        if scores.folds:  # Geometry has neither folds nor regions.
            self.sizes[scores.subject], self.folds[scores.subject] = scores.regions, scores.folds
        for unit, metrics in scores.units.items():
            own = (condition["position"], condition["punctuation"], condition["seed"], unit)
            keys = [(cell.model, *own, cell.layer, cell.context) for cell in scores.cells[unit]]
            heads = 1
            if unit != "layer":
                heads = max(cell.head for cell in scores.cells[unit])
                numbered = [
                    (*key, cell.head) for key, cell in zip(keys, scores.cells[unit], strict=True)
                ]
                self.heads.append((numbered, scores.subject, metrics["r"]["regions"]))
            for metric, arrays in metrics.items():
                means = {
                    n: a.reshape(-1, heads, a.shape[1]).mean(axis=1)
                    for n, a in arrays.items()
                    if n in _PER_CELL
                }
                self.parts[metric].append((keys[::heads], scores.subject, arrays | means))

    def fill(self, results: Results) -> None:
        """Cells that some subject lacks, as in a partial run, cannot be paired and go."""
        results.subjects, results.region_sizes = sorted(self.sizes), self.sizes
        results.regions = [
            "all",
            *dict.fromkeys(name for s in results.subjects for name in self.sizes[s]),
        ]
        having: dict[tuple, set[str]] = defaultdict(set)
        for keys, subject, _ in self.parts.get("r", []):
            for key in keys:
                having[key].add(subject)
        complete = sorted(
            key for key, subjects in having.items() if len(subjects) == len(results.subjects)
        )
        results.cell_rows = [list(key) for key in complete]
        places = {key: place for place, key in enumerate(complete)}
        for metric, parts in self.parts.items() if complete else ():
            # In a partial run, geometry may be done only for subjects who have no scores yet.
            if scored := [part for part in parts if part[1] in self.sizes]:
                results.arrays[metric] = self._metric(results, places, scored)
        heads = sorted({key for keys, _, _ in self.heads for key in keys if key[:-1] in places})
        if heads:
            results.head_rows = [list(key) for key in heads]
            parts = [(keys, subject, {"regions": values}) for keys, subject, values in self.heads]
            values = self._metric(results, {key: place for place, key in enumerate(heads)}, parts)[
                "regions"
            ]
            results.arrays["heads"] = {"r": finite_mean(values, axis=1)}

    def _metric(
        self, results: Results, places: dict[tuple, int], parts: list[tuple]
    ) -> dict[str, Array]:
        shape, held = (len(places), len(results.subjects)), parts[0][2]
        regions = max(arrays["regions"].shape[1] for _, _, arrays in parts)
        widths = {"regions": len(results.regions) if regions > 1 else 1, "variance_factor": 1}
        widths |= dict.fromkeys(_PER_FOLD, max(map(max, self.folds.values())) + 1)
        aligned: dict[str, Array] = {}
        if "blocks" in held:
            blocks = np.unique(np.concatenate([arrays["block_ids"] for _, _, arrays in parts]))
            widths["blocks"] = len(blocks)
            aligned["block_ids"] = blocks
            aligned["weights"] = np.zeros((shape[1], len(blocks)))
            aligned["block_folds"] = np.zeros(len(blocks), int)
        names = [name for name in widths if name in held]
        aligned |= {name: np.full((*shape, widths[name]), np.nan, np.float32) for name in names}
        region_places = {name: place for place, name in enumerate(results.regions)}
        for keys, subject, arrays in parts:
            kept = [row for row, key in enumerate(keys) if key in places]
            cells = np.array([places[keys[row]] for row in kept], int)[:, None]
            s = results.subjects.index(subject)
            own_regions = [0, *map(region_places.__getitem__, self.sizes[subject])]
            columns = {"regions": own_regions[: arrays["regions"].shape[1]], "variance_factor": [0]}
            columns |= dict.fromkeys(_PER_FOLD, self.folds[subject])
            if "blocks" in held:
                own = columns["blocks"] = np.searchsorted(blocks, arrays["block_ids"]).tolist()
                aligned["weights"][s, own] = arrays["weights"]
                aligned["block_folds"][own] = arrays["block_folds"]
            for name in names:
                aligned[name][cells, s, columns[name]] = arrays[name][kept]
        return aligned


def finite_mean(values: Array, axis: int) -> Array:
    """NaN, with no warning, where nothing is finite."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)
