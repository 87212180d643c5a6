"""One fit to all of a subject's rows outside `test_runs`, whose weights are kept."""

from collections.abc import Iterator

import h5py
import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.data.columns import STRIP, derived, taken
from brainalign.data.recording import Recording
from brainalign.encoding.fitting import BLOCK_VALUES, block_width, solver_for
from brainalign.encoding.fold_rows import whole_split
from brainalign.encoding.folds import Folds, VolumeFolds
from brainalign.encoding.ridge import WeightedRidge, best_penalty
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Splits
from brainalign.encoding.target_chunks import TargetChunks
from brainalign.encoding.target_selection import select_targets
from brainalign.features.feature_file import ArrayName, FeatureFile
from brainalign.features.word_pca import principal_axes
from brainalign.products import product
from brainalign.results.scores import Cell
from brainalign.study.step_settings import WeightSettings


def final_features(
    features: FeatureFile, cell: Cell, folds: Folds, components: int | None
) -> tuple[Array, dict[str, Array]]:
    """Return the cell's features by sentence or by slot, and the arrays of any PCA of words."""
    values = features[str(ArrayName("layer", cell.context, cell.layer))][:, 0]
    if not isinstance(folds, VolumeFolds):
        return values, {}
    places, present = folds.item_places(features.volumes), features["present"]
    if components is None:
        return places.at_full_width(values, present).astype(np.float32), {}
    held_out = places.held_out[0] & (folds.scheme == "test_runs")
    mean, axes = next(principal_axes(values, present, [held_out], components))
    series = places.timeline.resample((values - mean) @ axes, present)
    return series.astype(np.float32), {"word_mean": mean, "word_axes": axes}


def write_weights(
    group: h5py.Group,
    design: Array,
    recording: Recording,
    splits: Splits,
    settings: WeightSettings,
    device: torch.device,
) -> None:
    """Fit the design, and store the arrays of `Weights` in the group."""
    split = whole_split(splits, settings.splitting, settings.seed)
    selected, scaler = (
        select_targets(recording, splits, settings.targets),
        Scaler(split, None, device),
    )
    chosen = selected.in_fold(split)
    group["targets"] = selected.targets[chosen]
    group["feature_mean"], group["feature_scale"] = _scaling(design[split.train])
    train, alphas = scaler.design(design[None])[0], settings.ridge.alphas
    solver = solver_for(scaler.count, train.shape[2], len(alphas), len(scaler.inner.folds), True)
    ridge = solver(train, None, train.new_tensor(alphas), scaler.inner)
    assert isinstance(ridge, WeightedRidge)
    del train
    chunks = TargetChunks(scaler, derived(selected.responses, chosen), splits.block[split.test])
    shape = design.shape[1], chunks.count
    weights = group.create_dataset(
        "weights", shape, "f4", chunks=tuple(np.minimum(shape, (256, STRIP)))
    )
    alpha = np.zeros(chunks.count)
    for columns, found, choice in _fitted(ridge, chunks, settings.ridge.penalty_per == "voxel"):
        weights[:, columns], alpha[columns] = (
            found.cpu().numpy(),
            np.array(alphas)[choice.cpu().numpy()],
        )
    scaling = [_scaling(taken(chunks.responses, columns)[split.train]) for columns in chunks.slices]
    mean, group["response_scale"] = np.hstack(scaling)
    group["response_mean"] = mean + recording.own_level(selected.targets[chosen])
    group["alpha"] = alpha


def _scaling(train: Array) -> Array:
    """Each column's mean and standard deviation. A constant one, which has no weight, gets 1."""
    spread = train.std(axis=0, dtype=float)
    return np.stack([train.mean(axis=0, dtype=float), np.where(spread > 0, spread, 1)])


def _fitted(
    ridge: WeightedRidge, chunks: TargetChunks, per_target: bool
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield blocks of targets, with their weights and their places in the grid of penalties."""
    width = block_width(BLOCK_VALUES[chunks.scaler.device.type], chunks.scaler.count)
    if not per_target:
        pooled = torch.stack([ridge.pooled_sums(chunk.targets) for chunk in chunks]).sum(dim=0)
        shared = best_penalty(pooled)[0][:, None]
    for chunk in chunks:
        start = chunk.columns.start
        for y in chunk.targets.train.split(width, dim=1):
            if per_target:
                projected, sums = ridge.validate(y)
                choice = best_penalty(sums)[0]
            else:
                projected, choice = ridge.project(y), shared
            found = product(ridge.readout[0], ridge.weights(y, projected, choice)[0])
            yield slice(start, start := start + y.shape[1]), found, choice[0]
