"""The banded ridge against scikit-learn on rescaled columns, one fit at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from brainalign.encoding import bands
from brainalign.encoding.narrow_bands import WithNarrowBands
from brainalign.encoding.ridge import inner_error
from support import oracles
from support.ridge_problems import ALPHAS, Problem


def weightings(problem, widths, alphas=ALPHAS, **options):
    sides = problem.train[0], problem.test[0]
    return list(bands.weightings(*sides, widths, alphas, problem.inner, **options))


@settings(max_examples=20)
@given(
    st.integers(0, 1000),
    st.sampled_from([(90,), (22, 9, 59), (150, 140)]),
    st.sampled_from([[3, 7], [40, 2], [1, 5, 200], [120, 101], [4, 130, 110], [2] * 6 + [9]]),
    st.booleans(),
)
def test_every_choice_of_penalties_predicts_as_scikit_learn(seed, runs, widths, each):
    problem = Problem(seed, runs, sum(widths), 5)
    for weighting in weightings(problem, widths):
        predictions, choice, _ = weighting.ridge.fit_each(problem.targets.train)
        if not each:
            choice = torch.full_like(choice, seed % len(weighting.penalties))
            predictions = weighting.ridge.predictor(choice[:, 0])(problem.targets.train)
        for target, penalties in enumerate(weighting.penalties[choice[0]].numpy()):
            x, new = (
                oracles.banded_design(side, widths, penalties)
                for side in (problem.x, problem.test[0].numpy())
            )
            exact = oracles.ridge_predict(x, problem.y[:, target], new, 1)[:, 0]
            np.testing.assert_allclose(predictions[0, :, target], exact, atol=2e-3 * exact.std())


@settings(max_examples=15)
@given(
    st.integers(0, 1000),
    st.sampled_from([(90,), (22, 9, 59), (19, 37, 34)]),
    st.sampled_from([7, 30, 200]),
    st.sampled_from([1, 4, 25]),
)
def test_inner_errors_equal_refitting_each_fold(seed, runs, wide, narrow):
    problem, alphas = Problem(seed, runs, wide + narrow, 4), [3.0, 100.0, 3000.0]
    penalties = torch.tensor(np.random.default_rng(seed).choice(ALPHAS[1:], (3, narrow)))
    grid = torch.tensor(alphas, dtype=torch.float64)
    ridge = WithNarrowBands(problem.train, problem.test, grid, problem.inner, penalties)
    found = inner_error(ridge.validate(problem.targets.train)[1])[0]
    problem.x, columns = np.hsplit(problem.x, [wide])
    binned = problem.with_binned_spectrum()
    assert len(found) == 9
    for errors, (alpha, row) in zip(found, ridge.pairs, strict=True):
        x = np.hstack([binned / alphas[alpha] ** 0.5, columns / penalties[row].sqrt().numpy()])
        square, cross = oracles.inner_sums(x, problem.y, problem.nuisance, problem.edges, [1])
        np.testing.assert_allclose(errors, (square - 2 * cross)[0], rtol=2e-3, atol=2e-3)


def test_one_band_is_the_ordinary_solver_and_one_penalty_is_that_of_all_bands():
    problem = Problem(0, (90,), 12, 5)
    (single,), (fixed,) = weightings(problem, [12]), weightings(problem, [2, 10], [7.0])
    assert single.penalties[:, 0].tolist() == ALPHAS and fixed.penalties.tolist() == [[7, 7]]


@pytest.mark.parametrize("widths", [[2, 2, 2, 2, 2, 30], [101] * 2, [101] * 3, [101] * 5])
def test_the_search_is_bounded_and_tries_each_band_without_the_others(widths):
    found = weightings(Problem(0, (60,), sum(widths), 3), widths)
    penalties = torch.cat([weighting.penalties for weighting in found])
    assert len(found) <= 20 and len(found[0].penalties) <= 36 * len(ALPHAS)
    assert len(set(map(tuple, penalties.tolist()))) == len(penalties)
    for band in range(len(widths)):
        others = penalties[:, torch.arange(len(widths)) != band]
        assert ((penalties[:, band] <= 100) & (others >= ALPHAS[-1]).all(dim=1)).any()


def test_weightings_without_the_needed_band_are_not_decomposed():
    found = weightings(Problem(0, (60,), 230, 3), [120, 110], needed=1)
    assert len(found) == 4 and all(w.penalties[:, 1].isfinite().all() for w in found)


@pytest.mark.parametrize("columns", [20, 110])
@pytest.mark.parametrize("narrow", ["zeros", "duplicates", "part of the wide band"])
def test_degenerate_narrow_bands_do_no_harm(columns, narrow):
    problem = Problem(3, (100,), columns + 4, 5, targets=40, signal=4, tested=400)
    for side in (problem.train, problem.test):
        copied = side[..., :4] if narrow == "part of the wide band" else side[..., -1:]
        side[..., -4:] = copied.clone() * (narrow != "zeros")
    alphas = [10.0**power for power in range(-9, 10)]
    scores = []
    for widths in ([columns, 4], [columns + 4]):
        (weighting,) = weightings(problem, widths, alphas)
        predictions = weighting.ridge.fit_each(problem.targets.train)[0][0].numpy()
        scores.append(oracles.pearson(predictions, problem.targets.test.numpy()).mean())
    assert scores[0] > scores[1] - 0.02 and scores[1] > 0.03
