"""NIfTI and GIFTI files, and BIDS trees."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

AFFINE = np.array([[3, 0, 0, -60], [0, 3, 0, -30], [0, 0, 3, 0], [0, 0, 0, 1.0]])
MASK = np.arange(24).reshape(4, 3, 2) % 2 == 0


def save_image(path, values, affine=AFFINE, tr=None):
    image = nibabel.Nifti1Image(np.asarray(values, np.float64), affine)
    if tr:
        image.header.set_zooms((3, 3, 3, tr))
        image.header.set_xyzt_units("mm", "sec")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


def save_rows(path, rows, **options):
    """rows × 12 targets into the voxels of MASK; the others hold large values."""
    volume = np.random.default_rng(0).normal(1000, 100, (*MASK.shape, len(rows)))
    volume[MASK] = rows.T
    save_image(path, volume, **options)


def save_gifti(path, rows):
    arrays = [nibabel.gifti.GiftiDataArray(row) for row in np.asarray(rows, np.float32)]
    nibabel.GiftiImage(darrays=arrays).to_filename(path)


def save_bids_run(subject, run, words, rows, motion=None, tr=2.0):
    stem = f"sub-{subject}/func/sub-{subject}_task-story_run-{run:02}"
    derived, space = f"bids/derivatives/fmriprep/{stem}", "_space-MNI152NLin2009cAsym"
    save_rows(f"{derived}{space}_desc-preproc_bold.nii.gz", rows, tr=tr)
    save_image(f"{derived}{space}_desc-brain_mask.nii.gz", MASK)
    Path(f"bids/{stem}").parent.mkdir(parents=True, exist_ok=True)
    Path("bids/task-story_bold.json").write_text(json.dumps({"RepetitionTime": 2.0}))
    events = pd.DataFrame(
        {"onset": [0, *words["onset"]], "duration": "n/a", "word": ["n/a", *words["text"]]}
    )
    events.to_csv(f"bids/{stem}_events.tsv", sep="\t", index=False)
    names = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    table = pd.DataFrame(
        np.zeros((len(rows), 6)) if motion is None else motion, columns=names
    ).assign(dvars=np.nan)
    table.to_csv(f"{derived}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
