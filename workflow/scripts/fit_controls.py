"""Fit an experiment's controls alone, once for some subjects."""

from contextlib import ExitStack
from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.device import choose_device
from brainalign.encoding.control_fits import fit_controls
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.features.feature_file import FeatureFile
from brainalign.layout import BASELINES
from brainalign.results.scores import write_scores
from brainalign.store import Output
from brainalign.study.step_settings import Condition, ControlSettings
from brainalign.study.study import Machine


def main(
    control_features: list[Path],
    stimuli: Path,
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: ControlSettings,
    machine: Machine,
    output: Output,
) -> None:
    subjects = load_subjects(recordings, splits, load_folds(folds))
    device = choose_device(machine.device)
    with ExitStack() as files:
        controls = [files.enter_context(FeatureFile(path)) for path in control_features]
        scores = fit_controls(controls, load_stimuli(stimuli), subjects, settings, device)
        infos = {c.model: file.info for c, file in zip(settings.controls, controls, strict=True)}
        write_scores(output, scores, Condition(BASELINES), controls=infos)
    print(f"Fitted on {device}.")
