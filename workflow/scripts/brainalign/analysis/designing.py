"""A narrative's word features as series over volumes. No subject enters here."""

from collections.abc import Iterator

import numpy as np

from brainalign.aliases import Settings
from brainalign.analysis.assignment import VolumeFolds
from brainalign.arrays import Array
from brainalign.data.dataset import Stimuli
from brainalign.features.feature_file import feature_key, stored_arrays
from brainalign.features.word_pca import centred_by_segment, components_by_fold
from brainalign.progress import progress
from brainalign.store import Stored


def unreduced_series(features: Array, present: Array, folds: VolumeFolds) -> Array:
    centred = centred_by_segment(features, present, folds.segment[folds.word_places()])
    return folds.timeline.resample(centred, present)


def design_series(
    features: Stored, stimuli: Stimuli, settings: Settings
) -> Iterator[tuple[str, Array]]:
    """Each array's key, and folds × slots × heads × components. Without PCA all folds share one."""
    folds, present = VolumeFolds(stimuli, settings), features["present"]
    held_out = [folds.words_feeding(fold) for fold in range(folds.count)]

    def series(words: Array) -> Array:
        if settings["components"] == "none":
            return unreduced_series(words, present, folds)[None]
        reduced = components_by_fold(words, present, held_out, settings["components"])
        return np.stack([folds.timeline.resample(scores, present) for scores in reduced])

    layers = None if settings["layers"] == "all" else settings["layers"]
    arrays = stored_arrays(features.meta, layers, features.meta["model"]["source"])
    with progress(len(arrays), "arrays") as bar:
        for key in (feature_key(*array) for array in arrays):
            heads = features[key].swapaxes(0, 1)
            yield key, np.stack([series(words) for words in heads], axis=2).astype(np.float32)
            bar.update()
