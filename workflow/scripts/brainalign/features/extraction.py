"""All layers and context lengths of one model in one condition, written as they come."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import h5py
import numpy as np
import torch

from brainalign.arrays import Array
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.device import backing_off
from brainalign.errors import UserError
from brainalign.features.feature_file import NO_CONTEXT, ArrayName, FeatureInfo, ModelInfo
from brainalign.features.input_embeddings import write_input_embeddings
from brainalign.features.kernels import speed_up
from brainalign.features.language_model import NO_SURPRISAL, LanguageModel, load_model
from brainalign.features.pooling import Pooled, pooled_features, pooled_surprisal
from brainalign.features.position import count_masked_positions, remove_position
from brainalign.features.punctuation import Rewritten, apply_scenario
from brainalign.features.tokenizer import WordTokenizer
from brainalign.features.windows import InputSequence, SequenceBuilder, Window, windows_by_start
from brainalign.features.word_count import word_count
from brainalign.progress import progress
from brainalign.store import Quality
from brainalign.study.claims import ModelClass
from brainalign.study.experiment_keys import NarrativeExtraction, SentenceExtraction
from brainalign.study.models import Checkpoint
from brainalign.study.step_settings import ExtractSettings

_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_VALUES_IN_MEMORY = 100_000_000


def extract(
    folder: str,
    stimuli: Stimuli,
    settings: ExtractSettings,
    file: h5py.File,
    device: torch.device,
    batch_tokens: int | None = None,
) -> FeatureInfo:
    """Run the stimuli through the model in `folder`, and fill a file of features."""
    extraction, rewritten = settings.extraction, apply_scenario(stimuli.text, settings.scenario)
    if settings.scenario.changes_text and not rewritten.marks_hit:
        raise UserError(
            f"The scenario {settings.punctuation} hits no mark in the stimuli, so it would only "
            "repeat the original. Take it out of the experiment's `punctuation`."
        )
    if isinstance(extraction, SentenceExtraction) and extraction.passage_context:
        assert isinstance(stimuli, Sentences)
        if not stimuli.group:
            raise UserError("`passage_context` needs a `group` column in the stimulus table.")
    model = load_model(folder, settings)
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
    try:
        model.module.to(device, getattr(torch, extraction.precision))
    except torch.OutOfMemoryError:
        raise UserError(
            "Its weights do not fit on the GPU. Use a half `precision`, or `device: cpu`."
        ) from None
    if device.type == "cpu" and extraction.precision == "float32":
        speed_up(model.module)
    file["present"] = present
    windows = windows_by_start(stimuli, extraction)
    pool = partial(pooled_features, model, info.units, builder.word_tokenizer.pad)
    if settings.measure == "surprisal":
        pool = partial(pooled_surprisal, model, builder.word_tokenizer.pad)
    _run(pool, builder, present, windows, info, file, batch_tokens or _BATCH_TOKENS[device.type])
    if settings.measure == "surprisal" and isinstance(stimuli, Sentences):
        words = np.array([word_count(text) for text in stimuli.text])
        file[str(ArrayName("layer", NO_CONTEXT, 0))][:, 0, 0] /= words
    return info


def _prepare(
    model: LanguageModel, rewritten: Rewritten, stimuli: Stimuli, settings: ExtractSettings
) -> SequenceBuilder:
    extraction = settings.extraction
    word_tokenizer = WordTokenizer(model.tokenizer, extraction.protein_input, extraction.mask_pad)
    word_tokenizer.check_reads_word_by_word(
        [word for words in rewritten.items[:300] for word in words][:1000]
    )
    if settings.measure == "surprisal":
        if not model.causal:
            raise UserError(NO_SURPRISAL)
        # The first token needs something to be predicted from.
        starts = [model.tokenizer.bos_token_id, model.tokenizer.eos_token_id, word_tokenizer.pad]
        word_tokenizer.prefix = word_tokenizer.prefix or (next(t for t in starts if t is not None),)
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
    if settings.position == "removed":
        remove_position(model)
    elif settings.scenario.pad:
        count_masked_positions(model)
    narrative = isinstance(stimuli, Narrative)
    return SequenceBuilder(
        word_tokenizer,
        rewritten.items,
        narrative,
        model.causal,
        pooling,
        settings.shuffle_seed,
    )


def _check_input(
    model: LanguageModel,
    builder: SequenceBuilder,
    present: list[bool],
    stimuli: Stimuli,
    settings: ExtractSettings,
) -> Quality:
    """Everything that can be refused is refused before the first real batch."""
    word_tokenizer = builder.word_tokenizer
    if not (any(present) if builder.narrative else all(present)):
        item = present.index(False)
        raise UserError(
            f"Nothing is left to read of stimulus {item + 1}, {stimuli.text[item]!r}, in "
            f"{settings.punctuation}."
        )
    tokenized = [[word_tokenizer.word(word, False) for word in words] for words in builder.items]
    lengths = np.array([sum(len(tokens.ids) for tokens in words) for words in tokenized])
    unknown = sum(tokens.unknown for words in tokenized for tokens in words) / int(lengths.sum())
    if unknown > settings.extraction.max_unknown_share and not (
        word_tokenizer.is_protein and not word_tokenizer.in_letters
    ):
        raise UserError(
            f"{unknown:.0%} of its tokens are unknown, so it would see little but length. Use a "
            "model of this language, or raise `max_unknown_share` from "
            f"{settings.extraction.max_unknown_share:g}."
        )
    limit = float("inf") if settings.measure == "embeddings" else model.longest_input()
    for windows in windows_by_start(stimuli, settings.extraction):
        # A rough count, with room for special tokens, says which windows need an exact one.
        if windows and lengths[windows[-1].items].sum() + 32 > limit:
            for sequence in builder.sequences(windows, present):
                if len(sequence.ids) > limit:
                    item = sequence.pools[-1][1]
                    raise UserError(
                        f"Stimulus {item + 1}, {stimuli.text[item][:60]!r}, takes "
                        f"{len(sequence.ids)} tokens with its context, but the model's window "
                        f"holds {limit}. Shorten the text or the context."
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
    )


def _run(
    pool: Callable[[list[InputSequence]], Pooled],
    builder: SequenceBuilder,
    present: list[bool],
    windows: Iterable[list[Window]],
    info: FeatureInfo,
    file: h5py.File,
    batch_tokens: int,
) -> None:
    values_per_pool = (info.model.depth + 1) * (info.model.width or 1024) * len(info.units)
    with progress(sum(present) * len(info.contexts), "windows") as bar:
        for sequences in _chunks(builder, present, windows, _VALUES_IN_MEMORY // values_per_pool):
            sequences.sort(key=lambda sequence: -len(sequence.ids))
            pools = np.array([one[:2] for sequence in sequences for one in sequence.pools])
            # Rows are laid out as they will be stored: by context, then by item.
            order = np.lexsort((pools[:, 1], pools[:, 0]))
            rows, features = np.argsort(order), {}
            while sequences:

                def work(size: int, sequences: list[InputSequence] = sequences) -> Pooled:
                    return pool(_batch(sequences, size))

                pooled, batch_tokens = backing_off(work, batch_tokens)
                for key, values in pooled.items():
                    if key not in features:
                        features[key] = np.empty((len(pools), *values.shape[1:]), np.float32)
                    features[key][rows[: len(values)]] = values
                sequences, rows = (
                    sequences[len(_batch(sequences, batch_tokens)) :],
                    rows[len(values) :],
                )
                bar.update(len(values))
            _write(file, features, pools[order], len(present))


def _batch(longest_first: list[InputSequence], tokens: int) -> list[InputSequence]:
    """As many as fit, but none so short that padding it would waste more than a new batch."""
    length, padding, count = len(longest_first[0].ids), 0, 0
    for sequence in longest_first[: max(tokens // length, 1)]:
        padding += length - len(sequence.ids)
        if padding > tokens // 64:
            break
        count += 1
    return longest_first[:count]


def _chunks(
    builder: SequenceBuilder, present: list[bool], windows: Iterable[list[Window]], most_pools: int
) -> Iterator[list[InputSequence]]:
    chunk: list[InputSequence] = []
    pools = 0
    for same_start in windows:
        chunk += builder.sequences(same_start, present)
        pools += len(same_start)
        if pools >= most_pools and chunk:
            yield chunk
            chunk, pools = [], 0
    if chunk:
        yield chunk


def _write(file: h5py.File, features: Pooled, pools: Array, items: int) -> None:
    # Stretches of consecutive items are each one write.
    breaks = np.flatnonzero((np.diff(pools[:, 0]) != 0) | (np.diff(pools[:, 1]) != 1)) + 1
    edges = [0, *breaks, len(pools)]
    for (unit, layer), values in features.items():
        if not np.isfinite(values).all():
            raise UserError(
                f"Its layer {layer} gave NaN or infinity. In half precision, try bfloat16 or "
                "float32."
            )
        arrays = {
            context: file.require_dataset(
                str(ArrayName(unit, context, layer)), (items, *values.shape[1:]), np.float32
            )
            for context in np.unique(pools[:, 0])
        }
        for start, stop in pairwise(edges):
            context, item = pools[start]
            arrays[context][item : item + stop - start] = values[start:stop]
