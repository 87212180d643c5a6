"""Timed words from a Praat TextGrid, with punctuation restored from a transcript."""

import re
import unicodedata
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from brainalign.data.readers.sheets import read_text
from brainalign.data.readers.stimulus_tables import StimulusOptions
from brainalign.data.stimuli import Story
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit
from brainalign.store import Quality

_SILENCES = ("sp", "sil", "spn", "<sil>", "<eps>", "{sl}", "{ns}", "{br}", "{lg}", "{ls}", "{cg}")
_CLITIC = re.compile(r"n['’]t|['’](s|d|m|ll|re|ve|t)", re.IGNORECASE)
_LEAST_ALIGNED = 0.7


@dataclass
class Word:
    """A spoken word, with its times in seconds."""

    text: str
    start: float
    end: float


def read_story(
    path: str, transcript: str | None, name: str, options: StimulusOptions
) -> tuple[Story, Quality]:
    """Read the spoken words, and say how many of them the transcript had."""
    words, quality = _spoken_words(path, options), Quality()
    if transcript:
        check_limit("bytes of stimulus text", Path(transcript).stat().st_size, transcript)
        words, share = restore_punctuation(words, read_text(transcript))
        if share < _LEAST_ALIGNED:
            raise UserError(
                f"Only {share:.0%} of the words in {path} were found in {transcript}, and at least "
                f"{_LEAST_ALIGNED:.0%} must be. Is it the right transcript, and the right `tier`?"
            )
        quality[f"share of words aligned with the transcript, run {name}"] = round(share, 4)
    durations = {"duration": [word.end - word.start for word in words]}
    return Story(name, [w.text for w in words], [w.start for w in words], durations), quality


def _spoken_words(path: str, options: StimulusOptions) -> list[Word]:
    check_limit("bytes of stimulus text", Path(path).stat().st_size, path)
    try:
        grid = textgrid.openTextgrid(path, includeEmptyIntervals=False, reportingMode="silence")
    except (PraatioException, ValueError, IndexError, KeyError) as error:
        raise UserError(f"{path} cannot be read as a TextGrid: {error}") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    if options.tier:
        tiers = [tier for tier in tiers if tier.name == options.tier]
    elif len(tiers) > 1:
        tiers = [tier for tier in tiers if "word" in tier.name.lower()]
    if len(tiers) != 1:
        raise UserError(
            f"{path}: set `tier` to the tier of words, one of {listing(grid.tierNames)}."
        )
    silences = {
        label.casefold() for label in (_SILENCES if options.silences is None else options.silences)
    }
    words: list[Word] = []
    for start, end, label in tiers[0].entries:
        if words and _CLITIC.fullmatch(label := label.strip()):
            words[-1] = Word(words[-1].text + label, words[-1].start, end)
        elif label.strip() and label.strip().casefold() not in silences:
            words.append(Word(label.strip(), start, end))
    if not words:
        raise UserError(f"{path}: the tier {tiers[0].name} holds no words.")
    return words


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text).casefold()))


def _written_words(transcript: str) -> list[str]:
    """Dashes part words. A mark that stands alone joins the word before it, or else the next."""
    words: list[str] = []
    waiting = ""
    for token in re.sub(r"(--+|[—–])(?=\w)", r"\1 ", transcript).split():
        if _letters(token):
            words.append(waiting + token)
            waiting = ""
        elif words and token not in ("«", "“", "‘", "(", "„", "`"):
            words[-1] += token
        else:
            waiting += token
    return words


def restore_punctuation(spoken: list[Word], transcript: str) -> tuple[list[Word], float]:
    """The words as written where they match, else as spoken; and the share that matched."""
    written = _written_words(transcript)
    heard_keys, written_keys = [_letters(w.text) for w in spoken], [_letters(w) for w in written]
    words: list[Word] = []
    matched = 0
    for _, heard, heard_end, read, read_end in SequenceMatcher(
        None, heard_keys, written_keys, autojunk=len(written) > 20_000
    ).get_opcodes():
        while heard < heard_end:
            # One written word may have been timed as several: "daisy-chain", "did" "nt".
            spans = [
                (count, place)
                for place in range(read, min(read + 3, read_end))
                for count in range(1, min(5, heard_end - heard + 1))
                if "".join(heard_keys[heard : heard + count]) == written_keys[place]
            ]
            if spans:
                count, place = spans[0]
                words.append(
                    Word(written[place], spoken[heard].start, spoken[heard + count - 1].end)
                )
                heard, read, matched = heard + count, place + 1, matched + count
            elif heard_end - heard == read_end - read:
                words.append(_misread(spoken[heard], written[read]))
                heard, read = heard + 1, read + 1
            else:
                words.append(spoken[heard])
                heard += 1
    return words, matched / len(spoken)


def _misread(word: Word, written: str) -> Word:
    """What was said, inside the punctuation of what was written."""
    letters = [index for index, character in enumerate(written) if character.isalnum()]
    return replace(word, text=written[: letters[0]] + word.text + written[letters[-1] + 1 :])
