"""The leaderboard of a whole study."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import stats

from brainalign.stats.claims import NOT_TESTABLE
from support.models import SENTENCES
from support.studies import means, planted, run, sentences, study_of, table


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
    run(study, "compute_statistics")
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
