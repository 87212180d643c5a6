"""The file that a job of scores, controls, geometry or ceilings stores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from brainalign import store
from brainalign.arrays import Array
from brainalign.features.feature_file import NO_CONTEXT, FeatureInfo
from brainalign.store import Output, Quality
from brainalign.study.experiment_keys import Unit
from brainalign.study.step_settings import Condition

# With more regions than this, each gets its scores but no intervals or tests.
MOST_TESTED_REGIONS = 500
_LARGE = ("map", "model_rdms", "brain_rdm")


class Cell(NamedTuple):
    """One set of features that is scored, within a condition.

    Heads count from 1. A head or a context of 0 means that none applies.
    """

    model: str
    layer: int
    head: int
    context: int


_CEILING = Cell("ceiling", 0, 0, NO_CONTEXT)


def _absent() -> Array:
    return np.zeros(0)


@dataclass
class MetricScores:
    """One subject's scores on one metric. An array that the metric does not have is empty."""

    # cells × regions. The first region is all targets, and may be the only one.
    regions: Array
    # cells × blocks, over all targets. `blocks @ weights` is the first column of `regions`.
    blocks: Array = field(default_factory=_absent)
    # cells × the other regions × blocks, where those regions are tested.
    region_blocks: Array = field(default_factory=_absent)
    # For each block: its number, its fold and its weight.
    block_ids: Array = field(default_factory=_absent)
    block_folds: Array = field(default_factory=_absent)
    weights: Array = field(default_factory=_absent)
    # cells × 1: the true variance over new stimuli, divided by what resampling the blocks shows.
    variance_factor: Array = field(default_factory=_absent)
    # cells × folds: the score on each fold's inner folds, and the geometry of its training rows.
    inner: Array = field(default_factory=_absent)
    training: Array = field(default_factory=_absent)
    # cells × 2: how often the smallest and the largest penalty were chosen.
    edges: Array = field(default_factory=_absent)
    # 1 × regions: the lowest ceiling that the repeats allow, as a share of the estimate.
    resolved: Array = field(default_factory=_absent)
    # cells × targets.
    map: Array = field(default_factory=_absent)
    # cells × rows × rows, and rows × rows.
    model_rdms: Array = field(default_factory=_absent)
    brain_rdm: Array = field(default_factory=_absent)

    def arrays(self) -> dict[str, Array]:
        """Return the arrays that are not empty, by name."""
        return {name: array for name, array in vars(self).items() if array.size}


@dataclass
class UnitScores:
    """The cells of one unit, and their scores by the name of the metric."""

    cells: list[Cell]
    metrics: dict[str, MetricScores]


@dataclass
class SubjectScores:
    """All that one job found for one subject."""

    subject: str
    # Indices into the imported recording.
    targets: Array
    # The size of each region, in the order of the later columns of `MetricScores.regions`.
    regions: dict[str, int]
    folds: list[int]
    units: dict[Unit, UnitScores] = field(default_factory=dict)
    quality: Quality = field(default_factory=dict)
    # Only for the controls: by each fold's number, the arrays of each target's fit.
    fits: dict[int, dict[str, Array]] = field(default_factory=dict)


def ceiling_scores(
    subject: str, targets: Array, regions: dict[str, Array], folds: list[int], r: MetricScores
) -> SubjectScores:
    """Give a subject's ceiling the form of the scores of one cell."""
    scores = SubjectScores(
        subject, targets, {name: len(part) for name, part in regions.items()}, folds
    )
    scores.units["layer"] = UnitScores([_CEILING], {"r": r})
    return scores


def write_scores(
    output: Output,
    subjects: Iterable[SubjectScores],
    condition: Condition | None = None,
    features: FeatureInfo | None = None,
    controls: dict[str, FeatureInfo] | None = None,
) -> None:
    """Store the subjects' scores as they come.

    A ceiling has no condition, and the baselines have no features. Only the controls' own fit
    describes its `controls`.
    """
    with store.creating(output) as file:
        entries = []
        for index, scores in enumerate(subjects):
            file[f"{index}/targets"], contents = scores.targets, []
            for unit, unit_scores in scores.units.items():
                for metric, found in unit_scores.metrics.items():
                    contents.append([unit, metric, list(found.arrays())])
                    for name, array in found.arrays().items():
                        file[f"{index}/{unit}/{metric}/{name}"] = array
            for fold, arrays in scores.fits.items():
                for name, array in arrays.items():
                    file[f"{index}/fits/{fold}/{name}"] = array
            entry = {
                key: getattr(scores, key) for key in ("subject", "regions", "folds", "quality")
            }
            cells = {unit: unit_scores.cells for unit, unit_scores in scores.units.items()}
            entries.append(entry | {"cells": cells, "contents": contents})
        file["meta"] = store.as_json(
            {
                "condition": condition,
                "features": features,
                "controls": controls,
                "subjects": entries,
            }
        )


class ScoreFile(store.Stored):
    """An open file of scores."""

    @property
    def condition(self) -> Condition:
        """The condition that was scored."""
        return Condition(**self.meta["condition"])

    @property
    def features(self) -> FeatureInfo | None:
        """What was scored, or None for the baselines."""
        return store.typed(FeatureInfo, self.meta["features"]) if self.meta["features"] else None

    @property
    def controls(self) -> dict[str, FeatureInfo]:
        """The features of each control, if this is their own fit."""
        return store.typed(dict[str, FeatureInfo], self.meta.get("controls") or {})

    def fold_fit(self, subject: str, fold: int) -> dict[str, Array]:
        """Read one subject's `fits` of one fold."""
        index = [entry["subject"] for entry in self.meta["subjects"]].index(subject)
        return {name: array[()] for name, array in self.file[f"{index}/fits/{fold}"].items()}

    def inner_scores(self, metric: str) -> Iterator[tuple[str, list[int], list[Cell], Array]]:
        """Yield each subject with its folds, its layers' cells, and their inner scores."""
        for index, entry in enumerate(self.meta["subjects"]):
            cells = [Cell(*cell) for cell in entry["cells"]["layer"]]
            yield entry["subject"], entry["folds"], cells, self[f"{index}/layer/{metric}/inner"]

    def subjects(self, maps: bool = False) -> Iterator[SubjectScores]:
        """Read each subject's scores. Values per target and RDMs are read only with `maps`."""
        for index, entry in enumerate(self.meta["subjects"]):
            units = {
                unit: UnitScores([Cell(*cell) for cell in cells], {})
                for unit, cells in entry["cells"].items()
            }
            for unit, metric, names in entry["contents"]:
                # Format 1 has further arrays, which no later format uses.
                known = (name for name in names if name in MetricScores.__dataclass_fields__)
                wanted = (name for name in known if maps or name not in _LARGE)
                arrays = {name: self[f"{index}/{unit}/{metric}/{name}"] for name in wanted}
                units[unit].metrics[metric] = MetricScores(**arrays)
            targets = self[f"{index}/targets"]
            yield SubjectScores(
                entry["subject"], targets, entry["regions"], entry["folds"], units, entry["quality"]
            )

    def ceiling_maps(self) -> dict[str, tuple[Array, Array]]:
        """Return each subject's targets and their ceilings. Only repeats give those."""
        found = self.target_values(_CEILING)
        return {subject: (targets, maps["r"]) for subject, targets, maps in found if maps}

    def target_values(self, cell: Cell) -> Iterator[tuple[str, Array, dict[str, Array]]]:
        """Yield each subject who has the cell, the scored targets, and each metric's values."""
        for index, entry in enumerate(self.meta["subjects"]):
            if list(cell) in (cells := entry["cells"]["layer"]):
                row, metrics = cells.index(list(cell)), self.file[f"{index}/layer"]
                values = {
                    name: group["map"][row] for name, group in metrics.items() if "map" in group
                }
                yield entry["subject"], self[f"{index}/targets"], values
