"""Every type of file gives the same scores, and none can make an import run out of memory."""

import gzip
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from nibabel import cifti2, gifti
from scipy.io import savemat

import brainalign
from brainalign.errors import UserError
from support.images import MASK, save_bids_run, save_gifti, save_image, save_rows
from support.listeners import Stories
from support.studies import assert_same_scores, imported, run, sentences, study_of, table

LENGTHS = {"1": 70, "2": 60}
# Of eight vertices a side, the first two are the medial wall.
CORTEX = np.arange(8) > 1
VERTICES = cifti2.BrainModelAxis.from_mask(CORTEX, "CortexLeft")
VERTICES += cifti2.BrainModelAxis.from_mask(CORTEX, "CortexRight")


def save_cifti(path, rows, axis=None):
    axis = axis or cifti2.SeriesAxis(0, 2, len(rows))
    cifti2.Cifti2Image(np.asarray(rows, np.float32), (axis, VERTICES)).to_filename(path)


def save_everywhere(stem, rows):
    np.savez(f"{stem}.npz", bold=rows, tr=2)
    savemat(f"{stem}.mat", {"Y": rows, "note": "text", "onsets": np.arange(9)})
    with h5py.File(f"{stem}.hf5", "w") as file:
        file["data"], file["other/mask"] = rows, np.ones((3, 4))
    with h5py.File(f"{stem}.v73.MAT", "w", userblock_size=512) as file:
        file["Y"] = rows.T
        file["Y"].attrs["MATLAB_class"] = np.bytes_("single")
    with open(f"{stem}.v73.MAT", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.savetxt(f"{stem}.csv.gz", rows, delimiter=",")
    save_rows(f"{stem}.nii.gz", rows, tr=2)
    save_cifti(f"{stem}.dtseries.nii", rows)
    for hemi, half in zip("LR", np.split(rows, 2, axis=1), strict=True):
        save_gifti(f"{stem}.{hemi}.func.gii", np.pad(half, ((0, 0), (2, 0))))


@pytest.fixture
def study(here):
    stories = Stories(LENGTHS)
    heard = {who: {name: stories.heard(name).astype("f4") for name in LENGTHS} for who in "ab"}
    for subject, runs in heard.items():
        for name, rows in runs.items():
            save_everywhere(f"{subject}_{name}", rows)
            save_bids_run(subject, int(name), stories.words[name], rows)
    save_image("mask.nii.gz", MASK)
    return stories.study(heard)


def saved_as(study, ending, **keys):
    dataset = study["datasets"]["d"] | {"responses": "{subject}_{run}." + ending} | keys
    return study | {"datasets": {"d": dataset}}


def test_one_study_scores_alike_in_every_format(study):
    run(study)
    expected, endings = table(), ["npz", "mat", "v73.MAT", "hf5", "csv.gz", "dtseries.nii"]
    assert expected.query("model == 'm' and metric == 'r'")["value"].min() > 0.5
    forms = [saved_as(study, ending) for ending in [*endings, "{hemi}.func.gii"]]
    bids = {"kind": "narrative", "format": "bids", "folder": "bids", "task": "story"}
    forms += [saved_as(study, "nii.gz", mask="mask.nii.gz")]
    forms += [study | {"datasets": {"d": bids | {"subjects": ["a", "b"], "simulated": True}}}]
    for form in forms:
        run(form)
        assert_same_scores(table(), expected)


def test_surface_data_come_back_as_surface_maps(study):
    labels = gifti.GiftiLabelTable()
    labels.labels.append(gifti.GiftiLabel(1))
    labels.labels[0].label = "STG"
    for hemi in "LR":
        atlas = gifti.GiftiDataArray((np.arange(8) > 5).astype(np.int32))
        gifti.GiftiImage(labeltable=labels, darrays=[atlas]).to_filename(f"{hemi}.label.gii")
    run(saved_as(study, "{hemi}.func.gii", atlas="{hemi}.label.gii", space="mni"), "draw_figures")
    a, b = (brainalign.load(".").targets("e", "m", subject, layer=0) for subject in "ab")
    right = nibabel.load("results/maps/e/m/r.sub-a.hemi-R.func.gii")
    assert right.meta["AnatomicalStructurePrimary"] == "CortexRight"
    np.testing.assert_array_equal(right.agg_data(), [np.nan, np.nan, *a["r"][6:]])
    mean = nibabel.load("results/maps/e/m/r.mean.hemi-L.func.gii").agg_data()
    np.testing.assert_allclose(mean[CORTEX], ((a["r"] + b["r"]) / 2)[:6], atol=1e-6)
    assert a.query("region == 'R STG'")["vertex"].tolist() == [14, 15]
    save_cifti("mask.dscalar.nii", [np.arange(12) > 0], cifti2.ScalarAxis(["mask"]))
    run(saved_as(study, "dtseries.nii", mask="mask.dscalar.nii"), "draw_figures")
    dense = nibabel.load("results/maps/e/m/r.sub-a.dscalar.nii")
    assert dense.header.get_axis(1) == VERTICES and "simulated" in dense.header.get_axis(0).name[0]
    np.testing.assert_allclose(dense.get_fdata()[0], [np.nan, *a["r"][1:]], atol=1e-5)


def test_an_unclear_or_unsupported_file_is_named_as_such(study):
    rows = np.load("a_1.npy")
    np.savez("a_1.npz", first=rows + 1, second=rows)
    with pytest.raises(UserError, match=r"arrays first, second\. Name one as `variable`"):
        imported(saved_as(study, "npz"))
    assert len(imported(saved_as(study, "npz", variable=["second", "bold"]))[1].responses) == 130
    savemat("a_1.mat", {"roi": {"series": rows}, "motion": rows[:, :6]})
    with pytest.raises(UserError, match="arrays roi, motion"):
        imported(saved_as(study, "mat"))
    Path("a_2.R.func.gii").unlink()
    with pytest.raises(UserError, match="lacks its other hemisphere"):
        imported(saved_as(study, "{hemi}.func.gii"))
    for subject in "ab":
        nibabel.MGHImage(rows[:, :, None], np.eye(4)).to_filename(f"{subject}_1.mgh")
    with pytest.raises(UserError, match=r"a binary \.mgh file, and that format is not supported"):
        imported(saved_as(study, "mgh"))


@pytest.mark.parametrize("ending", ["npz", "mat", "h5"])
def test_ids_beside_an_array_name_its_rows(here, ending):
    rng, ids = np.random.default_rng(0), np.array([f"s{row}" for row in range(40)], object)
    values, order = rng.standard_normal((40, 5)), rng.permutation(40)
    np.savez("a.npz", betas=values[order], id=ids[order].astype(str))
    savemat("a.mat", {"betas": values[order], "id": ids[order]})
    with h5py.File("a.h5", "w") as file:
        file["betas"], file["id"] = values[order], ids[order].tolist()
    dataset = sentences(40, id=ids) | {"responses": f"a.{ending}", "subjects": ["a"]}
    found = imported(study_of(dataset, {}, {"m": values}))[1].responses
    np.testing.assert_allclose(found, values - values.mean(axis=0), atol=1e-6)


HUGE = (100_000, 100_000)


def npy_header(file):
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": HUGE}
    )


def huge_file(ending):
    """A small file that claims, or unpacks to, far more than any limit."""
    path = f"huge.{ending}"
    if ending == "npy":
        with open(path, "wb") as file:
            npy_header(file)
            file.truncate(file.tell() + 4 * HUGE[0] * HUGE[1])
    elif ending == "npz":
        with zipfile.ZipFile(path, "w") as archive, archive.open("data.npy", "w") as file:
            npy_header(file)
    elif ending in ("h5", "v73.MAT"):
        with h5py.File(path, "w") as file:
            file.create_dataset("data", HUGE, "f4", chunks=(100, 100))
    elif ending == "mat":
        savemat(path, {"data": np.ones((3, 5))})
        small, large = (np.array(shape, "<i4").tobytes() for shape in ((3, 5), HUGE))
        Path(path).write_bytes(Path(path).read_bytes().replace(small, large))
    elif ending.endswith("nii"):
        header = nibabel.Nifti1Header()
        header.set_data_shape((1000, 1000, 1000) if "grid" in ending else (100, 100, 100, 10_000))
        Path(path).write_bytes(header.binaryblock + bytes(4))
    elif ending == "func.gii":
        save_gifti(path, np.ones((5, 7)))
        Path(path).write_text(Path(path).read_text().replace('Dim0="7"', 'Dim0="2000000000"'))
    elif ending == "csv.gz":
        Path(path).write_bytes(gzip.compress(b"1.5,2.5\n" * 2**21, 1) * 200)
    elif ending == "wide.csv":
        Path(path).write_text("," * 100_000 + "\n1.5,2.5" * 100_000)
    elif ending == "long.csv":
        Path(path).write_text("1.5\n" * 3_000_000)
    elif ending == "csv":
        with open(path, "wb") as file:
            file.truncate(10**10)
    return path


IMPORT = """
import sys
from brainalign.data.readers.responses import ResponseFiles
from brainalign.data.stimuli import Sentences
from brainalign.errors import UserError
for path in sys.argv[1:]:
    try:
        ResponseFiles(subject="a", responses=[{"path": path}]).read(Sentences(["A sentence."]))
    except UserError as error:
        print(error)
"""


def test_limits_refuse_before_they_allocate(here):
    endings = ["npy", "npz", "h5", "v73.MAT", "mat", "nii", "grid.nii", "func.gii"]
    paths = [*map(huge_file, [*endings, "csv", "csv.gz", "wide.csv", "long.csv"])]
    done = subprocess.run(
        [sys.executable, "-c", IMPORT, *paths],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    refused = [
        line.split(":")[0].split(",")[0]
        for line in done.stdout.splitlines()
        if "past the limit" in line
    ]
    assert refused == paths, done.stdout + done.stderr
