"""What the model reads for each stimulus, and which of those tokens are pooled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby, pairwise

import numpy as np

from brainalign.arrays import Array
from brainalign.contexts import LONGEST_CONTEXT, MAX_CONTEXT
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.errors import UserError
from brainalign.features.feature_file import NO_CONTEXT
from brainalign.features.punctuation import Word
from brainalign.features.tokenizer import WordTokenizer
from brainalign.study.experiment_keys import SentenceExtraction
from brainalign.study.experiments import Extraction


@dataclass
class Window:
    """The items that are read, the last of which is the one that gets the features."""

    context: int
    items: list[int] | range


@dataclass
class InputSequence:
    """One sequence of tokens, and per window that it serves: context, item and pooled places."""

    ids: list[int]
    visible: list[bool]
    pools: list[tuple[int, int, list[int]]] = field(default_factory=list)


def story_spans(narrative: Narrative) -> Iterator[tuple[int, int]]:
    """Yield the first word of each story, and the one after its last."""
    return pairwise(accumulate((len(story.words) for story in narrative.stories), initial=0))


def windows_by_start(
    stimuli: Stimuli, extraction: Extraction, fitting: Callable[[int], int]
) -> Iterator[list[Window]]:
    """Yield the windows that begin at the same item together, the shortest first.

    `fitting` says how many words from a given one on fit into the model's own window.
    """
    if isinstance(extraction, SentenceExtraction):
        assert isinstance(stimuli, Sentences)
        passages: dict[object, list[int]] = {}
        in_context = extraction.passage_context and stimuli.group
        for item, label in enumerate(in_context or range(len(stimuli.text))):
            passages.setdefault(label, []).append(item)
        for items in passages.values():
            yield [Window(NO_CONTEXT, items[: end + 1]) for end in range(len(items))]
        return
    assert isinstance(stimuli, Narrative)
    for first, end in story_spans(stimuli):
        reached = dict.fromkeys(extraction.context, first)
        for start in range(first, end, extraction.stride):
            # From a run's first word, a window grows until it has its full length. Each later one
            # serves the words that the one before it did not reach.
            spans = []
            for context, served in reached.items():
                if served < start:
                    raise UserError(
                        f"Its window holds only {served - start + extraction.stride} words of some "
                        f"passages, so it cannot move by a `stride` of {extraction.stride}."
                    )
                length = min(fitting(start), LONGEST_CONTEXT) if context == MAX_CONTEXT else context
                reached[context] = max(min(start + length, end), served)
                spans += [(stop + 1, context) for stop in range(served, reached[context])]
            yield [Window(context, range(start, stop)) for stop, context in sorted(spans)]


@dataclass
class SequenceBuilder:
    """Turns windows of items into input sequences. An item is a sentence, or a story's word."""

    word_tokenizer: WordTokenizer
    items: list[list[Word]]
    narrative: bool
    causal: bool
    pooling: str
    shuffle_seed: int | None
    # The special tokens that begin each sequence.
    prefix: tuple[int, ...]
    # A decoder's windows of up to this many tokens share no sequence with longer ones.
    longest_short_input: float = float("inf")

    @cached_property
    def token_ends(self) -> Array:
        """The tokens before each item in running text, and last the tokens of all."""
        word = self.word_tokenizer.word
        counts = (sum(len(word(one, False).ids) for one in words) for words in self.items)
        return np.fromiter(accumulate(counts, initial=0), int)

    def fitting(self, tokens: float, start: int) -> int:
        """Count the items from `start` on that fit into so many tokens, but at least one."""
        if self.shuffle_seed is None:
            after = (self.items[item] for item in range(start, len(self.items)))
            extra = next(
                (n for words in after for n in map(self._extra, words) if n is not None), 0
            )
        else:
            extra = self._most_extra
        frame = len(self.prefix) + len(self.word_tokenizer.suffix) * (not self.causal)
        end = self.token_ends[start] + min(tokens, self.token_ends[-1] + 1000) - frame - extra
        return max(int(np.searchsorted(self.token_ends, int(end), "right")) - 1 - start, 1)

    def _extra(self, word: Word) -> int | None:
        """The further tokens that a word takes at the start of a sequence, if it has any."""
        first, later = (len(self.word_tokenizer.word(word, flag).ids) for flag in (True, False))
        return first - later if first else None

    @cached_property
    def _most_extra(self) -> int:
        return max(self._extra(word) or 0 for words in self.items for word in words)

    def is_present(self, item: int) -> bool:
        """Whether any token of the item is left for the model to see."""
        return any(any(self.word_tokenizer.word(word, False).visible) for word in self.items[item])

    def sequences(self, windows: list[Window], present: list[bool]) -> list[InputSequence]:
        """A decoder's states do not depend on later tokens, so one sequence serves all prefixes."""
        windows = [window for window in windows if present[window.items[-1]]]
        if self.shuffle_seed is not None:
            return [self._sequence([window], self._shuffled(window)) for window in windows]
        together = groupby(windows, key=self._is_long if self.causal else lambda w: len(w.items))
        groups = [list(group) for _, group in together]
        return [
            self._sequence(group, [self.items[item] for item in group[-1].items])
            for group in groups
        ]

    def _is_long(self, window: Window) -> bool:
        if self.longest_short_input == float("inf"):
            return False
        if self.narrative:
            return len(window.items) > self.fitting(self.longest_short_input, window.items[0])
        read = self._sequence([], [self.items[item] for item in window.items])
        return len(read.ids) > self.longest_short_input

    def _shuffled(self, window: Window) -> list[list[Word]]:
        """Seeded by what is read, so that every model meets the same order."""
        items = [self.items[item] for item in window.items]
        if self.narrative:
            rng = np.random.default_rng([self.shuffle_seed or 0, window.items[0], window.items[-1]])
            return [*(items[place] for place in rng.permutation(len(items) - 1)), items[-1]]
        rngs = (np.random.default_rng([self.shuffle_seed or 0, item]) for item in window.items)
        return [
            [words[place] for place in rng.permutation(len(words))]
            for words, rng in zip(items, rngs, strict=True)
        ]

    def _sequence(self, windows: list[Window], items: list[list[Word]]) -> InputSequence:
        word_tokenizer, opening = self.word_tokenizer, len(self.prefix)
        sequence = InputSequence(list(self.prefix), [True] * opening)
        # Per item: where it starts, where its last word that is not only PAD starts, and its end.
        spans = []
        for words in items:
            start = last_word = len(sequence.ids)
            for word in words:
                tokens = word_tokenizer.word(word, len(sequence.ids) == opening)
                last_word = len(sequence.ids) if any(tokens.visible) else last_word
                sequence.ids += tokens.ids
                sequence.visible += tokens.visible
            spans.append((start, last_word, len(sequence.ids)))
        for window in windows:
            start, last_word, end = spans[len(window.items) - 1]
            if self.narrative:
                start, last_word = opening, start
            first = start if self.pooling == "mean" else last_word
            places = [place for place in range(first, end) if sequence.visible[place]]
            places = {"cls": [0], "last_token": places[-1:]}.get(self.pooling, places)
            sequence.pools.append((window.context, window.items[-1], places))
        if not self.causal:
            sequence.ids += word_tokenizer.suffix
            sequence.visible += [True] * len(word_tokenizer.suffix)
        return sequence
