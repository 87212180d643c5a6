"""Features that the user has computed."""

import h5py
import numpy as np

from brainalign.data.readers.matrices import read_matrix
from brainalign.errors import UserError
from brainalign.features.feature_file import NO_CONTEXT, ArrayName, FeatureInfo, ModelInfo


def import_array(path: str, items: int, file: h5py.File) -> FeatureInfo:
    """Check an array of features for so many stimuli, and copy it into a file of features."""
    matrix = read_matrix(path)
    layers = matrix.values if matrix.values.ndim == 3 else matrix.values[None]
    if layers.ndim != 3 or layers.shape[1] != items or matrix.ids:
        raise UserError(
            f"{path} has the shape {matrix.values.shape}, but must be {items} × dimensions or "
            f"layers × {items} × dimensions: one row per stimulus, in order, with no ids."
        )
    file["present"] = np.ones(items, bool)
    for layer, values in enumerate(layers):
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values).all(axis=1)) + 1
            raise UserError(f"{path}: row {row} of layer {layer} holds NaN or infinity.")
        # A large offset would cost float32 the digits that matter.
        centred = values - values.mean(axis=0, dtype=float) if values.dtype == float else values
        file[str(ArrayName("layer", NO_CONTEXT, layer))] = centred.astype(np.float32)[:, None]
    return FeatureInfo(ModelInfo("features", len(layers) - 1, path, width=layers.shape[2]))
