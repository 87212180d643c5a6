"""Load any Hugging Face encoder or decoder, in the precision and on the devices asked for."""

import os
from contextlib import suppress
from typing import Any

import torch
import transformers

from brainalign.errors import UserError, listing
from brainalign.features.language_model import LanguageModel
from brainalign.features.model_trials import examine
from brainalign.features.placement import place
from brainalign.study.model_config import ModelConfig
from brainalign.study.step_settings import ExtractSettings

_NEVER_RUN = ("pooler", "contact_head", "inv_freq")


class _Incomplete(UserError):
    """The checkpoint lacks weights that the model would run."""


def load_model(folder: str, settings: ExtractSettings, device: torch.device) -> LanguageModel:
    """Load the model in a folder, or its architecture with random weights."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not os.path.isdir(folder):
        raise UserError(
            f"Its files are no longer at {folder}. On a machine with a network, "
            "run `snakemake download -c1 --forcerun download_model`."
        )
    ModelConfig.in_folder(folder).check_reads_text(settings.checkpoint.source)
    failure = f"It cannot be loaded from {folder}"
    try:
        model = _load(folder, settings, device)
        failure = f"Its family, {model.module.config.model_type}, cannot be run on text alone"
        examine(model)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Bad files surface as anything from KeyError to UnpicklingError.
        advice = " To allow the model's own code, give its entry `trust_remote_code: true`."
        raise UserError(f"{failure}: {error}{advice * ('custom code' in str(error))}") from error
    return model


def _load(folder: str, settings: ExtractSettings, device: torch.device) -> LanguageModel:
    trust = {"trust_remote_code": settings.checkpoint.trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(folder, **trust)
    if _may_predict(config):
        # A checkpoint that was saved without its head may not fit the class that has one.
        with suppress(_Incomplete):
            return _load_as(folder, config, settings, device, with_head=True)
    return _load_as(folder, config, settings, device, with_head=False)


def _load_as(
    folder: str, config: Any, settings: ExtractSettings, device: torch.device, with_head: bool
) -> LanguageModel:
    trust = {"trust_remote_code": settings.checkpoint.trust_remote_code}
    loader = transformers.AutoModelForCausalLM if with_head else transformers.AutoModel
    options = trust | {
        # Casting the model afterwards would also round its rotary frequencies.
        "dtype": getattr(torch, settings.extraction.precision),
        # Only the eager implementation returns attention weights.
        "attn_implementation": "eager" if "attention" in settings.extraction.units else None,
    }
    missing = []
    if settings.checkpoint.untrained:
        torch.manual_seed(settings.weight_seed)
        whole = loader.from_config(config, **options)
    else:
        whole, report = loader.from_pretrained(
            folder, weights_only=True, output_loading_info=True, **options
        )
        missing = [key for key in report["missing_keys"] if not any(p in key for p in _NEVER_RUN)]
    stack, part = _text_stack(whole, config, with_head)
    prefix = next(name for name, module in whole.named_modules() if module is stack)
    if lacking := sorted(key for key in missing if key.startswith(prefix)):
        raise _Incomplete(
            f"Its checkpoint lacks {listing(lacking, 4)}, which would be left random."
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **trust)
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise UserError(f"{folder} holds no tokenizer. Save it there with `save_pretrained`.")
    whole.eval().requires_grad_(False)
    whole.config.use_cache = stack.config.use_cache = False
    predictor = whole if with_head and not missing else None
    place(predictor or stack, device)
    return LanguageModel(stack, tokenizer, predictor, part)


def _may_predict(config: Any) -> bool:
    """Whether the family has a head for the next token. Encoders have one too, but untrained."""
    if own_classes := getattr(config, "auto_map", None):
        return "AutoModelForCausalLM" in own_classes
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if config.is_encoder_decoder or (is_masked and not getattr(config, "is_decoder", False)):
        return False
    return type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING


def _text_stack(whole: Any, config: Any, with_head: bool) -> tuple[Any, str | None]:
    """The module that turns tokens into hidden states, and what part of the model that is."""
    if config.is_encoder_decoder:
        return whole.get_encoder(), "encoder"
    text = whole.config.get_text_config()
    stacks = [
        module
        for module in whole.modules()
        if isinstance(module, transformers.PreTrainedModel)
        and type(module.config) is type(text)
        and not isinstance(module, transformers.GenerationMixin)
        and not (with_head and module is whole)
    ]
    return next(iter(stacks), whole), None if config.get_text_config() is config else "text model"
