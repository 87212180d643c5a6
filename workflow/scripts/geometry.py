"""Compare a model's layers with the responses by CKA and Gromov-Wasserstein."""

from pathlib import Path

from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.features.feature_file import FeatureFile
from brainalign.geometry.comparison import compare_subjects
from brainalign.results.scores import write_scores
from brainalign.store import Output
from brainalign.study.step_settings import GeometrySettings


def main(
    features: Path,
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: GeometrySettings,
    output: Output,
) -> None:
    subjects = load_subjects(recordings, splits, load_folds(folds))
    with FeatureFile(features) as stored:
        write_scores(
            output, compare_subjects(stored, subjects, settings), settings.condition, stored.info
        )
