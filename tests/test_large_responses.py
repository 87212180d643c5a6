"""Responses that are too large to hold give the same results, in memory that does not grow."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

from brainalign.data import columns, recording, run_store
from brainalign.encoding import components
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import make_split
from brainalign.encoding.target_chunks import TargetChunks
from brainalign.features.autocorrelation import blurred_identity
from support import oracles
from support.studies import assert_same_scores, narrative, run, sentences, study_of, table


def hold_little(monkeypatch, strip=16):
    for module in (columns, recording):
        monkeypatch.setattr(module, "STRIP", strip)
    monkeypatch.setattr(columns, "HELD_VALUES", 10_000)
    monkeypatch.setattr(columns, "_CHUNK_VALUES", 1)
    monkeypatch.setattr(recording, "_UNTILED_VALUES", 0)
    monkeypatch.setattr(run_store, "HELD_BYTES", 0)


@pytest.mark.parametrize("kind", ["sentences", "narrative"])
@pytest.mark.parametrize("top_share", [1, 0.8])
def test_streaming_changes_no_number(here, monkeypatch, kind, top_share):
    rng = np.random.default_rng(0)
    dataset, words = (
        narrative((80, 70, 90)) if kind == "narrative" else (sentences(240), range(240))
    )
    responses = {
        name: rng.standard_normal((2, 240, 75)) + rng.standard_normal((240, 1)) for name in "ab"
    }
    responses["a"][:, :, 20], responses["a"][:, 100] = 3, np.nan
    models = {name: rng.standard_normal((len(words), n)) for name, n in (("m", 40), ("c", 2))}
    metrics = ["r", "r_partial", "r2", "r_gain", "r_pca", "r_components", "accuracy", "cka"]
    options = {"searchlight": {"chunk": 5, "draws": 50}, "geometry": {"permutations": 19}}
    options |= {"response_pca": {"components": 5, "voxels": "all"}, "top_share": top_share}
    study, found = (
        study_of(dataset, responses, models, controls="c", metrics=metrics, **options),
        [],
    )
    for _ in range(2):
        run(study)
        found.append([table(), table("ceilings"), table("quality")])
        shutil.rmtree("results"), shutil.rmtree("resources")
        hold_little(monkeypatch)
    for whole, streamed in zip(*found, strict=True):
        assert_same_scores(whole, streamed, 1e-4)


def test_neither_import_nor_scoring_holds_all_responses(here, monkeypatch):
    hold_little(monkeypatch, strip=512)
    rng, (dataset, words) = np.random.default_rng(0), narrative((40,) * 30)
    y, features = (
        rng.standard_normal((1200, 12_000), np.float32),
        rng.standard_normal((len(words), 2)),
    )
    study = study_of(
        dataset, {"a": y}, {"m": features}, metrics=["r"], baselines=False, test_runs=["1"]
    )
    run(study, "import_stimuli")
    tracemalloc.start()
    run(study, "score")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 2 and [path.name for path in Path("resources").iterdir()] == [
        "datasets"
    ]


@pytest.mark.parametrize("targets", [30, 400])
def test_iterated_components_are_the_exact_ones_where_those_stand_out(monkeypatch, targets):
    rng = np.random.default_rng(0)
    y = rng.standard_normal((300, 6)) @ rng.standard_normal((6, targets)) + rng.standard_normal(
        (300, targets)
    )
    split = make_split(0, np.arange(240), np.arange(240, 300), contiguous(240, 5))
    chunks = TargetChunks(Scaler(split, None, torch.device("cpu")), np.float32(y), np.zeros(60))
    monkeypatch.setattr(components, "MOST_EXACT", 20)
    found, kept = components.leading_components(chunks, 6)
    scaled = oracles.prepared(y, split.train)
    exact = oracles.word_components(scaled, split.train, 6)
    for side, rows in ((found.train, split.train), (found.test, split.test)):
        assert np.abs(oracles.pearson(side.numpy(), exact[rows])).min() > 0.9999
    assert kept == pytest.approx(exact[split.train].var(axis=0).sum() / targets, abs=1e-4)


@pytest.mark.parametrize(
    ("shuffled", "passages", "width"), [(False, True, 6), (False, False, 6), (True, True, 1000)]
)
def test_the_autocorrelation_baseline_stays_narrow_for_many_sentences(shuffled, passages, width):
    rows = np.random.default_rng(0).permutation(8000) if shuffled else np.arange(8000)
    design = blurred_identity(
        np.arange(8000) // 4 if passages else None, 8000, rows[1600:], rows[:1600]
    )
    assert 0.9 * width <= design.shape[1] <= width
    assert (design[rows[:1600]].any(0) & design[rows[1600:]].any(0)).all()
