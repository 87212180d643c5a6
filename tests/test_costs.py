"""The estimates of `grid` and of Slurm's requests follow the user's files before any import."""

import gzip
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest

from brainalign.study.costs import Costs
from in_process import LocalRun
from support.studies import narrative, run, study_of


def saved(form, values):
    """Returns the dataset's keys."""
    if form == "npy":
        np.save("a.npy", values)
    elif form == "h5":
        with h5py.File("a.h5", "w") as file:
            file["data"], file["other"] = values, [1, 2]
    elif form == "csv.gz":
        np.savetxt("a.csv", values, "%.4f", ",")
        Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    else:
        mask, image = np.zeros((8, 8, 8), np.int16), np.zeros((8, 8, 8, len(values)), np.float32)
        mask[:5, :4, :2] = 1
        image[mask > 0] = values.T
        nibabel.Nifti1Image(image, np.eye(4)).to_filename("a.nii.gz")
        nibabel.Nifti1Image(mask, np.eye(4)).to_filename("mask.nii.gz")
        return {"responses": "a.nii.gz", "subjects": ["a"], "mask": "mask.nii.gz"}
    return {"responses": f"a.{form}", "subjects": ["a"]}


@pytest.mark.parametrize("form", ["npy", "h5", "csv.gz", "nii.gz"])
def test_importing_hardly_changes_the_estimates(here, form):
    rng, (dataset, words) = np.random.default_rng(0), narrative((300,))
    dataset |= saved(form, rng.standard_normal((300, 40)))
    study, found = study_of(dataset, {}, {"m": rng.standard_normal((len(words), 50))}), []
    for _ in range(2):
        costs = Costs(plan := LocalRun(study))
        size = costs.recording(plan.of_step("import_subject")[0])
        assert (size.rows, size.targets, size.guessed) == (300, 40, False)
        found.append([costs.of(job).seconds for job in plan.results()])
        run(study, "import_subject")
    assert found[0] == pytest.approx(found[1], rel=0.05)


def test_a_file_that_cannot_be_read_is_left_to_the_import(here):
    Path("a.npy").write_text("no array")
    dataset, words = narrative()
    dataset |= {"responses": "a.npy", "subjects": ["a"]}
    costs = Costs(plan := LocalRun(study_of(dataset, {}, {"m": np.ones((len(words), 2))})))
    assert costs.recording(plan.of_step("import_subject")[0]).guessed
    assert all(costs.of(job).megabytes(1) >= 1500 for job in plan.jobs)
