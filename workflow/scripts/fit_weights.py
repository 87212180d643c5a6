"""Fit one model's weights for some subjects, and store all that is needed to apply them."""

from pathlib import Path

from brainalign.device import choose_device
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.encoding.whole_fit import final_features, write_weights
from brainalign.features.feature_file import FeatureFile
from brainalign.results.layer_choice import chosen_cells
from brainalign.results.weights import WeightInfo
from brainalign.store import Output, creating, fill, read_provenance, read_record
from brainalign.study.step_settings import WeightSettings
from brainalign.study.study import Machine


def main(
    scores: list[Path],
    features: Path,
    downloads: list[Path],
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: WeightSettings,
    machine: Machine,
    output: Output,
) -> None:
    planned, cell = load_folds(folds), chosen_cells(scores, "r").most_frequent
    info = WeightInfo(cell.layer, cell.context, settings.folding, read_provenance(features).files)
    info.source = settings.source.model_dump(mode="json") if settings.source else None
    info.model_folder = next((read_record(path)["folder"] for path in downloads), None)
    device = choose_device(machine.device)
    with FeatureFile(features) as stored, creating(output) as file:
        series, reduction = final_features(stored, cell, planned, settings.components)
        for recording, rows in load_subjects(recordings, splits, planned):
            group = file.create_group(str(len(info.subjects)))
            design = rows.for_features(stored.volumes).design(series)
            write_weights(group, design, recording, rows, settings, device)
            info.subjects.append(recording.subject)
            del recording, design  # Before the next one is read.
        info.timing = planned.timing()
        fill(file, info, reduction)
    print(f"Fitted on {device}.")
