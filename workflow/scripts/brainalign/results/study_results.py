"""The tables in a working folder, and the scores of each target."""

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
from brainalign.results.target_tests import TargetTestFile
from brainalign.results.tsv import read_table
from brainalign.store import read_provenance
from brainalign.study.summary_settings import ResultFile

# A target's own ceiling is noisy, and dividing by a low one would blow its score up.
_LOWEST_DIVISOR = 0.25
_CONDITION = ["position", "punctuation"]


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
    region_leaderboard = _Table()
    region_contrasts = _Table()
    significant = _Table()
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
        """Return a row per target of one subject, with every metric that has a value per target.

        By default, `r` and `r_gain` are those of each fold's chosen layer and context. Their tests
        are `p` and `q`, and `r_gain_p` and `r_gain_q`. The other metrics are at the leaderboard's
        `layer` and `context`. If you name a layer, a context or another condition, all scores are
        those of that cell, and there are no tests.

        `column` is the target's column in your own file, from 0. A target that `top_share` never
        selected has NaN. With `ceiling: within`, each target also has its `ceiling`, and
        `r_normalised`, which is r over that ceiling or over 0.25, whichever is higher.

        >>> voxels = study.targets("main", "gpt2", subject="01")
        >>> voxels.query("q < 0.05")
        """
        leader = self.leader(experiment, model)
        usual = (position or leader["position"], punctuation or leader["punctuation"], seed)
        is_tested = layer is None and context is None and usual == (*leader[_CONDITION], 0)
        context = context_number(leader["context"] if context is None else context)
        cell = Cell(model, int(leader["layer"]) if layer is None else int(layer), 0, context)
        axes = {"subject": subject} | dict(zip([*_CONDITION, "seed"], usual, strict=True))
        files = self.files(experiment)
        check_known("subject", subject, files.recordings)
        for file in files.holding(cell, **axes):
            with ScoreFile(self._path(file)) as stored:
                found = {name: (scored, maps) for name, scored, maps in stored.target_values(cell)}
            if subject in found:
                targets, values = found[subject]
                recording = self.recording(experiment, subject)
                values |= self._tests(files, model, subject) if is_tested else {}
                labels = {"layer": cell.layer, "context": context_label(cell.context) or np.nan}
                columns = {**described(recording, targets), **labels, **values}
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

    def leader(self, experiment: str, model: str) -> pd.Series:
        """Return a model's row of the leaderboard."""
        check_known("experiment", experiment, self.leaderboard["experiment"])
        board = self.leaderboard[self.leaderboard["experiment"] == experiment].set_index("model")
        check_known("model", model, board.index)
        return board.loc[model]

    def files(self, experiment: str) -> ResultFiles:
        """Return the stored results that an experiment's tables were gathered from."""
        check_known("experiment", experiment, self._files)
        return self._files[experiment]

    def recording(self, experiment: str, subject: str) -> Recording:
        """Return what is known of a subject's targets, without the responses."""
        check_known("subject", subject, recordings := self.files(experiment).recordings)
        return Recording.load(self._path(recordings[subject]), responses=False)

    def _tests(self, files: ResultFiles, model: str, subject: str) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for file in files.of_final_step("test_targets", model, subject):
            with TargetTestFile(self._path(file)) as stored:
                tests = next(tests for name, _, tests in stored.subjects() if name == subject)
            for metric, test in tests.items():
                prefix = f"{metric}_" * (metric != "r")
                found |= {metric: test.score, f"{prefix}p": test.p, f"{prefix}q": test.q}
        return found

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


def check_known(kind: str, name: str, known: Iterable[str]) -> None:
    """Refuse a name that is not among the known ones, and say which those are."""
    if name not in (names := list(dict.fromkeys(known))):
        raise UserError(f"There is no {kind} {name!r}. {suggestion(str(name), names)}")


def described(recording: Recording, targets: Array) -> dict[str, Array]:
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
