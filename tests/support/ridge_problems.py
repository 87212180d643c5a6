"""A small regression with trends and confounds, for the tests of the solvers."""

import numpy as np
import torch

from brainalign.detrending import trend_basis
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import make_split
from brainalign.encoding.wide_ridge import binned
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

    def with_binned_spectrum(self):
        vectors, lengths, _ = np.linalg.svd(self.x, full_matrices=False)
        real = np.flatnonzero(lengths > 1e-6 * lengths[0])[::-1]
        bins, means = binned(torch.tensor(lengths[real] ** 2))
        assert all(np.ptp(np.log2(lengths[real][members] ** 2)) <= 1 for members in bins)
        return vectors[:, real] * np.sqrt(means.numpy())
