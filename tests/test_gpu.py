"""The GPU against the CPU. Skipped where there is none."""

import shutil

import numpy as np
import pytest
import torch

import brainalign
from support.families import CLASSIC
from support.models import WORDS, extracted, story
from support.studies import assert_same_scores, narrative, run, sentences, study_of, table

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("family", CLASSIC)
@pytest.mark.parametrize("position", ["intact", "removed"])
def test_features(tiny, family, position):
    options = {
        "context": [3, 8],
        "units": ["layer", "head", "attention"],
        "punctuation": "padding_everything",
    }
    cpu, gpu = (
        extracted(tiny(family), story(WORDS[:80]), position, device=name, **options)[0]
        for name in ("cpu", "cuda")
    )
    for key in cpu:
        np.testing.assert_allclose(
            gpu[key] * 1.0, cpu[key] * 1.0, atol=1e-4 * np.abs(cpu[key]).max()
        )


def on_both(study):
    found = []
    for device in ("cpu", "auto"):
        shutil.rmtree("results", ignore_errors=True)
        run(study | {"device": device})
        found.append(table())
    return found


@pytest.mark.parametrize("kind", ["sentences", "fixed", "narrative", "pca", "wide"])
def test_scores(here, tiny, capsys, kind):
    volumes = 600 if kind == "wide" else 100
    dataset, rows = narrative((volumes, volumes))[0], 2 * volumes
    if kind in ("sentences", "fixed"):
        dataset, rows = sentences(), 120
    options = {
        "fixed": {"alphas": [0.2], "units": ["layer", "head"]},
        "pca": {"components": 10},
    }.get(kind, {})
    metrics = ["r", "r_partial", "r_pca", "accuracy", "r2", "r_gain"]
    responses = {"a": np.random.default_rng(0).standard_normal((rows, 500))}
    study = study_of(
        dataset,
        responses,
        {"m": tiny("gpt2")},
        metrics=metrics,
        searchlight={"chunk": 5},
        **options,
    )
    assert_same_scores(*on_both(study), tolerance=1e-4)
    assert "Scored on cuda" in capsys.readouterr().out


@pytest.mark.parametrize("bands", [[20], [700], [8, 300], [150, 200]])
def test_estimators(bands):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((700, sum(bands)))
    y = x[:, :20] + rng.standard_normal((700, 20))
    cpu, gpu = (
        brainalign.BandedRidgeCV(bands, device=d).fit(x[:600], y[:600]) for d in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu.predict(x[600:]), cpu.predict(x[600:]), atol=1e-3)


def test_work_shrinks_to_fit_the_memory(here, tiny, capsys):
    rng = np.random.default_rng(0)
    responses = {"a": rng.standard_normal((400, 20_000), np.float32)}
    study = study_of(
        narrative((200, 200), per_volume=8)[0],
        responses,
        {"m": tiny("bert")},
        context=[30],
        units=["layer", "attention"],
        layers=[1],
        metrics=["r"],
        baselines=False,
    )
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        4e8 / torch.cuda.get_device_properties(0).total_memory
    )
    try:
        assert_same_scores(*on_both(study | {"batch_tokens": 1_000_000}), tolerance=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    extraction, scoring = capsys.readouterr().out.split("Extracted on cuda")
    assert "Out of GPU memory" in extraction and "Out of GPU memory" in scoring
