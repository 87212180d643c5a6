"""Perplexity, precision, devices, sizes, revisions, and the layers that a study stores."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import transformers

from brainalign.data.stimuli import Sentences
from brainalign.errors import UserError
from brainalign.features import extraction, hub, perplexity
from brainalign.features.model_loading import load_model
from brainalign.features.placement import gpu_of_each_part
from brainalign.study.costs import Costs
from brainalign.study.experiment_keys import SentenceExtraction
from brainalign.study.jobs import with_upstream
from brainalign.study.model_config import ModelConfig
from brainalign.study.models import Checkpoint
from brainalign.study.plan import Plan
from brainalign.study.step_settings import ExtractSettings
from brainalign.study.study import parse_study
from support.models import SENTENCES, WORDS, extracted, plain, story, unread_study
from support.studies import assert_same_scores, run, sentences, study_of, table
from test_predictors import plain_surprisal

FEW = Sentences(SENTENCES[:5])


def loaded(folder, **options):
    reading = SentenceExtraction(**options)
    settings = ExtractSettings(checkpoint=Checkpoint(source=folder), extraction=reading)
    return load_model(folder, settings, torch.device("cpu"))


def plain_perplexity(folder, texts):
    bits = sum(plain_surprisal(folder, "", text) for text in texts)
    return 2 ** (bits / len(" ".join(texts).split()))


@pytest.mark.parametrize("family", ["gpt2", "opt", "mixtral", "mamba"])
def test_perplexity_is_per_word_whatever_the_experiment(tiny, family, monkeypatch):
    found = extracted(tiny(family), FEW, layers=[1], pooling="last_token")[1].model.perplexity
    assert found == pytest.approx(plain_perplexity(tiny(family), FEW.text), rel=1e-4)
    monkeypatch.setattr(perplexity, "_PASSAGE_WORDS", 20)
    found = extracted(tiny(family), story(WORDS[:45], [0] * 30 + [1] * 15), context=[3])[1]
    passages = [" ".join(words) for words in (WORDS[:20], WORDS[20:30], WORDS[30:45])]
    assert found.model.perplexity == pytest.approx(
        plain_perplexity(tiny(family), passages), rel=1e-4
    )


def test_a_long_text_is_sampled_evenly_for_its_perplexity(tiny, monkeypatch):
    monkeypatch.setattr(perplexity, "_MOST_WORDS", 0.6 * len(" ".join(FEW.text).split()))
    found = extracted(tiny("gpt2"), FEW)[1].model.perplexity
    assert found == pytest.approx(plain_perplexity(tiny("gpt2"), FEW.text[::2]), rel=1e-4)


@pytest.mark.parametrize("family", ["bert", "t5", "xlnet", "llama"])
def test_without_a_trained_head_for_the_next_token_there_is_no_perplexity(tiny, family):
    assert extracted(tiny(family), FEW)[1].model.perplexity is None


def reading(models, **options):
    responses = {"a": np.random.default_rng(0).standard_normal((40, 3))}
    return study_of(sentences(40), responses, models, metrics=["r"], baselines=False, **options)


def test_the_tables_figures_and_methods_describe_the_models(here, tiny):
    study = reading({name: tiny(name) for name in ("gpt2", "opt", "t5")}, layers=[1])
    study["experiments"]["e"]["position"] = ["intact", "removed"]
    run(study, "write_report")
    models = table("models").set_index("model")
    wanted = plain_perplexity(tiny("gpt2"), SENTENCES[:40])
    assert models.loc["gpt2", "perplexity"] == pytest.approx(wanted, rel=1e-4)
    assert models["part"].dropna().to_dict() == {"t5": "encoder"}
    assert "Of t5, only the encoder was run." in Path("results/report.html").read_text()
    assert {"perplexity", "size"} <= {path.stem for path in Path("results/figures/e").iterdir()}
    study["datasets"]["other"] = study["datasets"]["d"]
    study["experiments"]["f"] = study["experiments"]["e"] | {"dataset": "other", "models": ["gpt2"]}
    run(study)
    found = table("models").set_index("model").filter(like="perplexity")
    assert found.loc["gpt2"].tolist() == pytest.approx([wanted] * 3, rel=1e-4)
    assert found.loc["opt"].dropna().index.tolist() == ["perplexity_d"]


def test_added_layers_are_extracted_and_stored_ones_are_reused(here, tiny):
    def stored():
        found = []
        for path in Path("results/features").rglob("*.h5"):
            with h5py.File(path) as file:
                found.append("".join(file["layer/0"]))
        return sorted(found)

    scores = {}
    for wanted in ([1], [1, 3], "all", [2]):
        run(reading({"m": tiny("gpt2")}, layers=wanted))
        scores[str(wanted)] = table()
    assert stored() == ["0123", "1", "13"]
    for wanted in ([1], [1, 3], [2]):
        same = scores["all"][scores["all"]["layer"].isin(wanted)].reset_index(drop=True)
        assert_same_scores(scores[str(wanted)], same)


def test_experiments_and_controls_share_an_extraction_of_all_layers(here, tiny):
    study = reading({"m": tiny("gpt2")}, layers=[1], controls=[{"model": "m", "layer": 2}])
    study["experiments"]["e"]["metrics"] = ["r_gain"]
    study["experiments"]["f"] = study["experiments"]["e"] | {"layers": "all"}
    jobs = with_upstream(Plan(parse_study(study)).results())
    assert [job.settings.layers for job in jobs if job.step == "extract"] == [None]


@pytest.mark.parametrize("family", ["llama", "gpt_neox", "gemma3", "modernbert", "esm"])
def test_half_precision_leaves_the_rotary_frequencies_alone(tiny, family):
    module = loaded(tiny(family), precision="bfloat16").module
    assert {weight.dtype for weight in module.parameters()} == {torch.bfloat16}
    found = {values.dtype for name, values in module.named_buffers() if "inv_freq" in name}
    assert found == {torch.float32}


def test_bfloat16_equals_transformers_own_in_a_long_window(tiny):
    found = extracted(tiny("qwen2"), story(WORDS[:60]), context=["max"], precision="bfloat16")[0]
    model = transformers.AutoModel.from_pretrained(tiny("qwen2"), dtype=torch.bfloat16)
    tokenizer = plain(tiny("qwen2"))[1]
    ids, before = (tokenizer(" ".join(WORDS[:n]), return_tensors="pt").input_ids for n in (60, 59))
    wanted = model(ids).last_hidden_state[0, before.shape[1] :].detach().float().mean(0)
    last = next(values for name, values in found.items() if name.endswith("/3"))
    np.testing.assert_allclose(last[-1, 0], wanted, atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe", "gpt_oss", "bert", "modernbert"])
def test_rounding_changes_neither_the_class_nor_the_removal_of_position(tiny, family, precision):
    for model in ({}, {"untrained": True}):
        extracted(tiny(family), FEW, "removed", precision=precision, model=model)
    assert loaded(tiny(family), precision=precision).causal == ("bert" not in family)


def test_a_decoder_stays_one_under_noise_of_a_thousand_roundings(tiny, monkeypatch):
    from brainalign.features.model_trials import examine

    model = loaded(tiny("mixtral"))
    model.module.norm.register_forward_hook(lambda _, __, y: y + 1e-5 * torch.randn_like(y))
    examine(model)
    assert model.causal


def test_a_multimodal_model_loads_however_it_was_saved(tiny, tmp_path):
    whole, info = extracted(tiny("qwen3_5"), FEW)
    for part in plain(tiny("qwen3_5")):
        part.save_pretrained(tmp_path)
    assert info.model.part == "text model" and info.model.perplexity
    np.testing.assert_array_equal(extracted(str(tmp_path), FEW)[0]["layer/0/3"], whole["layer/0/3"])


def test_a_model_that_cannot_mask_refuses_masked_padding(tiny):
    with pytest.raises(UserError, match="cannot mask a token"):
        extracted(tiny("rwkv"), FEW, punctuation="padding_everything")
    assert extracted(tiny("rwkv"), FEW, punctuation="padding_everything", mask_pad=False)[0]


def test_a_large_model_is_shared_out_in_whole_blocks(tiny):
    module = loaded(tiny("llama")).module
    size = module.get_memory_footprint()
    places = gpu_of_each_part(module, [int(0.9 * size)] * 2)
    assert set(places.values()) == {0, 1} and not any(name.count(".") > 1 for name in places)
    with pytest.raises(UserError, match="do not fit on the job's GPUs"):
        gpu_of_each_part(module, [size // 3] * 2)


def test_features_are_the_same_when_accelerate_moves_the_blocks(tiny, tmp_path, monkeypatch):
    """Without GPUs, the disk stands in for the second device."""
    from accelerate import dispatch_model

    options = {"layers": [2], "units": ["layer", "head"], "position": "removed"}
    wanted = extracted(tiny("llama"), FEW, **options)[0]

    def spread(module, _):
        places = gpu_of_each_part(module, [int(0.9 * module.get_memory_footprint())] * 2)
        dispatch_model(
            module, {k: ["cpu", "disk"][n] for k, n in places.items()}, "cpu", None, tmp_path
        )

    monkeypatch.setattr("brainalign.features.model_loading.place", spread)
    monkeypatch.setattr(extraction, "speed_up", lambda module: None)
    for name, values in extracted(tiny("llama"), FEW, **options)[0].items():
        np.testing.assert_allclose(values, wanted[name], atol=1e-4)


GEMMA_12B = {"hidden_size": 3840, "intermediate_size": 15360, "num_hidden_layers": 48}
GEMMA_12B |= {"num_attention_heads": 16, "num_key_value_heads": 8}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gemma3", {"text_config": GEMMA_12B}),
        *((name, {}) for name in ("gpt2", "bert", "llama", "mixtral", "qwen3_moe", "gpt_oss")),
        *((name, {}) for name in ("deepseek_v3", "llama4_text", "gemma3n_text", "t5", "bart")),
    ],
)
def test_the_estimate_of_the_weights_covers_full_size_models(family, options):
    config = transformers.AutoConfig.for_model(family, **options)
    with torch.device("meta"):
        true = transformers.AutoModel.from_config(config).num_parameters()
    assert 0.97 * true < ModelConfig(config.to_dict()).parameters() < 1.45 * true


def test_a_12b_gemma_asks_for_its_48_gigabytes(here):
    Path("gemma").mkdir()
    Path("gemma/config.json").write_text(json.dumps({"text_config": GEMMA_12B}))
    for precision, least in (("float32", 48_000), ("bfloat16", 24_000)):
        plan = Plan(parse_study(reading({"m": "gemma"}, precision=precision, split=["layer"])))
        job = next(job for job in with_upstream(plan.results()) if job.step == "extract")
        assert (
            least < Costs(plan).of(job).megabytes(1) < least + 25_000 and len(plan.results()) > 48
        )


@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "vit"])
def test_speech_and_vision_models_are_refused_before_their_weights(family, tmp_path, monkeypatch):
    transformers.AutoConfig.for_model(family).save_pretrained(tmp_path)
    asked = []

    def download(source, allow_patterns, **_):
        asked.extend(allow_patterns)
        return tmp_path

    monkeypatch.setattr(hub, "snapshot_download", download)
    for attempt in (lambda: hub.fetch_model("a/b"), lambda: loaded(str(tmp_path))):
        with pytest.raises(UserError, match=r"is a model of (speech|images), [^.]+\.$"):
            attempt()
    assert "*.json" in asked and not any("model*" in pattern for pattern in asked)


def test_each_listed_revision_is_a_model_with_its_own_weights(here, tiny, monkeypatch):
    commit = "0123456789" * 4
    for revision, family in (("step1", "gpt2"), (commit, "gpt_neo")):
        shutil.copytree(tiny(family), revision)
    monkeypatch.setattr(hub, "snapshot_download", lambda _, revision, **__: here / revision)
    study = reading({"m": {"source": "a/b", "revision": ["step1", commit]}}, layers=[1])
    study["experiments"]["e"]["models"] = ["m"]
    study["claims"] = {"c": {"text": "t", "expect": "positive", "where": {"model": "m"}}}
    run(study, "compute_statistics")
    found = table("models").set_index("model")[["architecture", "revision"]]
    assert found.T.to_dict("list") == {
        "m@01234567": ["gpt_neo", commit],
        "m@step1": ["gpt2", "step1"],
    }
    claim = table("claims", query="claim == 'c'")["effect"].iloc[0]
    assert claim == pytest.approx(table("leaderboard")["r"].mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("revisions", "more", "message"),
    [
        ([], {}, "at least one"),
        (["a", "a"], {}, "only once"),
        (["a", "b"], {"s": {"surprisal": "m"}}, "name one revision of 'm': m@a, m@b"),
        (["a"], {"m@a": "a/b"}, "m@a is defined twice"),
    ],
)
def test_unclear_revisions_are_refused(revisions, more, message):
    with pytest.raises(UserError, match=message):
        unread_study(models={"m": {"source": "a/b", "revision": revisions}} | more)
