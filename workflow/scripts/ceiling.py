"""Estimate an experiment's noise ceiling."""

from functools import partial
from pathlib import Path

from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.results.scores import write_scores
from brainalign.stats.ceiling_between import between_ceilings
from brainalign.stats.ceiling_within import within_ceilings
from brainalign.store import Output
from brainalign.study.step_settings import CeilingSettings


def main(
    folds: Path,
    recordings: list[Path],
    splits: list[Path],
    settings: CeilingSettings,
    output: Output,
) -> None:
    subjects = partial(load_subjects, recordings, splits, load_folds(folds))
    if settings.method == "within":
        write_scores(output, within_ceilings(subjects(), settings.targets))
    else:
        write_scores(output, between_ceilings(subjects, settings))
