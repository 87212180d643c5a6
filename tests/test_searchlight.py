from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainalign.encoding import searchlight as module
from brainalign.encoding.draws import draw_chunks, restrict, spheres
from brainalign.encoding.searchlight import searchlight
from brainalign.errors import UserError
from brainalign.results.scores import ScoreFile
from support import oracles
from support.studies import means, narrative, run, study_of


@given(
    st.integers(0, 100),
    st.sampled_from([1, 5, 70]),
    st.sampled_from([1, 70]),
    st.sampled_from([3, 20]),
    st.booleans(),
    st.sampled_from([1, 1e-7]),
)
def test_accuracies_equal_a_plain_loop(seed, targets, count, chunk, consecutive, shrinkage):
    rng = np.random.default_rng(seed)
    observed = rng.standard_normal((50, targets)).astype(np.float32)
    predicted = (shrinkage * (0.2 * observed + rng.standard_normal(observed.shape))).astype(
        np.float32
    )
    predicted[:, 0] = 0
    neighbours = rng.integers(-1, targets, (targets, 6))
    neighbours[-1] = -1
    draws = draw_chunks(np.arange(50), count, chunk, consecutive, rng)
    expected = oracles.searchlight(predicted, observed, draws, neighbours)
    by_target, by_draw = searchlight(
        predicted, observed, draws, restrict(neighbours, np.arange(targets))
    )
    np.testing.assert_allclose(by_target, expected.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(by_draw, expected.mean(axis=1), atol=1e-12)


def test_draws_in_several_passes_give_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    arguments = (
        *rng.standard_normal((2, 60, 9), np.float32),
        draw_chunks(np.arange(60), 200, 20, True, rng),
        np.arange(9, dtype=np.int32)[:, None],
    )
    expected = searchlight(*arguments)
    monkeypatch.setattr(module, "_BUFFER_VALUES", 1)
    for found, wanted in zip(searchlight(*arguments), expected, strict=True):
        assert np.array_equal(found, wanted)


def test_chunks_are_consecutive_apart_and_evenly_drawn():
    time = np.r_[0:7, 100:104]
    draws = draw_chunks(time, 30_000, 3, True, np.random.default_rng(0))
    assert (np.diff(time[draws.right]) == 1).all() and (np.diff(time[draws.wrong]) == 1).all()
    pairs, counts = np.unique(
        np.column_stack([draws.right[:, 0], draws.wrong[:, 0]]), axis=0, return_counts=True
    )
    starts = [0, 1, 2, 3, 4, 7, 8]
    assert pairs.tolist() == [[a, b] for a in starts for b in starts if abs(a - b) >= 3]
    assert counts.min() > 0.85 * counts.mean()


def test_spheres_hold_what_lies_within_the_radius():
    points = 3.0 * np.argwhere(np.ones((5, 5, 4)))
    for point, listed in zip(points, spheres(points, 6, 1000), strict=True):
        assert set(listed) - {-1} == set(
            np.flatnonzero(np.linalg.norm(points - point, axis=1) <= 6)
        )


def test_noise_scores_one_half(here):
    found = []
    for seed in range(4):
        rng, (dataset, words) = np.random.default_rng(seed), narrative((100, 100, 100), seed)
        responses, features = (
            {"a": rng.standard_normal((300, 300))},
            rng.standard_normal((len(words), 12)),
        )
        run(
            study_of(dataset, responses, {"m": features}, metrics=["accuracy"], baselines=False)
            | {"seed": seed}
        )
        found.append(means("metric == 'accuracy'")["m"])
    assert np.mean(found) == pytest.approx(0.5, abs=0.01)


def test_a_planted_blob_is_found_where_it_lies(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((120, 120))
    features, points = rng.standard_normal((len(words), 3)), 3.0 * np.argwhere(np.ones((8, 8, 8)))
    distance = np.linalg.norm(points - [6, 15, 9], axis=1)
    signal = oracles.delayed_volumes(features, words, (120, 120), np.mean) @ rng.standard_normal(
        (12, 512)
    )
    np.save("xyz.npy", points)
    responses = {"a": 0.4 * signal * (distance <= 4.5) + rng.standard_normal(signal.shape)}
    plan = run(
        study_of(
            dataset | {"coordinates": "xyz.npy"},
            responses,
            {"m": features},
            metrics=["accuracy"],
            baselines=False,
        )
    )
    with ScoreFile(Path(plan.of_step("score")[0].path)) as stored:
        accuracy = next(stored.subjects(maps=True)).units["layer"].metrics["accuracy"].map[0]
    assert accuracy[distance <= 4.5].min() > 0.95
    assert accuracy[distance > 11].mean() == pytest.approx(0.5, abs=0.05)


def test_folds_too_short_for_two_chunks_are_refused(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((167,))
    study = study_of(
        dataset,
        {"a": rng.standard_normal((167, 3))},
        {"m": rng.standard_normal((len(words), 3))},
        metrics=["accuracy"],
    )
    with pytest.raises(UserError, match=r"two chunks of 20 .* 39 rows"):
        run(study)
