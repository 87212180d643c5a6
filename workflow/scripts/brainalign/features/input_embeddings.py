"""A text model's own input embeddings: what it knows of a word before any position or context."""

import h5py

from brainalign.features.feature_file import write_single_array
from brainalign.features.language_model import LanguageModel
from brainalign.features.windows import SequenceBuilder


def write_input_embeddings(model: LanguageModel, builder: SequenceBuilder, file: h5py.File) -> int:
    """Store each stimulus's mean over its tokens, as running text has them. Return their width."""
    table = model.module.get_input_embeddings().weight.numpy()
    tokens = (
        [token for word in words for token in builder.word_tokenizer.word(word, False).ids]
        for words in builder.items
    )
    return write_single_array(file, [[table[token] for token in ids] for ids in tokens])
