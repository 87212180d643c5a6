"""The maps of one model's tests: of each subject, and of the group where they share a space."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from brainalign.arrays import Array
from brainalign.results.brain_maps import BrainMap, Spaces
from brainalign.results.target_tests import TargetTestFile
from brainalign.stats.false_discovery import q_values
from brainalign.stats.group_test import GroupTest


@dataclass
class TestedMap:
    """The map of a metric, at each fold's chosen layer, with the p and q of each place."""

    score: BrainMap
    p: Array
    q: Array

    def with_values(self, name: str, values: Array) -> BrainMap:
        """Return another map of the same places."""
        return replace(self.score, name=name, values=values, pooling="group")

    def thresholded(self, level: float) -> BrainMap:
        """Return the scores whose q is below the level, and 0 for the other scored places."""
        return self.with_values(
            f"{self.score.name}_significant", self.score.values * (self.q < level)
        )


def tested_maps(paths: Iterable[Path], model: str, spaces: Spaces) -> Iterator[TestedMap]:
    """Yield the maps of the subjects in these files, and then the group's if there are several."""
    groups: dict[str, GroupTest] = defaultdict(lambda: GroupTest(spaces.shared_size))
    scores: dict[str, dict[str, tuple[Array, Array]]] = defaultdict(dict)
    for path in paths:
        with TargetTestFile(path) as stored:
            found = [entry for entry in stored.subjects() if entry[0] in spaces.by_subject]
        for subject, targets, tests in found:
            for metric, test in tests.items():
                score, p, q = (
                    spaces.of_subject(model, metric, subject, targets, values)
                    for values in (test.score, test.p, test.q)
                )
                yield TestedMap(score, p.values, q.values)
                if spaces.shared:
                    groups[metric].add(spaces.places[subject][targets], test)
                    scores[metric][subject] = targets, test.score
    for metric, group in groups.items():
        if np.isfinite(by_place := group.p()).any():
            yield TestedMap(
                spaces.mean(model, metric, scores[metric]), by_place, q_values(by_place)
            )
