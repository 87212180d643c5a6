"""False positives, planted effects and verdicts."""

import numpy as np
import pytest
from scipy import stats

from brainalign.inference.bootstrap import Bootstrap
from brainalign.inference.claims import NOT_TESTABLE, judge_claims, verdict
from brainalign.inference.contrasts import contrasts
from brainalign.inference.terms import Terms
from brainalign.results.experiment import Results, load_gathered
from brainalign.study.load import complete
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
            shares.append(Bootstrap()(*terms.difference(first, second)).p < 0.05)
            bias += [Bootstrap()(*terms.difference(side, [])).effect for side in (first, second)]
    print(f"rejected: {np.mean(shares):.1%}; bias: {np.mean(bias):.4f}")
    assert len(shares) == 200 and np.mean(shares) <= 0.08
    # Picking the best of three on the test scores would add about 0.06.
    assert abs(np.mean(bias)) < 0.015


def test_the_bootstrap_matches_a_t_test_where_only_subjects_vary():
    values = np.random.default_rng(0).normal(0.1, 0.1, 9)
    found, expected = (
        Bootstrap(50_000)(np.tile(values[None, :, None], 5), np.ones((9, 5))),
        stats.ttest_1samp(values, 0),
    )
    assert [found.low, found.high] == pytest.approx(list(expected.confidence_interval()), abs=2e-3)
    assert found.p == pytest.approx(expected.pvalue, rel=0.1)


def test_seeds_widen_the_interval():
    values = 0.1 + np.random.default_rng(0).normal(0, 0.01, (1, 8, 20))
    steady, unsteady = (
        Bootstrap()(values + spread * np.array([-1, 0, 1])[:, None, None], np.ones((8, 20)))
        for spread in (0, 0.1)
    )
    assert steady.effect == pytest.approx(unsteady.effect) and unsteady.low < 0 < steady.low


def grid_with(effect):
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
    for metric in ("r", "r_pca", "accuracy"):
        truth = np.array(
            [effect(cell, metric) for cell in results.cells.to_dict("records")]
        ) + 0.5 * (metric == "accuracy")
        blocks = truth[:, None, None] + rng.normal(0, 0.005, (len(rows), 6, 20))
        results.arrays[metric] = {
            "blocks": blocks,
            "regions": blocks.mean(axis=2, keepdims=True),
            "weights": np.ones((6, 20)),
        }
        results.arrays[metric] |= {
            "block_folds": np.arange(20) // 4,
            "inner": np.tile(truth[:, None, None], (1, 6, 5)),
        }
    results.arrays["cka"] = {
        "regions": np.tile(results.cells["layer"].to_numpy(float)[:, None, None], (1, 6, 1))
    }
    results.arrays["gw"] = {"regions": -results.arrays["cka"]["regions"]}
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


def verdicts(terms):
    dataset = {"kind": "sentences", "stimuli": "-", "responses": "-", "subjects": ["a"]}
    built_in = complete(
        {"models": {"m": "a/b"}, "datasets": {"d": dataset}, "experiments": {"e": {"dataset": "d"}}}
    )["claims"]
    rows = judge_claims(
        terms, [{"name": name} | claim for name, claim in built_in.items()], Bootstrap(), 0.02
    )
    return {row["claim"]: row for row in rows if row["confounds"] == "raw"}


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
