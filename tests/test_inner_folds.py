"""Every solver refits trends and confounds in its inner folds, as a slow loop does."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainalign.encoding import spectra
from brainalign.encoding.correlation import Jackknife, Observed
from brainalign.encoding.fitting import solver_for
from brainalign.encoding.ridge import FewFeatures, FewRows, FixedPenalty
from brainalign.encoding.scaling import Targets
from brainalign.encoding.wide_ridge import Wide
from support import oracles
from support.ridge_problems import ALPHAS, EVERY, Problem


@given(
    st.integers(0, 1000),
    # The run of 9 lies wholly inside an inner fold, and others are cut near their ends.
    st.sampled_from([(90,), (30, 31, 29), (22, 9, 59), (19, 37, 34)]),
    st.sampled_from([(FewFeatures, 7), (FewRows, 60), (FewRows, 200)])
    | st.tuples(st.just(Wide), st.sampled_from([7, 30, 60, 200])),
    st.integers(3, 6),
)
def test_inner_sums_equal_refitting_each_fold(seed, runs, kind, inner):
    solver, problem = kind[0], Problem(seed, runs, kind[1], inner)
    x = problem.with_binned_spectrum() if solver is Wide else problem.x
    expected = oracles.inner_sums(x, problem.y, problem.nuisance, problem.edges, ALPHAS)
    ridge = problem.solved(solver, ALPHAS)
    # Past 100 times its largest eigenvalue, the wide solver only scales its predictions.
    scaled = solver is Wide and np.array(ALPHAS) > 100 * np.linalg.norm(problem.x, 2) ** 2
    size = np.sqrt(
        expected[0].sum(axis=1) * np.array([expected[0].sum(axis=1), [problem.y.size] * 7])
    )
    pooled = ridge.pooled_sums(problem.targets)[:, 0].numpy()
    assert (np.abs(pooled - expected.sum(axis=2)) / size < np.where(scaled, 2e-2, 2e-3)).all()
    predictions, choice, _ = ridge.fit_each(problem.targets.train)
    errors = expected[0] - 2 * expected[1]
    assert errors[choice[0], range(5)] == pytest.approx(errors.min(axis=0), abs=1e-2)
    # The final fit is exact, in every solver.
    test, alphas = problem.test[0].numpy(), np.array(ALPHAS)
    exact = oracles.ridge_predict(problem.x, problem.y, test, alphas[choice[0]])
    np.testing.assert_allclose(
        predictions[0].numpy() / exact.std(axis=0), exact / exact.std(axis=0), atol=2e-3
    )
    shared = ridge.predictor(torch.tensor([2]))(problem.targets.train)[0]
    np.testing.assert_allclose(
        shared, oracles.ridge_predict(problem.x, problem.y, test, 10), atol=1e-4
    )


@pytest.mark.parametrize(("solver", "features"), [(FewFeatures, 60), (FewRows, 900), (Wide, 900)])
def test_the_inner_folds_find_nothing_in_noise(solver, features):
    """Where the terms are not refitted, a wide model recovers held-out rows from them. It then
    chooses no penalty, and its inner score is far above zero."""
    problem = Problem(0, (25,) * 8, features, 25, targets=200, signal=0)
    ridge = problem.solved(solver, EVERY)
    square, cross = ridge.pooled_sums(problem.targets)[:, 0].numpy()
    assert np.abs(cross / np.sqrt(square * problem.y.size)).max() < 0.02
    assert np.mean(ridge.fit_each(problem.targets.train)[1].numpy() < 9) < 0.02


@pytest.mark.parametrize("features", [150, 590, 2000])
def test_binned_penalties_predict_as_well_as_exact_ones(features):
    problem = Problem(1, (300, 300), features, 6, targets=300, tested=1500)
    found = [
        problem.solved(solver, EVERY).fit_each(problem.targets.train)[0][0]
        for solver in (Wide, FewRows)
    ]
    wide, exact = (
        oracles.pearson(own.numpy(), problem.targets.test.numpy()).mean() for own in found
    )
    assert wide == pytest.approx(exact, abs=0.002) and exact > 0.05


@pytest.mark.parametrize("features", [20, 300])
def test_every_solver_counts_the_same_parameters(features):
    problem = Problem(2, (100,), features, 5)
    values = np.linalg.svd(problem.x, compute_uv=False) ** 2
    kept = values / (values + 30)
    found = [problem.solved(solver, [30.0]) for solver in (FewRows, Wide)]
    found += [FixedPenalty(problem.train, problem.test, 30.0)]
    found += [problem.solved(FewFeatures, [30.0])] * (features == 20)
    for ridge in found:
        assert ridge.parameters.item() == pytest.approx(
            np.sum(kept**2) ** 2 / np.sum(kept**3), rel=1e-4
        )


@pytest.mark.parametrize("solver", [FewFeatures, FewRows, Wide])
@pytest.mark.parametrize("features", [3, 200])
def test_a_design_of_zeros_predicts_zeros(solver, features):
    problem = Problem(3, (100,), features, 5)
    problem.train.zero_()
    predictions, _, sums = problem.solved(solver, EVERY).fit_each(problem.targets.train)
    assert not predictions.any() and sums.abs().max() < 1e-3


@pytest.mark.parametrize("features", [150, 900])
@pytest.mark.parametrize("faint", [False, True])
def test_float32_decomposes_only_what_it_can_resolve(monkeypatch, features, faint):
    problem, taken = Problem(4, (300, 300), features, 6, targets=50, tested=200), []
    if faint:  # Two columns, or two rows, are then almost the same.
        same = problem.train[0].T if features == 150 else problem.train[0]
        same[1] = same[0] + 1e-4 * same[1]
        problem.train -= problem.inner.nuisance @ (problem.inner.nuisance.T @ problem.train)
    exact = problem.solved(Wide, EVERY)
    monkeypatch.setattr(spectra, "_LARGE", 100)
    eigh = torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda m: taken.append(m.dtype) or eigh(m))
    quick = problem.solved(Wide, EVERY)
    assert taken == [torch.float64 if faint else torch.float32]
    for place, tolerance in ((0, 1e-2), (12, 1e-4)):
        found, expected = (
            r.predictor(torch.tensor([place]))(problem.targets.train) for r in (quick, exact)
        )
        assert (found - expected).norm() <= tolerance * expected.norm()


def test_wide_designs_get_the_wide_solver():
    assert solver_for(4400, 3072, 19, 44) is solver_for(22_000, 3072, 19, 220) is Wide
    assert solver_for(900, 40, 19, 10) is FewFeatures and solver_for(194, 768, 10, 5) is FewRows


@given(st.integers(0, 1000), st.lists(st.integers(1, 9), min_size=4, max_size=8))
def test_r_and_r2_without_each_block_equals_leaving_it_out(seed, sizes):
    block = np.repeat(np.arange(len(sizes)), sizes)
    p, y = np.random.default_rng(seed).standard_normal((2, len(block), 3))
    p, y = p + y - (p + y).mean(axis=0), y - y.mean(axis=0)
    observed = Observed(Targets(None, torch.tensor(y)), block)
    found = observed.compare(slice(None), torch.tensor(p[None]), 0, with_r2=True)
    for measure, scores, without in zip(
        (oracles.pearson, oracles.r2), found.scores, found.without, strict=True
    ):
        np.testing.assert_allclose(scores[0], measure(p, y))
        expected = [measure(p[block != own], y[block != own]) for own in range(len(sizes))]
        np.testing.assert_allclose(without[0], expected, atol=1e-9)
    jackknife = Jackknife(block, len(block) - 1, False, torch.device("cpu"))
    influence = jackknife.influence(found.without)
    np.testing.assert_allclose(jackknife.weights.double() @ influence, 0, atol=1e-6)
