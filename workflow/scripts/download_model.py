"""Fetch one model, and record the revision that all later jobs use."""

from brainalign.features.hub import fetch_model
from brainalign.store import Output, write_record
from brainalign.study.step_settings import ModelDownloadSettings


def main(settings: ModelDownloadSettings, output: Output) -> None:
    folder = fetch_model(
        settings.source, settings.revision, settings.trust_remote_code, settings.weights
    )
    write_record(output, {"source": settings.source, "revision": folder.name, "folder": folder})
