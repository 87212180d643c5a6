"""The fast ridge and its metrics against scikit-learn, one fit at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA

from brainalign.encoding import crossval
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.fitting import Fit, Penalty
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.metrics.fisher import fisher_log10_p, log_p_of_r
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import make_split
from brainalign.encoding.target_chunks import TargetChunks
from support import oracles

CPU = torch.device("cpu")
WIDE = [10.0**power for power in range(-9, 10)]
USUAL = [10.0**power for power in range(-2, 8)]


def splits_of(rows, folds=4, inner=5):
    fold = contiguous(rows, folds)
    return [
        make_split(
            f,
            np.flatnonzero(fold != f),
            np.flatnonzero(fold == f),
            contiguous((fold != f).sum(), inner),
        )
        for f in range(folds)
    ]


def problem(seed, rows, features, targets):
    """Correlated features; targets range from noise alone to no noise."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, features)) @ (
        np.eye(features) + 0.3 * rng.standard_normal((features, features))
    )
    signal = stats.zscore(x @ rng.standard_normal((features, targets)))
    return x.astype(np.float32), (
        signal * np.linspace(0, 2, targets) ** 3 + rng.standard_normal(signal.shape)
    ).astype(np.float32)


def scored(x, y, alphas, per_target=False, metrics=("r",), device=CPU, subject=(), **options):
    x, splits = x.reshape(-1, *x.shape[-2:]), splits_of(len(y))
    block = contiguous(len(y), 4) * 100 + np.arange(len(y)) // 7
    protocol = Protocol(splits, Penalty(alphas, per_target), list(metrics), block, **options)
    designs = Designs(len(x), x.shape[-1], lambda fold, cells: x[cells])
    return cross_validate([designs], [Subject(y, **dict(subject))], protocol, device)[0].scores()


@given(
    st.integers(0, 1000),
    st.integers(48, 90),
    st.sampled_from([1, 5, 17, 30, 60, 150]),
    st.sampled_from([1, 3, 100]),
    st.sampled_from([([0.2], False), (USUAL, False), (USUAL, True)]),
)
def test_r_and_r_partial_equal_scikit_learn(seed, rows, features, targets, penalty):
    x, y = problem(seed, rows, features, targets)
    confounds = np.random.default_rng(seed + 1).standard_normal((rows, 2)) + x[:, :1] / 2
    found = scored(x, y, *penalty, metrics=("r", "r_partial"), confounds=confounds)
    for metric, own in (("r", None), ("r_partial", confounds)):
        expected = oracles.cross_validated_r(lambda _: x, y, splits_of(rows), *penalty, own)
        np.testing.assert_allclose(found[metric].map[0], expected, atol=1e-4)
        assert found[metric].regions[0, 0] == pytest.approx(expected.mean(), abs=1e-5)
        assert found[metric].blocks[0] @ found[metric].weights == pytest.approx(
            expected.mean(), abs=1e-5
        )


@pytest.mark.parametrize("tied", [False, True], ids=["distinct eigenvalues", "tied eigenvalues"])
def test_penalties_and_predictions_equal_a_plain_loop(tied):
    x, y = problem(0, 400, 40, 300)
    if tied:  # Orthogonal columns of equal length in every inner fold.
        x = np.vstack(
            [np.linalg.qr(stats.zscore(x[start : start + 50]))[0] for start in range(0, 400, 50)]
        )
    split = splits_of(400, inner=6 if tied else 10)[1]
    expected, _, choice = oracles.fit_fold(x, y, split, WIDE, per_target=True)
    scaler = Scaler(split, None, CPU)
    ridge = Penalty(WIDE, True).solve(*scaler(torch.tensor(x[None]).double()), scaler.inner)
    fit = Fit(ridge, 1, TargetChunks(scaler, y, split.test), Penalty(WIDE, True), width=128)
    found = torch.cat([predicted.values for predicted in fit], dim=-1)[0].numpy()
    assert torch.cat(fit.choices, dim=1)[0].tolist() == choice.tolist()
    assert len(WIDE) - 1 in choice and (tied or 0 in choice)
    expected -= expected.mean(axis=0)
    np.testing.assert_allclose(
        found / expected.std(axis=0), expected / expected.std(axis=0), atol=1e-4
    )


@pytest.mark.parametrize("features", [6, 80])
@pytest.mark.parametrize("alpha", [1e-9, 3.0, 1e9])
def test_the_inner_score_is_the_pooled_correlation_on_training_rows(features, alpha):
    x, y = problem(1, 80, features, 9)
    split = splits_of(80)[2]
    own_x, own_y = (oracles.prepared(values, split.train)[split.train] for values in (x, y))
    square, cross = oracles.inner_sums(own_x, own_y, np.ones((60, 1)), split.edges, [alpha])
    expected = cross.sum() / np.sqrt(square.sum()) / np.linalg.norm(own_y)
    assert scored(x, y, [alpha])["r"].inner[0, 2] == pytest.approx(expected, abs=1e-4)
    y[split.test] = np.random.default_rng(0).standard_normal((20, 9))
    assert scored(x, y, [alpha])["r"].inner[0, 2] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("per_target", [False, True])
def test_duplicated_and_constant_columns_do_no_harm(per_target):
    x, y = problem(2, 100, 6, 8)
    x = np.hstack(
        [x, x[:, :3], np.ones((100, 2), np.float32), (np.arange(100) == 30)[:, None]]
    ).astype(np.float32)
    expected = oracles.cross_validated_r(lambda _: x, y, splits_of(100), USUAL, per_target)
    np.testing.assert_allclose(scored(x, y, USUAL, per_target)["r"].map[0], expected, atol=1e-4)


@pytest.mark.parametrize("features", [6, 50, 200])
@pytest.mark.parametrize("alpha", [1e-9, 0.2, 1e9])
def test_a_penalty_without_inner_folds_equals_scikit_learn(features, alpha):
    x, y = problem(8, 80, features, 5)
    x[:, 0] = x[:, 1]
    protocol = Protocol(
        splits_of(80), Penalty([alpha], False, validated=False), ["r"], contiguous(80, 4)
    )
    found = cross_validate([Designs(1, features, lambda *_: x[None])], [Subject(y)], protocol, CPU)
    expected = oracles.cross_validated_r(lambda _: x, y, splits_of(80), [alpha], False)
    np.testing.assert_allclose(found[0].scores()["r"].map[0], expected, atol=1e-4)


def test_the_data_itself_scores_one_and_a_constant_zero():
    x, y = problem(3, 80, 4, 5)
    assert scored(y, y, WIDE, True)["r"].regions[0, 0] == pytest.approx(1, abs=1e-5)
    dust = np.tile(np.float32([5, -3, 1e-4, 0.2]), (80, 1)) + 1e-7 * x
    assert not scored(dust, y, USUAL)["r"].map.any()


def test_features_that_are_only_confounds_leave_nothing():
    rng = np.random.default_rng(4)
    confounds = rng.integers(3, 20, (80, 2)).astype(float)
    x = (confounds @ rng.standard_normal((2, 50)) + 7).astype(np.float32)
    found = scored(
        x, np.float32(confounds[:, :1] ** 2), USUAL, metrics=("r", "r_partial"), confounds=confounds
    )
    assert found["r"].regions[0, 0] > 0.9
    assert found["r_partial"].regions[0, 0] == 0


@pytest.mark.parametrize("whole_brain", [False, True])
def test_r_pca_equals_scikit_learn(whole_brain):
    x, y = problem(5, 80, 10, 120)
    own = slice(-30, None) if whole_brain else slice(None)
    found = scored(
        x,
        y[:, own].copy(),
        [0.2],
        metrics=("r", "r_pca", "r_components"),
        components=7,
        subject={"whole_brain": y if whole_brain else None},
    )
    voxels, components = [], []
    for split in splits_of(80):
        own_x, own_y = (oracles.prepared(values, split.train) for values in (x, y))
        pca = PCA(7, svd_solver="full").fit(own_y[split.train])
        predicted = oracles.ridge_predict(
            own_x[split.train], pca.transform(own_y[split.train]), own_x[split.test], 0.2
        )
        voxels.append(oracles.pearson(pca.inverse_transform(predicted), own_y[split.test])[own])
        components.append(oracles.pearson(predicted, pca.transform(own_y[split.test])))
    np.testing.assert_allclose(found["r_pca"].map[0], np.mean(voxels, axis=0), atol=1e-4)
    assert found["r_components"].regions[0, 0] == pytest.approx(np.mean(components), abs=1e-4)


def test_fisher_equals_scipy_and_does_not_underflow():
    r = np.random.default_rng(6).uniform(-0.3, 0.5, (3, 40))
    p = stats.t.sf(r * np.sqrt(47 / (1 - r**2)), 47)
    np.testing.assert_allclose(
        fisher_log10_p(r, 49), np.log10(stats.combine_pvalues(p, axis=1).pvalue)
    )
    assert -1e6 < fisher_log10_p(np.full((1, 5000), 0.9), 49)[0] < -1e4
    # Across the point where the p of one voxel underflows, its log goes on smoothly.
    steps = np.diff(log_p_of_r(np.linspace(0.8, 0.95, 500), 1000))
    assert np.abs(np.diff(steps) / steps[1:]).max() < 0.01


@pytest.mark.parametrize("per_target", [False, True])
def test_backing_off_changes_nothing(monkeypatch, per_target):
    x, y = problem(7, 60, 8, 30)
    cells = np.stack([np.roll(x, shift, axis=0) for shift in range(5)])
    expected, real = (
        scored(cells, y, USUAL, per_target)["r"].arrays(),
        crossval._FoldScorers.measure,
    )

    def cramped(self, panel):
        if len(panel.design[0]) * panel.width > 16:
            raise torch.OutOfMemoryError
        return real(self, panel)

    monkeypatch.setattr(crossval._FoldScorers, "measure", cramped)
    for name, values in scored(cells, y, USUAL, per_target)["r"].arrays().items():
        np.testing.assert_allclose(values, expected[name], atol=1e-5)
