"""The rows of significant.tsv: how many targets pass their test, by subject and region."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from brainalign.arrays import Array, renumbered
from brainalign.data.recording import Recording
from brainalign.data.space import ALL_TARGETS
from brainalign.results.result_files import ResultFiles
from brainalign.results.target_tests import TargetTestFile, TargetTests
from brainalign.results.tsv import TableRow

COLUMNS = (
    *("experiment", "model", "subject", "region", "metric"),
    *("targets", "significant", "share", "simulated"),
)


def significant_rows(experiment: str, files: ResultFiles, level: float) -> Iterator[TableRow]:
    """Yield the rows of one experiment. A target is significant if its q is below the level."""
    for file in (file for file in files.final if file.step == "test_targets"):
        with TargetTestFile(Path(file.path)) as stored:
            common = {
                "experiment": experiment,
                "model": stored.meta["model"],
                "simulated": files.simulated,
            }
            for subject, targets, tests in stored.subjects():
                recording = Recording.load(Path(files.recordings[subject].path), responses=False)
                for row in _counts(recording, targets, tests, level):
                    yield common | {"subject": subject} | row


def _counts(
    recording: Recording, targets: Array, tests: dict[str, TargetTests], level: float
) -> Iterator[TableRow]:
    regions = {ALL_TARGETS: targets} | recording.space.regions
    members = renumbered(regions.values(), targets, recording.responses.shape[1])
    for (region, inside), metric in product(zip(regions, members, strict=True), tests):
        if tested := int(np.isfinite(q := tests[metric].q[inside]).sum()):
            counts = {"targets": tested, "significant": (passed := int((q < level).sum()))}
            yield {"region": region, "metric": metric, "share": passed / tested} | counts
