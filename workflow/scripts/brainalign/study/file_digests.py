"""Digests of the files that a job reads, remembered for as long as a file is untouched."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from brainalign.digests import digest
from brainalign.store import atomic, read_record

_CACHE = Path(".snakemake/brainalign")
# A smaller file is read as quickly as its entry in the cache.
_SMALL_BYTES = 100_000
_SLOW_BYTES = 2_000_000_000
# File times are coarse, so a file this fresh could change again without a trace.
_FRESH_SECONDS = 2

_in_memory: dict[tuple[str, tuple[int, ...]], Any] = {}


def file_state(path: str | Path) -> tuple[int, ...]:
    """Return numbers that change whenever the file is written, replaced or renamed.

    They include the time of the last change of status, which a program cannot set back.
    """
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remembered(path: Path, purpose: object, compute: Callable[[], Any]) -> Any:
    """Return what `compute` gives for a file, from the cache if the file has not changed."""
    state = file_state(path)
    entry = _CACHE / digest([os.path.realpath(path), purpose], 32)
    if (entry.name, state) in _in_memory:
        return _in_memory[entry.name, state]
    with suppress(OSError, ValueError):
        known_state, value = json.loads(entry.read_bytes())
        if tuple(known_state) == state:
            return _in_memory.setdefault((entry.name, state), value)
    settled = time.time() - state[-1] / 1e9 > _FRESH_SECONDS
    value = compute()
    if settled and file_state(path) == state:
        _in_memory[entry.name, state] = value
        with suppress(OSError), atomic(entry) as scratch:
            scratch.write_text(json.dumps([state, value]))
    return value


def file_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file's content."""
    size = os.path.getsize(path)

    def compute() -> str:
        if size > _SLOW_BYTES:
            print(f"Reading {path} once, to know its content.", file=sys.stderr)
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return compute() if size < _SMALL_BYTES else remembered(Path(path), "sha256", compute)


def download_content(download: Path) -> dict[str, str]:
    """Say what a download holds now: each file's SHA-256, or a model's revision."""
    if download.is_dir():
        return {str(path): file_digest(path) for path in sorted(download.glob("[!.]*"))}
    return {str(download): read_record(download)["revision"]} if download.exists() else {}
