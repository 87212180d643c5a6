"""The mean noise ceiling of many targets, from their noisy split-half correlations.

A target whose halves correlate by ρ allows a score of √(2ρ / (1 + ρ)). That root is steep near
zero, so neither the root of the mean ρ nor the mean of the estimates' roots is near the truth. The
estimates are instead taken as a few true levels plus Gaussian noise, on Fisher's z scale. The
simplest mixture that fits them gives the levels and their shares.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import ndtri, softmax

from brainalign.arrays import Array

_MOST_LEVELS = 3
# The noise is never quite Gaussian. With more targets than this, that would pass for signal.
_MOST_INDEPENDENT = 2000
# Added to the Bayesian information criterion's cost of each parameter, in log likelihood.
_EXTRA_COST = 1.0
# In noise deviations. A lower level cannot be told from fewer targets at this one, among zeros.
_RESOLVED = 1.5
# For means over a standard normal distribution.
_NODES = ndtri((np.arange(200) + 0.5) / 200)
_NODES /= _NODES.std()


def allowed_score(z: Array) -> Array:
    """Spearman and Brown give the mean's reliability. No model can correlate above its root."""
    r = np.tanh(np.maximum(z, 0))
    return np.sqrt(2 * r / (1 + r))


@dataclass
class Mixture:
    """Levels of z and their shares of the targets. A level that is not `free` is exactly 0."""

    levels: Array
    free: Array
    shares: Array
    # The deviation of the estimates about their level, and the part of it that sampling explains.
    noise: float
    sampling: float

    def log_densities(self, z: Array) -> Array:
        """values × levels, each level's weighted by its share."""
        distance = (z[:, None] - self.levels) / self.noise
        return np.log(np.maximum(self.shares, 1e-300) / self.noise) - distance**2 / 2

    def resolved(self, z: Array) -> float:
        """The lowest ceiling that the estimates `z` allow, as a share of this one."""
        raised = np.maximum(self.levels, _RESOLVED * self.noise)
        lowest = self.shares * np.maximum(self.levels, 0) / raised @ allowed_score(raised)
        among_zeros = lowest / max(self.shares @ allowed_score(self.levels), 1e-300)
        # A wide level can hide a few weak targets, which their own estimates still show.
        one_by_one = allowed_score(z).mean() / max(self.shares @ self._allowed(self.levels), 1e-300)
        return float(min(among_zeros, one_by_one))

    def contributions(self, z: Array, precision: float) -> tuple[Array, Array]:
        """Each target's part in the ceiling, and that part's slope in the target's z.

        The parts average to the ceiling. They follow from a function of z whose expectation at
        each level has the value and the slope of `allowed_score`, so that they also say how the
        ceiling would change with other data. No slope is taken below `precision`.
        """
        grid = (self.levels[:, None] + self.noise * _NODES).ravel()
        density, basis = np.repeat(self.shares / len(_NODES), len(_NODES)), self._basis(grid)
        at, step = np.maximum(self.levels, precision), precision / 100
        slopes = (self._allowed(at + step) - self._allowed(at - step)) / (2 * step)
        wanted = [self.shares * self._allowed(self.levels), (self.shares * slopes)[self.free]]
        wanted[1] *= self.noise
        terms = np.linalg.lstsq((basis.T * density) @ basis, np.concatenate(wanted), rcond=1e-9)[0]
        step = self.noise / 100
        below, parts, above = (self._basis(z + shift) @ terms for shift in (-step, 0, step))
        return parts, (above - below) / (2 * step)

    def _allowed(self, levels: Array) -> Array:
        """The mean over a level's targets, which differ by what sampling does not explain."""
        spread = np.sqrt(self.noise**2 - self.sampling**2)
        # A level near zero has no room to spread.
        spread = np.minimum(spread, np.maximum(levels, 0) / 2)
        return allowed_score(levels[:, None] + spread[:, None] * _NODES).mean(axis=1)

    def _basis(self, z: Array) -> Array:
        membership = softmax(self.log_densities(z), axis=1)
        distance = (z[:, None] - self.levels) / self.noise
        return np.hstack([membership, (membership * distance)[:, self.free]])


def fit_mixture(z: Array, noise: float, independent: float) -> Mixture:
    """`noise` is the least deviation of an estimate, and `independent` the number of independent
    targets that these are worth."""
    _, bins, counts = np.unique(np.round(8 * z / noise), return_inverse=True, return_counts=True)
    values, weights = np.bincount(bins, z) / counts, counts / len(z)
    independent = float(np.clip(independent, 1, _MOST_INDEPENDENT))
    cost, found = np.log(independent) / 2 + _EXTRA_COST, []
    low, high = max(z.mean(), 0), np.quantile(z, 0.999)
    counts_of_levels = range(1, min(_MOST_LEVELS, len(values)) + 1)
    for count, zero, top in product(counts_of_levels, (0, 1), (high, (low + high) / 2)):
        levels = np.r_[[0.0] * zero, np.linspace(top, low, count, endpoint=not zero)]
        shares = np.full(len(levels), 1 / len(levels))
        start = Mixture(levels, np.arange(len(levels)) >= zero, shares, noise, noise)
        mixture, fit = _improved(start, values, weights, 1e-3 / independent)
        found.append((independent * fit - cost * (2 * count + zero), mixture))
    return max(found, key=lambda pair: pair[0])[1]


def _improved(start: Mixture, z: Array, weights: Array, tolerance: float) -> tuple[Mixture, float]:
    """By expectation maximisation. Returns the mean log likelihood too."""
    mixture, before = start, -np.inf
    for _ in range(2000):
        logs = mixture.log_densities(z)
        total = np.logaddexp.reduce(logs, axis=1)
        membership = np.exp(logs - total[:, None]) * weights[:, None]
        shares = membership.sum(axis=0)
        levels = mixture.free * (z @ membership) / np.maximum(shares, 1e-300)
        # Noise that may grow keeps a mere excess of variance from counting as sparse signal.
        spread = np.sqrt((membership * (z[:, None] - levels) ** 2).sum())
        mixture = replace(mixture, levels=levels, shares=shares, noise=max(spread, start.sampling))
        if (fit := float(weights @ total)) - before < tolerance:
            break
        before = fit
    return mixture, fit
