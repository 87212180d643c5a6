"""The table of readers. One is imported, and enters a key, only where a study uses it."""

READER_PACKAGE = "brainalign.data.readers"

# Each value of a dataset's `format`, and its class of settings as "module.Class".
DATASET_FORMATS = {
    "files": "files.Files",
    "bids": "bids.Bids",
    "pereira": "pereira.Pereira",
    "brainscore": "brainscore.BrainScore",
    "harry_potter": "harry_potter.HarryPotter",
    "harry_potter_cmu": "harry_potter_cmu.HarryPotterCmu",
    "simulated": "simulated.Simulated",
}

# The endings of files that are neither tables nor arrays, and the module that reads each. The
# first ending that fits counts.
FILE_TYPES = {
    **dict.fromkeys((".gii", ".dtseries.nii", ".dscalar.nii", ".dlabel.nii"), "surfaces"),
    **dict.fromkeys((".ptseries.nii", ".pscalar.nii"), "surfaces"),
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".textgrid": "textgrid",
    ".json": "gentle",
}
# The endings of files that can hold several arrays.
ARCHIVES = (".npz", ".mat", ".h5", ".hdf5", ".hf5", ".hdf")


def file_type_module(path: str) -> str | None:
    """Return the full name of the module that reads such a file, if it needs one of its own."""
    for ending, module in FILE_TYPES.items():
        if path.lower().endswith(ending):
            return f"{READER_PACKAGE}.{module}"
    return None
