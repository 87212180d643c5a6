"""A decoder's perplexity on the stimuli, per word, so that different tokenizers compare."""

from dataclasses import replace
from functools import partial

import numpy as np

from brainalign.data.stimuli import Narrative, Stimuli
from brainalign.features.batches import Batches
from brainalign.features.feature_file import NO_CONTEXT
from brainalign.features.language_model import LanguageModel
from brainalign.features.pooling import pooled_surprisal
from brainalign.features.windows import SequenceBuilder, Window, story_spans
from brainalign.features.word_count import word_count

_PASSAGE_WORDS = 256
# A longer text is sampled, since every layer and the output head must run for this one number.
_MOST_WORDS = 10_000
# Each token's predictions take a row as long as the vocabulary.
_BATCH_TOKENS = 512


def perplexity(
    model: LanguageModel, builder: SequenceBuilder, stimuli: Stimuli, present: list[bool]
) -> float | None:
    """Return 2 to the mean surprisal of a word. It depends on no setting of the experiment.

    Each sentence, or each passage of a story, is read alone after the start-of-text token.
    """
    builder = replace(builder, pooling="mean", prefix=builder.word_tokenizer.start)
    limit, sequences, words = model.longest_input(), [], 0.0
    for passage in _passages(stimuli):
        while passage:  # One that is too long for the model is read in parts.
            length = builder.fitting(limit, passage[0])
            part, passage = passage[:length], passage[length:]
            read = [item for item in part if present[item]]
            for sequence in builder.sequences([Window(NO_CONTEXT, read)] if read else [], present):
                if len(sequence.ids) <= limit:
                    sequences.append(sequence)
                    words += sum(word_count(stimuli.text[item]) for item in read)
    pool = partial(pooled_surprisal, model)
    batches = Batches(model, pool, _BATCH_TOKENS).pooled(sequences)
    bits = sum(pooled["layer", 0].sum(dtype=float) for pooled in batches)
    return float(2 ** (bits / words)) if words and bits / words < 1000 else None


def _passages(stimuli: Stimuli) -> list[range]:
    """The same for every model."""
    passages = [range(item, item + 1) for item in range(len(stimuli.text))]
    if isinstance(stimuli, Narrative):
        passages = [
            range(start, min(start + _PASSAGE_WORDS, end))
            for first, end in story_spans(stimuli)
            for start in range(first, end, _PASSAGE_WORDS)
        ]
    share = min(_MOST_WORDS / sum(map(word_count, stimuli.text)), 1)
    places = np.linspace(0, len(passages) - 1, max(round(share * len(passages)), 1))
    return [passages[round(place)] for place in places]
