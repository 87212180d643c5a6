"""Files built to the documented layouts of the published datasets, and a server for them."""

import http.server
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
from scipy.io import savemat

from support.models import SENTENCES, WORDS

AAL = [
    *(f"Frontal_Inf_{part}_{side}" for part in ("Oper", "Tri", "Orb") for side in "LR"),
    *(
        "Frontal_Mid_L",
        "Temporal_Sup_L",
        "Temporal_Sup_R",
        "Temporal_Pole_Sup_L",
        "Temporal_Pole_Mid_L",
        "Angular_R",
    ),
    *(f"Other_{number}" for number in range(104)),
]


@contextmanager
def serving(folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Quiet, directory=str(folder))
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def cell(items, column=True):
    array = np.empty((len(items), 1), object)
    for index, item in enumerate(items):
        array[index, 0] = item
    return array if column else array.T


def pereira_text(count):
    sizes = [3] * 45 + [4] * 27 if count == 243 else [4] * 96
    texts = [
        SENTENCES[row % 120] + ["", " So they say.", " Or not.", " Again."][row // 120]
        for row in range(count)
    ]
    return texts, np.repeat(np.arange(1, len(sizes) + 1), sizes)


def pereira_tar(folder, subject, layout="data", count=243, voxels=600, seed=0):
    """Every tenth voxel is reliable in experiment 1, and voxel 1 is zeros. Returns responses."""
    rng, own = np.random.default_rng(seed), Path(folder) / "unpacked" / subject
    own.mkdir(parents=True)
    texts, passage = pereira_text(count)
    labels = (np.arange(voxels) // 5 % (len(AAL) + 1)).astype(np.uint8)[:, None]
    if layout == "data":
        lone = (np.arange(voxels) == 7)[:, None] * 1.0
        meta = {
            "atlases": cell(["aal_1ofN", "lone"], False),
            "rois": cell([cell(AAL), cell(["Only"])], False),
        }
        meta["roiMultimask"] = cell([labels, np.where(lone, 1, np.nan)], False)
    else:
        meta = {"roiMultimaskAAL": labels, "roisAAL": cell(AAL)}
    responses = rng.standard_normal((count, voxels))
    responses[:, 1] = 0
    variables = {
        "examples_passagesentences" if layout == "data" else "examples": responses,
        "keySentences": cell(texts),
        "labelsPassageForEachSentence": passage.astype(np.uint8).reshape(
            (1, -1) if layout == "data" else (-1, 1)
        ),
        "labelsPassageCategory": (np.arange(passage.max()) * 24 // passage.max() + 1).astype(
            np.uint8
        )[:, None],
        "meta": meta,
    }
    savemat(own / f"{layout}_{count}sentences.mat", variables)
    shared = 3 * rng.standard_normal((180, voxels)) * (np.arange(voxels) % 10 == 0)
    for paradigm in ("sentences", "pictures", "wordclouds"):
        order = rng.permutation(180)
        examples = (shared + rng.standard_normal(shared.shape))[order]
        savemat(
            own / f"{layout}_180concepts_{paradigm}.mat",
            {"examples": examples, "keyConcept": cell([f"c{n}" for n in order])},
        )
    (own / "unwanted.mat").write_text("not needed")
    with tarfile.open(Path(folder) / f"{subject}.tar", "w") as archive:
        archive.add(own, subject)
    return responses


def brainscore_assembly(path):
    """Rows are shuffled, and subject 199 skipped the 243. Returns those sentences' responses."""
    rng = np.random.default_rng(0)
    (short, short_passage), (long, long_passage) = pereira_text(243), pereira_text(384)
    data, order = rng.standard_normal((627, 12)), rng.permutation(627)
    data[:243, 8:] = np.nan
    presentation = {
        "experiment": ["243sentences"] * 243 + ["384sentences"] * 384,
        "stimulus_num": [*range(243), *range(384)],
        "sentence": short + long,
        "passage_index": [*short_passage, *long_passage],
        "passage_category": [
            f"topic {number // 3}" for number in [*(short_passage - 1), *long_passage]
        ],
    }
    neuroid = {
        "subject": ["018"] * 4 + ["215"] * 4 + ["199"] * 4,
        "roi": ["LH_AntTemp", "RH_IFG"] * 6,
    }
    neuroid |= {
        "col_to_coord_1": 62 + np.arange(12),
        "col_to_coord_2": [63] * 12,
        "col_to_coord_3": [10] * 12,
    }
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"presentation": 627, "neuroid": 12}
        file.create_variable("data", ("presentation", "neuroid"), data=data[order])
        for dimension, labels, rows in (
            ("presentation", presentation, order),
            ("neuroid", neuroid, slice(None)),
        ):
            for name, values in labels.items():
                values = np.array(values)[rows]
                dtype = h5py.string_dtype() if values.dtype.kind == "U" else values.dtype
                file.create_variable(name, (dimension,), dtype)[:] = values.astype(dtype)
    return data[:243]


def harry_potter_clock():
    """The real timing, with made-up words."""
    volumes, counts = np.array([340, 352, 279, 380]), [1303, 1351, 1059, 1463]
    starts = 2 * (np.cumsum(volumes) - volumes)
    onsets = np.concatenate(
        [start + 20 + 0.5 * np.arange(count) for start, count in zip(starts, counts, strict=True)]
    )
    return (
        np.random.default_rng(0).choice(WORDS, 5176),
        onsets,
        2.0 * np.arange(1351),
        np.repeat([1, 2, 3, 4], volumes),
    )


def harry_potter_folder(folder, subjects="F", voxels=40, width=8):
    rng, folder = np.random.default_rng(1), Path(folder)
    for name in ("fMRI", "voxel_neighborhoods"):
        (folder / name).mkdir(parents=True)
    for name, values in zip(
        ("words_fmri", "time_words_fmri", "time_fmri", "runs_fmri"),
        harry_potter_clock(),
        strict=True,
    ):
        np.save(folder / "fMRI" / name, values)
    for subject in subjects:
        np.save(folder / "fMRI" / f"data_subject_{subject}", rng.standard_normal((1211, voxels)))
        neighbours = (np.arange(voxels)[:, None] + np.arange(width)) % voxels
        np.save(
            folder / "voxel_neighborhoods" / f"{subject}_ars_auto2",
            np.where(rng.random(neighbours.shape) < 0.3, -1.0, neighbours),
        )
    masks = {
        "IFG": np.arange(voxels) < 10,
        "MFG": np.arange(voxels) // 10 == 1,
        "all": np.arange(voxels) < 20,
    }
    np.save(folder / "fMRI" / "HP_subj_roi_inds", np.array(dict.fromkeys(subjects, masks)))


def cmu_file(path, shape=(4, 4, 3)):
    words, onsets, times, runs = harry_potter_clock()
    voxels = np.argwhere(np.ones(shape))
    data = (
        500 + 0.1 * times[:, None] + np.random.default_rng(2).standard_normal((1351, len(voxels)))
    )
    data[:, 0] = 0
    struct = np.zeros((1, len(words)), [("text", object), ("start", object), ("length", object)])
    for index, (word, onset) in enumerate(zip(words, onsets, strict=True)):
        struct[0, index] = (cell([str(word)]), onset, 0.5)
    meta = dict(zip(("dimx", "dimy", "dimz"), shape, strict=True)) | {
        "colToCoord": (voxels + 1).astype(np.uint8),
        "colToROInum": (np.arange(len(voxels)) % 3).astype(np.uint8)[:, None],
        "ROInumToName": cell([*AAL, "Not_labelled"], False),
        "matrix": np.array([[-3, 0, 0, 81], [0, 3, 0, -115], [0, 0, 3, -53], [0, 0, 0, 1.0]]),
    }
    savemat(
        path, {"data": data, "time": np.column_stack([times, runs]), "words": struct, "meta": meta}
    )
