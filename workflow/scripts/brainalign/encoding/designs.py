"""The designs of a score job, from stored features or for the baselines."""

from dataclasses import dataclass
from itertools import groupby

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.encoding.protocol import Designs
from brainalign.encoding.splits import Split, Splits
from brainalign.errors import about
from brainalign.features.feature_file import NO_CONTEXT, FeatureFile
from brainalign.results.scores import Cell
from brainalign.study.experiment_keys import Unit
from brainalign.study.models import BASELINE_MODELS
from brainalign.study.step_settings import Layers


@dataclass
class UnitDesigns:
    """The cells of one unit, and their designs in the same order, in groups of equal width."""

    cells: list[Cell]
    designs: list[Designs]


def baseline_designs(splits: Splits, by_fold: list[Split], confounds: Array) -> UnitDesigns:
    """Return the confounds alone, as many as each fold affords, and autocorrelation alone."""
    bumps, width = splits.autocorrelation_design(), confounds.shape[1]
    taken = {split.fold: np.arange(width) < (split.confound_count or width) for split in by_fold}
    designs = [
        Designs(1, width, lambda fold, _: (confounds * taken[fold])[None]),
        Designs(1, bumps.shape[1], lambda *_: bumps[None]),
    ]
    return UnitDesigns([Cell(name, 0, 0, NO_CONTEXT) for name in BASELINE_MODELS], designs)


def stored_designs(
    features: FeatureFile, model: str, layers: Layers, splits: Splits
) -> dict[Unit, UnitDesigns]:
    """Return a design for each layer, context and head. Each is read only when it is fitted."""
    units = {}
    with about(model):
        splits = splits.for_features(features.volumes)
    for unit, names in groupby(features.array_names(layers), key=lambda name: name.unit):
        cells, heads = [], []
        for name in names:
            array = features.file[str(name)]
            for head in range(array.shape[-2]):
                cells.append(Cell(model, name.layer, head + (unit != "layer"), name.context))
                heads.append((array, head))
        by_width = groupby(heads, key=lambda pair: pair[0].shape[-1])
        units[unit] = UnitDesigns(cells, [_designs(list(group), splits) for _, group in by_width])
    return units


def _designs(heads: list[tuple[h5py.Dataset, int]], splits: Splits) -> Designs:
    def load(fold: int, cells: slice) -> Array:
        designs = []
        for _, group in groupby(heads[cells], key=lambda pair: id(pair[0])):
            (array, first), *rest = group
            # A narrative's design has a leading axis: one entry per fold, or one for all.
            leading = (min(fold, len(array) - 1),) if array.ndim == 4 else ()
            values = array[(*leading, slice(None), slice(first, first + len(rest) + 1))]
            designs += [splits.design(values[:, head]) for head in range(values.shape[1])]
        return np.stack(designs)

    return Designs(len(heads), heads[0][0].shape[-1] * splits.delay_count, load)
