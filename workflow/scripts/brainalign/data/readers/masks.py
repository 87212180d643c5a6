"""The values of a mask or an atlas, whether it is a volume or a surface."""

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.tables import read_table
from brainalign.data.space import regions_from_labels
from brainalign.errors import UserError
from brainalign.study.sources import SourceFile


def read_mask(values: Array, path: str) -> Array:
    """Say what lies inside. A mask of probabilities, or a resampled one, is cut at one half."""
    values = np.nan_to_num(values)
    inside = values[values > 0]
    if not len(inside):
        raise UserError(f"The mask {path} holds no voxel.")
    if inside.min() >= 1 or inside.min() == inside.max():
        return values > 0
    if 0.5 < inside.max() < 1.5:
        return values > 0.5
    raise UserError(
        f"The mask {path} holds values from {inside.min():.2g} to {inside.max():.2g}, so its edge "
        "is unclear. Threshold it to 0 and 1."
    )


def label_regions(
    labels: Array, path: str, tables: list[SourceFile], names: dict[int, str]
) -> dict[str, Array]:
    """Group targets by an atlas's labels. A table of names replaces the atlas's own `names`."""
    labels = np.nan_to_num(labels)
    if not np.allclose(labels, labels.round(), atol=1e-3):
        raise UserError(f"The atlas {path} holds fractions, but must hold whole labels.")
    for file in tables[:1]:
        table = read_table(file.path, ("name",))
        numbers = table.numbers(table.first_of(("index", "label", "id", "value")) or "index")
        names = dict(zip(numbers.astype(int).tolist(), table.texts("name"), strict=True))
    return regions_from_labels(labels, names)
