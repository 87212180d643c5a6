"""Study files, and their messages about mistakes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from brainalign.device import choose_device
from brainalign.errors import UserError
from brainalign.layout import ROOT, SCRIPTS
from brainalign.study.costs import Costs
from brainalign.study.grid import describe
from brainalign.study.study import parse_study
from brainalign.study.yaml_files import as_typed, read_yaml
from in_process import LocalRun
from support.studies import sentences

STUDY = """
models:
  gpt2: {source: openai-community/gpt2, depth: 12}
datasets:
  d: {kind: sentences, stimuli: stimuli.tsv, responses: "sub-{subject}.npy",
      subjects: [010, 018, no]}
experiments:
  e:
    dataset: d
    alphas: [1e-2, 1]
"""


def planned(text=STUDY):
    sentences()
    for subject in ("010", "018", "no"):
        np.save(f"sub-{subject}.npy", np.ones((2, 2)))
    Path("study.yaml").write_text(text)
    return LocalRun(read_yaml("study.yaml"))


def test_scalars_stay_as_typed(here):
    study = planned().study
    assert study.datasets["d"].subjects == ["010", "018", "no"]
    assert study.experiments["e"].alphas == [0.01, 1.0]


def test_snakemakes_config_gets_its_spelling_back_and_keeps_what_was_changed(here):
    planned(STUDY.replace("gpt2:", "007:"))
    config = yaml.safe_load(Path("study.yaml").read_text())
    assert config["datasets"]["d"]["subjects"] == [8, "018", False]
    config["experiments"]["e"]["alphas"] = [5]
    study = parse_study(as_typed(config, ["study.yaml"]))
    assert study.datasets["d"].subjects == ["010", "018", "no"] and list(study.models) == ["007"]
    assert study.experiments["e"].alphas == [5]


def test_each_of_two_studies_in_one_file_keeps_its_own_spelling(here):
    text = "{datasets: {d: {subjects: [%s]}}, title: %s}"
    Path("both.yaml").write_text(f"a: {text % ('01', 'a')}\nb: {text % ('001', 'b')}")
    configs = yaml.safe_load(Path("both.yaml").read_text()).values()
    found = [as_typed(config, ["both.yaml"])["datasets"]["d"]["subjects"] for config in configs]
    assert found == [["01"], ["001"]]


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("    layer: [1]", "experiments.e: unknown key 'layer'. Did you mean 'layers'"),
        ("    models: [gpt3]", "experiments.e.models: 'gpt3' is not defined. Did you mean 'gpt2'"),
        ("    layers: [3, 13]", "e.layers: gpt2 has no layer 13. Its layers are 0 to 12"),
        (
            "    layers: last",
            "experiments.e.layers: expected a whole number or 'all', but found 'last'",
        ),
        ("    layers: [1, x]", "experiments.e.layers.1: expected a whole number, but found 'x'"),
        ("    layers: [1, 1]", "experiments.e.layers: 1 is listed twice"),
        ("    layers: []", "experiments.e.layers: .* at least 1 item"),
        ("    position: [remove]", "e.position.0: expected 'intact', 'removed' or 'shuffled'"),
        ("    punctuation: [padding]", "'padding' is not defined"),
        ("    context: [4]", "context: this key does not apply to a dataset of kind sentences"),
        ("    fold_by: run", "fold_by: expected 'auto', 'given'"),
        ("    folds: many", "folds: expected a whole number"),
        ("    folds: 1", "folds: .* greater than or equal to 2, but found '1'"),
        ("    alphas: [1]", "'alphas' is given twice"),
        ("    top_share: nan", "expected a number"),
        ("    folds:", "folds: a value is missing"),
        ("    pooling: first", "e.pooling: expected 'mean', 'cls'.* but found 'first'"),
        ("    pooling: {encoder: cls}", "e.pooling: the key `decoder` is missing"),
        (
            "    searchlight: {chunks: 5}",
            "e.searchlight: unknown key 'chunks'. Did you mean 'chunk'",
        ),
        ("    metrics: [r_partail]", "e.metrics.0: .* Did you mean 'r_partial'"),
        ("    metrics: [brain_score]\n    ceiling: none", "needs a ceiling"),
        ("    ceiling: 3", "e.ceiling: .* less than or equal to 1"),
        ("modles: {}", "unknown key 'modles'. Did you mean 'models'"),
        ("statistics: 5", "statistics: expected `key: value` lines"),
        ("punctuation: {mine: {pad: [x], unk: [x]}}", "stands under two of"),
        ("punctuation: {padding_all: {pad: [x]}}", "built in"),
        (
            "claims: {c: {text: t, expect: zero, where: {model: bert}}}",
            "claims.c: 'bert' is not defined",
        ),
        (
            "claims: {c: {text: t, expect: zero, where: {metric: cka}}}",
            "claims.c: 'cka' is not defined",
        ),
        ("  broken: [", "study.yaml cannot be read"),
    ],
)
def test_mistakes_name_the_key_and_the_cause(here, addition, message):
    with pytest.raises(UserError, match=message):
        planned(STUDY + addition)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("018", "18", "datasets.d: `responses`: no file sub-18.npy"),
        ("sub-{subject}", "sub-010", "all subjects would get the same file"),
        ("kind: sentences", "kind: narrative", "`tr` is missing"),
        ("kind: sentences", "kind: sentences, tr: 2", "`tr` does not apply to kind sentences"),
        (
            "kind: sentences",
            "kind: sentences, task: a",
            "d.task: this key does not apply to format files",
        ),
        ("kind: sentences", "kind: sentences, format: bid", "Did you mean 'bids'"),
        ("openai-community/gpt2", "./my-model", "neither a model's folder nor a hub id"),
        ("depth: 12", "features: x.npy", "gpt2.source: this key does not apply to `features`"),
        ("gpt2: {", "x" * 61 + ": {", "at most 60 characters"),
    ],
)
def test_mistaken_datasets_and_models(here, old, new, message):
    with pytest.raises(UserError, match=message):
        planned(STUDY.replace(old, new))


@pytest.mark.slow
def test_mypy_catches_a_misspelt_setting(here):
    Path("user.py").write_text(
        "from brainalign.study.experiments import NarrativeExperiment, SentenceExperiment\n"
        "def right(experiment: NarrativeExperiment) -> object: return experiment.delays\n"
        "def misspelt(experiment: NarrativeExperiment) -> object: return experiment.dealys\n"
        "def other_kind(experiment: SentenceExperiment) -> object: return experiment.delays\n"
    )
    command = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--follow-imports=silent"]
    found = subprocess.run(
        [*command, "user.py"], capture_output=True, text=True, env={"MYPYPATH": str(SCRIPTS)}
    ).stdout
    assert [line.split(":")[1] for line in found.splitlines() if "error:" in line] == ["3", "4"]


@pytest.mark.parametrize(
    ("name", "cells"), [("pereira", "5,400"), ("harry_potter", "21,240"), ("alice", "4,536")]
)
def test_the_grid_of_each_shipped_study_needs_no_data(here, name, cells):
    text = describe(LocalRun(read_yaml(ROOT / f"config/{name}.yaml")))
    assert f"cells        {cells}\n" in text and "of which 0 are done" in text


def test_resources_follow_size_and_grow_on_retry(here):
    plan = LocalRun(read_yaml(ROOT / "config/pereira.yaml"))
    jobs = {job.wildcards["model"]: job for job in plan.of_step("extract")}
    small, large = (Costs(plan).of(jobs[model]) for model in ("gpt2", "opt-2.7b"))
    assert small.megabytes(1) < 8_000 and large.megabytes(1) > 2 * 10_800
    assert large.megabytes(2) > large.megabytes(1)
    assert large.minutes(2) > large.minutes(1) > small.minutes(1)


def test_a_gpu_from_slurm_must_be_found(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    assert choose_device("cpu").type == "cpu"
    with pytest.raises(UserError, match="Slurm gave this job a GPU"):
        choose_device("auto")
