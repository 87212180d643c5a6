"""The layout of a feature file.

Each array is items × heads × dimensions; a layer's states count as one head. `present` says which
items have features at all.
"""

from brainalign.aliases import Settings
from brainalign.errors import UserError, listing

NO_CONTEXT = 0


def feature_key(unit: str, context: int, layer: int) -> str:
    return f"{unit}/{context}/{layer}"


def stored_arrays(
    meta: Settings, layers: list[int] | None, name: str, stated_depth: int | None = None
) -> list[tuple[str, int, int]]:
    """Unit, context and layer of each wanted array. Heads begin at layer 1."""
    depth = meta["model"]["depth"]
    if stated_depth not in (None, depth):
        raise UserError(f"models.{name}.depth: it has {depth} layers, not {stated_depth}.")
    if meta["model"]["class"] == "features" and depth == 0:
        layers = None  # A single array has no layers to choose from.
    if lacking := [layer for layer in layers or [] if layer > depth]:
        raise UserError(
            f"layers: {name} has no layer {listing(lacking)}. Its layers are 0 to {depth}."
        )
    return [
        (unit, context, layer)
        for unit in meta["units"]
        for context in meta["contexts"]
        for layer in (range(depth + 1) if layers is None else layers)
        if layer or unit == "layer"
    ]
