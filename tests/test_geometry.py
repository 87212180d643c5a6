from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group, zscore
from sklearn.decomposition import PCA

from brainalign.errors import UserError
from brainalign.geometry.alignment import align
from brainalign.geometry.cka import gram, length_influence, unit_kernel
from brainalign.geometry.gromov import gromov_wasserstein, pairing_cost
from brainalign.geometry.nulls import PassageSwaps, Shifts, p_value, products_under
from brainalign.geometry.rdm import rdm, rdm_points, same_spectrum
from brainalign.layout import PARTIAL
from support import oracles
from support.studies import means, narrative, run, sentences, study_of, table


def cka(first, second):
    return np.vdot(unit_kernel(gram(first)), unit_kernel(gram(second)))


def hsic(first, second):
    """The unbiased estimator, as Song and others state it."""
    n, (k, m) = len(first), (x @ x.T - np.diag(np.diag(x @ x.T)) for x in (first, second))
    return (
        (np.trace(k @ m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2))
        / n
        / (n - 3)
    )


@given(st.integers(0, 1000), st.integers(6, 30), st.integers(2, 40))
def test_cka_equals_the_formula_and_ignores_rotation_and_scale(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((rows, columns)) + 1, rng.standard_normal((rows, 5))
    assert cka(x, y) == pytest.approx(hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y)), abs=1e-9)
    assert cka(x, 7 * x @ ortho_group.rvs(columns, random_state=seed)) == pytest.approx(1)


def test_cka_of_wide_noise_and_of_a_constant_is_zero():
    rng = np.random.default_rng(0)
    assert abs(cka(rng.standard_normal((243, 2560)), rng.standard_normal((243, 2000)))) < 0.02
    assert cka(np.ones((20, 3)), rng.standard_normal((20, 3))) == 0


def test_sharing_only_passages_does_not_beat_the_null():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(24), [3, 4] * 12)
    observed, p = [], []
    for _ in range(100):
        x, y = (
            rng.standard_normal((24, 200))[group] + rng.standard_normal((len(group), 200))
            for _ in range(2)
        )
        orders = PassageSwaps(group, 99, rng).orders
        values = products_under(orders, unit_kernel(gram(x)), unit_kernel(gram(y))[None])
        assert values[0, 5] == pytest.approx(cka(x[orders[5]], y))
        observed.append(values[0, 0])
        p.append(p_value(values[:, 0], values[:, 1:])[0])
    assert min(observed) > 0.3
    assert np.mean(np.array(p) <= 0.05) <= 0.1


def test_rdm_orders_equal_scikit_learn():
    x = np.random.default_rng(0).standard_normal((30, 12)) * np.arange(1, 13)
    for order, points in (
        ("centred", x),
        ("zscore_then_pca", PCA(5).fit_transform(zscore(x))),
        ("pca_then_zscore", zscore(PCA(5).fit_transform(x))),
    ):
        expected = cdist(points, points, "sqeuclidean")
        np.testing.assert_allclose(
            rdm(rdm_points(x, order, 5)), expected / expected.mean(), atol=1e-9
        )
    with pytest.raises(UserError, match="nearly equal"):
        rdm_points(x, "pca_then_zscore", 20)


def test_gw_is_zero_for_a_rotated_and_shuffled_copy():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((25, 4))
    first, second = (
        rdm(rdm_points(own, "centred", 50))
        for own in (x, rng.permutation(x @ ortho_group.rvs(4, random_state=0)))
    )
    assert gromov_wasserstein(first, second, 4, rng) == pytest.approx(0, abs=1e-9)
    assert pairing_cost(first, second, np.vdot(first, second)) == pytest.approx(
        np.mean((first - second) ** 2)
    )
    assert np.mean((first - second) ** 2) > 0.3


def test_gw_of_two_pairs_of_points():
    # Pairing them one to one leaves two of the four distances off by 3 − 1.
    pair = 1 - np.eye(2)
    assert gromov_wasserstein(pair, 3 * pair, 4, np.random.default_rng(0)) == pytest.approx(
        2 * 2**2 / 4
    )


def test_random_features_keep_the_spectrum():
    rng = np.random.default_rng(0)
    points = rdm_points(rng.standard_normal((30, 6)) * np.arange(1, 7), "centred", 50)
    np.testing.assert_allclose(
        np.linalg.eigvalsh(gram(same_spectrum(points, rng))),
        np.linalg.eigvalsh(gram(points)),
        atol=1e-8,
    )


def test_a_study_tells_a_true_geometry_from_noise(here):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 40, 6))
    layers = np.stack([x + amount * noise for amount in (0, 0.5, 1, 2, 4)] + [noise])
    study = study_of(
        sentences(40),
        {"a": 3 * x @ ortho_group.rvs(6, random_state=0)},
        {"m": layers},
        metrics=["r", "cka", "gw"],
    )
    run(study, "compute_statistics")
    true, unrelated = (means(f"model == 'm' and layer == {layer}", "metric") for layer in (0, 5))
    assert true[["cka", "gw", "gw_pairing"]].tolist() == pytest.approx([1, 0, 0], abs=1e-5)
    assert true["cka_p"] == true["gw_pairing_p"] == 0.001 and true["gw_random"] > 0.05
    assert min(unrelated["cka_p"], unrelated["gw_pairing_p"]) > 0.05
    assert table("regression").set_index("term").loc["cka", "coefficient"] > 0


def test_a_narrative_is_tested_against_shifts_in_time(here):
    rng, (dataset, words) = np.random.default_rng(0), narrative((80,))
    study = study_of(
        dataset,
        {"a": rng.standard_normal((80, 5))},
        {"m": rng.standard_normal((len(words), 4))},
        metrics=["cka"],
        trim=[0, 0],
    )
    run(study)
    found = means("model == 'm'", "metric")
    assert abs(found["cka"]) < 0.1 and found["cka_p"] * 80 == pytest.approx(
        round(found["cka_p"] * 80)
    )


@given(st.integers(0, 1000))
def test_the_null_of_cka_under_swaps_equals_swapping_the_rows(seed):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(9), [2, 3, 3] * 3)
    x, y = rng.standard_normal((2, len(group), 4)) + rng.standard_normal((9, 4))[group]
    null, (brain, layer) = PassageSwaps(group, 19, rng), (unit_kernel(gram(v)) for v in (x, y))
    found = align(brain, layer[None], null, group, length_influence)
    assert found.null[0] == pytest.approx([cka(x[order], y) for order in null.orders[1:]])
    assert found.blocks[0] @ np.bincount(group) / len(group) == pytest.approx(found.excess[0])


@given(st.integers(0, 1000))
def test_shifts_see_neither_near_pairs_nor_each_rows_own_spread(seed):
    rng, time = np.random.default_rng(seed), np.arange(30)
    far = (np.abs(time[:, None] - time) > 3) & (time[:, None] // 15 != time // 15)
    null, matrix, own = Shifts(far, 19, rng), gram(rng.standard_normal((30, 5))), rng.random(30)
    changed = matrix + 5 * ~far + own + own[:, None]
    np.testing.assert_allclose(null.informative(changed), null.informative(matrix), atol=1e-5)
    assert np.linalg.norm(null.informative(matrix)) > 0.8 * np.linalg.norm(matrix * far)


def smooth_story(signal, **options):
    """Features and 1,000 targets that are all smooth in time."""
    rng, (dataset, words) = np.random.default_rng(0), narrative((120,))
    features = gaussian_filter1d(rng.standard_normal((20, len(words), 30)), 4, axis=1)
    y = gaussian_filter1d(rng.standard_normal((120, 1000)), 1.5, axis=0)
    design = oracles.delayed_volumes(features[0], words, (120,), np.mean)
    y += signal * design @ rng.standard_normal((120, 1000))
    geometry = {"permutations": 99, "gw_starts": 2}
    run(
        study_of(
            dataset, {"a": y}, {"m": features}, metrics=["cka", "gw"], geometry=geometry, **options
        )
    )
    return table(query="model == 'm'").pivot(index="layer", columns="metric", values="value")


@pytest.mark.parametrize("options", [{}, {"fold_by": "shuffled"}, {"gap": 0}])
def test_smooth_noise_has_a_high_cka_that_is_not_significant(here, options):
    found = smooth_story(signal=0, **options)
    assert found["cka"].min() > 0.3 and found["cka_excess"].abs().max() < 0.02
    assert (found[["cka_p", "gw_pairing_p"]] < 0.05).sum().max() <= 3
    assert (found["cka"] > found["cka_null_95"]).sum() <= 3


def test_a_planted_geometry_stands_out_from_smooth_noise(here):
    found = smooth_story(signal=0.1).loc[0]
    assert found[["cka_p", "gw_pairing_p"]].max() <= 0.01 and found["cka"] > found["cka_null_95"]
    assert found["gw_pairing"] < found["gw_pairing_null"] and found["gw_pairing_excess"] > 0


def test_scores_do_not_rise_with_cka_on_noise(here):
    """Over all rows, CKA and r would share the responses' noise, and so rise together."""
    slopes, coefficients = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        responses, layers = {"a": rng.standard_normal((60, 6))}, rng.standard_normal((12, 60, 6))
        options = {"metrics": ["r", "cka", "gw"], "geometry": {"permutations": 19, "gw_starts": 2}}
        study = study_of(sentences(60, size=2), responses, {"m": layers}, **options)
        trend = {"model": "m", "trend": "cka"}
        study["claims"] = {"own": {"text": "rises", "expect": "positive", "where": trend}}
        run(study, "compute_statistics")
        slopes.append(table("claims", query="claim == 'own'").iloc[0])
        coefficients.append(table("regression").set_index("term").loc["cka", "coefficient"])
        by_layer = table(query="model == 'm'").pivot(
            index="layer", columns="metric", values="value"
        )
        assert by_layer["r"].corr(by_layer["cka"]) > 0.5
    assert sum(row["verdict"] == "supported" for row in slopes) <= 1
    assert abs(np.mean(coefficients)) < 0.15


@pytest.mark.parametrize(
    "lost", [("scores/*/*/*/*/sub-b*", "geometry/*/*/*/*/sub-a*"), ("geometry/*/*/*/*/sub-a*",)]
)
def test_a_partial_run_with_some_subjects_geometry(here, lost):
    rng = np.random.default_rng(0)
    responses = dict(zip("ab", rng.standard_normal((2, 40, 3)), strict=True))
    options = {"metrics": ["r", "cka", "gw"], "geometry": {"permutations": 19, "gw_starts": 2}}
    study = study_of(sentences(40), responses, {"m": rng.standard_normal((5, 40, 3))}, **options)
    run(study)
    for path in [path for pattern in lost for path in Path("results").glob(pattern)]:
        path.unlink()
    run(study, "write_report", PARTIAL)
    assert "m" in set(table("leaderboard", PARTIAL)["model"]) and table("regression", PARTIAL).empty
