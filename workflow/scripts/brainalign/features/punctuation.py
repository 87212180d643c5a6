"""Punctuation scenarios, applied to characters before any tokenizer sees them."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from brainalign.study.punctuation import Scenario


class Piece(NamedTuple):
    """Text to tokenise (`action` is "text"), or a mark that becomes "pad" or "unk"."""

    text: str
    action: str


Word = tuple[Piece, ...]


@dataclass
class Rewritten:
    """The stimuli after a scenario, and how many marks it changed."""

    # Per stimulus, its words. A word that was removed whole has no pieces.
    items: list[list[Word]]
    marks_hit: int


def apply_scenario(texts: list[str], scenario: Scenario) -> Rewritten:
    """Cut each stimulus into words, and replace or remove the scenario's marks in them."""
    actions = dict.fromkeys(scenario.pad, "pad") | dict.fromkeys(scenario.unk, "unk")
    actions |= dict.fromkeys(scenario.remove, "remove")
    if scenario.remove_other_punctuation:
        used = set("".join(texts))
        actions = {c: "remove" for c in used if unicodedata.category(c).startswith("P")} | actions
    longest_first = sorted(actions, key=lambda mark: (-len(mark), mark))
    marks = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
    rewritten = Rewritten([], 0)
    # A long text repeats its words, and holds each only once.
    distinct: dict[Word, Word] = {}

    def rewrite(word: str) -> Word:
        pieces, text, end = [], "", 0
        for match in marks.finditer(word):
            mark, start = match.group(), match.start()
            inside = (
                word[start - 1 : start].isalnum() and word[match.end() : match.end() + 1].isalnum()
            )
            if inside and mark in scenario.keep_inside_words:
                continue
            rewritten.marks_hit += 1
            text, end = text + word[end:start], match.end()
            if actions[mark] == "remove":
                # "said—no" must not become "saidno".
                text += " " * (text[-1:].isalnum() and word[end : end + 1].isalnum())
            else:
                pieces += [Piece(text, "text"), Piece(mark, actions[mark])]
                text = ""
        found = tuple(piece for piece in [*pieces, Piece(text + word[end:], "text")] if piece.text)
        return distinct.setdefault(found, found)

    rewritten.items = [[rewrite(word) for word in text.split()] for text in texts]
    return rewritten
