"""The rows of significant.tsv: how many targets pass their test, by subject and region."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brainalign.data.recording import Recording
from brainalign.data.space import ALL_TARGETS
from brainalign.results.result_files import ResultFiles
from brainalign.results.target_tests import TargetTestFile
from brainalign.results.tsv import TableRow

COLUMNS = (
    *("experiment", "model", "subject", "region", "metric"),
    *("targets", "significant", "share", "simulated"),
)


def significant_rows(experiment: str, files: ResultFiles, level: float) -> Iterator[TableRow]:
    """Yield the rows of one experiment. A target is significant if its q is below the level."""
    for file in (file for file in files.final if file.step == "test_targets"):
        with TargetTestFile(Path(file.path)) as stored:
            for subject, targets, tests in stored.subjects():
                space = Recording.load(Path(files.recordings[subject].path), responses=False).space
                named = {
                    "experiment": experiment,
                    "model": stored.meta["model"],
                    "subject": subject,
                }
                for region, members in ({ALL_TARGETS: targets} | space.regions).items():
                    inside = np.isin(targets, members)
                    for metric, found in tests.items():
                        if tested := int(np.isfinite(q := found.q[inside]).sum()):
                            count = int((q < level).sum())
                            row = {"region": region, "metric": metric, "simulated": files.simulated}
                            counts = {
                                "targets": tested,
                                "significant": count,
                                "share": count / tested,
                            }
                            yield named | row | counts
