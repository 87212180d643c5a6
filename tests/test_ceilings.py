"""Noise ceilings and shares of them, against simulations whose ceiling is known."""

from pathlib import Path

import numpy as np
import pytest

from support.studies import means, narrative, planted, run, sentences, study_of, table


def test_reliability_is_judged_without_the_scored_rows(here):
    """Selection on all rows would pick voxels whose test halves agree by chance."""
    rng = np.random.default_rng(0)
    run(
        study_of(
            sentences(),
            {"a": rng.standard_normal((2, 120, 4000))},
            {"m": rng.standard_normal((120, 3))},
            top_share=0.05,
            ceiling="within",
        )
    )
    ceiling = table("ceilings").iloc[0]
    assert ceiling["low"] == 0 and np.isnan(ceiling["divisor"])


def test_reliable_voxels_are_selected_and_give_a_within_subject_ceiling(here):
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((120, 100)) * (np.arange(100) < 20)
    responses = {"a": signal + rng.standard_normal((4, 120, 100))}
    run(
        study_of(
            sentences(),
            responses,
            {"m": signal[:, :20]},
            top_share=0.2,
            ceiling="within",
            metrics=["r", "brain_score"],
        )
    )
    assert table("ceilings")["divisor"][0] == pytest.approx(np.sqrt(1 / (1 + 1 / 4)), abs=0.02)
    assert 0.9 < means("metric == 'brain_score'")["m"] < 1.02


def test_a_run_that_no_one_else_has_stays_out_of_the_ceiling(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((60, 60, 60))
    shared = rng.standard_normal((3, 60, 2))
    for subject, number in [("a", 1), ("a", 2), ("a", 3), ("b", 1), ("b", 2)]:
        np.save(f"{subject}{number}.npy", shared[number - 1] + 0.1 * rng.standard_normal((60, 2)))
    del dataset["run_volumes"]
    dataset |= {"responses": "{subject}{run}.npy", "subjects": ["a", "b"]}
    run(study_of(dataset, {}, {"m": rng.standard_normal((len(words), 2))}))
    assert table("ceilings")["ceiling"][0] > 0.95


def perfect_model(seed, loadings, subjects="a", stimuli=120, repeats=2, **dataset):
    """Each target is its loading times one known feature, plus noise of size 1 in each repeat."""
    rng = np.random.default_rng(seed)
    feature = rng.standard_normal((stimuli, 1))
    responses = {
        subject: feature * loadings + rng.standard_normal((repeats, stimuli, len(loadings)))
        for subject in subjects
    }
    options = {"ceiling": "within", "metrics": ["r", "brain_score"], "baselines": False}
    study = study_of(sentences(stimuli) | dataset, responses, {"m": feature}, split=[], **options)
    run(study, "compute_statistics")
    truth = np.mean(np.abs(loadings) / np.sqrt(loadings**2 + 1 / repeats))
    return table("leaderboard").iloc[0], table("ceilings"), truth


@pytest.mark.parametrize(
    "loadings",
    [
        1.0 * (np.arange(1000) < 100),
        0.6 * (np.arange(1000) < 100),
        np.r_[np.linspace(0.5, 2, 100), np.zeros(900)],
        1.5 * (np.arange(1000) < 20),
        np.full(1000, 0.6),
        np.linspace(0.2, 1.5, 1000),
        np.array([2.0, 0, 0, 0, 0, 0]),
    ],
    ids=["sparse", "sparse and weaker", "sparse and graded", "rare", "even", "graded", "few"],
)
@pytest.mark.parametrize("subjects", ["a", "abcd"])
def test_a_perfect_model_gets_all_of_the_ceiling(here, loadings, subjects):
    leader, ceilings, truth = perfect_model(0, loadings, subjects)
    assert ceilings["divisor"][0] == pytest.approx(truth, rel=0.15)
    # Where few targets respond, the model's own score is noisy.
    noisy = np.count_nonzero(loadings) < 100
    assert leader["share_of_ceiling"] == pytest.approx(1, abs=0.3 if noisy else 0.15)
    assert (
        leader["share_of_ceiling_low"]
        < leader["share_of_ceiling"]
        < leader["share_of_ceiling_high"]
    )
    assert means("metric == 'brain_score'")["m"] == pytest.approx(leader["share_of_ceiling"], 1e-5)


@pytest.mark.parametrize("loading", [0, 0.05, 0.1, 0.2, 0.3])
def test_evenly_weak_signal_never_gives_a_share_well_above_one(here, loading):
    for seed in range(4):
        leader, ceilings, _ = perfect_model(seed, np.full(1000, loading), "ab")
        if np.isnan(leader["share_of_ceiling"]):
            assert "agree too little" in ceilings["note"][0]
            assert table(query="metric == 'brain_score'")["value"].isna().all()
        else:
            assert loading > 0.1 and 0.6 < leader["share_of_ceiling"] < 1.15


def test_regional_ceilings_count_the_variance_of_the_stimuli(here):
    """With one subject, an interval over subjects alone would not exist."""
    names = {"column_names": ["strong", "weak", "noise"]}
    _, ceilings, _ = perfect_model(0, np.array([2, 0.8, 0]), **names)
    found = ceilings.set_index("region")
    for region, loading in (("strong", 2), ("weak", 0.8)):
        low, high = found.loc[region, ["low", "high"]]
        assert low < loading / np.sqrt(loading**2 + 0.5) < high < low + 0.3
    assert found.loc["noise", "low"] == 0 and np.isnan(found.loc["noise", "divisor"])


def test_a_region_that_is_all_targets_has_their_interval_between_subjects(here):
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((120, 1))
    responses = {subject: shared + rng.standard_normal((120, 1)) for subject in "abcd"}
    run(study_of(sentences() | {"column_names": ["only"]}, responses, {"m": shared}))
    everything, region = table("ceilings")[["ceiling", "low", "high"]].to_numpy()
    assert region == pytest.approx(everything, abs=1e-6) and region[2] - region[1] > 0.1


def test_the_between_subject_score_is_a_reference_and_never_a_divisor(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((120, 4))
    responses = planted(rng, features, "abcd", 30)
    dataset = sentences() | {"simulated": True}
    study = study_of(dataset, responses, {"m": features}, metrics=["r", "brain_score"])
    run(study, "write_report")
    ceiling, leader = table("ceilings").iloc[0], table("leaderboard").iloc[0]
    assert ceiling["subjects"] == 4 and ceiling["simulated"] and "lower bound" in ceiling["method"]
    assert 0 < ceiling["low"] < ceiling["ceiling"] < leader["r"]
    assert np.isnan([ceiling["divisor"], leader["share_of_ceiling"]]).all()
    assert "brain_score is NA" in ceiling["note"]
    assert "brain_score is NA" in Path("results/report.html").read_text()
    shares = table(query="metric == 'brain_score'")["value"]
    assert len(shares) and shares.isna().all()
    study["datasets"]["d"]["subjects"] = ["a"]
    run(study, "write_report")
    assert table(query="metric == 'brain_score'")["value"].isna().all()
    assert "brain_score is NA" in table("ceilings")["note"][0]
    study["experiments"]["e"]["ceiling"] = 0.32
    run(study, "write_report")
    found, leader = means("model == 'm'", "metric"), table("leaderboard").iloc[0]
    assert found["brain_score"] == pytest.approx(found["r"] / 0.32, rel=1e-5)
    for end in ("", "_low", "_high"):
        assert leader[f"share_of_ceiling{end}"] == pytest.approx(leader[f"r{end}"] / 0.32, rel=1e-5)
