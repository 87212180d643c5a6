"""Real models, and real recordings against the findings of an independent implementation."""

from itertools import product
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.interpolate import CubicSpline
from scipy.stats import gamma, zscore

import brainalign
from brainalign.data.readers.stimulus_tables import StimulusFiles, StimulusOptions
from brainalign.data.stimuli import load_stimuli
from brainalign.features.hub import fetch_model
from brainalign.layout import ROOT
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.terms import Terms
from brainalign.study.claims import Selection
from brainalign.study.sources import SourceFile
from brainalign.study.yaml_files import read_yaml
from support.models import WORDS, extracted, plain, story
from support.studies import gathered, means, run, snakemake, study_of, table

pytestmark = pytest.mark.slow
DISTILGPT2 = "distilbert/distilgpt2"


def folder_of(source):
    return str(fetch_model(source))


@pytest.mark.parametrize(
    "source",
    [
        DISTILGPT2,
        "FacebookAI/roberta-base",
        "albert/albert-base-v2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_real_models_equal_plain_transformers(source):
    words = ["Café", "12,000", *WORDS[28:42], *WORDS[55:62]]
    arrays, meta = extracted(folder_of(source), story(words), context=[7], pooling="mean")
    (model, tokenizer), depth = plain(folder_of(source)), meta.model.depth
    for item in range(len(words)):
        encoded = tokenizer(
            " ".join(words[max(item - 6, 0) : item + 1]),
            return_tensors="pt",
            return_special_tokens_mask=True,
        )
        states = (
            model(encoded["input_ids"])
            .last_hidden_state[encoded["special_tokens_mask"] == 0]
            .mean(0)
            .numpy()
        )
        np.testing.assert_allclose(
            arrays[f"layer/7/{depth}"][item, 0], states, atol=1e-4 * np.abs(states).max()
        )
    assert extracted(folder_of(source), story(words), "removed", "padding_everything", context=[3])[
        1
    ].quality["marks hit"]


def test_the_demo_recovers_its_planted_layers(here):
    study = read_yaml(ROOT / "config/config.yaml")
    for experiment in study["experiments"].values():
        experiment |= {"position": ["intact"], "punctuation": ["original"]}
    study["experiments"]["listening"]["context"] = [10]
    run(study, "compute_statistics")
    best = table("leaderboard").groupby("experiment").first()
    assert best[["model", "layer"]].values.tolist() == [
        ["distilgpt2", 4],
        ["distilbert", 2],
        ["distilgpt2", 4],
    ]
    assert best["r_partial_layer"].tolist() == best["layer"].tolist()
    assert table()["simulated"].all() and best["share_of_ceiling"].isna().all()


def test_the_published_pereira_score(here, real_data):
    source = real_data / "pereira-average/both-experiments.tsv"
    stimuli, (model, tokenizer), features = (
        pd.read_csv(source, sep="\t"),
        plain(folder_of("openai-community/gpt2")),
        [],
    )
    for text in stimuli["text"]:
        words = [tokenizer(" " + word)["input_ids"] for word in text.split()]
        states = model(
            torch.tensor([[token for word in words for token in word]])
        ).last_hidden_state[0]
        features.append(
            torch.stack([part.mean(0) for part in states.split([len(word) for word in words])[1:]])
            .mean(0)
            .numpy()
        )
    options = {
        "alphas": [10.0**power for power in range(-6, 7)],
        "metrics": ["r"],
        "baselines": False,
    }
    dataset = {"kind": "sentences", "stimuli": str(source)}
    snakemake(
        study_of(
            dataset,
            {"mean": stimuli["response"].to_numpy()},
            {"gpt2": np.array(features)},
            **options,
        ),
        "tables",
    )
    assert means("metric == 'r'")["gpt2"] == pytest.approx(0.4086, abs=0.02)


def test_word_count_explains_most_of_the_pereira_average(here, real_data):
    folder = real_data / "pereira-average"
    dataset = {
        "kind": "sentences",
        "stimuli": f"{folder}/stimuli.tsv",
        "responses": f"{folder}/sub-{{subject}}.tsv",
        "subjects": ["mean"],
    }
    models = {"distilgpt2": DISTILGPT2, "esm2": "facebook/esm2_t6_8M_UR50D"}
    run(study_of(dataset, {}, models, protein_input="raw"), "write_report")
    raw, partial = (
        means(f"metric == '{metric}'", ["model", "layer"]).groupby("model").max()
        for metric in ("r", "r_partial")
    )
    assert raw[["baseline_confounds", "distilgpt2", "esm2"]].tolist() == pytest.approx(
        [0.54, 0.49, 0.53], abs=0.08
    )
    assert partial[["distilgpt2", "esm2"]].tolist() == pytest.approx([0.21, 0.11], abs=0.08)
    assert "explain most of the raw score" in Path("results/report.html").read_text()


@pytest.fixture
def alice(here, real_data):
    study = read_yaml(ROOT / "config/alice.yaml")
    study["datasets"]["alice"]["folder"] = str(real_data / "alice")
    return study | {"experiments": {"e": {"dataset": "alice", "split": [], "metrics": ["r"]}}}


def test_alice_by_default_equals_the_reference_at_full_width(alice, real_data):
    dataset = alice["datasets"]["alice"]
    dataset["stimuli"] = str(real_data / "alice/words.tsv")
    del dataset["transcript"], dataset["first_volume_at"]
    options = {"dataset": "alice", "models": ["distilgpt2"], "split": []}
    alice["experiments"] = {
        "e": options | {"position": ["intact", "removed"]},
        "linear": options | {"confound_model": "linear", "layers": [5]},
    }
    run(alice)
    found = means("model == 'distilgpt2'", ["experiment", "metric", "position", "layer"])
    assert found["e", "r", "intact"].tolist() == pytest.approx(
        [0.091, 0.103, 0.107, 0.116, 0.121, 0.126, 0.130], abs=0.015
    )
    assert found["e", "r", "removed"].tolist() == pytest.approx(
        [0.083, 0.092, 0.094, 0.085, 0.074, 0.063, 0.071], abs=0.015
    )
    # Inner folds that have seen the confounds' fit give 0.083.
    assert found["linear", "r_partial", "intact", 5] == pytest.approx(0.125, abs=0.015)
    assert found["e", "r_partial", "intact", 5] > 0.11


def test_alice_at_a_short_tr_scores_as_at_its_own(alice, real_data):
    dataset, times = alice["datasets"]["alice"], np.arange(0, 724, 0.72)
    for subject in dataset["subjects"]:
        recorded = np.loadtxt(real_data / f"alice/timecourses/s{subject}-timecourses.txt")
        np.save(f"{subject}.npy", CubicSpline(2 * np.arange(362) + 1, recorded)(times + 0.36))
    dataset |= {"responses": "{subject}.npy", "tr": 0.72}
    alice["experiments"]["e"] |= {"models": ["distilgpt2"], "layers": [5], "ceiling": "none"}
    run(alice)
    assert means("metric == 'r'")["distilgpt2"] == pytest.approx(0.126, abs=0.02)


def test_the_moth_stories_from_their_textgrids_equal_the_reference(here, real_data):
    moth, subjects = real_data / "moth", ["UTS01", "UTS02", "UTS03"]
    dataset = {"kind": "narrative", "tr": 2, "first_volume_at": 10, "subjects": subjects}
    dataset["stimuli"] = f"{moth}/textgrids/{{run}}.TextGrid"
    dataset["responses"] = f"{moth}/responses/sub-{{subject}}_run-{{run}}.npy"
    dataset["runs"] = [path.stem for path in moth.glob("textgrids/*")]
    options = {"context": [512], "stride": 384, "layers": [4], "metrics": ["r"], "split": []}
    study = study_of(dataset, {}, {"m": DISTILGPT2}, **options, ceiling="none")
    study["experiments"]["held out"] = study["experiments"]["e"] | {"test_runs": "wheretheressmoke"}
    study["experiments"]["held out"]["metrics"] = ["r", "r_joint", "r_gain"]
    snakemake(study, "tables")
    found = means("metric == 'r'", ["experiment", "model"])
    assert found["e"][["m", "baseline_confounds"]].tolist() == pytest.approx(
        [0.087, 0.046], abs=0.015
    )
    assert found["held out", "m"] == pytest.approx(0.146, abs=0.015)
    joint = table("leaderboard", query="model == 'm'").set_index("experiment").loc["held out"]
    assert joint["r_joint"] == pytest.approx(0.152, abs=0.015) and joint["r_gain_low"] > 0


def test_the_moth_responses_are_significant_only_with_their_own_stories(here, real_data):
    """Each story's words are given the responses to the next longer story."""
    moth, subjects = real_data / "moth", ["UTS01", "UTS02", "UTS03"]
    words = pd.read_csv(moth / "words-exact.tsv", sep="\t", keep_default_na=False)
    stories = words.groupby("run")["onset"].max().sort_values().index.tolist()
    dataset = {"kind": "narrative", "tr": 2, "stimuli": str(moth / "words-exact.tsv")}
    dataset |= {"responses": "{subject}-{run}.npy", "subjects": subjects, "runs": stories[:-1]}
    models = {"m": {"frequency": "en"}}
    study = study_of(
        dataset, {}, models, metrics=["r"], split=[], ceiling="none", target_tests=True
    )
    found = []
    for heard in (stories[:-1], stories[1:]):
        for subject, (own_story, other) in product(subjects, zip(stories, heard, strict=False)):
            own, rows = (
                np.load(moth / f"responses/sub-{subject}_run-{s}.npy") for s in (own_story, other)
            )
            np.save(f"{subject}-{own_story}.npy", rows[: len(own)])
        run(study, "compute_statistics")
        found.append(pd.concat([brainalign.load().targets("e", "m", s) for s in subjects]))
    assert (found[0]["q"] < 0.05).sum() > 30 and (found[1]["q"] < 0.05).sum() <= 2
    assert 0.02 < np.mean(found[1]["p"] < 0.05) < 0.08


def test_black_from_gentles_file_scores_as_from_a_table(here, real_data):
    dataset = {"kind": "narrative", "tr": 1.5, "subjects": ["284"]}
    dataset["responses"], found = str(real_data / "black/parcels.npy"), []
    options = {"context": [128], "stride": 64, "layers": [4], "metrics": ["r"], "baselines": False}
    for name in ("align.csv", "words.tsv"):
        dataset["stimuli"] = str(real_data / "black" / name)
        run(study_of(dataset, {}, {"m": DISTILGPT2}, **options))
        found.append(means("metric == 'r'")["m"])
    assert found[0] > 0.02 and found[0] == pytest.approx(found[1], abs=0.003)


def test_the_real_annotations_read(real_data):
    def read(name, **options):
        files = [SourceFile(path=str(real_data / "annotations" / name))]
        return StimulusFiles(stimuli=files, options=StimulusOptions(tr=2, **options)).read()

    section = read("lppEN_section1.TextGrid").stories[0]
    table = read("lppEN_word_information.csv", run_column="section")
    assert len(table.stories) == 9 and section.words[:50] == table.stories[0].words[:50]
    assert all(word.isalpha() for word in section.words)
    gentle = read("notthefallintact.align.json")
    assert gentle.text[:4] == ["So", "I’m,", "um,", "five"] and (np.diff(gentle.onset) >= 0).all()
    assert 30 < gentle.quality["words placed between their neighbours"] <= 40


def test_haxbys_voxels_go_from_nifti_to_a_map_of_the_visual_response(here, real_data):
    """Each picture is a word that names its category, and the features say which one it is."""
    haxby, rows = real_data / "haxby", []
    for number in range(1, 13):
        for event in pd.read_csv(haxby / f"run-{number:02}_events.tsv", sep="\t").itertuples():
            onsets = np.arange(event.onset, event.onset + event.duration, 2.5)
            rows += [(f"{event.trial_type}-{number}", onset, number) for onset in onsets]
    words = pd.DataFrame(rows, columns=["text", "onset", "run"])
    words.to_csv("words.tsv", sep="\t", index=False)
    dataset = {"kind": "narrative", "stimuli": "words.tsv", "tr": 2.5, "subjects": ["1"]}
    dataset |= {"responses": f"{haxby}/run-{{run}}_bold.nii.gz", "mask": f"{haxby}/mask.nii.gz"}
    dataset["nuisance_tables"] = f"{haxby}/run-{{run}}_motion.txt"
    shown = pd.get_dummies(words["text"].str.split("-").str[0]).to_numpy(float)
    unrelated = np.random.default_rng(0).standard_normal(shown.shape)
    models = {"category": shown, "random": unrelated}
    run(study_of(dataset, {}, models, target_tests=True), "write_report")
    true, false = (brainalign.load().targets("e", model, "1") for model in models)
    assert (true["q"] < 0.05).sum() > 100 and (false["q"] < 0.05).sum() <= 1
    assert np.mean(false["p"] < 0.05) < 0.12 and Path("results/figures/e/brain.png").exists()
    mask = nibabel.load(haxby / "mask.nii.gz")
    found, null = (
        nibabel.load(f"results/maps/e/{m}/r.sub-1.nii.gz") for m in ("category", "random")
    )
    assert np.array_equal(np.isfinite(found.get_fdata()), mask.get_fdata() > 0)
    np.testing.assert_allclose(found.affine, mask.affine, atol=1e-4)
    assert np.nanmax(found.get_fdata()) > 0.3 > 0.15 > np.nanmax(null.get_fdata())
    assert abs(np.nanmean(null.get_fdata())) < 0.02


def test_alice_with_ten_components_shows_depth_and_position(alice):
    alice["experiments"]["e"] |= {"models": ["distilgpt2"], "position": ["intact", "removed"]}
    alice["experiments"]["e"] |= {"components": 10, "trim": [10, 0]}
    stimuli = load_stimuli(Path(run(alice).stimuli["alice"].path))
    assert stimuli.quality["share of words aligned with the transcript, run 1"] > 0.98
    found = means("model == 'distilgpt2'", ["position", "layer"])
    assert found["intact"].tolist() == pytest.approx(
        [0.083, 0.086, 0.114, 0.121, 0.130, 0.128, 0.094], abs=0.03
    )
    assert found["removed"][4:].max() < 0.06
    assert means("metric == 'r'")["baseline_confounds"] == pytest.approx(0.056, abs=0.02)


def test_random_features_on_alice_are_not_told_apart(alice):
    words = len(load_stimuli(Path(run(alice, "import_stimuli").stimuli["alice"].path)).text)
    np.save("random.npy", np.random.default_rng(0).standard_normal((400, words, 10), np.float32))
    alice["models"] = {"random": {"features": "random.npy"}}
    alice["experiments"]["e"] |= {"baselines": False, "ceiling": "none"}
    run(alice)
    terms = Terms(gathered())
    sides = [[Selection(model=["random"], layer=layer)] for layer in range(400)]
    p = np.array(
        [Bootstrap()(terms.difference(*sides[start : start + 2])).p for start in range(0, 400, 2)]
    )
    print(f"rejected: {np.mean(p < 0.05):.1%}")
    assert 0.02 <= np.mean(p < 0.05) <= 0.08


def test_a_real_model_gets_no_credit_for_the_start_of_a_run(here, real_data):
    """Alice's words in eight runs of 90 s, with simulated responses of noise and an onset bump."""
    words = pd.read_csv(real_data / "alice/words.tsv", sep="\t", keep_default_na=False, quoting=3)
    words = words[words["onset"] < 720].assign(run=lambda own: own["onset"] // 90 + 1)
    words.assign(onset=words["onset"] % 90).to_csv("words.tsv", sep="\t", index=False)
    rng, bump = np.random.default_rng(0), 15 * gamma.pdf(2.0 * np.arange(45), 6)
    responses = {s: np.tile(bump, 8)[:, None] + rng.standard_normal((360, 50)) for s in "abc"}
    dataset = {"kind": "narrative", "stimuli": "words.tsv", "tr": 2, "run_volumes": [45] * 8}
    options = {"position": ["intact", "removed"], "layers": [0, 3, 6], "split": []}
    study = study_of(dataset | {"simulated": True}, responses, {"m": DISTILGPT2}, **options)
    run(study, "compute_statistics")
    assert means("model == 'm'", ["metric", "position", "layer"]).abs().max() < 0.02
    assert "supported" not in set(table("claims", query="claim == 'position_matters'")["verdict"])
    study["experiments"]["e"] |= {"trim": [0, 0], "confound_model": "linear"}
    run(study, "compute_statistics")
    assert table("leaderboard").set_index("model").loc["m", "r_partial"] > 0.15


def test_an_untrained_model_keeps_nothing_of_a_response_to_length(here, real_data):
    """The Pereira sentences, with simulated responses that saturate with their length."""
    source = real_data / "pereira-average/stimuli.tsv"
    lengths = pd.read_csv(source, sep="\t")["text"].str.split().str.len().to_numpy()
    signal = zscore(np.tanh((lengths - 5) / 4))[:, None]
    responses = {"a": signal + 0.5 * np.random.default_rng(0).standard_normal((243, 100))}
    dataset = {"kind": "sentences", "stimuli": str(source), "simulated": True}
    study = study_of(dataset, responses, {"m": {"source": DISTILGPT2, "untrained": True}})
    run(study)
    assert means("model == 'm' and metric == 'r_partial'", "layer").abs().max() < 0.02
    study["experiments"]["e"]["confound_model"] = "linear"
    run(study)
    assert means("model == 'm' and metric == 'r_partial'", "layer").max() > 0.1
