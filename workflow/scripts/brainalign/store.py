"""Files that appear whole or not at all, and that record what they were made from."""

import glob
import json
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
from pydantic import TypeAdapter
from pydantic_core import to_json

from brainalign import __version__
from brainalign.arrays import Array
from brainalign.errors import UserError

FORMAT_VERSION = 3
# By the names under which they are imported.
_LIBRARIES = (
    *("h5py", "huggingface_hub", "matplotlib", "nibabel", "nilearn", "numba", "numpy", "openpyxl"),
    *("ot", "pandas", "scipy", "sentencepiece", "sklearn", "tokenizers", "torch", "transformers"),
    "xarray",
)

Content = TypeVar("Content")
# Measures for quality.tsv, by their names.
Quality = dict[str, int | float | str]


@dataclass
class Provenance:
    """What a result was made from."""

    key: str = ""
    # The part of the study file that asked for the result, which error messages name.
    section: str = ""
    # The digest of the code that made it.
    code: str = ""
    # The SHA-256 of each of the user's files that its job read.
    files: dict[str, str] = field(default_factory=dict)
    # The SHA-256 of each downloaded file, and the revision of each model, anywhere upstream.
    downloads: dict[str, str] = field(default_factory=dict)


@dataclass
class Output:
    """Where a job stores its result. `verify` raises if the job's sources have since changed."""

    path: Path
    provenance: Provenance = field(default_factory=Provenance)
    verify: Callable[[], None] = lambda: None


def as_json(content: object) -> str:
    """Write plain values, dataclasses and settings as JSON."""
    return to_json(content, by_alias=True).decode()


def typed(kind: type[Content], content: object) -> Content:
    """Rebuild a dataclass or settings from what `json.loads` gave."""
    return _adapter(kind).validate_python(content)  # type: ignore[arg-type]


@cache
def _adapter(kind: type) -> TypeAdapter:
    return TypeAdapter(kind)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` on success."""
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
def creating(output: Output) -> Iterator[h5py.File]:
    """Yield an HDF5 file to fill. Its entry `meta` must be set to JSON text."""
    # Through a Python file, a full disk is an OSError and not a crash inside HDF5.
    with atomic(output.path) as scratch, open(scratch, "w+b") as raw, h5py.File(raw, "w") as file:
        yield file
        output.verify()
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = as_json(output.provenance)
        file.attrs["versions"] = as_json(_loaded_versions())


def write(output: Output, meta: object, arrays: Mapping[str, Array | None]) -> None:
    """Store arrays and their description in an HDF5 file. An array that is None is left out."""
    with creating(output) as file:
        fill(file, meta, arrays)


def fill(file: h5py.File, meta: object, arrays: Mapping[str, Array | None]) -> None:
    """Put arrays and their description into a file that is being created."""
    file["meta"] = as_json(meta)
    for name, array in arrays.items():
        if array is not None:
            file[name] = array


def write_record(output: Output, content: Mapping[str, object]) -> None:
    """Store a small result as JSON."""
    stamp = {"format_version": FORMAT_VERSION, "provenance": output.provenance}
    with atomic(output.path) as scratch:
        record = {**stamp, **content, "versions": _loaded_versions()}
        scratch.write_bytes(to_json(record, indent=1))
        output.verify()


def read_record(path: Path) -> dict[str, Any]:
    """Read what `write_record` stored."""
    record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    _check_version(path, record["format_version"])
    return record


class Stored:
    """An open HDF5 file that `creating` wrote."""

    def __init__(self, path: Path) -> None:
        self.file = h5py.File(path, "r", locking=False)
        _check_version(path, self.file.attrs["format_version"])
        self.meta: dict[str, Any] = json.loads(self.file["meta"][()])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.file.close()

    def __getitem__(self, name: str) -> Array:
        return self.file[name][()]

    def get(self, name: str) -> Array | None:
        """Return the array of that name, or None if the file lacks it."""
        return self[name] if name in self.file else None


def read_meta(path: Path) -> dict[str, Any]:
    """Read the description in an HDF5 file, without its arrays."""
    with Stored(path) as stored:
        return stored.meta


def read_provenance(path: Path) -> Provenance:
    """Read what a stored result was made from. Formats 1 and 2 hold only a key."""
    if path.suffix == ".json":
        return Provenance(**read_record(path).get("provenance", {}))
    with h5py.File(path, "r", locking=False) as file:
        if file.attrs["format_version"] < 3:
            return Provenance(file.attrs["fingerprint"])
        _check_version(path, file.attrs["format_version"])
        return Provenance(**json.loads(file.attrs["provenance"]))


def _loaded_versions() -> dict[str, str]:
    """Those of Python, of brainalign, and of the libraries that this process has imported."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    return {"python": platform.python_version(), "brainalign": __version__} | loaded


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, but this brainalign reads up to "
            f"{FORMAT_VERSION}. Upgrade brainalign."
        )
