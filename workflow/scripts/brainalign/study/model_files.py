"""What a model's files tell without loading it."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainalign.errors import UserError
from brainalign.study.file_patterns import matching
from brainalign.study.models import FeatureArray, Model, TextModel, WordVectors
from brainalign.study.readers import ARCHIVES

_DEPTH_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
_WIDTH_KEYS = ("hidden_size", "n_embd", "dim", "d_model", "n_embed")
_USUAL_VECTOR_WIDTH = 300
# Documents, and what training leaves beside a checkpoint. Any other file may be a tokenizer's.
_NEVER_LOADED = re.compile(
    r"(\.|readme|licen[sc]e|notice|notes|changelog|optimizer|scheduler|rng_state|train(er|ing)_).*"
    r"|.*\.(md|rst|pdf|docx?|html|png|jpe?g|svg|log|ipynb)",
    re.IGNORECASE,
)


@dataclass
class ModelSize:
    """The number of layers after the embedding, and their width. Either may be unknown."""

    depth: int | None
    width: int | None


def local_model_files(folder: str) -> list[str]:
    """List the files in a model's folder that its features can depend on."""
    paths = (path for path in Path(folder).iterdir() if path.is_file())
    return sorted(str(path) for path in paths if not _NEVER_LOADED.fullmatch(path.name))


def model_size(model: Model, download_record: str | None) -> ModelSize:
    """Take the size from the model's entry, or else from the files that are here."""
    if isinstance(model, FeatureArray):
        return _array_size(next((file.path for file in matching(model.features, "")), ""))
    if not isinstance(model, TextModel):
        return ModelSize(0, _USUAL_VECTOR_WIDTH if isinstance(model, WordVectors) else 1)
    folder = model.source
    if download_record and os.path.exists(download_record):
        folder = json.loads(Path(download_record).read_text("utf-8"))["folder"]
    found = _config_size(os.path.join(folder, "config.json"))
    return ModelSize(model.depth or found.depth, model.width or found.width)


def hub_depth(name: str, model: Model) -> int:
    """Fetch the configuration of a model that has not been downloaded, and return its depth."""
    from huggingface_hub import hf_hub_download

    assert isinstance(model, TextModel)
    advice = f"Splitting by layer needs the depth of {name}. Add `depth: N` to its entry."
    try:
        path = hf_hub_download(model.source, "config.json", revision=model.revision)
    except Exception as error:  # The hub client raises many unrelated types.
        raise UserError(f"{advice} Its config.json could not be fetched: {error}") from None
    if (depth := _config_size(path).depth) is None:
        raise UserError(advice)
    return depth


def _config_size(path: str) -> ModelSize:
    if not os.path.isfile(path):
        return ModelSize(None, None)
    try:
        config = json.loads(Path(path).read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    depth, width = (
        next((config[key] for key in keys if key in config), None)
        for keys in (_DEPTH_KEYS, _WIDTH_KEYS)
    )
    return ModelSize(depth, width)


def _array_size(path: str) -> ModelSize:
    if path.lower().endswith(ARCHIVES):  # Which of its arrays counts is for the import to say.
        return ModelSize(None, None)
    try:
        shape = np.load(path, mmap_mode="r").shape
    except (OSError, ValueError, EOFError, AttributeError):
        return ModelSize(0, None)  # The import job says what is wrong with the file.
    return ModelSize(shape[0] - 1 if len(shape) == 3 else 0, shape[-1] if len(shape) > 1 else 1)
