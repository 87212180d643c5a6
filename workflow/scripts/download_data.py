"""Fetch one file of a dataset."""

from brainalign.data.download import fetch
from brainalign.store import Output, atomic
from brainalign.study.step_settings import DataDownloadSettings


def main(settings: DataDownloadSettings, output: Output) -> None:
    with atomic(output.path) as folder:
        fetch(settings.download, folder)
