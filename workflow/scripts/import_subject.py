"""Read and check one subject's responses."""

import warnings
from pathlib import Path

from brainalign.data.recording import RecordingSource
from brainalign.data.recording_checks import checked_recording, data_warnings
from brainalign.data.stimuli import load_stimuli
from brainalign.errors import DataWarning
from brainalign.store import Output
from brainalign.study.step_settings import ImportSettings


def main(stimuli: Path, settings: ImportSettings, output: Output) -> None:
    source = settings.source
    assert isinstance(source, RecordingSource)
    recording = checked_recording(
        source.read(load_stimuli(stimuli)), source.subject, source.main_file
    )
    if source.space:
        recording.space.is_mni = source.space == "mni"
    recording.save(output)
    print(recording.quality)
    for text in data_warnings(source.subject, recording.quality):
        warnings.warn(text, DataWarning, stacklevel=1)
