"""What a model's files tell without loading it."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from brainalign.errors import UserError
from brainalign.study.file_patterns import matching
from brainalign.study.model_config import ModelConfig
from brainalign.study.models import FeatureArray, Model, TextModel, WordVectors
from brainalign.study.readers import ARCHIVES

# In order of preference. transformers reads .bin files with torch's weights-only loader.
WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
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
    # These two are known only of a text model whose files are here.
    parameters: int | None = None
    config: ModelConfig = field(default_factory=lambda: ModelConfig({}))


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
    config = ModelConfig.in_folder(folder)
    parameters = max(config.parameters(), _stored_parameters(folder, config)) or None
    return ModelSize(model.depth or config.depth, model.width or config.width, parameters, config)


def _stored_parameters(folder: str, config: ModelConfig) -> int:
    """The size of the checkpoint covers families whose configuration is not understood."""
    stored = max(sum(file.stat().st_size for file in Path(folder).glob(p)) for p in WEIGHT_FILES)
    precision = config.keys.get("dtype") or config.keys.get("torch_dtype")
    return stored // (2 if precision in ("float16", "bfloat16") else 4)


def hub_depth(name: str, model: Model) -> int:
    """Fetch the configuration of a model that has not been downloaded, and return its depth."""
    from huggingface_hub import hf_hub_download

    assert isinstance(model, TextModel)
    advice = f"Splitting by layer needs the depth of {name}. Add `depth: N` to its entry."
    try:
        path = hf_hub_download(model.source, "config.json", revision=model.revision)
    except Exception as error:  # The hub client raises many unrelated types.
        raise UserError(f"{advice} Its config.json could not be fetched: {error}") from None
    if (depth := ModelConfig.in_folder(Path(path).parent).depth) is None:
        raise UserError(advice)
    return depth


def _array_size(path: str) -> ModelSize:
    if path.lower().endswith(ARCHIVES):  # Which of its arrays counts is for the import to say.
        return ModelSize(None, None)
    try:
        shape = np.load(path, mmap_mode="r").shape
    except (OSError, ValueError, EOFError, AttributeError):
        return ModelSize(0, None)  # The import job says what is wrong with the file.
    return ModelSize(shape[0] - 1 if len(shape) == 3 else 0, shape[-1] if len(shape) > 1 else 1)
