"""What a model's config.json says, read without transformers."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from brainalign.errors import UserError

_DEPTH = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
_WIDTH = ("hidden_size", "n_embd", "dim", "d_model", "n_embed")
_HEADS = ("num_attention_heads", "num_heads", "n_head", "n_heads")
_INNER_WIDTH = ("intermediate_size", "ffn_dim", "d_ff", "ffn_hidden_size", "n_inner", "d_inner")
_EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_WINDOW = ("max_position_embeddings", "n_positions", "max_seq_len", "context_length")
_TEXT_PART = ("text_config", "llm_config", "language_config")
_SPEECH = ("num_mel_bins", "conv_dim", "input_feat_per_channel", "feature_projection_input_dim")
_IMAGES = ("image_size", "patch_size", "num_channels")
# A nested configuration may leave out what its family's default covers. These err upwards.
_USUAL_VOCABULARY = 262_144


@dataclass(frozen=True)
class ModelConfig:
    """The keys of a configuration, or of one of its parts. It is empty where there is no file."""

    keys: dict[str, Any]

    @classmethod
    def in_folder(cls, folder: str | Path) -> Self:
        """Read a model's config.json."""
        if not os.path.isfile(path := Path(folder, "config.json")):
            return cls({})
        try:
            return cls(dict(json.loads(path.read_text("utf-8"))))
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} cannot be read: {error}") from None

    @property
    def text(self) -> "ModelConfig":
        """The part that reads text."""
        parts = (self.keys[key] for key in _TEXT_PART if isinstance(self.keys.get(key), dict))
        return ModelConfig(next(parts, self.keys))

    @property
    def depth(self) -> int | None:
        """The number of the text part's blocks."""
        return self.text._number(_DEPTH)

    @property
    def width(self) -> int | None:
        """The size of the text part's hidden states."""
        return self.text._number(_WIDTH)

    @property
    def window(self) -> int | None:
        """The most tokens that the model takes, if it has a limit."""
        return self.text._number(_WINDOW)

    @property
    def is_encoder(self) -> bool:
        """Whether it is plain that an encoder will be run. Only loading the model can say more."""
        names = self.keys.get("architectures") or []
        return bool(self.keys.get("is_encoder_decoder")) or any("Masked" in n for n in names)

    def check_reads_text(self, source: str) -> None:
        """Refuse a model of speech or of images alone."""
        if self.text.keys is not self.keys:
            return
        sees = self._number(_IMAGES) and "vocab_size" not in self.keys
        if (hears := any(key in self.keys for key in _SPEECH)) or sees:
            raise UserError(
                f"{source} is a model of {'speech' if hears else 'images'}, and only text models "
                "are run here, so compute its features yourself and list them as `features`."
            )

    def parameters(self) -> int:
        """Estimate the weights of all parts, rather too many than too few."""
        parts = [ModelConfig(keys) for keys in self.keys.values() if isinstance(keys, dict)]
        embeddings = (self.text._number(("vocab_size",)) or _USUAL_VOCABULARY) * (self.width or 0)
        tables = 1 if self.text.keys.get("tie_word_embeddings", True) else 2
        per_layer = ("vocab_size_per_layer_input",), ("hidden_size_per_layer_input",), _DEPTH
        rows, columns, layers = (self.text._number(keys) or 0 for keys in per_layer)
        blocks = sum(part._block_parameters() for part in [self, *parts])
        return tables * embeddings + rows * columns * layers + blocks

    def _block_parameters(self) -> int:
        depth, width = self._number(_DEPTH) or 0, self._number(_WIDTH) or 0
        heads = self._number(_HEADS) or 1
        head_width = self._number(("head_dim", "d_kv")) or width // heads
        attention = (
            2 * width * head_width * (heads + (self._number(("num_key_value_heads",)) or heads))
        )
        inner = self._number(_INNER_WIDTH) or 3 * width
        experts = (self._number(_EXPERTS) or 0) * (
            self._number(("moe_intermediate_size",)) or inner
        )
        block = attention + 3 * width * (inner + experts)
        return depth * (2 * block + attention if self.keys.get("is_encoder_decoder") else block)

    def _number(self, keys: tuple[str, ...]) -> int | None:
        found = (self.keys.get(key) for key in keys)
        # Some families give a value for each layer.
        values = (max(v, default=0) if isinstance(v, list) else v for v in found)
        return next((value for value in values if isinstance(value, int) and value > 0), None)
