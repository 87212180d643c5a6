"""Study files, and the fingerprints that decide what is rerun."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from brainalign import store
from brainalign.device import choose_device
from brainalign.errors import UserError
from brainalign.layout import ROOT
from brainalign.study import fingerprint
from brainalign.study.costs import Costs
from brainalign.study.grid import describe
from brainalign.study.load import load_study
from brainalign.study.plan import Plan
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
    return Plan(load_study(["study.yaml"]))


def fingerprints(text=STUDY):
    return {output: node.job.fingerprint for output, node in planned(text).nodes.items()}


def test_scalars_stay_as_typed(here):
    study = planned().study
    assert study["datasets"]["d"]["subjects"] == ["010", "018", "no"]
    assert study["experiments"]["e"]["alphas"] == [0.01, 1.0]


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("    layer: [1]", "study.yaml: experiments.e: unknown key 'layer'. Did you mean 'layers'"),
        ("    models: [gpt3]", "experiments.e.models: 'gpt3' is not defined. Did you mean 'gpt2'"),
        ("    layers: [3, 13]", "gpt2 has no layer 13. Its layers are 0 to 12"),
        ("    layers: last", "experiments.e.layers: expected a list or all"),
        ("    position: [remove]", r"experiments.e.position.0: 'remove' is not one of"),
        ("    punctuation: [padding]", "'padding' is not defined"),
        ("    context: [4]", "context: this key does not apply to a dataset of kind sentences"),
        ("    folds: many", "folds: expected a whole number"),
        ("    alphas: [1]", "'alphas' is given twice"),
        ("    top_share: nan", "expected a number"),
        ("    folds:", "folds: a value is missing"),
        ("    metrics: [brain_score]\n    ceiling: none", "needs a ceiling"),
        ("punctuation: {mine: {pad: [x], unk: [x]}}", "two fates"),
        ("punctuation: {padding_all: {pad: [x]}}", "built in"),
        (
            "claims: {c: {text: t, expect: zero, where: {model: bert}}}",
            "claims.c: 'bert' is not defined",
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
        ("018", "18", "datasets.d.responses: no file sub-18.npy"),
        ("sub-{subject}", "sub-010", "all subjects would get the same file"),
        ("kind: sentences", "kind: narrative", "`tr` is missing"),
        ("openai-community/gpt2", "./my-model", "neither a model's folder nor a hub id"),
    ],
)
def test_mistaken_files(here, old, new, message):
    with pytest.raises(UserError, match=message):
        planned(STUDY.replace(old, new))


def test_spelling_a_study_otherwise_changes_no_fingerprint(here):
    respelt = STUDY.replace(
        "[1e-2, 1]", "[1.0, 0.01]  # tried\n    pooling: mean\n    position: intact"
    ).replace(", depth: 12", "")
    assert fingerprints("device: cpu\nbatch_tokens: 64\n" + respelt) == fingerprints()


def test_code_changes_reach_the_steps_that_use_it_and_all_after_them(here, monkeypatch):
    before = fingerprints()
    scripts = shutil.copytree(ROOT / "workflow/scripts", here / "scripts")

    def changed_by(file, old, new):
        path = scripts / "brainalign" / file
        original = path.read_text()
        assert old in original
        path.write_text(original.replace(old, new))
        with monkeypatch.context() as patch:
            patch.setattr(fingerprint, "_SCRIPTS", scripts)
            for cached in (fingerprint.code_digest, fingerprint._parse):
                cached.cache_clear()
            steps = {
                node.job.step
                for output, node in planned().nodes.items()
                if node.job.fingerprint != before[output]
            }
        for cached in (fingerprint.code_digest, fingerprint._parse):
            cached.cache_clear()
        path.write_text(original)
        return steps

    assert (
        changed_by(
            "encoding/ridge.py", '"""Ridge regression', '# A comment.\n"""Reworded regression'
        )
        == set()
    )
    assert changed_by("encoding/ridge.py", "_CLOSE = ", "_CLOSE = 2 * ") == {"score", "ceiling"}
    assert changed_by("features/heads.py", "_OFFSETS = ", "_OFFSETS = 2 * ") == {"extract", "score"}
    assert changed_by("figures/style.py", "_MARKERS = ", "_MARKERS = 2 * ") == set()


@pytest.mark.parametrize(
    ("name", "cells"), [("pereira", "5,400"), ("harry_potter", "21,240"), ("alice", "4,536")]
)
def test_the_grid_of_each_shipped_study_needs_no_data(here, name, cells):
    text = describe(Plan(load_study([ROOT / f"config/{name}.yaml"])))
    assert f"cells        {cells}\n" in text and "of which 0 are done" in text


def test_resources_follow_size_and_grow_on_retry(here):
    plan = Plan(load_study([ROOT / "config/pereira.yaml"]))
    small, large = (
        Costs(plan).of(next(n for n in plan.of_step("extract") if n.wildcards["model"] == m))
        for m in ("gpt2", "opt-2.7b")
    )
    assert small.megabytes(1) < 8_000 and large.megabytes(1) > 2 * 10_800
    assert large.megabytes(2) > large.megabytes(1) and large.minutes(2) > large.minutes(
        1
    ) > small.minutes(1)


def test_a_gpu_from_slurm_must_be_found(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    assert choose_device("cpu").type == "cpu"
    with pytest.raises(UserError, match="Slurm gave this job a GPU"):
        choose_device("auto")


def test_a_file_appears_whole_or_not_at_all(here):
    store.write("a.h5", "old", {}, {"x": np.arange(3)})
    with pytest.raises(RuntimeError), store.creating("a.h5", "new", {}) as file:
        file["x"] = np.arange(5)
        raise RuntimeError
    assert [path.name for path in here.iterdir()] == ["a.h5"] and store.stored_fingerprint(
        "a.h5"
    ) == "old"


def test_a_newer_format_is_refused(here, monkeypatch):
    newer = store.FORMAT_VERSION + 1
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", newer)
        store.write("a.h5", "", {}, {})
    with pytest.raises(UserError, match=f"format version {newer}"):
        store.Stored("a.h5")
