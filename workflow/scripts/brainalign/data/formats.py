"""The reader of each dataset format, and a record of what it read."""

import hashlib
from pathlib import Path
from types import ModuleType

from brainalign.aliases import Settings


def reader(name: str, of_stimuli: bool) -> ModuleType:
    """A module with `read_stimuli(settings)` or `read_recording(settings, stimuli)`."""
    module: ModuleType
    if name == "bids":
        from brainalign.data.readers import bids as module
    elif name == "pereira":
        from brainalign.data.readers import pereira as module
    elif name == "brainscore":
        from brainalign.data.readers import brainscore as module
    elif name == "harry_potter":
        from brainalign.data.readers import harry_potter as module
    elif name == "harry_potter_cmu":
        from brainalign.data.readers import harry_potter_cmu as module
    elif of_stimuli:
        from brainalign.data import stimuli as module
    else:
        from brainalign.data.readers import responses as module
    return module


def main_file(settings: Settings) -> str:
    """The file that a message about the whole import should name."""
    roles = ("stimuli", "responses", "release", "words", "events")
    return next(settings["files"][role][0]["path"] for role in roles if role in settings["files"])


def checksums(paths: list[str]) -> dict[str, str]:
    found = {}
    for path in map(Path, sorted(set(paths))):
        for each in sorted(path.glob("[!.]*")) if path.is_dir() else [path] * path.exists():
            with open(each, "rb") as file:
                found[str(each)] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def source_checksums(settings: Settings) -> dict[str, str]:
    return checksums([file["path"] for files in settings["files"].values() for file in files])
