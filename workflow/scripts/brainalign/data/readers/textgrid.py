"""Timed words from a Praat TextGrid, in its long, short or chronological form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from brainalign.data.readers.spoken_words import Word
from brainalign.data.readers.stimulus_tables import StimulusOptions
from brainalign.data.readers.text_files import read_text
from brainalign.errors import UserError, listing

# In every form, only quoted text and numbers that stand alone carry meaning. The first two
# alternatives pass over comments and over the indices of the long form.
_TOKEN = re.compile(
    r'![^\n]*|\[\s*\d*\s*\]|"((?:[^"]|"")*)"|(?<![\w.])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)'
)
_CLITIC = re.compile(r"n['’]t|['’](s|d|m|ll|re|ve|t)", re.IGNORECASE)


@dataclass
class _Tier:
    has_intervals: bool
    name: str
    entries: list[Word] = field(default_factory=list)


def read_words(path: str, options: StimulusOptions) -> list[Word]:
    """Read the labels of the tier of words. A clitic that was timed apart joins its word."""
    try:
        tiers = _tiers(_tokens(read_text(path)))
    except (StopIteration, ValueError, IndexError):
        raise UserError(f"{path} cannot be read as a TextGrid. Is it whole?") from None
    words: list[Word] = []
    for word in sorted(_word_tier(tiers, options.tier, path).entries, key=lambda word: word.start):
        if words and _CLITIC.fullmatch(word.text):
            words[-1] = Word(words[-1].text + word.text, words[-1].start, word.end)
        elif word.text:
            words.append(word)
    return words


def _tokens(text: str) -> Iterator[str]:
    for match in _TOKEN.finditer(text):
        if match.lastindex:
            yield match.group(match.lastindex).replace('""', '"')


def _tiers(tokens: Iterator[str]) -> list[_Tier]:
    def read_entry(tier: _Tier) -> None:
        start = float(next(tokens))
        end = float(next(tokens)) if tier.has_intervals else start
        # Praat writes some typographic marks as a backslash and two characters.
        tier.entries.append(Word(re.sub(r"\\\W ", "", next(tokens)).strip(), start, end))

    chronological = "chronological" in next(tokens)
    if not chronological and next(tokens) != "TextGrid":
        raise ValueError
    tiers, (_, _, count) = [], [float(next(tokens)) for _ in range(3)]
    for _ in range(int(count)):
        kind, name, _, _ = [next(tokens) for _ in range(4)]
        tiers.append(_Tier(kind == "IntervalTier", name))
        for _ in range(0 if chronological else int(next(tokens))):
            read_entry(tiers[-1])
    for number in tokens:
        if not chronological:
            raise ValueError
        read_entry(tiers[int(number) - 1])
    return tiers


def _word_tier(tiers: list[_Tier], wanted: str | None, path: str) -> _Tier:
    found = [tier for tier in tiers if tier.has_intervals]
    if wanted:
        by_number = [tier for number, tier in enumerate(tiers, 1) if str(number) == wanted]
        found = [tier for tier in found if tier.name == wanted] or by_number
    elif len(found) > 1:
        found = [tier for tier in found if "word" in tier.name.lower()]
    if not found or any(tier.entries != found[0].entries for tier in found):
        names = (f"{tier.name} ({number})" for number, tier in enumerate(tiers, 1))
        raise UserError(
            f"{path}: set `tier` to the name or the number of the tier of words: {listing(names)}."
        )
    return found[0]
