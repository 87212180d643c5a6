"""The layout of a file of features.

Each array is items × heads × dimensions, where a layer's states count as one head. `present` says
which items have features at all. A narrative's design has the same names for its arrays, which are
folds × slots × heads × dimensions there. An item is a sentence or a word, unless `volumes` says
that it is a volume.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.errors import UserError, listing
from brainalign.store import Quality, Stored, typed
from brainalign.study.claims import ModelClass
from brainalign.study.experiment_keys import Unit
from brainalign.study.step_settings import Layers

NO_CONTEXT = 0
# The measure of quality of features that are looked up.
UNKNOWN_SHARE = "unknown-word share"


@dataclass
class ModelInfo:
    """One row of models.tsv."""

    model_class: ModelClass
    depth: int = 0
    source: str | None = None
    architecture: str | None = None
    revision: str | None = None
    width: int | None = None
    heads: int | None = None
    parameters: int | None = None
    # The part of a larger model that is run, such as its encoder. All sizes are that part's.
    part: str | None = None
    perplexity: float | None = None

    def check_layers(self, wanted: list[int]) -> None:
        """Refuse layers that the model does not have."""
        if lacking := [layer for layer in wanted if layer > self.depth]:
            raise UserError(
                f"`layers`: {self.source} has no layer {listing(lacking)}. Its layers are 0 to "
                f"{self.depth}."
            )


@dataclass
class FeatureInfo:
    """What a file of features holds."""

    model: ModelInfo
    contexts: list[int] = field(default_factory=lambda: [NO_CONTEXT])
    units: list[Unit] = field(default_factory=lambda: ["layer"])
    quality: Quality = field(default_factory=dict)


@dataclass
class ItemVolumes:
    """The story and the volume of each item, for features that do not belong to words."""

    story: Array
    volume: Array
    # Whether the user gave one row for each volume, so that a run must have exactly these.
    exact: bool

    def save(self, file: h5py.File) -> None:
        """Add them to a file of features."""
        for name, values in vars(self).items():
            file[f"volumes/{name}"] = values


class ArrayName(NamedTuple):
    """Names one array of the file."""

    unit: Unit
    context: int
    layer: int

    def __str__(self) -> str:
        return f"{self.unit}/{self.context}/{self.layer}"


def write_single_array(file: h5py.File, items: list[list[Array]]) -> int:
    """Store the mean of each item's vectors, and return their width.

    An item without any is not `present`, and gets the mean of the others.
    """
    present = np.array([bool(vectors) for vectors in items])
    means = np.array([sum(vectors[1:], vectors[0]) / len(vectors) for vectors in items if vectors])
    values = np.empty((len(items), 1, means.shape[1]), np.float32)
    values[present, 0], values[~present, 0] = means, means.mean(axis=0)
    file["present"], file[str(ArrayName("layer", NO_CONTEXT, 0))] = present, values
    return means.shape[1]


class FeatureFile(Stored):
    """An open file of features, or of a narrative's design."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.info = typed(FeatureInfo, self.meta)
        self.volumes = None
        if "volumes" in self.file:
            story, volume = self["volumes/story"], self["volumes/volume"]
            self.volumes = ItemVolumes(story, volume, bool(self["volumes/exact"]))

    def array_names(self, layers: Layers) -> list[ArrayName]:
        """List the arrays of some layers, by unit and context. Heads begin at layer 1."""
        model, wanted = self.info.model, layers.wanted
        if layers.assumed_depth not in (None, model.depth):
            raise UserError(
                f"{model.source} has {model.depth} layers, but its `depth` is given as "
                f"{layers.assumed_depth}."
            )
        if wanted is None or (model.model_class == "features" and model.depth == 0):
            wanted = list(range(model.depth + 1))  # A single array has no layers to choose from.
        model.check_layers(wanted)
        return [
            ArrayName(unit, context, layer)
            for unit in self.info.units
            for context in self.info.contexts
            for layer in wanted
            if layer or unit == "layer"
        ]
