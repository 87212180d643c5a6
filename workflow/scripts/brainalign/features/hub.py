"""Fetch a model from the Hugging Face hub into its cache."""

from pathlib import Path

from huggingface_hub import snapshot_download

from brainalign.errors import UserError
from brainalign.study.model_config import ModelConfig
from brainalign.study.model_files import WEIGHT_FILES

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.tiktoken"]


def fetch_model(
    source: str, revision: str | None = None, trust_remote_code: bool = False, weights: bool = True
) -> Path:
    """Fetch a model's files, and return their folder. Its name is the revision."""

    def fetch(patterns: list[str], revision: str | None) -> Path:
        try:
            return Path(
                snapshot_download(
                    source, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"]
                )
            )
        except Exception as error:  # The hub client raises many unrelated types.
            raise UserError(
                f"The model {source} is no local folder, and could not be fetched from the hub. "
                "Check its name, the network, and `hf auth login` if it is gated.\n  "
                f"{str(error).strip().splitlines()[0]}"
            ) from error

    folder = fetch(_SMALL_FILES + ["*.py"] * trust_remote_code, revision)
    if not (folder / "config.json").exists():
        raise UserError(f"The model {source} has no config.json, so transformers cannot load it.")
    ModelConfig.in_folder(folder).check_reads_text(source)
    if weights and not any(
        any(fetch([pattern], folder.name).glob(pattern)) for pattern in WEIGHT_FILES
    ):
        raise UserError(f"The model {source} has no weights named {' or '.join(WEIGHT_FILES)}.")
    return folder
