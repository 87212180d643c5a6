"""One experiment's results as aligned arrays: what statistics, figures and the report read."""

from dataclasses import dataclass, field
from functools import cached_property

import h5py
import numpy as np
import pandas as pd

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.store import Stored

CELL_COLUMNS = ["model", "position", "punctuation", "seed", "unit", "layer", "context"]
HEAD_COLUMNS = [*CELL_COLUMNS, "head"]
# These get a place on the leaderboard, a figure by layer and brain maps.
LEADING_METRICS = ("r", "r_partial", "accuracy")


def choice_column(metric: str, axis: str) -> str:
    """The leaderboard's column for a metric's own layer, context or tie."""
    return axis if metric == "r" else f"{metric}_{axis}"


@dataclass
class Results:
    """A cell of the unit head or attention is the mean over its layer's heads.

    Per metric, `arrays` holds `regions` (cells × subjects × regions, the first being all targets)
    and, where it can be resampled, `blocks` (cells × subjects × blocks), `weights` (subjects ×
    blocks), `block_folds` and `variance_factor` (cells × subjects × 1). What a fold's training
    rows alone give is cells × subjects × folds: `inner` for a score, and `training` for geometry.
    NaN marks what was not computed.
    """

    settings: Settings
    subjects: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)
    cell_rows: list[list] = field(default_factory=list)
    head_rows: list[list] = field(default_factory=list)
    models: dict[str, Settings] = field(default_factory=dict)
    # subject → region → targets scored
    region_sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    ceilings: list[Settings] = field(default_factory=list)
    # Under "heads", `r` is heads × regions, as the mean over subjects.
    arrays: dict[str, dict[str, Array]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.settings["name"]

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self._frame(self.cell_rows, CELL_COLUMNS)

    @cached_property
    def heads(self) -> pd.DataFrame:
        return self._frame(self.head_rows, HEAD_COLUMNS).assign(
            value=self.arrays["heads"]["r"][:, 0]
        )

    def _frame(self, rows: list[list], columns: list[str]) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=columns)
        for key in ("class", "architecture", "depth"):
            frame[key] = [self.models[model].get(key) for model in frame["model"]]
        return frame

    def has(self, metric: str) -> bool:
        return metric in self.arrays

    def tidy(self, metric: str, by_region: bool = False) -> pd.DataFrame:
        """One row per cell and subject, or per cell, subject and region."""
        values = self.arrays[metric]["regions"][:, :, slice(None) if by_region else slice(1)]
        cell, subject, region = np.nonzero(np.isfinite(values))
        return self.cells.iloc[cell].assign(
            subject=np.array(self.subjects, object)[subject],
            region=np.array(self.regions, object)[region],
            value=values[cell, subject, region],
        )

    def save(self, file: h5py.File, index: int) -> Settings:
        for metric, arrays in self.arrays.items():
            for name, array in arrays.items():
                file[f"{index}/{metric}/{name}"] = array
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "arrays"}


def load_gathered(path: str) -> tuple[list[Results], Settings]:
    """Each experiment, and the study's `datasets`, `quality`, `missing` and `checksums`."""
    with Stored(path) as stored:
        experiments = [Results(**fields) for fields in stored.meta.pop("experiments")]
        for index, results in enumerate(experiments):
            for metric, group in stored.file.get(str(index), {}).items():
                results.arrays[metric] = {name: array[()] for name, array in group.items()}
    return experiments, stored.meta
