"""One subject of the Moth stories' full size, simulated, from files to table through Snakemake."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import brainalign
import full_width
import peers
import realistic_data
from brainalign.arrays import Array
from brainalign.detrending import detrend_and_scale
from full_width import ALPHAS, INNER_FOLDS
from measure import Case, Extrapolated
from whole_study import snakemake

STORIES, VOLUMES, DIMENSIONS, VOXELS = 75, 360, 768, 80_000
# The voxels on which the answers are compared, and those that himalaya takes at once.
_SHARE = 2000


def write_study(folder: Path) -> None:
    rng, onsets = np.random.default_rng(0), np.arange(0, 2 * VOLUMES, 2.0)
    words = {
        "text": "word",
        "onset": np.tile(onsets, STORIES),
        "run": np.repeat(range(STORIES), VOLUMES),
    }
    pd.DataFrame(words).to_csv(folder / "words.tsv", sep="\t", index=False)
    features = realistic_data.word_features(rng, STORIES * VOLUMES, DIMENSIONS)
    np.save(folder / "features.npy", features)
    # The other voxels repeat the first ones, which saves simulating them but none of the work.
    responses = realistic_data.responses(rng, [features], _SHARE)
    for story, rows in enumerate(np.split(responses, STORIES)):
        np.save(folder / f"a-{story}.npy", np.tile(rows, VOXELS // _SHARE))
    dataset = {
        "kind": "narrative",
        "tr": 2,
        "stimuli": "words.tsv",
        "responses": "{subject}-{run}.npy",
    }
    experiment = {
        "dataset": "d",
        "test_runs": STORIES - 1,
        "alphas": ALPHAS.tolist(),
        "trim": [0, 0],
        "target_tests": False,
    }
    study = {
        "models": {"m": {"features": "features.npy"}},
        "datasets": {"d": dataset | {"subjects": ["a"], "simulated": True}},
        "experiments": {"e": experiment | {"metrics": ["r"], "baselines": False}},
    }
    (folder / "study.yaml").write_text(json.dumps(study))


def ours(folder: Path, threads: int) -> Callable[[], Array]:
    if not folder.exists():
        folder.mkdir()
        write_study(folder)

    def work() -> Array:
        snakemake(folder, "tables", threads)
        return brainalign.load(folder).targets("e", "m", "a")["r"].to_numpy()[:_SHARE]

    return work


def testing(folder: Path, threads: int) -> Callable[[], Array]:
    """The same study once more, with its scores stored, and now with the tests of its voxels."""
    study = json.loads((folder / "study.yaml").read_text())
    study["experiments"]["e"]["target_tests"] = True
    (folder / "study.yaml").write_text(json.dumps(study))
    return ours(folder, threads)


class _TimedEnough(Exception):
    pass


def _himalayas_seconds(backend: str, x: Array, y: Array) -> float:
    """From two penalties of one inner fold on three batches of voxels, without the final fit."""
    from himalaya import ridge, scoring
    from himalaya.backend import set_backend

    set_backend(backend)
    moments = [time.perf_counter()]

    def score(observed: Array, predicted: Array) -> Array:
        found = scoring.l2_neg_loss(observed, predicted)
        moments.append(time.perf_counter())
        if len(moments) == 7:
            raise _TimedEnough
        return found

    options = {"n_targets_batch": _SHARE, "n_alphas_batch": 1, "score_func": score}
    with suppress(_TimedEnough):
        ridge.RidgeCV(ALPHAS, cv=INNER_FOLDS, solver_params=options).fit(x, np.tile(y, 3))
    first, *_, second = (steps := np.diff(moments))[:4]
    batch = steps[[1, 2, 4, 5]].min()
    return INNER_FOLDS * (first - second + len(ALPHAS) * (second - batch + batch * VOXELS / _SHARE))


def peer(folder: Path, backend: str) -> Callable[[], Extrapolated]:
    """The answer comes from the plain script, which chooses penalties as himalaya does."""
    features = np.split(np.load(folder / "features.npy"), STORIES)
    padded = (np.pad(story - story.mean(axis=0), [(4, 0), (0, 0)]) for story in features)
    story, volume = np.divmod(np.arange(STORIES * VOLUMES), VOLUMES)
    design = np.vstack([realistic_data.delayed(rows)[4:] for rows in padded])
    responses = np.vstack(
        [np.load(folder / f"a-{n}.npy")[:, :_SHARE].copy() for n in range(STORIES)]
    )
    (x, x_test), (y, y_test) = (
        np.split(detrend_and_scale(values, story, volume), [-VOLUMES])
        for values in (design, responses)
    )

    def work() -> Extrapolated:
        r = peers.pearson(full_width.plain_script(x, y, x_test, []), y_test)
        return Extrapolated(_himalayas_seconds(backend, x, y), r)

    return work


def cases(folder: Path, threads: int, backend: str) -> list[Case]:
    scoring = partial(ours, folder := folder / "largest", threads)
    return [
        Case(
            "Through Snakemake, 27,000 × 3,072 × 80,000",
            10,
            scoring,
            {f"himalaya, {backend}": partial(peer, folder, backend)},
            shortfall=full_width.SHORTFALL,
            most_megabytes=6000,
        ),
        Case(
            "Testing those 80,000 voxels",
            0.5,
            partial(testing, folder, threads),
            {"our own run above": scoring},
            after_peers=True,
        ),
    ]
