"""Read and check a user's own feature array."""

from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.features.user_arrays import import_array
from brainalign.store import Output, as_json, creating
from brainalign.study.step_settings import FeatureImportSettings


def main(stimuli: Path, settings: FeatureImportSettings, output: Output) -> None:
    with creating(output) as file:
        file["meta"] = as_json(import_array(settings, load_stimuli(stimuli), file))
