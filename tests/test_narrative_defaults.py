"""A narrative's default width, folds, delays and trimming, against known truths."""

import numpy as np
import pytest
from scipy.stats import gamma

from brainalign.delays import default_delays
from support import oracles
from support.studies import means, narrative, planned_folds, run, study_of, table


def test_a_signal_in_small_dimensions_is_not_discarded(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((150, 150, 150))
    features = rng.standard_normal((len(words), 16)) * np.repeat([30, 1], [12, 4])
    y = oracles.delayed_volumes(features[:, 12:], words, (150,) * 3, np.mean)[:, 4:8]
    study = study_of(dataset, {"a": y + 0.3 * rng.standard_normal(y.shape)}, {"m": features})
    run(study)
    assert means("metric == 'r'")["m"] > 0.8
    study["experiments"]["e"]["components"] = 10
    run(study)
    assert means("metric == 'r'")["m"] < 0.15


@pytest.mark.parametrize(("runs", "folds"), [(1, 4), (3, 3), (5, 5), (12, 5)])
def test_at_most_five_folds_of_whole_stories(here, runs, folds):
    dataset, words = narrative((80,) * runs)
    record = planned_folds(study_of(dataset, {"a": np.zeros(1)}, {"m": np.zeros((len(words), 1))}))
    assert record["folds"] == folds
    assert {len(set(own)) for own in record["fold_of_volume"].values()} == {4 if runs == 1 else 1}


@pytest.mark.parametrize(
    ("volumes", "folds"), [((90, 90, 15, 90, 90, 90), 5), ((90, 15, 90, 90), 3)]
)
def test_a_short_story_shares_a_fold(here, volumes, folds):
    dataset, words = narrative(volumes)
    study = study_of(dataset, {"a": np.zeros(1)}, {"m": np.zeros((len(words), 1))})
    assert planned_folds(study)["folds"] == folds


def test_a_subject_who_left_after_two_of_ten_stories_is_scored(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((50,) * 10)
    features = rng.standard_normal((len(words), 1))
    y = oracles.delayed_volumes(features, words, (50,) * 10, np.mean)
    for number in (1, 2):
        np.save(f"a{number}.npy", y[50 * number - 50 : 50 * number])
    del dataset["run_volumes"]
    dataset |= {"responses": "{subject}{run}.npy", "subjects": ["a"]}
    run(study_of(dataset, {}, {"m": features}))
    assert means("metric == 'r'")["m"] > 0.9


def test_each_run_loses_twenty_seconds_after_its_own_first_word(here):
    dataset, words = narrative((80, 80, 80))
    words = words[(words["run"] != 2) | (words["onset"] > 31)].copy()
    words.loc[words.groupby("run").head(1).index, "onset"] = [0, 31, -7]
    words.to_csv("words.tsv", sep="\t", index=False)
    study = study_of(dataset, {"a": np.zeros(1)}, {"m": np.zeros((len(words), 1))})
    assert planned_folds(study)["first_volume"] == {"1": 10, "2": 26, "3": 7}
    study["experiments"]["e"]["trim"] = [2, 0]
    assert set(planned_folds(study)["first_volume"].values()) == {2}


def short_runs(response, volumes=(45,) * 8):
    """Runs whose responses follow only time. So do some of the features."""
    rng, (dataset, words) = np.random.default_rng(0), narrative(volumes)
    onset = words["onset"].to_numpy()[:, None]
    features = np.hstack([np.exp(-onset / [3, 10, 30]), np.sin(onset / [8, 15, 30])])
    features = np.hstack([features, np.zeros((len(words), 20))])
    features += 0.05 * rng.standard_normal(features.shape)
    course = np.concatenate([response(2.0 * np.arange(count)) for count in volumes])[:, None]
    responses = {subject: course + rng.standard_normal((len(course), 60)) for subject in "abc"}
    return study_of(dataset, responses, {"m": features}, split=[])


def test_a_response_to_the_start_of_a_run_is_not_credited_to_language(here):
    study = short_runs(lambda seconds: 15 * gamma.pdf(seconds, 6))
    run(study)
    assert means("model == 'm'", "metric").abs().max() < 0.02
    study["experiments"]["e"] |= {"trim": [0, 0], "confound_model": "linear"}
    run(study)
    assert means("model == 'm'", "metric")["r_partial"] > 0.25


@pytest.mark.parametrize("peak", [35, 80])
@pytest.mark.parametrize("volumes", [(45,) * 8, (35, 150, 45, 120, 60, 140, 100, 50, 40, 160)])
def test_a_slower_course_that_all_runs_share_is_a_confound_and_a_baseline(here, peak, volumes):
    study = short_runs(lambda seconds: 2 * np.exp(-(((seconds - peak) / 25) ** 2)), volumes)
    run(study, "write_report")
    raw, partial = (means(f"metric == '{metric}'") for metric in ("r", "r_partial"))
    assert raw.min() > 0.09 and abs(partial["m"]) < 0.012 and partial["baseline_confounds"] == 0
    assert "follow the same course in every run" in (here / "results/report.html").read_text()


@pytest.mark.parametrize("tr", [0.4, 0.72, 1, 1.5, 2, 2.5, 3, 4])
def test_the_default_delays_span_two_to_eight_seconds(tr):
    delays = default_delays(tr)
    assert np.diff(delays).tolist() == [1] * (len(delays) - 1)
    assert abs(delays[0] * tr - 2) <= tr / 2 and abs(delays[-1] * tr - 8) <= tr / 2
    assert tr != 2 or delays == [1, 2, 3, 4]


def test_a_short_tr_finds_the_same_haemodynamic_response(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((300,))
    features, found = rng.standard_normal((len(words), 2)), {}
    del dataset["run_volumes"]
    for tr, options in ((2, {}), (0.72, {}), (0.72, {"delays": [1, 2, 3, 4]})):
        lags = tr * (np.arange(int(602 / tr))[:, None] + 0.5) - words["onset"].to_numpy()
        responses = {"a": gamma.pdf(lags, 6) @ features}
        run(study_of(dataset | {"tr": tr}, responses, {"m": features}, **options))
        found[tr, bool(options)] = table(query="model == 'm' and metric == 'r'")["value"].mean()
    assert found[0.72, False] > found[2, False] - 0.02 > 0.7 and found[0.72, True] < 0.5
