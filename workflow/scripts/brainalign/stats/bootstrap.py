"""An effect's interval and p, over subjects, blocks of stimuli and seeds together."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from brainalign.arrays import Array
from brainalign.study.claims import Statistics

# Set by simulation, so that two or three subjects or seeds keep the level however they differ.
_DOUBT, _MOST_TRUSTED = 1.2, 0.65


@dataclass
class Estimate:
    """An effect with its interval and p, and each subject's own effect."""

    effect: float
    low: float
    high: float
    p: float
    by_subject: Array
    standard_error: float


@dataclass
class BlockScores:
    """A score or a difference of scores, whose mean over the weighted blocks is the effect."""

    # seeds × subjects × blocks
    values: Array
    # subjects × blocks, 0 for a missing block
    weights: Array
    # The true variance over new stimuli, divided by what resampling these blocks shows.
    variance_factor: float = 1


@dataclass(frozen=True)
class Bootstrap:
    """Estimates effects from block scores. `level` is that of the test."""

    resamples: int = 2000
    level: float = 0.05
    seed: int = 0

    @classmethod
    def of(cls, statistics: Statistics, seed: int) -> "Bootstrap":
        """Return the bootstrap that a study asks for."""
        return cls(statistics.resamples, statistics.level, seed)

    def __call__(self, scores: BlockScores) -> Estimate:
        """The interval takes a t distribution. Its degrees of freedom are Satterthwaite's, except
        that subjects and seeds weigh by their share of the variance and not by its square."""
        weights = scores.weights / scores.weights.sum(axis=1, keepdims=True)
        values = np.where(weights > 0, scores.values, 0).astype(float)
        means = (values * weights).sum(axis=2)
        effect, by_subject = float(means.mean()), means.mean(axis=0)
        if values.size == 1:
            return Estimate(effect, np.nan, np.nan, np.nan, by_subject, np.nan)
        influence = (values - means[:, :, None]) * weights
        variance, degrees = self._variance(means, influence[:, :, weights.any(axis=0)], scores)
        if variance < 1e-24:
            return Estimate(effect, effect, effect, float(abs(effect) < 1e-12), by_subject, 0)
        error = float(np.sqrt(variance))
        reach = float(stdtrit(degrees, 1 - self.level / 2) * error)
        p = float(2 * stdtr(degrees, -abs(effect) / error))
        return Estimate(effect, effect - reach, effect + reach, p, by_subject, error)

    def _variance(self, means: Array, influence: Array, scores: BlockScores) -> tuple[float, float]:
        """And its degrees of freedom. `means` is seeds × subjects; `influence` has blocks too."""
        blocks = influence.shape[2]
        draws, block_degrees = _draws(blocks, self.resamples, self.seed), max(blocks - 1, 1)

        def over_blocks(influences: Array) -> float:
            resampled = np.square(influences.reshape(-1, blocks) @ draws.T).mean()
            return scores.variance_factor * resampled * blocks / block_degrees

        stimuli = variance = over_blocks(influence.mean(axis=(0, 1)))
        unsure = []
        for axis, count in enumerate(means.shape):
            if count > 1:
                spread = means.mean(axis=1 - axis).var(ddof=1) / count
                # Each seed's or subject's own noise makes them differ, but the blocks hold it too.
                counted = (over_blocks(influence.mean(axis=1 - axis)) - stimuli) / (count - 1)
                # A few can look alike by chance. Part of their spread therefore always lowers the
                # degrees of freedom, and in return a spread below their noise lowers the variance.
                excess, doubt = spread - counted, min(_DOUBT / (count - 1), 1)
                variance += max(excess, excess * min(doubt, _MOST_TRUSTED))
                unsure.append((max(excess, doubt * spread), count - 1))
        variance = max(variance, (1 - _MOST_TRUSTED) * stimuli, 1e-300)
        inverse_degrees = min(stimuli / variance, 1) ** 2 / block_degrees
        inverse_degrees += sum(min(part / variance, 1) / degrees for part, degrees in unsure)
        return variance, max(1 / max(inverse_degrees, 1e-9), 1)


@lru_cache(maxsize=16)
def _draws(blocks: int, resamples: int, seed: int) -> Array:
    """resamples × blocks: how often each block is drawn."""
    rng = np.random.default_rng(seed)
    return rng.multinomial(blocks, np.full(blocks, 1 / blocks), resamples).astype(float)
