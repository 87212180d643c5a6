"""Responses that follow only the confounds, in any smooth way, leave no r_partial."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from brainalign.errors import UserError
from brainalign.features.confounds import Confounds
from brainalign.features.splines import natural_spline
from brainalign.features.word_count import word_count
from support import oracles
from support.studies import means, narrative, planted, run, sentences, study_of


def scores_by_confound_model(dataset, signal, features, rng):
    """The raw r and the r_partial by default, and the r_partial with linear confounds."""
    signal = (signal - signal.mean()) / signal.std()
    responses = {"a": signal[:, None] + 0.5 * rng.standard_normal((len(signal), 100))}
    study = study_of(dataset, responses, {"m": features}, baselines=False)
    run(study)
    default = means("model == 'm'", "metric")
    study["experiments"]["e"]["confound_model"] = "linear"
    run(study)
    return default["r"], default["r_partial"], means("model == 'm'", "metric")["r_partial"]


def functions_of(values, rng):
    """As in an untrained model: many smooth functions of the values, and noise."""
    z = (values - values.mean(axis=0)) / values.std(axis=0)
    features = np.tanh(z @ rng.standard_normal((z.shape[1], 40)) + rng.standard_normal(40))
    return features + 0.3 * rng.standard_normal(features.shape)


@pytest.mark.parametrize("count", [120, 240])
@pytest.mark.parametrize(
    "response", [np.log, lambda n: np.tanh(n / 6), lambda n: 1 / (1 + np.exp(4 - n / 3))]
)
@pytest.mark.parametrize("word", ["word ", "言語"], ids=["spaced", "unspaced"])
def test_a_response_that_saturates_with_length(here, count, response, word):
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 26, count)
    dataset = sentences(count, text=[f"{word * n}{row:03}" for row, n in enumerate(lengths)])
    features = functions_of(lengths[:, None], rng)
    raw, partial, linear = scores_by_confound_model(dataset, response(lengths), features, rng)
    assert raw > 0.7 and abs(partial) < 0.03 and linear > 0.14


def test_a_response_to_one_place_in_the_passage(here):
    rng, place = np.random.default_rng(0), np.arange(120) % 4
    features = functions_of(np.eye(4)[place], rng)
    raw, partial, linear = scores_by_confound_model(sentences(), place == 1, features, rng)
    assert raw > 0.7 and abs(partial) < 0.02 and linear > 0.5


@pytest.mark.parametrize("response", [np.sign, np.sqrt], ids=["speech", "saturating"])
@pytest.mark.parametrize("volumes", [(360,), (150, 150, 150)])
def test_a_response_to_speech_or_to_a_saturating_rate(here, response, volumes):
    rng, (dataset, words) = np.random.default_rng(0), narrative(volumes, per_volume=4)
    words = words[(words["onset"] % 46 < 34) | (words["onset"] > 2 * volumes[0] - 4)]
    words.to_csv("words.tsv", sep="\t", index=False)
    rate = oracles.delayed_volumes(np.ones((len(words), 1)), words, volumes, np.sum)
    crowding = words.groupby(["run", words["onset"] // 2])["text"].transform("size")
    # A volume's mean over few words is extreme, and over none it is zero.
    features = functions_of(crowding.to_numpy(float)[:, None], rng)
    signal = response(rate) @ [0.4, 1, 0.7, 0.2]
    _, partial, linear = scores_by_confound_model(dataset, signal, features, rng)
    assert abs(partial) < 0.025 and linear > 0.1


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("The cat sat down.", 4, 4),
        ("我 喜欢 计算机 科学", 4, 4),
        ("小王子坐在石头上抬头望着天空", 7, 11),
        ("私は毎朝コーヒーを飲みます", 5, 8),
        ("ฉันชอบอ่านหนังสือในห้องสมุด", 5, 7),
        ("나는 매일 커피를 마신다", 4, 4),
    ],
)
def test_words_are_counted_in_any_script(text, low, high):
    assert low <= word_count(text) <= high


@given(st.integers(0, 1000), st.integers(1, 7))
def test_leading_columns_span_a_natural_spline(seed, inner):
    rng = np.random.default_rng(seed)
    values = rng.gamma(4, size=200)
    knots = np.sort(
        np.quantile(values, [0.03, 0.97, 0.5, 0.25, 0.75, 0.125, 0.875, 0.375, 0.625][: inner + 2])
    )
    inside = (values >= knots[0]) & (values <= knots[-1])
    curve = CubicSpline(knots, rng.standard_normal(len(knots)), bc_type="natural")(values[inside])
    basis = np.column_stack([np.ones(200), natural_spline(values)[:, : inner + 1]])
    np.testing.assert_allclose(oracles.without(basis[inside], curve), 0, atol=1e-6)


@given(st.integers(3, 5000))
def test_default_confounds_never_take_more_than_a_third_of_a_fold(rows):
    confounds = Confounds(np.zeros((1, 500)), always=0)
    assert 1 <= confounds.count(rows) <= min(rows / 3, confounds.count(rows + 1))


@pytest.mark.parametrize("kind", ["sentences", "narrative"])
def test_the_smallest_folds_run_with_the_default_confounds(here, kind):
    rng = np.random.default_rng(0)
    if kind == "sentences":
        dataset, features = sentences(15, size=3), rng.standard_normal((15, 1))
        y = features
    else:
        dataset, words = narrative((21,) * 5)
        features = rng.standard_normal((len(words), 1))
        y = oracles.delayed_volumes(features, words, (21,) * 5, np.mean)[:, 1:2]
    run(study_of(dataset, {"a": y}, {"m": features}), "compute_statistics")
    assert means("model == 'm'", "metric").min() > 0.9


def test_added_confounds_may_take_a_third_of_the_smallest_fold(here):
    rng = np.random.default_rng(0)
    columns = {f"c{number}": rng.random(120) for number in range(9)}
    features = rng.standard_normal((120, 3))
    study = study_of(sentences(**columns), planted(rng, features, "a"), {"m": features})
    study["experiments"]["e"]["confounds"] = list(columns)[:8]
    run(study)
    assert means("metric == 'r_partial'")["m"] > 0.4
    study["experiments"]["e"]["confounds"] = list(columns)
    with pytest.raises(UserError, match=r"9 columns.* a third of the 24 rows.*`controls`"):
        run(study)


def test_a_narratives_added_confounds_count_with_their_delays(here):
    dataset, words = narrative((30, 60))
    arrays = {"a": np.random.default_rng(0).random((90, 1))}, {"m": np.zeros((len(words), 1))}
    with pytest.raises(UserError, match="8 columns with their delays"):
        run(study_of(dataset, *arrays, confounds=["pauses", "sentence_ends"]))


def test_a_long_test_run_does_not_use_up_a_short_training_run(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((400, 40))
    features = rng.standard_normal((len(words), 1))
    y = oracles.delayed_volumes(features, words, (400, 40), np.mean)[:, 1:2]
    run(study_of(dataset, {"a": y + 0.3 * rng.standard_normal((440, 20))}, {"m": features}))
    found = means("model == 'm'", "metric")
    assert found["r_partial"] > found["r"] - 0.05 > 0.7
