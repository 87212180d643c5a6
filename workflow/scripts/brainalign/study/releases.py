"""Where the files of the published datasets lie, on the web or in a local folder."""

import glob
import os
from collections.abc import Callable

from brainalign.aliases import Settings
from brainalign.errors import UserError, listing

# The newer and the older Dropbox key of each archive.
_PEREIRA_KEYS = {
    "P01": ("5duv9fgigrzx817", "5umg2ktdxvautci"),
    "M02": ("n5yfb2cupd9zmwk", "parmzwl327j0xo4"),
    "M03": ("4pr8slvkrpxaeek", "56uskp7gl4unehy"),
    "M04": ("q8qeuf5johz0ic1", "4p9sbd0k9sq4t5o"),
    "M07": ("jvtxgv4oplqgmix", "4gcrrxmg86t5fe2"),
    "M08": ("ch2j6feyahcc3l5", "3q6xhtmj611ibmo"),
    "M09": ("l8bou2bn7qzjucy", "kv1wm2ovvejt9pg"),
    "M14": ("9chvc7rofyvb4gr", "8i0r88n3oafvsv5"),
    "M15": ("xlijoxhgcm39z6v", "swc5tvh1ccx81qo"),
}
_PEREIRA_ABSENT = {243: ("M08", "M09", "M14"), 384: ("M03",)}
_ASSEMBLY = "assy_Pereira2018_language.nc"
_ASSEMBLY_URL = f"https://brainscore-storage.s3.amazonaws.com/brainscore-language/{_ASSEMBLY}"
_ASSEMBLY_CHECKSUM = "sha1:f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96"
_CMU_URL = "http://www.cs.cmu.edu/~fmri/plosone/files/subject_{subject}.mat"

Fetch = Callable[..., str]


def files(
    where: str, dataset: Settings, subject: str, fetch: Fetch, stimuli: bool
) -> dict[str, list[Settings]]:
    if dataset["format"] == "harry_potter":
        paths = _harry_potter(dataset["folder"], subject, stimuli)
    elif dataset["format"] == "pereira":
        paths = _pereira(where, dataset, subject, fetch)
    else:
        cmu = dataset["format"] == "harry_potter_cmu"
        name = f"subject_{subject}.mat" if cmu else _ASSEMBLY
        if "folder" in dataset:
            path = find_file(f"{where}.folder", dataset["folder"], name)
        else:
            url = dataset.get("url", _CMU_URL if cmu else _ASSEMBLY_URL)
            known = None if cmu or "url" in dataset else _ASSEMBLY_CHECKSUM
            folder = fetch(dataset, [url.replace("{subject}", subject)], name, checksum=known)
            path = f"{folder}/{name}"
        paths = {"release": [path]}
    return {role: [{"path": path} for path in found] for role, found in paths.items()}


def find_file(where: str, folder: str, name: str) -> str:
    found = _search(folder, name)
    if len(found) != 1:
        raise UserError(f"{where}: expected one {name} under {folder}, but found {listing(found)}.")
    return found[0]


def _search(folder: str, name: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(folder)}/**/{glob.escape(name)}", recursive=True))


def _pereira(where: str, dataset: Settings, subject: str, fetch: Fetch) -> dict[str, list[str]]:
    count = dataset.get("sentence_set", 243)
    contents = [f"{count}sentences"]
    contents += [f"180concepts_{kind}" for kind in ("sentences", "pictures", "wordclouds")]
    members = [[f"data_{name}.mat", f"examples_{name}.mat"] for name in contents]
    if "folder" in dataset:
        unpacked = [os.path.join(dataset["folder"], subject, n) for pair in members for n in pair]
        found = [path for path in unpacked if os.path.isfile(path)]
        return {
            "release": found or [find_file(f"{where}.folder", dataset["folder"], f"{subject}.tar")]
        }
    if "url" in dataset:
        urls = [dataset["url"].replace("{subject}", subject)]
    else:
        known = [name for name in _PEREIRA_KEYS if name not in _PEREIRA_ABSENT[count]]
        if subject not in known:
            raise UserError(
                f"{where}.subjects: {subject} did not read the {count} sentences. "
                f"These did: {listing(known)}."
            )
        urls = [f"https://www.dropbox.com/s/{k}/{subject}.tar?dl=1" for k in _PEREIRA_KEYS[subject]]
    return {"release": [fetch(dataset, urls, f"{subject}.tar", members=members)]}


def _harry_potter(folder: str, subject: str, stimuli: bool) -> dict[str, list[str]]:
    """A missing file is left to the reader, so that a dry run works before the data are here."""
    names = {"times": "time_fmri.npy", "runs": "runs_fmri.npy"}
    if stimuli:
        names |= {"words": "words_fmri.npy", "onsets": "time_words_fmri.npy"}
    else:
        names |= {
            "responses": f"data_subject_{subject}.npy",
            "neighbours": f"{subject}_ars_auto2.npy",
            "regions": "HP_subj_roi_inds.npy",
        }
    return {
        role: _search(folder, name)[:1] or [os.path.join(folder, name)]
        for role, name in names.items()
    }
