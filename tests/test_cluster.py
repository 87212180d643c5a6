"""A real Slurm and real conda environments give the local run's table. See .ci/slurm."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from brainalign.layout import ROOT
from support.images import save_bids_run
from support.studies import (
    assert_same_scores,
    narrative,
    planted,
    sentences,
    snakemake,
    study_of,
    table,
)

pytestmark = pytest.mark.cluster
# The test cluster keeps no accounts, and its jobs take seconds.
SITE = [
    "--slurm-status-command",
    "squeue",
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
]


@pytest.fixture
def local_table(tmp_path, monkeypatch, tiny):
    """Run locally, with its table kept and its results cleared away."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    responses = planted(rng, rng.standard_normal((40, 3)), "ab")
    study = study_of(
        sentences(40),
        responses,
        {"m": tiny("llama")},
        metrics=["r", "cka", "gw"],
        position=["removed"],
        split=[],
        baselines=False,
    )
    words = narrative((60, 60))[1]
    for run in (1, 2):
        save_bids_run(
            "01",
            run,
            words[words["run"] == run],
            rng.standard_normal((60, 12)),
            rng.standard_normal((60, 6)),
        )
    study["datasets"]["story"] = {
        "kind": "narrative",
        "format": "bids",
        "folder": "bids",
        "task": "story",
        "subjects": ["01"],
    }
    study["experiments"]["story"] = {
        "dataset": "story",
        "metrics": ["r", "accuracy"],
        "baselines": False,
    }
    study["device"] = "cpu"
    snakemake(study, "tables")
    expected = table()
    for made in ("results", "resources", "logs", ".snakemake"):
        shutil.rmtree(made)
    return expected


def test_slurm(local_table):
    Path("slurm").symlink_to(ROOT / "profiles/slurm")
    snakemake(None, "tables", "--profile", "slurm", *SITE, timeout=900)
    assert_same_scores(table(), local_table)
    listing = subprocess.check_output(
        ["squeue", "-h", "-t", "all", "-O", "WorkDir:300,Comment:200,Partition,tres-per-job:50"],
        text=True,
    )
    jobs = [line.split()[1:] for line in listing.splitlines() if line.startswith(f"{Path.cwd()} ")]
    steps = [
        (re.match("(rule_)?(.*?)(_wildcards.*)?$", comment)[2], partition, "gpu" in given)
        for comment, partition, given in jobs
    ]
    on_gpu = [step for step in steps if step[0] in ("extract", "score", "test_targets")]
    assert len(on_gpu) == 5 and {step[1:] for step in on_gpu} == {("gpu", True)}
    assert {step[1:] for step in steps if step not in on_gpu} == {("main", False)}
    assert len(steps) == 10  # The three subjects are imported in one job.


def test_conda(local_table):
    snakemake(None, "all", "--sdm", "conda")
    assert_same_scores(table(), local_table, tolerance=1e-4)
    assert (
        len(list(Path(".snakemake/conda").glob("*/bin/python"))) == 3
        and Path("results/report.html").exists()
    )
