"""False positives, planted effects and verdicts."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import stats

from brainalign.results.experiment import Results, load_gathered
from brainalign.stats.bootstrap import BlockScores, Bootstrap
from brainalign.stats.claims import NOT_TESTABLE, judge_claims, verdict
from brainalign.stats.contrasts import contrasts
from brainalign.stats.scenario_effects import scenario_effects
from brainalign.stats.terms import Terms
from brainalign.study.load import complete
from support.models import SENTENCES
from support.studies import means, planted, run, sentences, study_of, table


@pytest.mark.parametrize("subjects", ["a", "abcdefgh"])
def test_false_positives_with_a_shared_response_and_best_layers(here, subjects):
    """Each comparison takes a fresh pair of 3-layer models; 10 fresh datasets give 200 in all."""
    shares, bias = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        shared = rng.standard_normal((30, 1))[np.arange(120) // 4] + rng.standard_normal((120, 1))
        responses = {
            s: shared + 0.5 * rng.standard_normal((120, 1)) + rng.standard_normal((120, 10))
            for s in subjects
        }
        features = (
            rng.standard_normal((120, 120, 6))
            + rng.standard_normal((120, 30, 6))[:, np.arange(120) // 4]
        )
        options = {"metrics": ["r"], "baselines": False, "ceiling": "none", "split": []}
        run(study_of(sentences(), responses, {"m": features}, **options))
        results = load_gathered("results/records/gathered.h5")[0][0]
        results.cell_rows = [
            [f"m{row[5] // 3}", *row[1:5], row[5] % 3, 0] for row in results.cell_rows
        ]
        results.models = {row[0]: {"class": "features", "depth": 2} for row in results.cell_rows}
        terms = Terms(results)
        for pair in range(20):
            first, second = ([{"model": [f"m{2 * pair + side}"], "metric": "r"}] for side in (0, 1))
            shares.append(Bootstrap()(terms.difference(first, second)).p < 0.05)
            bias += [Bootstrap()(terms.difference(side, [])).effect for side in (first, second)]
    print(f"rejected: {np.mean(shares):.1%}; bias: {np.mean(bias):.4f}")
    assert len(shares) == 200 and np.mean(shares) <= 0.08
    # Picking the best of three on the test scores would add about 0.06.
    assert abs(np.mean(bias)) < 0.015


def test_the_bootstrap_matches_a_t_test_where_only_subjects_vary():
    values = np.random.default_rng(0).normal(0.1, 0.1, 9)
    found, expected = (
        Bootstrap()(BlockScores(np.tile(values[None, :, None], 5), np.ones((9, 5)))),
        stats.ttest_1samp(values, 0),
    )
    assert [found.low, found.high] == pytest.approx(list(expected.confidence_interval()), abs=2e-3)
    assert found.p == pytest.approx(expected.pvalue, rel=0.1)


def test_seeds_widen_the_interval():
    values = 0.1 + np.random.default_rng(0).normal(0, 0.01, (1, 8, 20))
    steady, unsteady = (
        Bootstrap()(
            BlockScores(values + spread * np.array([-1, 0, 1])[:, None, None], np.ones((8, 20)))
        )
        for spread in (0, 0.1)
    )
    assert steady.effect == pytest.approx(unsteady.effect) and unsteady.low < 0 < steady.low


def grid_with(effect, noise=0.005):
    """Block scores that follow `effect(cell)`, with a little noise."""
    models = {
        name: {"class": "encoder", "architecture": name}
        for name in ("bert", "roberta", "distilbert", "albert", "electra")
    }
    models |= {"gpt2": {"class": "decoder"}, "esm": {"class": "protein"}}
    models = {
        name: model | {"depth": 4, "source": name, "parameters": 10**6}
        for name, model in models.items()
    }
    settings = {
        "name": "e",
        "alphas": [1, 10],
        "position": ["intact", "removed"],
        "punctuation": ["original", "padding_all"],
    }
    rows = [
        [model, position, scenario, 0, unit, layer, context]
        for model in models
        for position in settings["position"]
        for scenario in settings["punctuation"]
        for unit in ("layer", "head", "attention")
        for layer in (1, 2, 3, 4)
        for context in (4, 10, 40)
    ]
    results, rng = (
        Results(settings, list("abcdef"), ["all"], rows, models=models),
        np.random.default_rng(0),
    )
    for metric in ("r", "r_pca", "accuracy", "cka_excess", "gw_pairing_excess"):
        truth = np.array(
            [effect(cell, metric) for cell in results.cells.to_dict("records")]
        ) + 0.5 * (metric == "accuracy")
        blocks = truth[:, None, None] + rng.normal(0, noise, (len(rows), 6, 20))
        results.arrays[metric] = {
            "blocks": blocks,
            "regions": blocks.mean(axis=2, keepdims=True),
            "weights": np.ones((6, 20)),
            "variance_factor": np.full((len(rows), 6, 1), 2.0),
        }
        results.arrays[metric] |= {
            "block_folds": np.arange(20) // 4,
            "inner": np.tile(truth[:, None, None], (1, 6, 5)),
        }
    depth = np.tile(results.cells["layer"].to_numpy(float)[:, None, None], (1, 6, 5))
    for measure, sign in (("cka", 1), ("gw", -1)):
        results.arrays[measure] = {"regions": sign * depth[:, :, :1], "training": sign * depth}
    return Terms(results)


def as_the_papers_say(cell, metric):
    if cell["class"] == "protein" or cell["unit"] == "attention":
        return 0
    removed, altered = cell["position"] == "removed", cell["punctuation"] != "original"
    return (
        0.2
        + 0.02 * cell["layer"]
        + 0.1 * (cell["class"] == "decoder") * (not removed)
        + removed * (0.04 * (metric == "r_pca") - 0.1)
        + 0.03 * (cell["model"] in ("roberta", "distilbert"))
        + {4: -0.03, 10: 0, 40: -0.02 if altered else -0.06}[cell["context"]]
    )


def verdicts(terms, margin=0.02, confounds="raw"):
    dataset = {"kind": "sentences", "stimuli": "-", "responses": "-", "subjects": ["a"]}
    built_in = complete(
        {"models": {"m": "a/b"}, "datasets": {"d": dataset}, "experiments": {"e": {"dataset": "d"}}}
    )["claims"]
    rows = judge_claims(
        terms, [{"name": name} | claim for name, claim in built_in.items()], Bootstrap(), margin
    )
    return {row["claim"]: row for row in rows if row["confounds"] == confounds}


def test_planted_effects_get_their_verdict_and_sign():
    found = verdicts(grid_with(as_the_papers_say))
    assert [row for row in found.values() if row["verdict"] != "supported"] == []
    assert found["position_matters_more_for_decoders"]["effect"] == pytest.approx(0.1, abs=0.003)
    assert found["punctuation_slows_the_fall"]["effect"] == pytest.approx(0.04, abs=0.003)
    assert "median parameters" in found["decoders_beat_encoders"]["note"]
    reversed_ = verdicts(grid_with(lambda cell, metric: 0.3 - as_the_papers_say(cell, metric)))
    unmoved = {"pca_idle_with_position", "albert_does_not_beat_bert", "electra_does_not_beat_bert"}
    assert {row["verdict"] for name, row in reversed_.items() if name not in unmoved} == {
        "contradicted"
    }


def test_contrasts_carry_fdr_and_the_smallest_wilcoxon_p():
    rows = [
        row
        for row in contrasts(grid_with(as_the_papers_say), Bootstrap())
        if (row["family"], row["metric"]) == ("model", "r")
    ]
    assert len(rows) == 21 and {row["wilcoxon_smallest_p"] for row in rows} == {0.03125}
    assert [row["q"] for row in rows] == pytest.approx(
        stats.false_discovery_control([row["p"] for row in rows])
    )


@pytest.mark.parametrize(
    ("expect", "low", "high", "q", "expected"),
    [
        ("zero", -0.01, 0.01, 0.9, "supported"),
        ("zero", -0.1, 0.1, 0.9, "inconclusive"),
        ("zero", 0.01, 0.05, 0.01, "inconclusive"),
        ("positive", 0.001, 0.1, 0.2, "inconclusive"),
        ("not_positive", -0.1, 0.1, 0.9, "inconclusive"),
        ("not_positive", 0.005, 0.015, 0.01, "contradicted"),
    ],
)
def test_absence_of_evidence_is_no_verdict(expect, low, high, q, expected):
    assert (
        verdict(
            {
                "expect": expect,
                "low": low,
                "high": high,
                "effect": (low + high) / 2,
                "q": q,
                "margin": 0.02,
            },
            0.05,
        )
        == expected
    )


def test_a_study_gets_a_leaderboard_and_its_own_claims(here, tiny):
    rng = np.random.default_rng(0)
    layers = rng.standard_normal((3, 120, 5))
    models = {
        "own": layers,
        "gpt2": tiny("gpt2"),
        "twin": {"source": tiny("gpt2"), "untrained": True},
    }
    study = study_of(
        sentences(),
        planted(rng, layers[1]),
        models,
        seeds=2,
        position=["intact", "shuffled"],
        split=[],
    )
    study["claims"] = {
        "mine": {
            "text": "Mine wins",
            "expect": "positive",
            "plus": [{"model": "own"}],
            "minus": [{"class": "decoder"}],
        }
    }
    run(study, "test_effects")
    board, claims = (
        table("leaderboard").set_index("model"),
        table("claims").groupby("claim")["verdict"].agg(set),
    )
    assert board.index[0] == "own" and board.loc["own", "layer"] == 1
    assert board.loc["own", "r"] == pytest.approx(
        means("metric == 'r' and layer == 1")["own"], abs=1e-6
    )
    assert board.loc["gpt2", "gain_over_untrained"] == pytest.approx(
        board.loc["gpt2", "r"] - board.loc["twin", "r"], abs=1e-6
    )
    assert claims["mine"] == {"supported"} and claims["position_matters"] == {NOT_TESTABLE}
    assert table(query="seed == 1").groupby("model")["position"].agg(set).to_dict() == {
        "gpt2": {"shuffled"},
        "twin": {"intact", "shuffled"},
    }


def test_layers_are_compared_within_the_same_models():
    results = grid_with(lambda cell, _: 0.3 * (cell["model"] == "bert")).results
    # Only in BERT are any of the four layers late.
    results.cells.loc[results.cells["model"] != "bert", "depth"] = 24
    assert verdicts(Terms(results))["deeper_is_better"]["effect"] == pytest.approx(0, abs=0.003)


def test_the_default_margin_follows_the_best_model():
    """A copy of the best model is not near zero, however few of the voxels respond."""

    def faint(cell, metric):
        return 0.012 * (cell["unit"] != "attention")

    results = grid_with(faint, noise=0.001).results
    # A baseline does not set the margin, however well it scores.
    results.models["electra"]["class"] = "baseline"
    results.cells.loc[results.cells["model"] == "electra", "class"] = "baseline"
    results.arrays["r"]["blocks"][results.cells["model"] == "electra"] += 0.3
    found = verdicts(Terms(results), margin=None)
    assert found["protein_near_zero"]["margin"] == pytest.approx(0.012 / 5, rel=0.05)
    assert found["protein_near_zero"]["verdict"] == "contradicted"
    assert found["attention_adds_little"]["verdict"] == "supported"
    assert found["albert_does_not_beat_bert"]["margin"] == pytest.approx(0.012 / 5, rel=0.05)
    given = verdicts(Terms(results), margin=0.02)["protein_near_zero"]
    assert (given["margin"], given["verdict"]) == (0.02, "supported")


def test_both_verdicts_of_a_claim_use_one_metric():
    results = grid_with(as_the_papers_say).results
    results.arrays["r_partial"] = results.arrays["r"]

    def metrics():
        both = (verdicts(Terms(results), confounds=own) for own in ("raw", "removed"))
        return [
            own["roberta_beats_bert"].get("metric") or own["roberta_beats_bert"]["note"]
            for own in both
        ]

    assert metrics() == ["accuracy", "`metrics` lacks accuracy_partial"]
    results.arrays["accuracy_partial"] = results.arrays["accuracy"]
    assert metrics() == ["accuracy", "accuracy_partial"]
    del results.arrays["accuracy"]
    assert metrics() == ["r", "r_partial"]


def test_the_punctuation_claims_are_about_bert():
    def only_in(model):
        return lambda cell, _: (
            0.1 + 0.05 * (cell["model"] == model) * (cell["punctuation"] != "original")
        )

    effects = [
        verdicts(grid_with(only_in(model)))["punctuation_helps_later_layers"]["effect"]
        for model in ("bert", "roberta")
    ]
    assert effects == pytest.approx([0.05, 0], abs=0.003)


def test_protein_models_are_set_against_the_weakest_language_model():
    scores = {"esm": 0.1, "albert": 0.07}
    found = verdicts(grid_with(lambda cell, _: scores.get(cell["model"], 0.3)))
    assert found["language_beats_protein"]["effect"] == pytest.approx(-0.03, abs=0.003)
    assert found["language_beats_protein"]["verdict"] == "contradicted"


def test_each_metric_names_its_own_layer_and_ties_are_ties(here):
    rng, lengths = np.random.default_rng(0), np.array([[len(text.split())] for text in SENTENCES])
    meaning = rng.standard_normal((120, 1))
    length = stats.zscore(lengths) + 0.1 * rng.standard_normal((120, 1))
    responses = {"a": 2 * length + meaning + 0.3 * rng.standard_normal((120, 27))}
    np.save("xyz.npy", 4.0 * np.argwhere(np.ones((3, 3, 3))))
    layers = np.stack([length, meaning, length])
    dataset = sentences() | {"coordinates": "xyz.npy", "space": "mni"}
    run(study_of(dataset, responses, {"m": layers, "copy": layers}), "write_report")
    leader = table("leaderboard").set_index("model").loc["m"]
    assert leader[["layer", "tie", "r_partial_layer"]].tolist() == [0, "layer 0 or layer 2", 1]
    assert np.isnan(leader["r_partial_tie"])
    by_layer = means("model == 'm'", ["metric", "layer"])
    assert leader["r_partial"] == pytest.approx(by_layer["r_partial", 1], abs=1e-6)
    image = nibabel.load("results/maps/e/m/r_partial.sub-a.nii.gz")
    assert image.get_fdata().mean() == pytest.approx(leader["r_partial"], abs=1e-5)
    page = Path("results/report.html").read_text()
    assert "layer 0 or layer 2" in page and "copy and m tie for the highest" in page


def test_a_strong_score_has_an_interval_of_the_usual_width(here):
    """For independent rows and a known feature, Fisher's z gives r's interval."""
    rng = np.random.default_rng(0)
    feature = rng.standard_normal((480, 1))
    responses = {"a": feature + 0.48 * rng.standard_normal((480, 1))}
    run(study_of(sentences(480), responses, {"m": feature}), "test_effects")
    r, low, high = table("leaderboard").set_index("model").loc["m", ["r", "r_low", "r_high"]]
    assert r == pytest.approx(0.9, abs=0.02)
    assert (high - low) / 2 == pytest.approx(1.96 * (1 - r**2) / np.sqrt(480), rel=0.2)


def test_two_subjects_who_differ_get_no_interval_beyond_the_range_of_r(here):
    rng = np.random.default_rng(0)
    feature = rng.standard_normal((120, 1))
    responses = {
        s: feature + noise * rng.standard_normal((120, 9)) for s, noise in (("a", 0.2), ("b", 3))
    }
    run(study_of(sentences(), responses, {"m": feature}), "test_effects")
    assert table("leaderboard").loc[0, ["r_low", "r_high"]].tolist() == [-1, 1]


def test_the_punctuation_figures_take_the_interval_of_the_tests():
    terms = grid_with(as_the_papers_say)
    cells = terms.results.cells.query("unit == 'layer' and position == 'intact'")
    found = scenario_effects(terms.results, cells, "r", ["layer"], Bootstrap())
    common = {"model": ["bert"], "metric": "r", "layer": 3, "context": "mean"}
    tested = Bootstrap()(terms.difference([common | {"punctuation": ["padding_all"]}], [common]))
    row = found.query("model == 'bert' and layer == 3").squeeze()
    assert [row["mean"], row["reach"]] == pytest.approx(
        [tested.effect, tested.high - tested.effect]
    )
