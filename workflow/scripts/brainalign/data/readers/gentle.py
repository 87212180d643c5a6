"""Timed words from the Gentle aligner's align.json or align.csv."""

import json
import math
import re
from itertools import groupby

import numpy as np

from brainalign.data.readers.sheets import Sheet
from brainalign.data.readers.spoken_words import Word
from brainalign.data.readers.text_files import read_text
from brainalign.data.readers.transcripts import with_transcript
from brainalign.errors import UserError

# The written word, the word that was matched, and its onset and offset.
_CSV_LINE = re.compile(r"([^,]+),(?:([^,]+),[\d.]+,[\d.]+|,,)")
# The time that an unaligned word gets where it has a neighbour on one side only.
_WORD_SECONDS = 0.3


def is_gentle_csv(path: str) -> bool:
    """Whether a table has Gentle's four columns and no header."""
    if path.lower().endswith(".xlsx"):
        return False
    lines = [_CSV_LINE.fullmatch(line) for line in read_text(path).strip().split("\n", 20)[:20]]
    same = sum(bool(line and line[1].lower() == line[2]) for line in lines)
    return lines[0] is not None and 2 * same > len(lines)


def read_words(path: str, _: object = None) -> list[Word]:
    """Read the words. Those that Gentle could not align share the time between their neighbours."""
    try:
        words, transcript = _from_json(path) if ".json" in path.lower() else (_from_csv(path), "")
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise UserError(f"{path} is not an alignment by Gentle: {error!r}") from None
    if 2 * sum(math.isnan(word.start) for word in words) >= len(words):
        raise UserError(f"{path}: Gentle aligned at most half of its {len(words)} words.")
    place = 0
    for unaligned, group in groupby(list(words), key=lambda word: math.isnan(word.start)):
        stretch = slice(place, place := place + len(list(group)))
        if unaligned:
            words[stretch] = _between_neighbours(words, stretch)
    # Gentle's words lack their punctuation, which only its transcript has.
    return with_transcript(words, transcript)[0] if transcript else words


def _from_json(path: str) -> tuple[list[Word], str]:
    content = json.loads(read_text(path))
    words = [
        Word(entry["word"], float(entry.get("start", "nan")), float(entry.get("end", "nan")))
        for entry in content["words"]
    ]
    return words, content.get("transcript", "")


def _from_csv(path: str) -> list[Word]:
    rows = Sheet(path, read_text(path).split("\n")).cells(",")
    return [
        Word(row[0], float(row[2] or "nan"), float(row[3] or "nan")) for row in rows if any(row)
    ]


def _between_neighbours(words: list[Word], stretch: slice) -> list[Word]:
    count, before, after = len(words[stretch]), words[: stretch.start][-1:], words[stretch.stop :]
    end = after[0].start if after else before[0].end + count * _WORD_SECONDS
    start = min(before[0].end, end) if before else max(end - count * _WORD_SECONDS, min(end, 0))
    edges = np.linspace(start, end, count + 1).tolist()
    return [
        Word(word.text, edges[i], edges[i + 1], aligned=False)
        for i, word in enumerate(words[stretch])
    ]
