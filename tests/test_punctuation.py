import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainalign.data.stimuli import Sentences
from brainalign.errors import UserError
from brainalign.features.punctuation import apply_scenario
from brainalign.features.tokenizer import WordTokenizer
from support.models import WORDS, extracted, plain, story, unread_study

SCENARIOS = unread_study().punctuation
TEXT = 'So + a+b -- well-kept said—no "Wait…" it... – end. Why? . don\'t, 3.5!'
# □ is PAD and ◇ is UNK.
EXPECTED = {
    "original": TEXT,
    "removing_fixation": 'So ◇ a◇b -- well-kept said—no "Wait…" it... – end. Why? . don\'t, 3.5!',
    "padding_fixation": 'So □ a□b -- well-kept said—no "Wait…" it... – end. Why? . don\'t, 3.5!',
    "padding_all": 'So + a+b □ well-kept said□no "Wait□" it□ □ end. Why? . don\'t, 3.5!',
    "padding_everything": 'So + a+b □ well-kept said□no "Wait□" it□ □ end□ Why□ □ don\'t, 3□5!',
    "no_punctuation": "So a b well-kept said no Wait it end Why don't 3.5",
}


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "albert"], ids=["wordpiece", "bpe", "sentencepiece"]
)
@pytest.mark.parametrize("name", EXPECTED)
def test_a_scenario_changes_exactly_its_marks(tiny, family, name):
    tokenizer = plain(tiny(family))[1]
    tokenizer.add_tokens(["3", "5"])
    word_tokenizer, words = (
        WordTokenizer(tokenizer, "letters", True),
        apply_scenario([TEXT], SCENARIOS[name]).items[0],
    )
    assert len(words) == len(TEXT.split())
    tokenized = [word_tokenizer.word(word, place == 0) for place, word in enumerate(words)]
    ids, visible = (
        [i for word in tokenized for i in word.ids],
        [v for word in tokenized for v in word.visible],
    )
    assert visible == [token != tokenizer.pad_token_id for token in ids]

    def characters(tokens):
        """What the tokens spell, in the tokenizer's own alphabet, without its marks of spacing."""
        text = "".join(tokenizer.convert_ids_to_tokens(tokens))
        return text.replace("##", "").replace("Ġ", "").replace("▁", "")

    expected = EXPECTED[name].replace("□", "<pad>").replace("◇", "<unk>")
    plainly = tokenizer(expected, add_special_tokens=False)["input_ids"]
    assert characters(ids) == characters(plainly)
    if name in ("original", "no_punctuation"):
        assert ids == plainly


@given(
    st.lists(st.text("ab.-—…+?'", min_size=1, max_size=8), min_size=1, max_size=6),
    st.sampled_from(sorted(EXPECTED)),
)
def test_no_word_and_no_letter_is_ever_lost(words, name):
    rewritten = apply_scenario(words, SCENARIOS[name]).items
    kept = ["".join(piece.text for piece in word) for (word,) in rewritten]
    assert [[*filter(str.isalpha, word)] for word in kept] == [
        [*filter(str.isalpha, word)] for word in words
    ]
    assert name == "no_punctuation" or kept == words


@pytest.mark.parametrize("family", ["gpt2", "opt", "llama", "bloom", "bert", "roberta", "t5"])
def test_pad_is_masked_but_keeps_its_position(tiny, family):
    """The oracle puts an ordinary token in PAD's place and blanks the attention to it."""
    words = ["The", "ferry", "+", "did", "not", "come"]
    arrays, meta = extracted(
        tiny(family), story(words), punctuation="padding_fixation", context=[6]
    )
    assert arrays["present"].tolist() == [True, True, False, True, True, True]
    assert meta.quality["marks hit"] == 1
    model, tokenizer = plain(tiny(family), attn_implementation="eager")
    encoded = tokenizer(
        "The ferry the did not come", return_offsets_mapping=True, return_tensors="pt"
    )
    ends = encoded["offset_mapping"][0, :, 1]
    (hidden,) = torch.nonzero((ends > 9) & (ends <= 13))[:, 0]
    softmax = torch.nn.functional.softmax

    def blind(scores, *rest, **options):
        return softmax(scores.index_fill(-1, hidden, -1e30), *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.nn.functional, "softmax", blind)
        states = model(input_ids=encoded["input_ids"], output_hidden_states=True).hidden_states[3][
            0
        ]
    np.testing.assert_allclose(arrays["layer/6/3"][5, 0], states[ends > 21].mean(0), atol=1e-4)


def test_pad_is_left_out_of_a_words_mean_unless_unmasked(tiny):
    texts = Sentences(["Owls hunt."])
    masked, unmasked = (
        extracted(tiny("gpt2"), texts, punctuation="padding_everything", mask_pad=flag)[0]
        for flag in (True, False)
    )
    bare = extracted(tiny("gpt2"), Sentences(["Owls hunt"]))[0]
    np.testing.assert_allclose(masked["layer/0/3"], bare["layer/0/3"], atol=1e-5)
    assert not np.allclose(unmasked["layer/0/3"], bare["layer/0/3"], atol=1e-3)


@pytest.mark.parametrize("name", ["removing_fixation", "padding_fixation"])
def test_a_tokenizer_needs_no_pad_or_unk_and_a_window_may_begin_with_one(tiny, name):
    arrays, _ = extracted(tiny("gpt2"), story(["+", *WORDS[:60]]), punctuation=name, context=[3])
    assert np.isfinite(arrays["layer/3/3"]).all()
    assert arrays["present"].all() == (name == "removing_fixation")


def test_a_scenario_that_hits_nothing_is_refused(tiny):
    with pytest.raises(UserError, match="padding_all hits no mark"):
        extracted(tiny("bert"), Sentences(["Owls hunt."]), punctuation="padding_all")


def test_text_that_looks_like_a_special_token_stays_text(tiny):
    tokenizer = plain(tiny("roberta"))[1]
    assert not set(WordTokenizer(tokenizer, "letters", True).plain("a </s> <pad>")) & set(
        tokenizer.all_special_ids
    )
