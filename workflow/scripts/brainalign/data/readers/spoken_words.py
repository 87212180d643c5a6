"""Telling words from what an aligner writes between them."""

import re
from dataclasses import dataclass

_MARKER = re.compile(
    r"sp|sil|spn|br|lg|ls|ns|cg|#|sentence_(start|end)|</?[\w:]+>|\[\w+\]"
    # The braces around a noise are often mistyped, as in {BR and (BR}.
    r"|\{+\w+[})]*|\(\w+\}|",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"<unk>|\[unk\]|<oov>", re.IGNORECASE)


@dataclass
class Word:
    """A spoken word, with its times in seconds. Those of an unaligned word are estimates."""

    text: str
    start: float
    end: float
    aligned: bool = True


def is_unknown(label: str) -> bool:
    """Whether the label stands for a word that the aligner did not know."""
    return bool(_UNKNOWN.fullmatch(label))


def is_marker(label: str, silences: list[str] | None) -> bool:
    """Whether the label marks a pause or a noise. `silences` replaces the usual markers."""
    if silences is None:
        return bool(_MARKER.fullmatch(label)) and not is_unknown(label)
    return label.casefold() in ("", *(silence.casefold() for silence in silences))


def without_shouting(words: list[str]) -> list[str]:
    """Put a story that is written in capitals throughout into lower case."""
    capitals = sum(word.isupper() for word in words)
    cased = sum(word.upper() != word.lower() and not is_unknown(word) for word in words)
    return [word.lower() for word in words] if capitals > 0.9 * cased else words
