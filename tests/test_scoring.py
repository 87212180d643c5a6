"""Whole studies, from files to the table, against scikit-learn and against known truths."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

from brainalign.data.stimuli import load_stimuli
from brainalign.errors import UserError
from brainalign.features.timeline import Timeline
from brainalign.store import read_record
from support import oracles
from support.studies import (
    assert_same_scores,
    means,
    narrative,
    planted,
    run,
    sentences,
    splits_in,
    study_of,
    table,
)


def test_sentence_scores_equal_scikit_learn(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((120, 150))
    responses = planted(rng, features, "a")
    plan = run(
        study_of(
            sentences(rating=rng.random(120)),
            responses,
            {"m": features},
            confounds=["Rating"],
            confound_model="linear",
        )
    )
    (splits, alphas), stimuli = splits_in(plan), load_stimuli(Path(plan.stimuli["d"].path))
    for split in splits:
        parts = [split.test, *np.split(split.train, split.edges[1:-1])]
        assert len(parts) == 6 and sum(len(set(part // 4)) for part in parts) == 30
    confounds = np.array(
        [
            [len(t.split()), len(t), i % 4, stimuli.columns["rating"][i]]
            for i, t in enumerate(stimuli.text)
        ]
    )
    for metric, own in (("r", None), ("r_partial", confounds)):
        expected = oracles.cross_validated_r(
            lambda _: features, responses["a"], splits, alphas, False, own
        )
        assert means(f"metric == '{metric}'")["m"] == pytest.approx(expected.mean(), abs=1e-5)


@pytest.mark.parametrize("components", [10, "none"])
@pytest.mark.parametrize("volumes", [(70, 90, 80), (200,)])
def test_narrative_scores_equal_scikit_learn(here, volumes, components):
    rng, (dataset, words) = np.random.default_rng(0), narrative(volumes)
    features = rng.standard_normal((len(words), 24)) * np.linspace(3, 0.5, 24) + 5
    y = (
        oracles.delayed_volumes(features - 5, words, volumes, np.mean)
        @ rng.standard_normal((96, 9))
        / 10
    )
    y += rng.standard_normal(y.shape) + 100 + np.arange(len(y))[:, None] / 20
    options = {"trim": [4, 3], "components": components, "confound_model": "linear"}
    splits, alphas = splits_in(run(study_of(dataset, {"a": y}, {"m": features}, **options)))
    volume, run_of = (
        np.concatenate([np.arange(n) for n in volumes]),
        np.repeat(np.arange(len(volumes)), volumes),
    )
    kept = (volume >= 4) & (volume < np.repeat(volumes, volumes) - 3)
    fold_of = run_of if len(volumes) > 1 else np.maximum(volume - 4, 0) // 49
    fold = fold_of[kept]
    for split in splits:
        assert np.array_equal(split.test, np.flatnonzero(fold == split.fold))
        nearest = np.abs(split.train[:, None] - split.test).min()
        assert nearest == (1 if len(volumes) > 1 else 11)

    word_fold = words["run"] if len(volumes) > 1 else fold_of[(words["onset"] // 2).astype(int)]
    centred = features - pd.DataFrame(features).groupby(word_fold).transform("mean").to_numpy()

    def design(split):
        if len(volumes) > 1:
            training = words["run"] != split.fold + 1
        else:
            fed = (words["onset"].to_numpy() // 2).astype(int)[:, None] + [1, 2, 3, 4]
            training = ~((fold_of[fed.clip(max=199)] == split.fold) & (fed >= 4)).any(axis=1)
        reduced = centred if components == "none" else oracles.word_components(features, training)
        return oracles.per_segment(
            oracles.delayed_volumes(reduced, words, volumes, np.mean)[kept], fold
        )

    counts = np.column_stack([np.ones(len(words)), words["text"].str.len()])
    rates = oracles.per_segment(oracles.delayed_volumes(counts, words, volumes, np.sum)[kept], fold)
    for metric, own in (("r", None), ("r_partial", rates)):
        expected = oracles.cross_validated_r(
            design,
            oracles.per_segment(y[kept], fold),
            splits,
            alphas,
            True,
            own,
            fold,
        )
        assert means(f"metric == '{metric}'")["m"] == pytest.approx(expected.mean(), abs=1e-5)


def test_resampling_leaves_out_absent_words_and_lanczos_follows_its_kernel():
    onsets, values = np.array([0.1, 0.5, 2.4, 2.5]), np.array([[2.0], [4], [6], [100]])
    present, run_of = np.array([True, True, True, False]), np.zeros(4, int)
    mean = Timeline(run_of, onsets, 0.8, [0], "mean")
    assert mean.resample(values, present)[
        mean.sources(np.zeros(6, int), np.arange(6))
    ].ravel().tolist() == [3, 0, 0, 6, 0, 0]
    lanczos = Timeline(run_of, onsets, 0.8, [1], "lanczos")
    distance = onsets[:3] / 0.8 - (np.arange(8)[:, None] - 1 + 0.5)
    expected = (np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)) @ values[:3]
    np.testing.assert_allclose(
        lanczos.resample(values, present)[lanczos.sources(np.zeros(8, int), np.arange(8))][:, 0],
        expected,
        atol=1e-12,
    )


def test_other_labs_designs_find_a_planted_signal(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((120, 120))
    features = rng.standard_normal((len(words), 3))
    y = oracles.delayed_volumes(features, words, (120, 120), np.sum)[:, 3:6]
    options = {
        "resampling": "lanczos",
        "delays": [0, 2, 3],
        "confounds": ["pauses", "sentence_ends"],
    }
    run(study_of(dataset, {"a": y}, {"m": features}, **options))
    assert means("model == 'm'", "metric").min() > 0.75


@pytest.mark.parametrize("kind", ["sentences", "narrative"])
def test_default_folds_do_not_leak_and_shuffled_ones_do(here, kind):
    rng = np.random.default_rng(0)
    if kind == "sentences":
        dataset, features = sentences(), np.eye(30)[np.arange(120) // 4]
        noise = features @ rng.standard_normal((30, 200)) + rng.standard_normal((120, 200))
    else:
        dataset, words = narrative((240,))
        features = np.exp(
            -0.5 * ((words["onset"].to_numpy()[:, None] - np.arange(0, 480, 12)) / 8) ** 2
        )
        noise = (
            gaussian_filter1d(rng.standard_normal((240, 200)), 4, axis=0)
            + np.arange(240)[:, None] / 100
        )
    study = study_of(dataset, {"a": noise}, {"m": features})
    run(study)
    found = means("layer == 0", ["model", "metric"])
    assert found.abs().max() < 0.04
    # Neighbouring passages are trained on, but no volume near a test block is.
    assert found["baseline_autocorrelation"].any() == (kind == "sentences")
    study["experiments"]["e"]["fold_by"] = "shuffled"
    run(study)
    assert means("metric == 'r'")[["m", "baseline_autocorrelation"]].min() > 0.4


def test_split_changes_no_number(here, tiny):
    options = {
        "metrics": ["r", "r_partial", "brain_score", "r_pca", "cka"],
        "units": ["layer", "head"],
        "geometry": {"permutations": 19},
    }
    rng = np.random.default_rng(0)
    study, found = (
        study_of(
            sentences(60),
            planted(rng, rng.standard_normal((60, 3)), "ab"),
            {"m": tiny("gpt2")},
            **options,
        ),
        [],
    )
    for split in ([], ["subject"], ["subject", "layer"]):
        study["experiments"]["e"]["split"] = split
        plan = run(study, "compute_statistics")
        found.append([table(name) for name in ("scores", "heads", "leaderboard")])
    assert len(plan.of_step("score")) == 2 * 4 + 2
    for others in found[1:]:
        for first, second in zip(found[0], others, strict=True):
            assert_same_scores(first, second)
    assert len(table("heads", query="metric == 'r'")) == 2 * 3 * 4


def test_noise_scores_zero_with_voxel_selection_and_has_no_brain_score(here):
    rng = np.random.default_rng(0)
    repeats = {subject: rng.standard_normal((2, 120, 1000)) for subject in "abcd"}
    metrics = ["r", "r_partial", "r_pca", "brain_score"]
    run(
        study_of(
            sentences(),
            repeats,
            {"m": rng.standard_normal((120, 40))},
            top_share=0.1,
            metrics=metrics,
        )
    )
    found = means("model == 'm'", "metric")
    assert found[["r", "r_partial", "r_pca"]].abs().max() < 0.02
    assert table(query="metric == 'brain_score'")["value"].isna().all()


def test_regions_are_scored_and_selected_by_name(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((120, 4))
    y = np.column_stack([features[:, 0], rng.standard_normal(120), features[:, 1], np.ones(120)])
    study = study_of(
        sentences() | {"column_names": ["x", "noise", "y", "flat"]},
        {"a": y},
        {"m": features},
        regions=["y", "noise"],
    )
    run(study)
    found = table(query="model == 'm' and metric == 'r'").set_index("region")["value"]
    assert (
        list(found.index) == ["all", "y", "noise"]
        and found["y"] > 0.99
        and found["all"] == pytest.approx(found[1:].mean())
    )
    study["experiments"]["e"]["regions"] = ["flat"]
    with pytest.raises(UserError, match="subject a has no usable target in a region 'flat'"):
        run(study)


def test_given_folds_are_kept_and_groups_that_share_a_sentence_stay_together(here):
    rng = np.random.default_rng(0)
    arrays = {"a": rng.standard_normal((60, 2))}, {"m": rng.standard_normal((60, 2))}
    run(study_of(sentences(60, fold=np.arange(60) % 3 + 1), *arrays))
    assert read_record(Path("results/folds/e.json"))["fold_of_sentence"] == [1, 2, 3] * 20
    run(study_of(sentences(60, text=[f"s {row % 57}" for row in range(60)]), *arrays))
    folds = read_record(Path("results/folds/e.json"))["fold_of_sentence"]
    assert len({*folds[:4], *folds[56:]}) == 1


@pytest.mark.parametrize("kind", ["sentences", "narrative"])
def test_r_partial_is_unbiased_on_unrelated_data_with_the_same_structure(here, kind):
    rng = np.random.default_rng(0)
    if kind == "sentences":
        dataset, options = sentences(), {}
        features = rng.standard_normal((20, 30, 300))[:, np.arange(120) // 4]
        features += 0.5 * rng.standard_normal(features.shape)
        noise = rng.standard_normal((30, 300))[np.arange(120) // 4] + rng.standard_normal(
            (120, 300)
        )
    else:
        (dataset, words), options = narrative((80, 80, 80)), {"alphas": [1e4]}
        features = gaussian_filter1d(rng.standard_normal((20, len(words), 100)), 8, axis=1)
        noise = np.vstack(gaussian_filter1d(rng.standard_normal((3, 80, 300)), 2, axis=1))
    run(study_of(dataset, {"a": noise}, {"m": features}, **options))
    assert abs(means("metric == 'r_partial'")["m"]) < 0.006
