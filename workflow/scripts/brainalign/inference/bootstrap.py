"""An effect's interval and p, from resampling subjects, blocks of stimuli and seeds together."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from brainalign.aliases import Array


@dataclass
class Estimate:
    effect: float
    low: float
    high: float
    p: float
    by_subject: Array


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = 2000
    level: float = 0.05
    seed: int = 0

    def __call__(self, values: Array, weights: Array, subjects_paired: bool = False) -> Estimate:
        """values: seeds × subjects × blocks. weights: subjects × blocks, 0 for a missing block.

        The bootstrap gives the standard error. With a handful of subjects its quantiles are too
        narrow, so the interval takes t with Satterthwaite's degrees of freedom instead.
        `subjects_paired` doubles the subjects' variance, for scores of each on all the others.
        """
        values = np.where(weights > 0, values, 0).astype(float)
        draws = _draws(values.shape, self.resamples, self.seed)
        once = [np.ones((1, count)) for count in values.shape]
        by_subject = (values.mean(axis=0) * weights).sum(axis=1) / weights.sum(axis=1)
        effect, freedom = float(by_subject.mean()), np.maximum(np.array(values.shape) - 1, 1)
        joint = _variance(values, weights, *draws)
        alone = np.array(
            [
                _variance(values, weights, *[*once[:axis], draws[axis], *once[axis + 1 :]])
                for axis in range(3)
            ]
        )
        interaction = max(joint - alone.sum(), 0)
        parts = alone * np.array(values.shape) / freedom
        # Each block also trains the models that the other blocks test. That can double the
        # variance of whatever the subjects share, and resampling test scores does not see it.
        parts[2] += max(parts[2] - interaction, 0)
        parts[1] *= 1 + subjects_paired
        if values.size == 1:
            return Estimate(effect, np.nan, np.nan, np.nan, by_subject)
        if parts.sum() < 1e-24:
            return Estimate(effect, effect, effect, float(abs(effect) < 1e-12), by_subject)
        error = np.sqrt(parts.sum())
        degrees = parts.sum() ** 2 / (parts**2 / freedom).sum()
        reach = float(stdtrit(degrees, 1 - self.level / 2) * error)
        return Estimate(
            effect,
            effect - reach,
            effect + reach,
            float(2 * stdtr(degrees, -abs(effect) / error)),
            by_subject,
        )


@lru_cache(maxsize=16)
def _draws(shape: tuple[int, ...], resamples: int, seed: int) -> list[Array]:
    """Per axis, resamples × size: how often each member is drawn."""
    rng = np.random.default_rng(seed)
    return [
        rng.multinomial(size, np.full(size, 1 / size), resamples).astype(float) for size in shape
    ]


def _variance(values: Array, weights: Array, seeds: Array, subjects: Array, blocks: Array) -> float:
    sums = (blocks @ (values * weights).reshape(-1, values.shape[2]).T).reshape(
        -1, *values.shape[:2]
    )
    sums = (sums * seeds[:, :, None]).mean(axis=1)
    totals = blocks @ weights.T
    counted = subjects * (totals > 0)
    means = (counted * sums / np.maximum(totals, 1e-300)).sum(axis=1)
    drawn = np.broadcast_to(counted.sum(axis=1), means.shape)
    return float((means[drawn > 0] / drawn[drawn > 0]).var())
