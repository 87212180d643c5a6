"""Files that appear whole or not at all, stamped with a format version and a fingerprint."""

import glob
import json
import os
import platform
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from brainalign import __version__
from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.errors import UserError

FORMAT_VERSION = 2
# By the names under which they are imported.
_LIBRARIES = (
    *("h5py", "huggingface_hub", "matplotlib", "nibabel", "nilearn", "numba", "numpy", "openpyxl"),
    *("ot", "pandas", "scipy", "sentencepiece", "sklearn", "tokenizers", "torch", "transformers"),
)


def loaded_versions() -> dict[str, str]:
    """Those of Python, of brainalign, and of the libraries that this process has imported."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    return {"python": platform.python_version(), "brainalign": __version__} | loaded


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob(f".unfinished-*.{glob.escape(path.name)}"):
        remove(abandoned)
    scratch = path.with_name(f".unfinished-{os.getpid()}.{path.name}")
    try:
        yield scratch
        if path.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


@contextmanager
def creating(path: str, fingerprint: str, meta: Settings) -> Iterator[h5py.File]:
    """An HDF5 file to fill. `meta` is stored last, so the caller may still add to it."""
    # Through a Python file, a full disk is an OSError and not a crash inside HDF5.
    with atomic(path) as scratch, open(scratch, "w+b") as raw, h5py.File(raw, "w") as file:
        yield file
        file["meta"] = json.dumps(meta)
        file.attrs.update(format_version=FORMAT_VERSION, fingerprint=fingerprint)
        file.attrs["versions"] = json.dumps(loaded_versions())


def write(path: str, fingerprint: str, meta: Settings, arrays: Mapping[str, Array | None]) -> None:
    with creating(path, fingerprint, meta) as file:
        for name, array in arrays.items():
            if array is not None:
                file[name] = array


def write_record(path: str, fingerprint: str, content: Settings) -> None:
    stamped = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, **content}
    stamped["versions"] = loaded_versions()
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(stamped, indent=1), encoding="utf-8")


def read_record(path: str) -> Settings:
    record: Settings = json.loads(Path(path).read_text(encoding="utf-8"))
    _check_version(path, record["format_version"])
    return record


class Stored:
    """An HDF5 file that `creating` wrote."""

    def __init__(self, path: str) -> None:
        self.file = h5py.File(path, "r", locking=False)
        _check_version(path, self.file.attrs["format_version"])
        self.meta: Settings = json.loads(self.file["meta"][()])

    def __enter__(self) -> "Stored":
        return self

    def __exit__(self, *_: Any) -> None:
        self.file.close()

    def __getitem__(self, name: str) -> Array:
        return self.file[name][()]

    def get(self, name: str) -> Array | None:
        return self[name] if name in self.file else None


def read_meta(path: str) -> Settings:
    with Stored(path) as stored:
        return stored.meta


def stored_fingerprint(path: str) -> str | None:
    """None where the file is missing or unreadable."""
    try:
        if path.endswith(".json"):
            return read_record(path)["fingerprint"]
        with h5py.File(path, "r", locking=False) as file:
            return file.attrs["fingerprint"]
    except (OSError, KeyError, ValueError):
        return None


def _check_version(path: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, but this brainalign reads up to "
            f"{FORMAT_VERSION}. Upgrade brainalign."
        )
