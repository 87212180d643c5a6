"""Giving spoken words the spelling and the punctuation of a written transcript."""

import re
import unicodedata
from dataclasses import replace
from difflib import SequenceMatcher

from brainalign.data.readers.spoken_words import Word, is_unknown


def with_transcript(spoken: list[Word], transcript: str) -> tuple[list[Word], float]:
    """Return the words as written where they match, else as spoken; and the share that matched."""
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
            word = spoken[heard]
            if not spans and is_unknown(word.text) and read < read_end:
                spans = [(1, read)]
            if spans:
                count, place = spans[0]
                words.append(replace(word, text=written[place], end=spoken[heard + count - 1].end))
                heard, read, matched = heard + count, place + 1, matched + count
            elif heard_end - heard == read_end - read:
                words.append(_misread(word, written[read]))
                heard, read = heard + 1, read + 1
            else:
                words.append(word)
                heard += 1
    return words, matched / len(spoken)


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


def _misread(word: Word, written: str) -> Word:
    """What was said, inside the punctuation of what was written."""
    letters = [index for index, character in enumerate(written) if character.isalnum()]
    return replace(word, text=written[: letters[0]] + word.text + written[letters[-1] + 1 :])
