"""Features that are looked up word by word: frequencies, and static vectors."""

import re
import unicodedata
from collections.abc import Callable
from importlib.metadata import version

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.word_vectors import read_word_vectors
from brainalign.data.stimuli import Stimuli
from brainalign.errors import UserError, listing, suggestion
from brainalign.features.feature_file import (
    UNKNOWN_SHARE,
    FeatureInfo,
    ModelInfo,
    write_single_array,
)
from brainalign.study.models import WordFrequency, WordVectors

_MOST_UNKNOWN = 0.9
# The parts into which GloVe's own tokenizer cuts "don't", "mother's" or "well-known".
_PARTS = re.compile(r"\w+?(?=n't)|n't|'\w+|\w+", re.IGNORECASE)


def look_up(
    predictor: WordVectors | WordFrequency, stimuli: Stimuli, file: h5py.File
) -> FeatureInfo:
    """Fill a file of features with each stimulus's mean over its words. Marks are no words."""
    items = [[w for w in text.split() if any(map(str.isalnum, w))] for text in stimuli.text]
    distinct = sorted({word for words in items for word in words})
    if isinstance(predictor, WordVectors):
        known, model = (
            _vectors(predictor.vectors, distinct),
            ModelInfo("features", 0, predictor.vectors),
        )
        values = known
    else:
        values = _frequencies(predictor.frequency, distinct)
        known = {word: value for word, value in values.items() if value.any()}
        source = f"Zipf frequency in wordfreq, language {predictor.frequency}"
        model = ModelInfo("features", 0, source, revision=version("wordfreq"))
    unknown = [word for words in items for word in words if word not in known]
    if (share := len(unknown) / max(sum(map(len, items)), 1)) > _MOST_UNKNOWN or not known:
        raise UserError(
            f"{model.source} lacks {share:.0%} of the stimuli's words, such as "
            f"{listing(dict.fromkeys(unknown))}. Is it for their language?"
        )
    model.width = write_single_array(
        file, [[values[w] for w in words if w in values] for words in items]
    )
    return FeatureInfo(
        model, quality={"unknown words": len(unknown), UNKNOWN_SHARE: round(share, 4)}
    )


def _frequencies(language: str, words: list[str]) -> dict[str, Array]:
    """A word that the list lacks is rarer than any in it, and gets 0."""
    from wordfreq import available_languages, zipf_frequency

    if language not in (languages := sorted(available_languages())):
        raise UserError(f"wordfreq has no language '{language}'. {suggestion(language, languages)}")
    try:
        return {word: np.array([zipf_frequency(word, language)]) for word in words}
    except ImportError as error:
        raise UserError(
            f"wordfreq needs {error.name} to read this language. Install `wordfreq[cjk]`."
        ) from None


def _vectors(path: str, words: list[str]) -> dict[str, Array]:
    """A word that the file lacks whole gets the mean of its parts, if the file has them all."""
    parts = {word: _PARTS.findall(_without_marks(word, str.isalnum)) for word in words}
    pieces = {*words, *(part for found in parts.values() for part in found)}
    listed = read_word_vectors(path, {form for piece in pieces for form in _spellings(piece)})
    found = {
        piece: listed[forms[0]]
        for piece in pieces
        if (forms := [form for form in _spellings(piece) if form in listed])
    }
    return {
        word: found[word] if word in found else np.mean([found[p] for p in parts[word]], axis=0)
        for word in words
        if word in found or (parts[word] and all(part in found for part in parts[word]))
    }


def _spellings(word: str) -> list[str]:
    """The forms under which a word is sought, in order. Aligners write all words in capitals."""
    bare = [
        _without_marks(word, lambda c: c.isalnum() or c == "'"),
        _without_marks(word, str.isalnum),
    ]
    if word.isupper():
        return [
            cased for form in [*bare, word] for cased in (form.lower(), form.capitalize(), form)
        ]
    return [cased for form in [*bare, word] for cased in (form, form.lower())]


def _without_marks(word: str, is_part: Callable[[str], bool]) -> str:
    """Those at its ends. A combining mark, such as a Hindi vowel, is part of the word."""
    word = unicodedata.normalize("NFC", word).replace("’", "'")
    marks = (c for c in word if not is_part(c) and not unicodedata.category(c).startswith("M"))
    return word.strip("".join(marks))
