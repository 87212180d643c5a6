"""How many words a text holds, also in scripts that put no spaces between words."""

import unicodedata
from functools import cache

# Rough characters per word, by the start of each character's Unicode name.
_UNSPACED = {
    "CJK": 1.6,
    "HIRAGANA": 1.8,
    "KATAKANA": 4.0,
    "THAI": 4.5,
    "LAO": 4.5,
    "KHMER": 5.0,
    "MYANMAR": 5.0,
    "TIBETAN": 6.0,
}
# A stretch this short is taken as one word, so that text which was segmented keeps its count.
_ONE_WORD = 2.5


@cache
def _share_of_a_word(character: str) -> float:
    name = unicodedata.name(character, "")
    return next((1 / length for script, length in _UNSPACED.items() if name.startswith(script)), 0)


def word_count(text: str) -> float:
    """One word between each pair of spaces, or an estimate for a longer unspaced stretch."""
    estimates = (sum(map(_share_of_a_word, stretch)) for stretch in text.split())
    return sum(estimate if estimate > _ONE_WORD else 1 for estimate in estimates)
