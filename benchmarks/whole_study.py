"""A narrative study of the second paper's size, from features to table through Snakemake."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import peers
from brainalign.arrays import Array
from brainalign.data.columns import taken
from brainalign.encoding.draws import draws_by_fold
from brainalign.encoding.folds import VolumeFolds, load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.layout import SNAKEFILE
from brainalign.study.step_settings import ScoreSettings
from brainalign.study.yaml_files import read_yaml
from in_process import LocalRun
from measure import Case
from scoring import WIDE, brain_neighbours

VOLUMES, WORDS, VOXELS, SUBJECTS = (
    [340, 352, 279, 380],
    [1303, 1351, 1059, 1463],
    28_000,
    ["a", "b"],
)
# 13 layers at 3 lengths. A user's own array has no context axis, so they are given as 39 layers.
CELLS = 39


def write_study(folder: Path) -> None:
    rng = np.random.default_rng(0)
    run, onset = (
        np.repeat([1, 2, 3, 4], WORDS),
        np.concatenate([20 + 0.5 * np.arange(count) for count in WORDS]),
    )
    text = ["w" * length for length in rng.integers(1, 9, len(run))]
    pd.DataFrame({"text": text, "onset": onset, "run": run}).to_csv(
        folder / "words.tsv", sep="\t", index=False
    )
    spectrum = 1 / np.sqrt(np.arange(1, 769, dtype=np.float32))
    np.save(
        folder / "features.npy", rng.standard_normal((CELLS, len(run), 768), np.float32) * spectrum
    )
    np.save(folder / "neighbours.npy", brain_neighbours(VOXELS, 40))
    for subject in SUBJECTS:
        np.save(folder / f"{subject}.npy", rng.standard_normal((sum(VOLUMES), VOXELS), np.float32))
    dataset = {
        "kind": "narrative",
        "stimuli": "words.tsv",
        "responses": "{subject}.npy",
        "neighbours": "neighbours.npy",
    }
    study = {
        "models": {"m": {"features": "features.npy"}},
        "datasets": {
            "d": dataset
            | {"subjects": SUBJECTS, "tr": 2, "run_volumes": VOLUMES, "simulated": True}
        },
        "experiments": {
            "e": {"dataset": "d", "components": 10, "trim": [20, 15], "metrics": ["r", "accuracy"]}
            | {"target_tests": False}
        },
    }
    (folder / "study.yaml").write_text(json.dumps(study))


def snakemake(folder: Path, target: str, threads: int) -> None:
    command = [
        str(Path(sys.executable).with_name("snakemake")),
        target,
        "-s",
        SNAKEFILE,
        "--configfile",
        "study.yaml",
        f"-c{threads}",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def ours(folder: Path, threads: int) -> Callable[[], Array]:
    """With everything that a study gets by default: import, baselines, ceiling and statistics."""
    write_study(folder)

    def work() -> Array:
        for made in ("results", "resources"):
            shutil.rmtree(folder / made, ignore_errors=True)
        snakemake(folder, "tables", threads)
        scores = pd.read_csv(folder / "results/tables/scores.tsv", sep="\t").query(
            "model == 'm' and subject == 'a'"
        )
        return scores.pivot(index="layer", columns="metric", values="value")[
            ["r", "accuracy"]
        ].to_numpy()

    return work


def script(folder: Path, backend: str) -> Callable[[], Array]:
    """One cell of one subject. It borrows our folds, draws and timing, and its PCA is timed once
    for every two subjects, since they could share it."""
    from sklearn.decomposition import PCA

    study = read_yaml(folder / "study.yaml")
    with chdir(folder):
        job = LocalRun(study).of_step("score")[0]
        paths = {name: [Path(source.path) for source in jobs] for name, jobs in job.inputs.items()}
        folds = load_folds(paths["folds"][0])
        recording, splits = next(load_subjects(paths["recordings"], paths["splits"], folds))
    settings, features = job.settings, np.load(folder / "features.npy", mmap_mode="r")[0].copy()
    assert isinstance(folds, VolumeFolds) and isinstance(settings, ScoreSettings)
    assert settings.searchlight and recording.subject == "a"
    responses = splits.responses(taken(recording.stored_responses))
    draws = draws_by_fold(splits, settings.searchlight, settings.seed)
    prepared = [peers.scaled(responses, split) for split in splits.by_fold]
    neighbours, present = (
        peers.neighbour_matrix(np.load(folder / "neighbours.npy")),
        np.ones(len(features), bool),
    )

    def components(fold: int) -> Array:
        return (
            PCA(10, svd_solver="covariance_eigh")
            .fit(features[folds.story_of_word != fold])
            .transform(features)
        )

    shared = {fold: components(fold) for fold in (0, 1)}

    def work() -> Array:
        scores = []
        for split, (y, y_test) in zip(splits.by_fold, prepared, strict=True):
            reduced = shared[split.fold] if split.fold in shared else components(split.fold)
            x, x_test = peers.scaled(
                splits.design(folds.timeline.resample(reduced, present)), split
            )
            predicted = peers.predict(backend, x, y, x_test, WIDE, True, split)
            accuracy = peers.searchlight(predicted, y_test, draws[split.fold][0], neighbours)
            scores.append([peers.pearson(predicted, y_test).mean(), accuracy.mean()])
        return np.mean(scores, axis=0)[None]

    return work


def case(folder: Path, threads: int) -> Case:
    others = {
        f"scikit-learn, himalaya ({backend}), NumPy": partial(script, folder, backend)
        for backend in ("numpy", "torch")
    }
    return Case(
        "A whole narrative study through Snakemake",
        10,
        partial(ours, folder, threads),
        dict(others),
        CELLS * len(SUBJECTS),
        1e-3,
    )
