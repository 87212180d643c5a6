"""The wanted layers and context lengths of one model in one condition."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import torch

from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.errors import UserError
from brainalign.features.batches import Batches, write_features
from brainalign.features.feature_file import NO_CONTEXT, ArrayName, FeatureInfo, ModelInfo
from brainalign.features.heads import check_units
from brainalign.features.input_embeddings import write_input_embeddings
from brainalign.features.kernels import speed_up
from brainalign.features.language_model import LanguageModel
from brainalign.features.model_loading import load_model
from brainalign.features.model_trials import check_masks_tokens, stop_after
from brainalign.features.perplexity import perplexity
from brainalign.features.pooling import pooled_features, pooled_surprisal
from brainalign.features.position import count_masked_positions, remove_position
from brainalign.features.punctuation import Rewritten, apply_scenario
from brainalign.features.tokenizer import WordTokenizer
from brainalign.features.windows import SequenceBuilder, Window, windows_by_start
from brainalign.features.word_count import word_count
from brainalign.store import Quality
from brainalign.study.claims import ModelClass
from brainalign.study.experiment_keys import NarrativeExtraction, SentenceExtraction
from brainalign.study.models import Checkpoint
from brainalign.study.step_settings import ExtractSettings

_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}


def extract(
    folder: str,
    stimuli: Stimuli,
    settings: ExtractSettings,
    file: h5py.File,
    device: torch.device,
    batch_tokens: int | None = None,
    is_study: bool = True,
) -> FeatureInfo:
    """Run the stimuli through the model in `folder`, and fill a file of features.

    New stimuli, which are not those of the study, get no perplexity and need hold no marks.
    """
    extraction, rewritten = settings.extraction, apply_scenario(stimuli.text, settings.scenario)
    if is_study and settings.scenario.changes_text and not rewritten.marks_hit:
        raise UserError(
            f"The scenario {settings.punctuation} hits no mark in the stimuli, so it would only "
            "repeat the original. Take it out of the experiment's `punctuation`."
        )
    if isinstance(extraction, SentenceExtraction) and extraction.passage_context:
        assert isinstance(stimuli, Sentences)
        if not stimuli.group:
            raise UserError("`passage_context` needs a `group` column in the stimulus table.")
    device = torch.device("cpu") if settings.measure == "embeddings" else device
    model = load_model(folder, settings, device)
    builder = _prepare(model, rewritten, stimuli, settings)
    present = [builder.is_present(item) for item in range(len(stimuli.text))]
    info = FeatureInfo(
        _describe(model, builder.word_tokenizer, settings.checkpoint),
        extraction.context if isinstance(extraction, NarrativeExtraction) else [NO_CONTEXT],
        sorted(extraction.units, reverse=True),
        _check_input(model, builder, present, stimuli, settings),
    )
    if settings.measure != "states":
        source = "untrained " * settings.checkpoint.untrained + settings.checkpoint.source
        info.model = ModelInfo("features", 0, f"{settings.measure} of {source}", width=1)
    if settings.measure == "embeddings":
        info.model.width = write_input_embeddings(model, builder, file)
        return replace(info, contexts=[NO_CONTEXT])
    if settings.scenario.changes_text:
        info.quality["marks hit"] = rewritten.marks_hit
    info.model.check_layers(layers := settings.layers or [*range(info.model.depth + 1)])
    has_perplexity = is_study and settings.measures_perplexity and model.causal and model.predictor
    if device.type == "cpu" and extraction.precision == "float32":
        predicts = has_perplexity or settings.measure == "surprisal"
        speed_up(model.predictor if predicts else model.module)
    if has_perplexity:
        info.model.perplexity = perplexity(model, builder, stimuli, present)
    pool = partial(pooled_surprisal, model)
    if settings.measure == "states":
        stop_after(model, max(layers))
        pool = partial(pooled_features, model, info.units, layers)
    file["present"], windows = present, _windows(model, builder, stimuli, settings)
    write_features(
        Batches(model, pool, batch_tokens or _BATCH_TOKENS[device.type]),
        (sequence for same_start in windows for sequence in builder.sequences(same_start, present)),
        file,
        len(info.contexts),
        len(layers) * (info.model.width or 1024) * len(info.units),
    )
    if settings.measure == "surprisal" and isinstance(stimuli, Sentences):
        words = np.array([word_count(text) for text in stimuli.text])
        file[str(ArrayName("layer", NO_CONTEXT, 0))][:, 0, 0] /= words
    return info


def _windows(
    model: LanguageModel, builder: SequenceBuilder, stimuli: Stimuli, settings: ExtractSettings
) -> Iterator[list[Window]]:
    fitting = partial(builder.fitting, model.own_window())
    return windows_by_start(stimuli, settings.extraction, fitting)


def _prepare(
    model: LanguageModel, rewritten: Rewritten, stimuli: Stimuli, settings: ExtractSettings
) -> SequenceBuilder:
    extraction = settings.extraction
    word_tokenizer = WordTokenizer(model.tokenizer, extraction.protein_input, extraction.mask_pad)
    word_tokenizer.check_reads_word_by_word(
        [word for words in rewritten.items[:300] for word in words][:1000]
    )
    if settings.measure == "surprisal" and not model.causal:
        raise UserError(
            "Surprisal needs a decoder, which predicts each token from the earlier ones alone."
        )
    if settings.measure == "surprisal" and not model.predictor:
        raise UserError("Surprisal needs a decoder's output head, which its checkpoint lacks.")
    pooling = extraction.pooling.decoder if model.causal else extraction.pooling.encoder
    if pooling == "cls" and (model.causal or not word_tokenizer.prefix):
        raise UserError(
            "It has no CLS token that sees the text. Use `pooling: {encoder: cls, decoder: mean}`."
        )
    if isinstance(extraction, NarrativeExtraction) and extraction.stride > 1 and not model.causal:
        raise UserError(
            "It is an encoder, so with a `stride` its words would see later ones. Give it an "
            "experiment of its own, without `stride`."
        )
    check_units(model, extraction.units)
    if settings.scenario.pad and extraction.mask_pad:
        check_masks_tokens(model)
    if settings.position == "removed":
        remove_position(model)
    elif settings.scenario.pad:
        count_masked_positions(model)
    return SequenceBuilder(
        word_tokenizer,
        rewritten.items,
        isinstance(stimuli, Narrative),
        model.causal,
        pooling,
        settings.shuffle_seed,
        word_tokenizer.start if settings.measure == "surprisal" else word_tokenizer.prefix,
        model.longest_short_input(),
    )


def _check_input(
    model: LanguageModel,
    builder: SequenceBuilder,
    present: list[bool],
    stimuli: Stimuli,
    settings: ExtractSettings,
) -> Quality:
    """Everything that can be refused is refused before the first real batch."""
    word_tokenizer, ends = builder.word_tokenizer, builder.token_ends
    if not (any(present) if builder.narrative else all(present)):
        item = present.index(False)
        raise UserError(
            f"Nothing is left to read of stimulus {item + 1}, {stimuli.text[item]!r}, in "
            f"{settings.punctuation}."
        )
    tokenized = (word_tokenizer.word(word, False) for words in builder.items for word in words)
    unknown = sum(tokens.unknown for tokens in tokenized) / int(ends[-1])
    if unknown > settings.extraction.max_unknown_share and not (
        word_tokenizer.is_protein and not word_tokenizer.in_letters
    ):
        raise UserError(
            f"{unknown:.0%} of its tokens are unknown, so it would see little but length. Use a "
            "model of this language, or raise `max_unknown_share` from "
            f"{settings.extraction.max_unknown_share:g}."
        )
    limit = float("inf") if settings.measure == "embeddings" else model.longest_input()
    lengths = np.diff(ends)
    for windows in filter(None, _windows(model, builder, stimuli, settings)):
        items = windows[-1].items
        if builder.narrative and len(items) > 1 and len(items) <= builder.fitting(limit, items[0]):
            continue
        # A rough count, with room for special tokens, says which windows need an exact one.
        if lengths[items].sum() + 32 > limit:
            for sequence in builder.sequences(windows, present):
                if len(sequence.ids) > limit:
                    item = sequence.pools[-1][1]
                    raise UserError(
                        f"Stimulus {item + 1}, {stimuli.text[item][:60]!r}, takes "
                        f"{len(sequence.ids)} tokens with its context, but the model's window "
                        f"holds {limit}. Shorten the text or the context"
                        f"{', or use `context: max`' * builder.narrative}."
                    )
    return {
        "unknown-token share": round(unknown, 4),
        "words without features": present.count(False),
    }


def _describe(model: LanguageModel, tokenizer: WordTokenizer, checkpoint: Checkpoint) -> ModelInfo:
    config = model.module.config
    kind: ModelClass = (
        "protein" if tokenizer.is_protein else "decoder" if model.causal else "encoder"
    )
    return ModelInfo(
        "untrained" if checkpoint.untrained else kind,
        model.depth,
        checkpoint.source,
        config.model_type,
        width=getattr(config, "hidden_size", None),
        heads=getattr(config, "num_attention_heads", None),
        parameters=sum(weight.numel() for weight in model.module.parameters()),
        part=model.part,
    )
