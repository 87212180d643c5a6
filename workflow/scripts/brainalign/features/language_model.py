"""Load any Hugging Face encoder or decoder, and find out by trial how it behaves."""

import inspect
import os
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from brainalign.errors import UserError, listing
from brainalign.study.step_settings import ExtractSettings

PROBE_LENGTH = 8
NO_SURPRISAL = "Surprisal needs a decoder, which predicts each token from the earlier ones alone."


@dataclass
class LanguageModel:
    """A loaded model with its tokenizer, and what trial runs showed about it."""

    module: Any
    tokenizer: Any
    causal: bool = False
    depth: int = 0
    # The number that the model gives its first position, or None if it takes no numbers.
    first_position: int | None = None

    def run(self, ids: Tensor, visible: Tensor | None = None, attention: bool = False) -> Any:
        """Positions count every token, masked or not, whatever the family would do by itself."""
        options = {"attention_mask": (torch.ones_like(ids) if visible is None else visible).long()}
        if self.first_position is not None:
            places = torch.arange(ids.shape[1], device=ids.device) + self.first_position
            options["position_ids"] = places.expand_as(ids)
        with torch.inference_mode():
            return self.module(
                input_ids=ids, output_hidden_states=True, output_attentions=attention, **options
            )

    def states(self, ids: Tensor, visible: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states of every layer, from the embedding on."""
        return list(self.run(ids, visible).hidden_states)

    def probe(self) -> Tensor:
        """One row of distinct, ordinary tokens."""
        special = set(self.tokenizer.all_special_ids)
        ordinary = [
            token for token in range(min(len(self.tokenizer), 20_000)) if token not in special
        ]
        chosen = ordinary[:: max(len(ordinary) // PROBE_LENGTH, 1)][:PROBE_LENGTH]
        return torch.tensor([chosen], device=self.module.device)

    def longest_input(self) -> float:
        """Return the most tokens that one input sequence may have."""
        limit = getattr(self.module.config, "max_position_embeddings", None)
        return limit - (self.first_position or 0) if limit else float("inf")


def difference(first: Tensor, second: Tensor) -> float:
    """The largest difference, as a share of the largest value."""
    return float((first - second).abs().max() / first.abs().max().clamp_min(1e-30))


def load_model(folder: str, settings: ExtractSettings) -> LanguageModel:
    """Load the model in a folder, or its architecture with random weights."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not os.path.isdir(folder):
        raise UserError(
            f"Its files are no longer at {folder}. On a machine with a network, "
            "run `snakemake download -c1 --forcerun download_model`."
        )
    try:
        model = _load(folder, settings)
    except UserError:
        raise
    except Exception as error:  # Bad files surface as anything from KeyError to UnpicklingError.
        advice = " To allow the model's own code, give its entry `trust_remote_code: true`."
        raise UserError(
            f"It cannot be loaded from {folder}: {error}{advice * ('custom code' in str(error))}"
        ) from error
    model.module.eval().requires_grad_(False)
    model.module.config.use_cache = False
    _inspect(model)
    return model


def _load(folder: str, settings: ExtractSettings) -> LanguageModel:
    trust = {"trust_remote_code": settings.checkpoint.trust_remote_code}
    # Only the eager implementation returns attention weights.
    options = {
        "dtype": torch.float32,
        "attn_implementation": "eager" if "attention" in settings.extraction.units else None,
    }
    config = transformers.AutoConfig.from_pretrained(folder, **trust)
    loader = transformers.AutoModel
    if settings.measure == "surprisal":
        loader = transformers.AutoModelForCausalLM
        is_known = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if config.is_encoder_decoder or not (is_known or hasattr(config, "auto_map")):
            raise UserError(NO_SURPRISAL)
    if settings.checkpoint.untrained:
        torch.manual_seed(settings.weight_seed)
        module = loader.from_config(config, **options, **trust)
    else:
        module, report = loader.from_pretrained(
            folder, weights_only=True, output_loading_info=True, **options, **trust
        )
        unused = (
            "pooler",
            "contact_head",
            "inv_freq",
            *(["decoder."] if config.is_encoder_decoder else []),
        )
        missing = [key for key in report["missing_keys"] if not any(part in key for part in unused)]
        if missing and settings.measure == "surprisal" and not getattr(config, "is_decoder", True):
            raise UserError(NO_SURPRISAL)
        if missing:
            raise UserError(
                f"Its checkpoint lacks {listing(sorted(missing), 4)}, which would be left random."
            )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **trust)
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise UserError(f"{folder} holds no tokenizer. Save it there with `save_pretrained`.")
    return LanguageModel(module.get_encoder() if config.is_encoder_decoder else module, tokenizer)


def _inspect(model: LanguageModel) -> None:
    ids = model.probe()
    states = model.states(ids)
    model.depth = len(states) - 1
    changed = torch.cat([ids[:, :-1], ids[:, :1]], dim=1)
    model.causal = difference(states[-1][:, :-1], model.states(changed)[-1][:, :-1]) < 1e-6
    if "position_ids" in inspect.signature(model.module.forward).parameters:
        errors = {}
        for first in (0, (getattr(model.module.config, "pad_token_id", None) or 0) + 1):
            if first <= 8:  # RoBERTa and its kin count from just past their PAD id.
                model.first_position = first
                errors[first] = difference(states[-1], model.states(ids)[-1])
        model.first_position = min(errors, key=errors.__getitem__)
        if errors[model.first_position] > 1e-4:
            raise UserError("It numbers its positions in a way that is not known here.")
