"""Every solver refits trends and confounds in its inner folds, as a slow loop does."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainalign.detrending import trend_basis
from brainalign.encoding.correlation import Observed
from brainalign.encoding.fitting import solver_for
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.ridge import FewFeatures, FewRows, FixedPenalty, predict
from brainalign.encoding.scaling import Scaler, Targets
from brainalign.encoding.splits import make_split
from brainalign.encoding.wide_ridge import Wide, banded
from support import oracles

ALPHAS = [10.0**power for power in range(-1, 6)]
EVERY = [10.0**power for power in range(-9, 10)]


class Problem:
    """Training rows in runs of their own length, each with a trend, and three confounds."""

    def __init__(self, seed, runs, features, inner, targets=5, signal=1.0, tested=40):
        rng, rows = np.random.default_rng(seed), sum(runs)
        segment = np.repeat(np.arange(len(runs) + 1), [*runs, tested])
        train = np.arange(rows)
        split = make_split(0, train, rows + np.arange(tested), contiguous(rows, inner))
        split.trends = trend_basis(train, segment[train])
        x = rng.standard_normal((rows + tested, 12)) @ rng.standard_normal((12, features))
        x += rng.standard_normal(x.shape) * np.linspace(3, 0.3, features)
        confounds = rng.standard_normal((rows + tested, 3)) + x[:, :1] / 4
        y = signal * x[:, :1] / x[:, 0].std() * np.linspace(0, 1, targets)
        y = y + rng.standard_normal(y.shape)
        scaler = Scaler(split, confounds, torch.device("cpu"))
        self.train, self.test = scaler(torch.tensor(x[None]))
        self.targets, self.inner, self.edges = (
            scaler.targets(np.float32(y)),
            scaler.inner,
            split.edges,
        )
        self.nuisance = oracles.nuisance_terms(train, confounds, segment)
        self.x, self.y = self.train[0].numpy(), self.targets.train.double().numpy()

    def solved(self, solver, alphas):
        return solver(self.train, self.test, torch.tensor(alphas, dtype=torch.float64), self.inner)

    def with_banded_spectrum(self):
        vectors, lengths, _ = np.linalg.svd(self.x, full_matrices=False)
        real = np.flatnonzero(lengths > 1e-6 * lengths[0])[::-1]
        bands, means = banded(torch.tensor(lengths[real] ** 2))
        sizes = [band.stop - band.start for band in bands]
        assert all(
            lengths[real][band].max() ** 2 <= 2**0.5 * lengths[real][band].min() ** 2
            for band in bands
        )
        return vectors[:, real] * np.sqrt(np.repeat(means.numpy(), sizes))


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
    x = problem.with_banded_spectrum() if solver is Wide else problem.x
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
    shared = predict(ridge.operators(torch.tensor([2])), problem.targets.train)[0]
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
def test_banded_penalties_predict_as_well_as_exact_ones(features):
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


def test_wide_designs_get_the_wide_solver():
    assert solver_for(4400, 3072, 19, 44) is solver_for(22_000, 3072, 19, 220) is Wide
    assert solver_for(900, 40, 19, 10) is FewFeatures and solver_for(194, 768, 10, 5) is FewRows


@given(st.integers(0, 1000), st.lists(st.integers(1, 9), min_size=4, max_size=8))
def test_r_without_each_block_equals_leaving_it_out(seed, sizes):
    block = np.repeat(np.arange(len(sizes)), sizes)
    p, y = np.random.default_rng(seed).standard_normal((2, len(block), 3))
    p, y = p + y - (p + y).mean(axis=0), y - y.mean(axis=0)
    observed = Observed(Targets(None, torch.tensor(y), len(block) - 1), block)
    r, _, without = observed.correlate(slice(None), torch.tensor(p[None]))
    np.testing.assert_allclose(r[0], oracles.pearson(p, y))
    expected = [oracles.pearson(p[block != own], y[block != own]) for own in range(len(sizes))]
    np.testing.assert_allclose(without[0], expected, atol=1e-9)
    np.testing.assert_allclose(observed.weights @ observed.influence(without), 0, atol=1e-9)
