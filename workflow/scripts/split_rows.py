"""Split some subjects' rows into training rows, inner folds and test rows, for each fold."""

from pathlib import Path

from brainalign.data.recording import Recording
from brainalign.encoding.fold_rows import split_rows
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import save_splits
from brainalign.store import Output
from brainalign.study.step_settings import SplitSettings


def main(folds: Path, recordings: list[Path], settings: SplitSettings, output: Output) -> None:
    planned, subjects = (
        load_folds(folds),
        (Recording.load(path, responses=False) for path in recordings),
    )
    save_splits(
        ((s.subject, split_rows(planned, s, settings.splitting, settings.seed)) for s in subjects),
        output,
    )
