"""Read and check a dataset's stimuli."""

from brainalign.data.stimuli import StimulusSource, save_stimuli
from brainalign.data.stimulus_checks import checked_stimuli
from brainalign.store import Output
from brainalign.study.step_settings import ImportSettings


def main(settings: ImportSettings, output: Output) -> None:
    source = settings.source
    assert isinstance(source, StimulusSource)
    stimuli = checked_stimuli(source.read(), source.main_file)
    save_stimuli(stimuli, output)
    print(stimuli.quality)
