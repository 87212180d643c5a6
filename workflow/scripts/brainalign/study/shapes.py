"""How large a model is, learnt without loading it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from brainalign.aliases import Settings
from brainalign.errors import UserError

_DEPTH_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
_WIDTH_KEYS = ("hidden_size", "n_embd", "dim", "d_model", "n_embed")


@dataclass
class Shape:
    depth: int | None
    width: int | None


def model_shape(model: Settings, record: str | None) -> Shape:
    """From the model's entry, else from files that are here. `record` is its download's."""
    if "features" in model:
        return _array_shape(model["features"])
    folder = model["source"]
    if record and os.path.exists(record):
        folder = json.loads(Path(record).read_text("utf-8"))["folder"]
    found = _config_shape(os.path.join(folder, "config.json"))
    return Shape(model.get("depth", found.depth), model.get("width", found.width))


def hub_depth(name: str, model: Settings) -> int:
    from huggingface_hub import hf_hub_download

    advice = f"models.{name}: splitting by layer needs its depth. Add `depth: N` to its entry."
    try:
        path = hf_hub_download(model["source"], "config.json", revision=model.get("revision"))
    except Exception as error:  # The hub client raises many unrelated types.
        raise UserError(f"{advice} Its config.json could not be fetched: {error}") from None
    if (depth := _config_shape(path).depth) is None:
        raise UserError(advice)
    return depth


def _config_shape(path: str) -> Shape:
    if not os.path.isfile(path):
        return Shape(None, None)
    try:
        config = json.loads(Path(path).read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    depth, width = (
        next((config[key] for key in keys if key in config), None)
        for keys in (_DEPTH_KEYS, _WIDTH_KEYS)
    )
    return Shape(depth, width)


def _array_shape(path: str) -> Shape:
    import numpy as np

    try:
        shape = np.load(path, mmap_mode="r").shape
    except (OSError, ValueError, EOFError, AttributeError):
        return Shape(0, None)  # The import job says what is wrong with the file.
    return Shape(shape[0] - 1 if len(shape) == 3 else 0, shape[-1] if len(shape) > 1 else 1)
