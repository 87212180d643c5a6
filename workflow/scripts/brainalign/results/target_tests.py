"""The file of `test_targets`: each target's tests, and any held-out predictions."""

from collections.abc import Iterator
from dataclasses import dataclass

import h5py

from brainalign import store
from brainalign.arrays import Array


@dataclass
class TargetTests:
    """One metric's values for each of a subject's targets. NaN marks one that no fold scored."""

    # At each fold's chosen layer.
    score: Array
    p: Array
    q: Array
    # The normal score of p, and as sets of blocks × targets, a unit vector of what each set adds
    # to it. The group's test needs these two.
    z: Array
    by_blocks: Array


def write_target_tests(
    file: h5py.File, index: int, targets: Array, tests: dict[str, TargetTests]
) -> None:
    """Store the tests of the subject at that place among the file's subjects."""
    file[f"{index}/targets"] = targets
    for metric, found in tests.items():
        for name, values in vars(found).items():
            file[f"{index}/tests/{metric}/{name}"] = values


class TargetTestFile(store.Stored):
    """An open file of tests, for one model and some subjects."""

    def subjects(self) -> Iterator[tuple[str, Array, dict[str, TargetTests]]]:
        """Yield each subject, the indices of its targets in its recording, and each metric."""
        for index, subject in enumerate(self.meta["subjects"]):
            tests = {
                metric: TargetTests(**{name: values[()] for name, values in group.items()})
                for metric, group in self.file[f"{index}/tests"].items()
            }
            yield subject, self[f"{index}/targets"], tests

    def predictions(self, subject: str) -> dict[str, Array] | None:
        """Return the arrays that `KeptPredictions` wrote, and `targets`, if they were kept."""
        index = self.meta["subjects"].index(subject)
        if (group := self.file.get(f"{index}/predictions")) is None:
            return None
        return {name: v[()] for name, v in group.items()} | {"targets": self[f"{index}/targets"]}
