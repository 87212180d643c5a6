"""The demo from an empty folder, beside that of the first release."""

import subprocess
import sys
import tarfile
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from brainalign.arrays import Array
from brainalign.layout import ROOT
from measure import Case

FIRST_RELEASE = "b594bb4"


def demo(folder: Path, commit: str | None, threads: int) -> Callable[[], Array]:
    """Its models are downloaded first, untimed."""
    root = ROOT
    if commit:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(root := folder / commit, filter="tar")

    def run(target: str) -> Array:
        command = [
            str(Path(sys.executable).with_name("snakemake")),
            target,
            "-s",
            f"{root}/Snakefile",
        ]
        subprocess.run(
            [*command, f"-c{threads}"], cwd=mkdtemp(dir=folder), check=True, capture_output=True
        )
        return np.zeros(0)

    run("download")
    return partial(run, "all")


def case(folder: Path, threads: int) -> Case:
    release = {f"commit {FIRST_RELEASE}": partial(demo, folder, FIRST_RELEASE, threads)}
    return Case("The demo", 1.5, partial(demo, folder, None, threads), dict(release))
