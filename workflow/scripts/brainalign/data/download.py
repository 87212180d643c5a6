"""Fetch one file of a dataset, and make sure that it is what was asked for."""

import shutil
import tarfile
from pathlib import Path

import pooch
import requests

from brainalign.errors import UserError
from brainalign.study.sources import Download


def fetch(download: Download, folder: Path) -> None:
    """Fill the folder from the first address that works. Of an archive, only `members` stay."""
    failures = []
    for url in download.urls:
        try:
            downloader = pooch.HTTPDownloader(timeout=120, chunk_size=1 << 20)
            path = Path(
                pooch.retrieve(url, download.checksum, download.name, folder, downloader=downloader)
            )
            _refuse_error_page(path)
            if download.members:
                _unpack(path, download.members)
            return
        except (requests.RequestException, ValueError, EOFError, tarfile.TarError) as error:
            failures.append(f"\n  {url}: {error}")
            shutil.rmtree(folder, ignore_errors=True)
    raise UserError(
        f"{download.name} could not be downloaded:{''.join(failures)}\n"
        "If you have the file, point the dataset's `folder` at it."
    )


def _refuse_error_page(path: Path) -> None:
    with open(path, "rb") as file:
        start = file.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start or start.startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
        raise ValueError("the server sent a web page or nothing, and not the file")


def _unpack(path: Path, members: list[list[str]]) -> None:
    """`members` lists alternative names for each wanted file. The first file must be there."""
    with tarfile.open(path) as archive:
        present = {Path(member.name).name: member for member in archive if member.isfile()}
        if not set(members[0]) & set(present):
            raise ValueError(f"the archive holds no {' or '.join(members[0])}")
        for names in members:
            for name in [name for name in names if name in present][:1]:
                # Under its base name alone, wherever the archive would have put it.
                archive.extract(present[name].replace(name=name), path.parent, filter="data")
    path.unlink()
