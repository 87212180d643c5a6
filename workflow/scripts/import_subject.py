"""Read and check one subject's responses."""

from pathlib import Path

from brainalign.data.recording import RecordingSource
from brainalign.data.recording_checks import checked_recording
from brainalign.data.stimuli import load_stimuli
from brainalign.store import Output
from brainalign.study.step_settings import ImportSettings


def main(stimuli: Path, settings: ImportSettings, output: Output) -> None:
    source = settings.source
    assert isinstance(source, RecordingSource)
    recording = checked_recording(
        source.read(load_stimuli(stimuli)), source.subject, source.main_file
    )
    recording.save(output)
    print(recording.quality)
