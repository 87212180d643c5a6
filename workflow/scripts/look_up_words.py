"""Look up the frequency or the static vector of each word."""

from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.features.word_lists import look_up
from brainalign.store import Output, as_json, creating
from brainalign.study.step_settings import LookUpSettings


def main(stimuli: Path, settings: LookUpSettings, output: Output) -> None:
    with creating(output) as file:
        info = look_up(settings.predictor, load_stimuli(stimuli), file)
        file["meta"] = as_json(info)
    print(info.quality)
