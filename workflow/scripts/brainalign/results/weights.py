"""The file of `fit_weights`: each subject's weights, and all that is needed to apply them."""

from dataclasses import dataclass, field
from typing import Any

from brainalign import store
from brainalign.arrays import Array
from brainalign.features.timeline import Timing
from brainalign.study.experiments import Folding


@dataclass
class WeightInfo:
    """What the weights of all of a file's subjects belong to."""

    layer: int
    context: int
    folding: Folding
    # The SHA-256 of each of the user's files that the features came from.
    files: dict[str, str]
    # The settings of the job that made the features, unless they are the user's own. They are
    # checked only when they are used, so that the weights open after those files have moved.
    source: dict[str, Any] | None = None
    # Where a hub model was downloaded to.
    model_folder: str | None = None
    # Only a narrative has it.
    timing: Timing | None = None
    subjects: list[str] = field(default_factory=list)


@dataclass
class Weights:
    """One subject's fit. A design's columns run through all features at each delay in turn."""

    # Indices into the recording.
    targets: Array
    # columns × targets, for z-scored columns and responses
    weights: Array
    feature_mean: Array
    feature_scale: Array
    response_mean: Array
    response_scale: Array
    alpha: Array

    def predict(self, design: Array) -> Array:
        """Turn rows × columns into rows × targets."""
        scaled = ((design - self.feature_mean) / self.feature_scale).astype(self.weights.dtype)
        return scaled @ self.weights * self.response_scale + self.response_mean


class WeightFile(store.Stored):
    """An open file of weights. With `components`, it also has `word_mean` and `word_axes`."""

    @property
    def info(self) -> WeightInfo:
        """What the weights belong to."""
        return store.typed(WeightInfo, self.meta)

    def of(self, subject: str) -> Weights:
        """Read one subject's fit."""
        group = self.file[str(self.meta["subjects"].index(subject))]
        return Weights(**{name: values[()] for name, values in group.items()})
