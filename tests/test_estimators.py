"""`brainalign.RidgeCV` and `brainalign.BandedRidgeCV` against scikit-learn."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import brainalign
from support import oracles

ALPHAS = np.logspace(-1, 5, 7)


def problem(rows, widths, targets=6, seed=0):
    """Each target follows one band. Neither side is centred."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, sum(widths)))
    band = np.repeat(np.arange(len(widths)), widths)[:, None] == np.arange(targets) % len(widths)
    weights = rng.standard_normal(band.shape) * band / np.sqrt(band.sum(axis=0))
    return x + 3, x @ weights + rng.standard_normal((rows, targets)) - 20


@parametrize_with_checks([brainalign.RidgeCV(), brainalign.BandedRidgeCV()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@settings(max_examples=20)
@given(
    st.integers(0, 1000),
    st.sampled_from([40, 600]),
    st.sampled_from([[1], [8], [250], [3, 30], [200, 2, 5], [110, 150]]),
    st.booleans(),
    st.booleans(),
)
def test_weights_equal_scikit_learns_for_the_chosen_penalties(seed, rows, widths, each, intercept):
    x, y = problem(rows + 10, widths, seed=seed)
    options = {"alpha_per_target": each, "fit_intercept": intercept}
    model = brainalign.BandedRidgeCV(widths, ALPHAS, **options).fit(x[:rows], y[:rows])
    assert each or len(np.unique(model.alpha_, axis=0)) == 1
    for target, penalties in enumerate(model.alpha_):
        scaled = oracles.banded_design(x, widths, penalties)
        exact = Ridge(1, fit_intercept=intercept, solver="svd").fit(scaled[:rows], y[:rows, target])
        weights = oracles.banded_design(exact.coef_, widths, penalties)
        np.testing.assert_allclose(model.coef_[target], weights, atol=2e-3 * np.abs(weights).max())
        assert model.intercept_[target] == pytest.approx(exact.intercept_, abs=0.01)
        np.testing.assert_allclose(
            model.predict(x[rows:])[:, target], exact.predict(scaled[rows:]), atol=5e-3
        )


def test_groups_are_held_out_whole_wherever_their_rows_lie():
    x, y = problem(120, [20], 30)
    group = np.array(list("abcd"))[np.arange(120) % 4]
    model = brainalign.RidgeCV(ALPHAS).fit(x, y, groups=group)
    order = np.argsort(group, kind="stable")
    square, cross = oracles.inner_sums(
        x[order], y[order], np.ones((120, 1)), range(0, 121, 30), ALPHAS
    )
    assert model.alpha_.tolist() == ALPHAS[(square - 2 * cross).argmin(axis=0)].tolist()
    np.testing.assert_allclose(
        model.cv_r2_, (2 * cross - square).max(axis=0) / 120 / y.var(axis=0), atol=1e-4
    )


def test_groups_keep_noise_that_they_share_from_lowering_the_penalty():
    rng, group = np.random.default_rng(0), np.arange(400) % 40
    x, y = (
        rng.standard_normal((40, n))[group] + 0.3 * rng.standard_normal((400, n)) for n in (60, 50)
    )
    leaky, sound = (brainalign.RidgeCV(ALPHAS).fit(x, y, groups=g) for g in (None, group))
    assert leaky.cv_r2_.mean() > 0.7 and sound.cv_r2_.mean() < 0.05


@pytest.mark.parametrize("widths", [[4, 300], [150, 200]])
def test_each_target_leans_on_its_own_band_and_beats_one_penalty(widths):
    x, y = problem(1200, widths, 20)
    banded, plain = (
        brainalign.BandedRidgeCV(b, ALPHAS).fit(x[:600], y[:600]) for b in (widths, None)
    )
    assert (banded.alpha_[::2, 1] >= 1e4).mean() > 0.7 and (banded.alpha_[1::2, 1] <= 1e3).all()
    assert banded.score(x[600:], y[600:]) > plain.score(x[600:], y[600:]) + 0.02


@pytest.mark.parametrize("columns", [5, 200])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-8, 1e25), (1e8, 1e-25)])
def test_units_change_nothing(columns, x_unit, y_unit):
    x, y = problem(100, [2, columns])
    usual = brainalign.BandedRidgeCV([2, columns], ALPHAS).fit(x, y)
    model = brainalign.BandedRidgeCV([2, columns], ALPHAS * x_unit**2).fit(x * x_unit, y * y_unit)
    np.testing.assert_allclose(model.predict(x * x_unit) / y_unit, usual.predict(x), atol=1e-3)


def test_it_works_in_a_pipeline_and_leaves_its_input_alone():
    x, y = (values.astype(np.float32) for values in problem(200, [3, 20]))
    y[:, 0], before = 7, (x.copy(), y[:, 1:].copy())
    pipeline = make_pipeline(StandardScaler(), brainalign.BandedRidgeCV([3, 20]))
    assert cross_val_score(pipeline, x, y[:, 1:], cv=3).min() > 0.25
    model = pickle.loads(pickle.dumps(brainalign.RidgeCV().fit(x, y)))
    assert model.predict(x).dtype == np.float32 and (model.predict(x)[:, 0] == 7).all()
    assert np.array_equal(x, before[0]) and np.array_equal(y[:, 1:], before[1])


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"bands": [2, 2]}, None, "add up to X's 5 columns"),
        ({"alphas": [0, 1]}, None, "positive, finite"),
        ({"cv": 1}, None, "from 2 up"),
        ({"device": "meta"}, None, "'auto', 'cpu' or 'cuda'"),
        ({}, [1] * 30, "at least two groups"),
        ({}, [1, 2], "each of the 30 rows"),
    ],
)
def test_mistakes_are_named(options, groups, message):
    with pytest.raises(ValueError, match=message):
        brainalign.BandedRidgeCV(**options).fit(*problem(30, [5]), groups=groups)


def test_they_are_imported_lazily_and_work_after_setting_torchs_threads():
    script = """
import sys, brainalign
assert "torch" not in sys.modules and "RidgeCV" in dir(brainalign)
import numpy as np, torch
torch.set_num_threads(2)
x = np.random.default_rng(0).standard_normal((1000, 330))
for bands in (None, [30, 300], [130, 200]):
    print(brainalign.BandedRidgeCV(bands, cv=5).fit(x, x[:, :3]).score(x, x[:, :3]))
"""
    scores = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert len(scores) == 3 and min(map(float, scores)) > 0.999
