"""The results in a working folder, as `brainalign.load` gives them."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from brainalign.arrays import Array
from brainalign.contexts import context_label, context_number
from brainalign.data.recording import Recording
from brainalign.errors import UserError, listing, suggestion
from brainalign.layout import (
    COMPLETE,
    OUTDATED,
    PARTIAL,
    records_of,
)
from brainalign.results.result_files import ResultFiles, read_result_files, unchanged
from brainalign.results.scores import Cell, ScoreFile
from brainalign.results.tsv import read_table
from brainalign.store import read_provenance
from brainalign.study.summary_settings import ResultFile

# A target's own ceiling is noisy, and dividing by a low one would blow its score up.
_LOWEST_DIVISOR = 0.25


class _Table:
    """An attribute that reads the table of its own name when it is first used."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, study: "StudyResults", _: type | None = None) -> pd.DataFrame:
        if study is None:
            return self
        path = study.root / f"tables/{self.name}.tsv"
        if not path.is_file():
            raise UserError(f"{path} does not exist. `snakemake tables` writes it.")
        vars(study)[self.name] = read_table(path)
        return vars(study)[self.name]


class StudyResults:
    """Each table of docs/outputs.md is an attribute, as a pandas DataFrame."""

    scores = _Table()
    heads = _Table()
    leaderboard = _Table()
    contrasts = _Table()
    claims = _Table()
    regression = _Table()
    ceilings = _Table()
    models = _Table()
    quality = _Table()
    missing = _Table()

    def __init__(self, folder: str | PathLike[str], partial: bool = False) -> None:
        self.folder = Path(folder).resolve()
        complete = self.folder / COMPLETE
        if self.folder.parent.match(OUTDATED):
            self.folder, complete = self.folder.parents[2], self.folder
        partial_root = complete / Path(PARTIAL).relative_to(COMPLETE)
        self.root = partial_root if partial else complete
        if not (self.root / "tables").is_dir():
            advice = "Run `snakemake tables` there."
            if partial or (partial_root / "tables").is_dir():
                advice = "`snakemake partial` gathers what is done, and `partial=True` opens it."
            raise UserError(f"{folder} has no {PARTIAL if partial else COMPLETE}/tables. {advice}")

    def __repr__(self) -> str:
        return f"<brainalign results in {self.root}>"

    def targets(
        self,
        experiment: str,
        model: str,
        subject: str,
        *,
        layer: int | None = None,
        context: int | str | None = None,
        position: str | None = None,
        punctuation: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A row per target of one subject, with every metric that has a value per target.

        The layer, context, position and punctuation default to the model's on the leaderboard.
        `column` is the target's column in your own file, from 0. A target that `top_share` never
        selected has NaN. With `ceiling: within`, each target also has its `ceiling`, and
        `r_normalised`, which is r over that ceiling or over 0.25, whichever is higher.
        """
        _check_known("experiment", experiment, self.leaderboard["experiment"])
        board = self.leaderboard[self.leaderboard["experiment"] == experiment].set_index("model")
        _check_known("model", model, board.index)
        leader = board.loc[model]
        context = context_number(leader["context"] if context is None else context)
        cell = Cell(model, int(leader["layer"]) if layer is None else layer, 0, context)
        axes = {
            "subject": subject,
            "position": position or leader["position"],
            "punctuation": punctuation or leader["punctuation"],
            "seed": seed,
        }
        files = self._files[experiment]
        _check_known("subject", subject, files.recordings)
        for file in files.holding(cell, **axes):
            with ScoreFile(self._path(file)) as stored:
                found = {name: (scored, maps) for name, scored, maps in stored.target_values(cell)}
            if subject in found:
                targets, values = found[subject]
                recording = Recording.load(self._path(files.recordings[subject]), responses=False)
                labels = {"layer": cell.layer, "context": context_label(cell.context) or np.nan}
                columns = {**_described(recording, targets), **labels, **values}
                columns |= self._normalised(files, subject, values["r"])
                return pd.DataFrame(columns).assign(simulated=files.simulated)
        rows = self.scores[
            (self.scores["experiment"] == experiment) & (self.scores["model"] == model)
        ]
        known = "; ".join(
            f"{axis} {listing(rows[axis].dropna().unique(), 50)}"
            for axis in ("layer", "context", *axes)
        )
        raise UserError(f"{model} has no such scores in {experiment}. It has: {known}.")

    def _normalised(self, files: ResultFiles, subject: str, r: Array) -> dict[str, Array]:
        for file in files.ceilings:
            with ScoreFile(self._path(file)) as stored:
                if subject in (found := stored.ceiling_maps()):
                    ceiling = found[subject][1]
                    return {"ceiling": ceiling, "r_normalised": r / ceiling.clip(_LOWEST_DIVISOR)}
        return {}

    @cached_property
    def _record(self) -> Path:
        for record in records_of("gather_tables", self.root):
            return record
        raise UserError(f"{self.root}/records lacks its list of results. Run the workflow again.")

    @cached_property
    def _files(self) -> dict[str, ResultFiles]:
        return read_result_files(self._record)

    def _path(self, file: ResultFile) -> Path:
        return unchanged(file, self.folder, read_provenance(self._record))


def _check_known(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (names := list(dict.fromkeys(known))):
        raise UserError(f"There is no {kind} {name!r}. {suggestion(str(name), names)}")


def _described(recording: Recording, targets: Array) -> dict[str, Array]:
    """What is known about where each target lies."""
    assert recording.columns is not None
    found = {"column": recording.columns[targets]}
    if recording.space.regions:
        names: list[list[str]] = [[] for _ in recording.columns]
        for name, members in recording.space.regions.items():
            for member in members:
                names[member].append(name)
        found["region"] = np.array(["; ".join(names[target]) or None for target in targets])
    if recording.space.coordinates is not None:
        found |= dict(zip("xyz", recording.space.coordinates[targets].T, strict=True))
    if recording.space.surface:
        found["vertex"] = recording.space.surface.vertices[targets]
    return found
