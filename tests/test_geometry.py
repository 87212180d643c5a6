import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group, zscore
from sklearn.decomposition import PCA

from brainalign.errors import UserError
from brainalign.geometry.cka import gram, unit_kernel
from brainalign.geometry.gromov import gromov_wasserstein, pairing_cost
from brainalign.geometry.nulls import p_value, passage_permutations, products_under
from brainalign.geometry.rdm import rdm, rdm_points, same_spectrum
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
        orders = np.vstack([np.arange(len(group)), passage_permutations(group, 99, rng)])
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
    run(study, "test_effects")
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
    )
    run(study)
    found = means("model == 'm'", "metric")
    assert abs(found["cka"]) < 0.1 and found["cka_p"] * 80 == pytest.approx(
        round(found["cka_p"] * 80)
    )
