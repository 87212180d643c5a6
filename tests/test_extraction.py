"""Features against plain transformers, run one input at a time."""

import shutil

import numpy as np
import pytest
import torch

from brainalign.data.stimuli import Sentences
from brainalign.errors import UserError
from brainalign.features import batches, extraction, kernels, position
from brainalign.features.heads import attention_summary, head_outputs, output_projections
from brainalign.features.model_loading import load_model
from brainalign.study.experiment_keys import SentenceExtraction
from brainalign.study.models import Checkpoint
from brainalign.study.step_settings import ExtractSettings
from support.families import CLASSIC
from support.models import SENTENCES, WORDS, extracted, plain, story

TEXT_FAMILIES = [family for family in CLASSIC if family != "esm"]
FEW = Sentences(SENTENCES[:12], group=[str(row // 4) for row in range(12)])


def pooled_plainly(model, tokenizer, text, start=0, pooling="mean"):
    """layers × width over the tokens that end after character `start`."""
    encoded = tokenizer(
        text, return_tensors="pt", return_offsets_mapping=True, return_special_tokens_mask=True
    )
    own = (encoded["special_tokens_mask"][0] == 0) & (encoded["offset_mapping"][0, :, 1] >= start)
    own &= encoded["offset_mapping"][0, :, 0] >= start - 1
    states = torch.stack(
        model(input_ids=encoded["input_ids"], output_hidden_states=True).hidden_states
    )[:, 0]
    return {"cls": states[:, 0], "last_token": states[:, own][:, -1]}.get(
        pooling, states[:, own].mean(dim=1)
    ).numpy()


def layers(arrays, item, context=0):
    return np.stack([arrays[f"layer/{context}/{layer}"][item, 0] for layer in range(4)])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_sentences_equal_plain_transformers(tiny, family):
    arrays, meta = extracted(tiny(family), FEW)
    model, tokenizer = plain(tiny(family))
    for item, text in enumerate(FEW.text):
        assert_close(layers(arrays, item), pooled_plainly(model, tokenizer, text))
    decoders = ("gpt2", "gpt_neo", "opt", "llama", "gpt_neox", "bloom")
    assert meta.model.model_class == ("decoder" if family in decoders else "encoder")


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "roberta", "albert"])
@pytest.mark.parametrize("pooling", ["last_word", "mean", "last_token"])
def test_windows_equal_plain_transformers_and_stay_in_their_run(tiny, family, pooling, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_IN_MEMORY", 2000)
    words = WORDS[25:55]
    arrays, _ = extracted(
        tiny(family), story(words, [0] * 18 + [1] * 12), context=[1, 4, 9], pooling=pooling
    )
    model, tokenizer = plain(tiny(family))
    for context in (1, 4, 9):
        for item, word in enumerate(words):
            text = " ".join(words[max(item - context + 1, 0 if item < 18 else 18) : item + 1])
            start = 0 if pooling == "mean" else len(text) - len(word)
            expected = pooled_plainly(
                model, tokenizer, text, start + (start > 0 and family == "bert"), pooling
            )
            assert_close(layers(arrays, item, context), expected)


@pytest.mark.parametrize("family", ["gpt2", "albert"])
def test_a_sentence_can_follow_its_passage(tiny, family):
    arrays, _ = extracted(tiny(family), FEW, passage_context=True)
    model, tokenizer = plain(tiny(family))
    for item, sentence in enumerate(FEW.text):
        text = " ".join(FEW.text[item // 4 * 4 : item + 1])
        assert_close(
            layers(arrays, item), pooled_plainly(model, tokenizer, text, len(text) - len(sentence))
        )


def test_cls_is_for_encoders(tiny):
    arrays, _ = extracted(tiny("bert"), FEW, pooling={"encoder": "cls", "decoder": "mean"})
    assert_close(
        layers(arrays, 3), pooled_plainly(*plain(tiny("bert")), FEW.text[3], pooling="cls")
    )
    with pytest.raises(UserError, match="no CLS token"):
        extracted(tiny("gpt2"), FEW, pooling="cls")


@pytest.mark.parametrize("family", ["gpt2", "bloom", "roberta"])
def test_batch_size_changes_nothing(tiny, family):
    options = {"units": ["layer", "head", "attention"], "punctuation": "padding_everything"}
    one, many = (
        extracted(tiny(family), FEW, batch_tokens=size, **options)[0] for size in (1, 100_000)
    )
    for key in one:
        assert_close(one[key] * 1.0, many[key] * 1.0)


def test_batches_shrink_when_memory_runs_out(tiny, monkeypatch):
    expected, real = extracted(tiny("bert"), FEW)[0], extraction.pooled_features

    def cramped(*arguments):
        if len(arguments[-1]) > 2:
            raise torch.OutOfMemoryError
        return real(*arguments)

    monkeypatch.setattr(extraction, "pooled_features", cramped)
    assert_close(extracted(tiny("bert"), FEW)[0]["layer/0/3"], expected["layer/0/3"])


@pytest.mark.parametrize("family", CLASSIC)
def test_without_position_word_order_is_lost(tiny, family):
    texts = Sentences(["The owls hunt mice at night", "The mice at hunt owls night"])
    intact, removed = (
        extracted(tiny(family), texts, name, pooling="last_word")[0]["layer/0/1"]
        for name in ("intact", "removed")
    )
    assert np.abs(intact[0] - intact[1]).max() > 1e-3
    assert_close(removed[0], removed[1])


def test_a_model_that_keeps_its_position_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(position, "_TABLES", ())
    for family in ("gpt2", "bert"):
        with pytest.raises(UserError, match="Position could not be removed"):
            extracted(tiny(family), FEW, "removed")


@pytest.mark.parametrize("family", CLASSIC)
def test_heads_rebuild_the_attention_output(tiny, family):
    extraction = SentenceExtraction(units=["layer", "attention"])
    settings = ExtractSettings(checkpoint=Checkpoint(source=tiny(family)), extraction=extraction)
    model = load_model(tiny(family), settings, torch.device("cpu"))
    projections, outputs = output_projections(model), []
    for projection in projections:
        projection.register_forward_hook(lambda _, __, output: outputs.append(output))
    with head_outputs(model) as heads:
        weights = model.run(model.probe(), attention=True)[1]
    assert len(heads) == len(outputs) == 3
    for layer, (own, output) in enumerate(zip(heads, outputs, strict=True)):
        projection = projections[layer % len(projections)]
        matrix = projection.weight if family == "gpt2" else projection.weight.T
        rebuilt = sum(own[:, :, head] @ matrix[8 * head : 8 * head + 8] for head in range(4))
        assert_close(
            (rebuilt + (0 if projection.bias is None else projection.bias)).numpy(), output.numpy()
        )
    if family in ("gpt2", "llama", "opt"):  # The first token sees only itself, in every head.
        assert torch.equal(weights[0][0, :, 0, 0], torch.ones(4))


def test_a_heads_slice_is_its_weights_times_its_values(tiny):
    arrays, _ = extracted(tiny("bert"), FEW, units=["layer", "head"])
    model, tokenizer = plain(tiny("bert"), attn_implementation="eager")
    output = model(
        tokenizer(FEW.text[0], return_tensors="pt")["input_ids"],
        output_hidden_states=True,
        output_attentions=True,
    )
    values = model.encoder.layer[1].attention.self.value(output.hidden_states[1])[0].view(-1, 4, 8)
    assert_close(
        arrays["head/0/2"][0],
        torch.einsum("hqk,khd->qhd", output.attentions[1][0], values)[1:-1].mean(0).numpy(),
    )


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("pattern", ["even", "self", "first"])
def test_attention_summary_does_not_tell_the_length(causal, pattern):
    found = []
    for length in (9, 14, 30):
        weights = {
            "even": torch.ones(length, length),
            "self": torch.eye(length),
            "first": torch.eye(length)[[0] * length],
        }[pattern]
        weights = weights.tril() if causal else weights
        summary, defined = attention_summary(
            (weights / weights.sum(1, keepdim=True))[None, None],
            torch.ones(1, length, dtype=bool),
            causal,
        )
        found.append(
            (
                (summary * defined)[0, 1:-1, 0].sum(0) / defined[0, 1:-1, 0].sum(0).clamp_min(1)
            ).numpy()
        )
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-5)
    assert found[0][0] == pytest.approx({"even": 0, "self": 1, "first": -1}[pattern], abs=1e-5)


def test_untrained_twins_follow_their_seed(tiny):
    twin = {"model": {"untrained": True}}
    first, again, other = (
        extracted(tiny("gpt2"), FEW, seed=seed, **twin)[0]["layer/0/2"] for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(first, extracted(tiny("gpt2"), FEW)[0]["layer/0/2"])


def test_shuffling_keeps_the_target_word_last(tiny):
    words = story(WORDS[:30])
    intact, shuffled = (
        extracted(tiny("gpt2"), words, name, context=[2, 8])[0] for name in ("intact", "shuffled")
    )
    assert_close(shuffled["layer/2/3"], intact["layer/2/3"])
    assert not np.allclose(shuffled["layer/8/3"][8:], intact["layer/8/3"][8:], atol=1e-3)
    # The word, and nearly always the count of tokens before it, are the same.
    same = np.isclose(shuffled["layer/8/0"], intact["layer/8/0"], atol=1e-6).all(axis=(1, 2))
    assert same.mean() > 0.3


def test_protein_models_read_letters_unless_asked_for_raw_text(tiny):
    model, tokenizer = plain(tiny("esm"))
    texts = Sentences(["Jam, ok?", "Owls hunt at night."])
    for option, text in (("letters", "XAMOK"), ("raw", "Jam, ok?")):
        arrays, meta = extracted(tiny("esm"), texts, protein_input=option)
        states = model(
            **tokenizer(text, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        assert_close(layers(arrays, 0), torch.stack(states)[:, 0, 1:-1].mean(1).numpy())
        assert meta.model.model_class == "protein"
        assert (meta.quality["unknown-token share"] > 0.5) == (option == "raw")


def test_unknown_text_and_long_text_are_refused(tiny):
    with pytest.raises(UserError, match="100% of its tokens are unknown"):
        extracted(tiny("bert"), Sentences(["привет мир"]))
    with pytest.raises(UserError, match=r"Stimulus 2.*takes 127 tokens.*holds 126"):
        extracted(tiny("roberta"), Sentences(["a", " ".join(["a"] * 125)]))
    assert extracted(tiny("roberta"), Sentences([" ".join(["a"] * 124)]))[0]["present"].all()


def test_bin_weights_load_and_incomplete_ones_are_refused(tiny, tmp_path):
    folder = str(
        shutil.copytree(
            tiny("bert"), tmp_path / "m", ignore=shutil.ignore_patterns("*.safetensors")
        )
    )
    weights = plain(tiny("bert"))[0].state_dict()
    torch.save(weights, f"{folder}/pytorch_model.bin")
    assert_close(
        extracted(folder, FEW)[0]["layer/0/3"], extracted(tiny("bert"), FEW)[0]["layer/0/3"]
    )
    torch.save(
        {key: value for key, value in weights.items() if "layer.2" not in key},
        f"{folder}/pytorch_model.bin",
    )
    with pytest.raises(UserError, match="would be left random"):
        extracted(folder, FEW)


def test_half_precision_is_close_but_not_the_default(tiny):
    full, half = (
        extracted(tiny("bert"), FEW, **options)[0]["layer/0/3"]
        for options in ({}, {"precision": "bfloat16"})
    )
    assert 1e-4 < np.abs(full - half).max() < 0.2


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_the_private_torch_functions_behind_fast_linear_layers_still_exist():
    for name in ("_linear_pointwise", "_reorder_linear_weight"):
        assert hasattr(torch.ops.mkldnn, name), f"features/kernels.py needs torch.ops.mkldnn.{name}"
    layer, inputs = torch.nn.Linear(8, 5).requires_grad_(False), torch.randn(3, 8)
    expected = layer(inputs)
    kernels.speed_up(layer)
    assert layer.forward.func is kernels.linear
    torch.testing.assert_close(layer(inputs), expected)


@pytest.mark.parametrize(("context", "stride"), [(8, 3), (8, 8), (40, 25), (5, 2)])
def test_a_stride_keeps_its_context_and_never_looks_ahead(tiny, context, stride):
    words, runs = WORDS[25:55], [0] * 19 + [1] * 11
    options = {"context": [context], "stride": stride}
    arrays, _ = extracted(tiny("gpt2"), story(words, runs), **options)
    model, tokenizer = plain(tiny("gpt2"))
    for item, word in enumerate(words):
        first = runs.index(runs[item])
        start = next(s for s in range(first, item + 1, stride) if item < s + context)
        assert start == first or item - start >= context - stride
        text = " ".join(words[start : item + 1])
        expected = pooled_plainly(model, tokenizer, text, len(text) - len(word))
        assert_close(layers(arrays, item, context), expected)


def test_an_encoder_refuses_a_stride(tiny):
    with pytest.raises(UserError, match="encoder, so with a `stride`"):
        extracted(tiny("bert"), story(WORDS[:20]), context=[8], stride=2)
