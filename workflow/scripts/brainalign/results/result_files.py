"""Which stored files an experiment's tables were gathered from, in every released format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brainalign import store
from brainalign.errors import UserError
from brainalign.layout import BASELINES, UNSPLIT, slug
from brainalign.results.scores import Cell
from brainalign.study.summary_settings import ResultFile


@dataclass
class ResultFiles:
    """One experiment's score files, and its subjects' recordings."""

    simulated: bool
    scores: list[ResultFile]
    recordings: dict[str, ResultFile]
    # At most one.
    ceilings: list[ResultFile] = field(default_factory=list)
    # Those of `test_targets` and of `fit_weights`.
    final: list[ResultFile] = field(default_factory=list)

    def of_final_step(self, step: str, model: str, subject: str | None = None) -> list[ResultFile]:
        """List a model's files of tests or of weights, for one subject or for all."""
        return [
            file
            for file in self.final
            if (file.step, file.wildcards["model"]) == (step, slug(model))
            and (subject is None or file.wildcards["subject"] in (slug(subject), UNSPLIT))
        ]

    def holding(self, cell: Cell, **axes: object) -> list[ResultFile]:
        """List the score files that can hold the cell. `axes` fix further wildcards."""
        wanted = {axis: {slug(str(value)), UNSPLIT} for axis, value in axes.items()}
        wanted |= {"model": {slug(cell.model), BASELINES}, "layer": {str(cell.layer), UNSPLIT}}
        return [
            file
            for file in self.scores
            if all(file.wildcards[axis] in values for axis, values in wanted.items())
        ]


def read_result_files(record: Path) -> dict[str, ResultFiles]:
    """Read each experiment's files from the record of `gather_tables`."""
    meta = store.read_meta(record)
    if "study" in meta:
        return store.typed(dict[str, ResultFiles], meta["study"]["files"])
    # Formats 1 and 2 list the jobs inside each experiment's settings.
    return {
        settings["name"]: ResultFiles(
            settings["simulated"],
            [
                _listed(job)
                for job in settings["jobs"]
                if job["step"] == "score" and not job["missing"]
            ],
            {
                subject: _listed(job)
                for subject, job in meta["datasets"][settings["dataset"]]["recordings"].items()
            },
        )
        for settings in (experiment["settings"] for experiment in meta["experiments"])
    }


def _listed(job: dict[str, Any]) -> ResultFile:
    return ResultFile(job["step"], job["path"], job["fingerprint"], job["wildcards"])


def unchanged(file: ResultFile, folder: Path, gathered: store.Provenance) -> Path:
    """Return a result's path, unless it has been deleted or replaced since the tables were made."""
    if not (path := folder / file.path).is_file():
        raise UserError(f"{path} is missing. Run the workflow again.")
    found = store.read_provenance(path)
    if found.key != file.key or not found.downloads.items() <= gathered.downloads.items():
        raise UserError(
            f"{path} was made with other settings, data or code. Run the workflow again."
        )
    return path
