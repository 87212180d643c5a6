"""Fit and score the encoding models of one part of the grid."""

from contextlib import ExitStack
from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.device import choose_device
from brainalign.encoding.folds import load_folds
from brainalign.encoding.scoring import FittedControls, score_subjects
from brainalign.encoding.splits import load_subjects
from brainalign.features.feature_file import FeatureFile
from brainalign.results.scores import ScoreFile, write_scores
from brainalign.store import Output
from brainalign.study.step_settings import ScoreSettings
from brainalign.study.study import Machine


def main(
    features: Path | None,
    control_features: list[Path],
    control_fit: Path | None,
    stimuli: Path,
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: ScoreSettings,
    machine: Machine,
    output: Output,
) -> None:
    subjects, device = (
        load_subjects(recordings, splits, load_folds(folds)),
        choose_device(machine.device),
    )
    with ExitStack() as files:
        stored, controls = files.enter_context(FeatureFile(features)) if features else None, None
        if control_fit:
            opened = [files.enter_context(FeatureFile(path)) for path in control_features]
            controls = FittedControls(opened, files.enter_context(ScoreFile(control_fit)))
        scores = score_subjects(stored, load_stimuli(stimuli), subjects, settings, device, controls)
        write_scores(output, scores, settings.condition, stored.info if stored else None)
    print(f"Scored on {device}.")
