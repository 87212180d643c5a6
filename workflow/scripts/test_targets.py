"""Test each target of some subjects, and keep the held-out predictions if they are asked for."""

from contextlib import ExitStack
from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.device import choose_device
from brainalign.encoding.final_fit import FinalFit
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.features.feature_file import FeatureFile
from brainalign.results.layer_choice import chosen_cells
from brainalign.results.target_tests import write_target_tests
from brainalign.stats.target_tests import tested_targets
from brainalign.store import Output, as_json, creating
from brainalign.study.step_settings import TargetTestSettings
from brainalign.study.study import Machine


def main(
    scores: list[Path],
    features: Path,
    control_features: list[Path],
    stimuli: Path,
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: TargetTestSettings,
    machine: Machine,
    output: Output,
) -> None:
    subjects = load_subjects(recordings, splits, load_folds(folds))
    choices = {metric: chosen_cells(scores, metric) for metric in settings.metrics}
    device = choose_device(machine.device)
    with creating(output) as file, ExitStack() as files:
        model, *controls = (
            files.enter_context(FeatureFile(p)) for p in [features, *control_features]
        )
        fit = FinalFit(model, controls, choices, settings, device, output.path.parent)
        found: list[str] = []
        for subject in fit.evidence(subjects, load_stimuli(stimuli), file):
            tests = {name: tested_targets(one) for name, one in subject.metrics.items()}
            write_target_tests(file, len(found), subject.targets, tests)
            found.append(subject.name)
        file["meta"] = as_json({"model": settings.model, "subjects": found})
    print(f"Tested on {device}.")
