"""From timed words to volumes: resampling and delays."""

from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array

_LOBES = 3


@dataclass
class Timing:
    """How an experiment lays words over volumes. `tr` is in seconds."""

    tr: float
    delays: list[int]
    resampling: str


class Timeline:
    """Every volume that a word can reach has a slot. A last, empty one is for the rest."""

    def __init__(
        self, run: Array, onset: Array, tr: float, delays: list[int], resampling: str
    ) -> None:
        self.delays, self.averaged = np.array(delays), resampling == "mean"
        time = onset / tr
        # The nudge keeps an onset of 2.4 s in volume 3 at a TR of 0.8 s.
        self.word_volume = np.floor(time + 1e-9).astype(int)
        reach = np.arange(1) if self.averaged else np.arange(-_LOBES, _LOBES + 1)
        volumes = self.word_volume[:, None] + reach
        self._first = min(volumes.min(), 0)
        self._lengths = np.array(
            [volumes[run == r].max() + 1 - self._first for r in range(run.max() + 1)]
        )
        self._starts = np.cumsum(self._lengths) - self._lengths
        self.slots = int(self._lengths.sum()) + 1
        # words × the volumes that each reaches
        self.word_slots = self._starts[run][:, None] + volumes - self._first
        distance = time[:, None] - (volumes + 0.5)
        lanczos = np.sinc(distance) * np.sinc(distance / _LOBES) * (np.abs(distance) < _LOBES)
        self._weights = np.ones(volumes.shape) if self.averaged else lanczos

    def sources(self, run: Array, volume: Array) -> Array:
        """rows × delays: the slots that make up each row of the design."""
        place = volume[:, None] - self.delays - self._first
        inside = (place >= 0) & (place < self._lengths[run][:, None])
        return np.where(inside, self._starts[run][:, None] + place, self.slots - 1)

    def rate(self, values: Array) -> Array:
        """The sum of one number per word in each slot."""
        weights = self._weights * values[:, None]
        return np.bincount(self.word_slots.ravel(), weights.ravel(), self.slots)

    def resample(self, features: Array, present: Array) -> Array:
        """slots × dimensions. Features must be centred, as a slot without words gets zeros."""
        from scipy.sparse import csr_array

        weights = self._weights * present[:, None]
        if self.averaged:
            weights = weights / np.maximum(self.rate(present.astype(float)), 1)[self.word_slots]
        words = np.repeat(np.arange(len(present)), weights.shape[1])
        matrix = csr_array(
            (weights.ravel(), (self.word_slots.ravel(), words)), (self.slots, len(present))
        )
        return matrix @ features


def delayed(series: Array, sources: Array) -> Array:
    """slots × dimensions to rows × (delays · dimensions)."""
    return series[sources].reshape(len(sources), sources.shape[1] * series.shape[1])
