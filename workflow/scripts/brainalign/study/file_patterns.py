"""Finding the files that a path with placeholders, or an address, stands for."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from brainalign.errors import UserError, about, listing
from brainalign.labels import label_key
from brainalign.study.sources import Download, SourceFile

_PLACEHOLDER = re.compile(r"\{(run|order|repeat|id|hemi)\}")


def natural_order(text: str) -> list[str | int]:
    """Return a sorting key under which run 10 comes after run 9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]


def files_named(folder: str, name: str) -> list[str]:
    """List the files of that name, at any depth below the folder."""
    return sorted(glob.glob(f"{glob.escape(folder)}/**/{glob.escape(name)}", recursive=True))


def fetched(path: str) -> str:
    """Refuse a link that leads nowhere, which is how DataLad leaves a file that was not fetched."""
    if os.path.islink(path) and not os.path.exists(path):
        raise UserError(
            f"{path} is a link to a file that is not here. Fetch it with `datalad get`."
        )
    return path


def files_in(path: str) -> list[str]:
    """List a file, or all files at any depth below a folder."""
    if os.path.isdir(path):
        return [str(file) for file in sorted(Path(path).rglob("*")) if file.is_file()]
    return [path] if os.path.isfile(path) else []


def only_file_named(folder: str, name: str) -> SourceFile:
    """Find the one file of that name below the folder."""
    if len(found := files_named(folder, name)) != 1:
        raise UserError(f"expected one {name} under {folder}, but found {listing(found)}.")
    return SourceFile(path=fetched(found[0]))


def locate(
    key: str,
    pattern: str | None,
    subject: str = "",
    folder: str | None = None,
    checksums: dict[str, str] | None = None,
    runs: list[str] | None = None,
) -> list[SourceFile]:
    """Find the files of a dataset's key. An address is downloaded, unless `folder` has a copy.

    Files whose {run} is not among any `runs` are left alone.
    """
    if pattern is None:
        return []
    with about(f"`{key}`"):
        if not re.match("https?://", pattern):
            return present_files(pattern, subject, runs)
        if _PLACEHOLDER.search(pattern):
            raise UserError("an address can hold {subject}, but no other placeholder.")
        url = pattern.replace("{subject}", quote(subject, safe=""))
        name = Path(unquote(urlsplit(url).path)).name
        if folder:
            return [only_file_named(folder, name)]
        return [Download(urls=[url], name=name, checksum=(checksums or {}).get(name)).source_file()]


def matching(pattern: str, subject: str) -> list[SourceFile]:
    """List the files and links that fit a pattern, in natural order."""
    pieces = _PLACEHOLDER.split(os.path.normpath(pattern))
    texts, names = [text.replace("{subject}", subject) for text in pieces[::2]], pieces[1::2]
    expression = re.escape(texts[0])
    for index, name in enumerate(names):
        group = (
            f"(?P={name})"
            if name in names[:index]
            else f"(?P<{name}>{'[0-9]' if name == 'order' else '[^/]'}+)"
        )
        expression += group + re.escape(texts[index + 1])
    paths = sorted(glob.glob("*".join(map(glob.escape, texts))), key=natural_order)
    return [
        SourceFile.model_validate({"path": path, **match.groupdict()})
        for path in paths
        if (match := re.fullmatch(expression, path)) and not os.path.isdir(path)
    ]


def present_files(pattern: str, subject: str, runs: list[str] | None) -> list[SourceFile]:
    """List the files that fit a pattern and any `runs`. There must be some, and all be fetched."""
    found = [
        file
        for file in matching(pattern, subject)
        if (not runs or not file.run or label_key(file.run) in runs) and fetched(file.path)
    ]
    if not found:
        wanted = pattern.replace("{subject}", subject)
        folder, beside = os.path.dirname(wanted) or ".", ""
        if os.path.isdir(folder):
            beside = f" Its folder holds {listing(sorted(os.listdir(folder)))}."
        wanted += f" of the runs {listing(runs)}" if runs and "{run}" in pattern else ""
        raise UserError(f"no file {wanted} (relative paths start at {os.getcwd()}).{beside}")
    unnumbered = [file.path for file in found if not (file.repeat or "0").isdecimal()]
    if 0 < len(unnumbered) < len(found):
        raise UserError(f"{listing(unnumbered)} would count as a numbered repeat. Move it.")
    return found
