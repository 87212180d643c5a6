"""The designs of a score job, from stored features or for the baselines."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.encoding.protocol import Designs, Protocol
from brainalign.encoding.splits import Splits
from brainalign.errors import about
from brainalign.features.feature_file import NO_CONTEXT, ArrayName, FeatureFile
from brainalign.results.scores import Cell
from brainalign.study.controls import Control
from brainalign.study.experiment_keys import Unit
from brainalign.study.models import AUTOCORRELATION_BASELINE, CONFOUNDS_BASELINE
from brainalign.study.step_settings import Layers


@dataclass
class UnitDesigns:
    """The cells of one unit, and their designs in the same order, in groups of equal width."""

    cells: list[Cell]
    designs: list[Designs]


def baseline_designs(splits: Splits, protocol: Protocol) -> UnitDesigns:
    """Return the confounds alone, and autocorrelation alone."""
    by_fold = {split.fold: split for split in protocol.splits}

    @lru_cache(maxsize=1)
    def bumps(fold: int) -> Array:
        return splits.autocorrelation_design(by_fold[fold])[None]

    width = bumps(protocol.splits[0].fold).shape[2]
    designs = [_confound_designs(protocol), Designs(1, width, lambda fold, _: bumps(fold))]
    names = CONFOUNDS_BASELINE, AUTOCORRELATION_BASELINE
    return UnitDesigns([Cell(name, 0, 0, NO_CONTEXT) for name in names], designs)


def _confound_designs(protocol: Protocol) -> Designs:
    """As many of the confounds as each fold affords."""
    confounds, counts = protocol.confounds, {s.fold: s.confound_count for s in protocol.splits}
    assert confounds is not None
    return Designs(1, confounds.shape[1], lambda fold, _: confounds[None, :, : counts[fold]])


def control_designs(
    files: list[FeatureFile], controls: list[Control], splits: Splits, protocol: Protocol
) -> list[Designs]:
    """Return the bands of the controls: the confounds, and the one array that each names."""
    bands = [_confound_designs(protocol)]
    for features, control in zip(files, controls, strict=True):
        with about(f"`controls`: {control.model}"):
            control.check_layer(features.info.model.depth)
            context = control.context or features.info.contexts[0]
            bands.append(layer_design(features, control.layer or 0, context, splits))
    return bands


def layer_design(features: FeatureFile, layer: int, context: int, splits: Splits) -> Designs:
    """Return the design of one layer at one context."""
    array = features.file[str(ArrayName("layer", context, layer))]
    return _designs([(array, 0)], splits.for_features(features.volumes))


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
        return np.stack(designs) if designs[1:] else designs[0][None]

    return Designs(len(heads), heads[0][0].shape[-1] * splits.delay_count, load)
