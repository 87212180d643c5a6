"""Refuse settings that the data cannot meet, before any model is loaded."""

from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.encoding.draws import draws_by_fold
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.encoding.target_selection import check_choice
from brainalign.errors import about
from brainalign.geometry.comparison import check_size
from brainalign.study.step_settings import CheckSettings


def main(settings: CheckSettings) -> None:
    for name, files in settings.experiments.items():
        experiment, stimuli = files.settings, load_stimuli(Path(files.stimuli))
        recordings, split_files = [*map(Path, files.recordings)], [*map(Path, files.splits)]
        subjects = load_subjects(
            recordings, split_files, load_folds(Path(files.folds)), responses=False
        )
        with about(f"experiments.{name}"):
            for recording, splits in subjects:
                check_choice(
                    recording, splits, experiment, needs_repeats=experiment.ceiling == "within"
                )
                splits.confounds(stimuli, experiment)
                if experiment.uses_options("searchlight"):
                    draws_by_fold(splits, experiment.searchlight, seed=0)
                if metrics := experiment.geometry_metrics():
                    check_size(splits, metrics)
