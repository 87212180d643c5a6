"""Which files a dataset's stimuli and each of its subjects come from. Nothing is opened here."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from brainalign.aliases import Settings
from brainalign.errors import UserError, listing
from brainalign.job import digest
from brainalign.layout import OUTPUTS, ROOT
from brainalign.study import bids, releases

_COMMON = {"kind", "format", "subjects", "simulated", "credit"}
_TEXT = {"text_column", "group_column", "tier", "silences", "first_volume_at", "tr"}
_ANATOMY = ("mask", "atlas", "atlas_labels")
_PER_SUBJECT = ("responses", "response_ids", "coordinates", "neighbours", *_ANATOMY)
_SUBJECT = {"column_names", "run_volumes", "space", "atlas_name", "smoothing", "nuisance"}
_FETCH = {"folder", "url", "checksums"}
_NARRATIVE = {"tr", "transcript", "tier", "silences", "first_volume_at", "run_volumes"}
_STIMULI = {"stimuli", "transcript", *_TEXT}
# Per format: the kind that it implies, the keys that it needs and the further keys that it takes.
_FORMATS: dict[str, tuple[str | None, set[str], set[str]]] = {
    "files": (
        None,
        {"stimuli", "responses"},
        {*_STIMULI, *_PER_SUBJECT, "column_names", "run_volumes", "space", "folder", "checksums"},
    ),
    "simulated": (None, {"stimuli", "planted"}, _STIMULI),
    "bids": (
        "narrative",
        {"folder", "task"},
        {"derivatives", "template", "nuisance", "text_column", "tr", *_ANATOMY},
    ),
    "pereira": ("sentences", set(), {*_FETCH, "sentence_set", "atlas_name", "group_column"}),
    "brainscore": ("sentences", set(), {*_FETCH, "sentence_set", "group_column"}),
    "harry_potter": ("narrative", {"folder"}, set()),
    "harry_potter_cmu": ("narrative", set(), {*_FETCH, "smoothing"}),
}
_PLACEHOLDER = re.compile(r"\{(run|repeat|id)\}")


@dataclass
class Sources:
    """What one import job reads.

    `files` maps a role to its files, each with a `path` and the values of its placeholders.
    """

    settings: Settings
    files: dict[str, list[Settings]] = field(default_factory=dict)
    downloads: dict[str, Settings] = field(default_factory=dict)

    def local_paths(self) -> list[str]:
        paths = {file["path"] for files in self.files.values() for file in files}
        fetched = OUTPUTS["download_data"].format(key="")
        return sorted(p for p in paths if not p.startswith(fetched) and os.path.exists(p))

    def fetch(self, dataset: Settings, urls: list[str], name: str, **extra: object) -> str:
        """Ask for a download, and give the folder in which it will lie."""
        download = {"urls": urls, "name": name, "checksum": None, **extra}
        download["checksum"] = dataset.get("checksums", {}).get(name, download["checksum"])
        key = f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:60]}-{digest(download, 8)}"
        self.downloads[key] = download
        return OUTPUTS["download_data"].format(key=key)


def expand_home(path: str) -> str:
    return os.path.expanduser(path.replace("{brainalign}", str(ROOT)))


def check_dataset(where: str, dataset: Settings) -> None:
    name = dataset["format"]
    kind, needed, optional = _FORMATS[name]
    if kind not in (None, dataset["kind"]):
        raise UserError(f"{where}.kind: format {name} holds data of kind {kind}.")
    if dataset["kind"] == "narrative" and kind is None:
        needed = needed | {"tr"}
    for key in sorted(needed - set(dataset)):
        raise UserError(f"{where}: the key `{key}` is missing.")
    for key in sorted(set(dataset) - _COMMON - needed - optional):
        raise UserError(f"{where}.{key}: this key does not apply to format {name}.")
    for key in sorted(set(dataset) & _NARRATIVE) if dataset["kind"] == "sentences" else ():
        raise UserError(f"{where}.{key}: this key does not apply to kind sentences.")
    if len(dataset["subjects"]) > 1 and "{subject}" not in dataset.get("responses", "{subject}"):
        raise UserError(
            f"{where}.responses: without {{subject}} in it, all subjects would get the same file. "
            "Inside { } or [ ], put the path in quotes."
        )
    dataset["simulated"] |= name == "simulated"
    for key in {"stimuli", "transcript", "folder", "derivatives", *_PER_SUBJECT} & set(dataset):
        dataset[key] = expand_home(dataset[key])


def stimulus_sources(where: str, dataset: Settings, subject: str) -> Sources:
    """`subject` lends its file to the releases that keep the stimuli in every subject's."""
    sources = _with_settings(dataset, _TEXT | {"kind", "sentence_set"})
    if dataset["format"] in ("files", "simulated"):
        sources.settings["format"] = "files"
        _add_files(where, dataset, sources, ("stimuli", "transcript"), subject="")
    elif dataset["format"] == "bids":
        sources.files = bids.stimulus_files(where, dataset)
    else:
        sources.files = releases.files(where, dataset, subject, sources.fetch, stimuli=True)
    return sources


def subject_sources(where: str, dataset: Settings, subject: str) -> Sources:
    sources = _with_settings(dataset, _SUBJECT | {"text_column", "sentence_set"})
    sources.settings["subject"] = subject
    if dataset["format"] == "bids":
        sources.files = bids.subject_files(where, dataset, subject)
    elif dataset["format"] != "files":
        sources.files = releases.files(where, dataset, subject, sources.fetch, stimuli=False)
    _add_files(where, dataset, sources, _PER_SUBJECT, subject)
    return sources


def _with_settings(dataset: Settings, keys: set[str]) -> Sources:
    return Sources({key: dataset[key] for key in sorted(keys | {"format"}) if key in dataset})


def _add_files(
    where: str, dataset: Settings, sources: Sources, roles: tuple[str, ...], subject: str
) -> None:
    for role in (role for role in roles if role in dataset):
        pattern, place = dataset[role], f"{where}.{role}"
        if not re.match("https?://", pattern):
            sources.files[role] = _matching(place, pattern, subject)
            continue
        if _PLACEHOLDER.search(pattern):
            raise UserError(f"{place}: an address can hold {{subject}}, but no other placeholder.")
        url = pattern.replace("{subject}", quote(subject, safe=""))
        name = Path(unquote(urlsplit(url).path)).name
        if "folder" in dataset:
            path = releases.find_file(f"{where}.folder", dataset["folder"], name)
        else:
            path = f"{sources.fetch(dataset, [url], name)}/{name}"
        sources.files[role] = [{"path": path}]


def _matching(where: str, pattern: str, subject: str) -> list[Settings]:
    pieces = _PLACEHOLDER.split(os.path.normpath(pattern))
    texts, names = [text.replace("{subject}", subject) for text in pieces[::2]], pieces[1::2]
    expression = re.escape(texts[0])
    for index, name in enumerate(names):
        group = f"(?P={name})" if name in names[:index] else f"(?P<{name}>[^/]+)"
        expression += group + re.escape(texts[index + 1])
    paths = sorted(glob.glob("*".join(map(glob.escape, texts))), key=bids.natural_order)
    found = [
        {"path": path, **match.groupdict()}
        for path in paths
        if (match := re.fullmatch(expression, path)) and os.path.isfile(path)
    ]
    if not found:
        wanted = pattern.replace("{subject}", subject)
        folder = os.path.dirname(wanted) or "."
        beside = (
            f" Its folder holds {listing(sorted(os.listdir(folder)))}."
            if os.path.isdir(folder)
            else ""
        )
        raise UserError(
            f"{where}: no file {wanted} (relative paths start at {os.getcwd()}).{beside}"
        )
    odd = [file["path"] for file in found if not file.get("repeat", "0").isdecimal()]
    if 0 < len(odd) < len(found):
        raise UserError(f"{where}: {listing(odd)} would count as a numbered repeat. Move it.")
    return found
