"""Every job of simulated studies at one size and at ten times that: its time and its memory,
beside the estimate that `grid` gives before any import and the memory that Slurm is asked for."""

import argparse
import io
import json
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd

import realistic_data
from brainalign.study.costs import Costs
from in_process import LocalRun
from measure import isolated, peak_megabytes
from whole_study import snakemake

Study = dict[str, Any]


def _study(dataset: Study, items: int, width: int, **experiment: object) -> Study:
    rng = np.random.default_rng(0)
    np.save("features.npy", realistic_data.word_features(rng, items, width))
    models = {"m": {"features": "features.npy"}, "frequency": {"frequency": "en"}}
    return {
        "models": models,
        "datasets": {"d": {"subjects": ["a", "b"], "simulated": True} | dataset},
        "experiments": {"e": {"dataset": "d", "models": ["m"], "split": []} | experiment},
    }


def story_study(
    volumes: int, voxels: int, width: int = 192, run: int = 250, **experiment: object
) -> Study:
    """Runs of equal length, whose responses are noise."""
    rng, names = np.random.default_rng(0), range(volumes // run)
    onsets = [np.sort(rng.uniform(0, 2 * run, 5 * run)) for _ in names]
    text = rng.choice(["a", "the", "walked", "lighthouse"], 5 * volumes)
    words = {"text": text, "onset": np.concatenate(onsets), "run": np.repeat(names, 5 * run)}
    pd.DataFrame(words).to_csv("words.tsv", sep="\t", index=False)
    for subject, name in ((subject, name) for subject in "ab" for name in names):
        np.save(f"{subject}-{name}.npy", realistic_data.autocorrelated(rng, run, voxels, 0.4))
    dataset = {
        "kind": "narrative",
        "tr": 2,
        "stimuli": "words.tsv",
        "responses": "{subject}-{run}.npy",
    }
    return _study(dataset, 5 * volumes, width, **experiment)


def sentence_study(
    count: int, voxels: int = 2000, ending: str = "npy", **experiment: object
) -> Study:
    rng = np.random.default_rng(0)
    text = [f"{'word ' * rng.integers(5, 20)}{row}" for row in range(count)]
    pd.DataFrame({"text": text, "group": np.arange(count) // 4}).to_csv(
        "s.tsv", sep="\t", index=False
    )
    values = rng.standard_normal((count, voxels), np.float32)
    if ending == "csv":
        np.savetxt("a.csv", values, "%.3f", ",")
    else:
        np.save("a.npy", values)
    shutil.copy(f"a.{ending}", f"b.{ending}")
    dataset = {"kind": "sentences", "stimuli": "s.tsv", "responses": f"{{subject}}.{ending}"}
    return _study(dataset, count, 768, **experiment)


def image_study(volumes: int) -> Study:
    """One scaled, compressed image of 160,000 voxels, of which a third are in the mask."""
    study, rng = story_study(volumes, 1, run=volumes), np.random.default_rng(0)
    mask = np.zeros((64, 64, 40), np.int16)
    mask[8:-8, 8:-8, 8:-8] = 1
    values = rng.integers(900, 932, (volumes, 40, 64, 64), np.int16).T * mask[..., None]
    image = nibabel.Nifti1Image(values, np.eye(4))
    image.header.set_slope_inter(0.37, 2)
    image.to_filename("a.nii.gz")
    nibabel.Nifti1Image(mask, np.eye(4)).to_filename("mask.nii.gz")
    study["datasets"]["d"] |= {"responses": "a.nii.gz", "mask": "mask.nii.gz", "subjects": ["a"]}
    return study


# By name: what writes the study of a size, the smaller size, and the last step that is run.
CASES: dict[str, tuple[Callable[[int], Study], int, str]] = {
    "volumes, with 2,000 voxels": (
        partial(story_study, voxels=2000, controls="frequency"),
        1000,
        "write_report",
    ),
    "voxels, with 2,000 volumes": (
        partial(story_study, 2000, controls="frequency", test_runs="0"),
        6000,
        "write_report",
    ),
    "sentences, with 2,000 voxels": (
        partial(sentence_study, controls="frequency"),
        500,
        "write_report",
    ),
    "columns of a CSV, with 1,000 rows": (
        partial(sentence_study, 1000, ending="csv"),
        3000,
        "import_subject",
    ),
    "volumes of a scaled image": (image_study, 150, "import_subject"),
}


def _write(write: Callable[[int], Study], size: int) -> Study:
    Path("study.yaml").write_text(json.dumps(study := write(size)))
    return study


def _run_job(study: Study, path: str) -> tuple[float, float]:
    """Its seconds, with the import of its libraries, and its peak in MB."""
    plan = LocalRun(study)
    job, start = next(job for job in plan.jobs if job.path == path), time.perf_counter()
    with redirect_stdout(io.StringIO()):
        plan.run(job)
    return time.perf_counter() - start, peak_megabytes()


def measure(study: Study, last: str) -> dict[str, list[float]]:
    """By step: its seconds and their estimate; and its largest peak with that job's request."""
    plan, found = LocalRun(study), defaultdict[str, list[float]](lambda: [0, 0, 0, 0])
    costs, jobs = Costs(plan), list(plan.pending(last))
    for job, estimate in [(job, costs.of(job).seconds) for job in jobs]:
        request = costs.of(job).megabytes(1)
        seconds, peak = isolated(_run_job, study, job.path)
        row = found["baselines" if job.step == "score" and not job.inputs["features"] else job.step]
        row[:2] = row[0] + seconds, row[1] + estimate
        row[2:] = max(row[2:], [peak, request], key=lambda pair: pair[0])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--threads", type=int, default=2)
    options, short = parser.parse_args(), 0
    os.environ.update(
        {f"{pool}_NUM_THREADS": str(options.threads) for pool in ("OMP", "MKL", "OPENBLAS")}
    )
    for name, (write, size, last) in (c for c in CASES.items() if options.only in c[0]):
        sizes, whole = [], []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                sizes.append(measure(isolated(_write, write, size * scale), last))
                if last == "write_report":
                    for made in ("results", "resources"):
                        shutil.rmtree(made)
                    start = time.perf_counter()
                    snakemake(Path(folder), "all", options.threads)
                    whole.append(f"{time.perf_counter() - start:.0f} s")
        print(
            f"\n{size:,} and {10 * size:,} {name}. Through Snakemake: "
            f"{' and '.join(whole) or 'not run'}\n"
        )
        print(
            "| Step | Seconds | Estimated core-seconds | Peak MB | Requested MB "
            "|\n|---|---|---|---|---|"
        )
        for step in sizes[0]:
            pairs = zip(sizes[0][step], sizes[1][step], (1, 1, 0, 0), strict=True)
            print(
                f"| {step} | {' | '.join(f'{a:,.{d}f} and {b:,.{d}f}' for a, b, d in pairs)} |",
                flush=True,
            )
            short += sum(found[step][2] > found[step][3] for found in sizes)
    sys.exit(f"{short} requests fall short." if short else 0)


if __name__ == "__main__":
    main()
