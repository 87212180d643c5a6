"""Words to token ids, one word at a time, exactly as a tokenizer reads running text."""

from functools import cache
from typing import Any, NamedTuple

from brainalign.errors import UserError
from brainalign.features.punctuation import Word

_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


class Tokens(NamedTuple):
    """The tokens of one word."""

    ids: tuple[int, ...]
    # False for a PAD that is masked from attention and left out of every mean.
    visible: tuple[bool, ...]
    # Tokens that the tokenizer did not know; a scenario's own UNK is not among them.
    unknown: int


class WordTokenizer:
    """Tokenizes one word at a time, so that each token belongs to exactly one word.

    `prefix` and `suffix` are the special tokens that frame an input sequence.
    """

    def __init__(self, tokenizer: Any, protein_input: str, mask_pad: bool) -> None:
        self.tokenizer, self.mask_pad = tokenizer, mask_pad
        self.alphabet = tokenizer.get_vocab() if len(tokenizer) <= 64 else {}
        self.is_protein = (
            all(letter in self.alphabet for letter in _AMINO_ACIDS) and "a" not in self.alphabet
        )
        self.in_letters = self.is_protein and protein_input == "letters"
        # What a tokenizer lacks, its end-of-text token stands in for.
        spares = [tokenizer.eos_token_id, tokenizer.sep_token_id, tokenizer.bos_token_id, 0]
        self.pad, self.unk = (
            next(token for token in [preferred, *spares] if token is not None)
            for preferred in (tokenizer.pad_token_id, tokenizer.unk_token_id)
        )
        self.plain = cache(self._plain)
        self.word = cache(self._word)
        framed, bare = tokenizer("A")["input_ids"], list(self.plain("A"))
        if not bare:
            raise UserError(
                "The model's tokenizer turns text into no tokens. Are its files in the "
                "model's folder?"
            )
        start = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        self.prefix, self.suffix = tuple(framed[:start]), tuple(framed[start + len(bare) :])
        # For surprisal, the first token needs something to be predicted from.
        starts = [tokenizer.bos_token_id, tokenizer.eos_token_id, self.pad]
        self.start = self.prefix or (next(token for token in starts if token is not None),)

    def _plain(self, text: str) -> tuple[int, ...]:
        if self.in_letters:
            letters = filter(str.isalpha, text.upper())
            return tuple(
                self.alphabet.get(letter, self.alphabet.get("X", self.unk)) for letter in letters
            )
        # Text such as "[SEP]" in a stimulus stays text. Protein vocabularies consist of added
        # tokens, which that option would switch off.
        options = {} if self.is_protein else {"split_special_tokens": True}
        return tuple(self.tokenizer(text, add_special_tokens=False, **options)["input_ids"])

    def _after(self, before: str, text: str) -> tuple[int, ...]:
        """The tokens of `text` where it follows `before`."""
        head, whole = self.plain(before), self.plain(before + text)
        return (
            whole[len(head) :]
            if whole[: len(head)] == head and len(whole) > len(head)
            else self.plain(text)
        )

    def _word(self, word: Word, first: bool) -> Tokens:
        ids: list[int] = []
        visible: list[bool] = []
        unknown = 0
        for place, (text, action) in enumerate(word):
            if action != "text":
                tokens: tuple[int, ...] = (self.pad if action == "pad" else self.unk,)
            elif place:
                tokens = self._after(word[place - 1].text, text)
            else:
                tokens = self.plain(text) if first else self._after("A", " " + text)
            ids += tokens
            visible += [not (action == "pad" and self.mask_pad)] * len(tokens)
            unknown += tokens.count(self.tokenizer.unk_token_id) if action == "text" else 0
        return Tokens(tuple(ids), tuple(visible), unknown)

    def check_reads_word_by_word(self, words: list[Word]) -> None:
        """Refuse a tokenizer whose tokens span words, since no token would then be a word's own."""
        words = [word for word in words if len(word) == 1 and word[0].action == "text"]
        joined = [
            token for place, word in enumerate(words) for token in self.word(word, place == 0).ids
        ]
        if tuple(joined) != self.plain(" ".join(word[0].text for word in words)):
            raise UserError(
                "The model's tokenizer makes tokens that span words, which is not supported."
            )
