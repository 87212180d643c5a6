"""Read and check a user's own feature array."""

import numpy as np

from brainalign import store
from brainalign.data.dataset import Stimuli
from brainalign.data.formats import checksums
from brainalign.data.readers.matrices import read_matrix
from brainalign.errors import UserError
from brainalign.features.feature_file import NO_CONTEXT, feature_key
from brainalign.job import Job


def run(job: Job) -> None:
    path, items = job.settings["path"], len(Stimuli.load(job.inputs["stimuli"]).text)
    matrix = read_matrix(path)
    layers = matrix.values if matrix.values.ndim == 3 else matrix.values[None]
    if layers.ndim != 3 or layers.shape[1] != items or matrix.ids:
        raise UserError(
            f"models.{job.settings['model']}: {path} has the shape {matrix.values.shape}, but "
            f"must be {items} × dimensions or layers × {items} × dimensions: one row per "
            "stimulus, in order, with no ids."
        )
    model = {
        "class": "features",
        "source": path,
        "depth": len(layers) - 1,
        "width": layers.shape[2],
    }
    meta = {
        "model": model,
        "contexts": [NO_CONTEXT],
        "units": ["layer"],
        "quality": {},
        "checksums": checksums([path]),
    }
    with store.creating(job.output, job.fingerprint, meta) as file:
        file["present"] = np.ones(items, bool)
        for layer, values in enumerate(layers):
            if not np.isfinite(values).all():
                row = np.argmin(np.isfinite(values).all(axis=1)) + 1
                raise UserError(f"{path}: row {row} of layer {layer} holds NaN or infinity.")
            # A large offset would cost float32 the digits that matter.
            centred = values - values.mean(axis=0, dtype=float) if values.dtype == float else values
            file[feature_key("layer", NO_CONTEXT, layer)] = centred.astype(np.float32)[:, None]
