"""How large a dataset is: from its stored import, or else from a glance at the user's files."""

import gzip
import math
import os
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from brainalign.store import Stored, read_meta
from brainalign.study.datasets import Dataset
from brainalign.study.jobs import Job
from brainalign.study.sources import SourceFile
from brainalign.study.step_settings import ImportSettings, SimulationSettings

_TABLES = (".tsv", ".csv", ".txt", ".1d")
# The bytes that an aligner's file takes for each word.
_BYTES_PER_WORD = {".textgrid": 400, ".json": 500}
_WORDS_PER_SECOND, _SAMPLE_BYTES = 2.8, 4_000_000
# These stand in where no file tells: the stimuli, and a recording's rows and targets.
_TYPICAL_ITEMS = {"sentences": 400, "narrative": 2_500}
_TYPICAL_TOKENS = {"sentences": 16, "narrative": 1.4}
_TYPICAL_TARGETS = 20_000


@dataclass
class StimulusSize:
    """The number of sentences or words, and the seconds per volume."""

    items: int
    tokens_per_item: float
    tr: float
    stories: int = 1


@dataclass
class RecordingSize:
    """One subject's rows and targets, and how many of the rows were repeated."""

    rows: int
    targets: int
    repeated: int = 0
    # Whether the number of targets is only a guess.
    guessed: bool = False


def stimulus_size(job: Job, dataset: Dataset) -> StimulusSize:
    """Size up the result of an `import_stimuli` job."""
    if job.is_done:
        size = read_meta(Path(job.path))["size"]
        tokens = max(1.4, size["characters"] / size["items"] / 4)
        return StimulusSize(size["items"], tokens, size["tr"], size["stories"])
    files = _files(job, "stimuli")
    items = sum(_items_in(file.path) for file in files) or _TYPICAL_ITEMS[dataset.kind]
    tr = getattr(dataset, "tr", None) or 2
    return StimulusSize(items, _TYPICAL_TOKENS[dataset.kind], tr, len(files) or 1)


def recording_size(job: Job, dataset: Dataset, stimuli: StimulusSize) -> RecordingSize:
    """Size up the result of an `import_subject` or `simulate_subject` job."""
    if job.is_done:
        with Stored(Path(job.path)) as stored:
            rows, targets = stored.meta["shape"]
            return RecordingSize(rows, targets, len(stored.file.get("repeated", ())))
    rows = stimuli.items
    if dataset.kind == "narrative":
        rows = round(stimuli.items / _WORDS_PER_SECOND / stimuli.tr)
    if isinstance(job.settings, SimulationSettings):
        return RecordingSize(rows, job.settings.planted.targets)
    if not (shapes := response_shapes(job)):
        named = len(getattr(dataset, "column_names", None) or ())
        return RecordingSize(rows, named or _TYPICAL_TARGETS, guessed=not named)
    sides = len({file.hemi for file in shapes})
    by_story = {(file.run, file.order): shape[0] for file, shape in shapes.items()}
    rows = sum(by_story.values()) if dataset.kind == "narrative" else rows
    presented = sum(shape[0] * shape[2] for shape in shapes.values()) // sides
    targets = sides * next(iter(shapes.values()))[1]
    return RecordingSize(rows, targets, min(max(presented - rows, 0), rows))


def response_shapes(job: Job) -> dict[SourceFile, tuple[int, int, int]]:
    """Return the rows, targets and repeats of each of an import's files, if all of them tell."""
    mask = next((file.path for file in _files(job, "masks")), None)
    with suppress(Exception):  # The import itself says what is wrong with a file.
        return {
            file.model_copy(update={"download": None}): _shape(os.path.abspath(file.path), mask)
            for file in _files(job, "responses")
        }
    return {}


def unpacked_bytes(path: str) -> int:
    """Return the bytes of a file or a folder, once any gzip is undone."""
    if os.path.isdir(path):
        return sum(unpacked_bytes(str(file)) for file in Path(path).iterdir())
    size = os.path.getsize(path) if os.path.exists(path) else 0
    if size and path.lower().endswith(".gz"):
        with suppress(OSError, EOFError, zlib.error), open(path, "rb") as raw:
            sample = gzip.GzipFile(fileobj=raw).read(_SAMPLE_BYTES)
            return round(size * len(sample) / raw.tell())
    return size


def is_table(path: str) -> bool:
    """Whether the file's name says that it holds text."""
    return path.lower().removesuffix(".gz").endswith(_TABLES)


def _files(job: Job, field: str) -> list[SourceFile]:
    files = (
        getattr(job.settings.source, field, []) if isinstance(job.settings, ImportSettings) else []
    )
    return files if isinstance(files, list) else [files]


def _items_in(path: str) -> int:
    if is_table(path):
        with suppress(Exception):
            return _table_shape(path)[0]
    return unpacked_bytes(path) // _BYTES_PER_WORD.get(Path(path).suffix.lower(), 30)


def _shape(path: str, mask: str | None) -> tuple[int, int, int]:
    name = path.lower()
    if is_table(path):
        return *_table_shape(path), 1
    if name.endswith((".nii", ".nii.gz")):
        import nibabel

        if len(shape := nibabel.load(path).shape) > 2:
            voxels = _voxels_in(os.path.abspath(mask)) if mask else math.prod(shape[:3])
            return math.prod(shape[3:]), voxels, 1
    elif name.endswith(".npy"):
        shape = np.load(path, mmap_mode="r").shape
    else:
        with h5py.File(path, "r", locking=False) as file:
            shape = max((getattr(item, "shape", ()) for item in file.values()), key=math.prod)
            shape = shape[::-1] if name.endswith(".mat") else shape
    return (shape[-2], shape[-1], math.prod(shape[:-2])) if shape[1:] else (shape[0], 1, 1)


@cache
def _voxels_in(mask: str) -> int:
    import nibabel

    return int(np.count_nonzero(np.nan_to_num(nibabel.load(mask).get_fdata())))


def _table_shape(path: str) -> tuple[int, int]:
    """Judged by its first lines."""
    with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
        lines = file.readlines(_SAMPLE_BYTES)
    columns = len(re.findall(rb"[^\s,;]+", lines[len(lines) // 2]))
    return round(len(lines) * unpacked_bytes(path) / sum(map(len, lines))), columns
