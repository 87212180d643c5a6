"""Assign a dataset's stimuli to folds."""

from pathlib import Path

from brainalign.data.stimuli import load_stimuli
from brainalign.encoding.folds import plan_folds, save_folds
from brainalign.store import Output
from brainalign.study.step_settings import FoldSettings


def main(stimuli: Path, settings: FoldSettings, output: Output) -> None:
    save_folds(plan_folds(load_stimuli(stimuli), settings.folding, settings.seed), output)
