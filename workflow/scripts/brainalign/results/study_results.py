"""The results in a working folder, as `brainalign.load` gives them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording
from brainalign.errors import UserError, listing, suggestion
from brainalign.features.feature_file import NO_CONTEXT
from brainalign.layout import BASELINES, COMPLETE, OUTPUTS, PARTIAL, UNSPLIT, slug
from brainalign.results.scores import Cell, current, read_scores
from brainalign.results.tsv import read_table
from brainalign.store import read_meta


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
        self.folder, self._root = Path(folder).resolve(), PARTIAL if partial else COMPLETE
        self.root = self.folder / self._root
        if not (self.root / "tables").is_dir():
            advice = "Run `snakemake tables` there."
            if partial or (self.folder / PARTIAL / "tables").is_dir():
                advice = "`snakemake partial` gathers what is done, and `partial=True` opens it."
            raise UserError(f"{folder} has no {self._root}/tables. {advice}")

    def __repr__(self) -> str:
        return f"<brainalign results in {self.root}>"

    def targets(
        self,
        experiment: str,
        model: str,
        subject: str,
        *,
        layer: int | None = None,
        context: int | None = None,
        position: str | None = None,
        punctuation: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A row per target of one subject, with every metric that has a value per target.

        The layer, context, position and punctuation default to the model's on the leaderboard.
        `column` is the target's column in your own file, from 0. A target that `top_share` never
        selected has NaN.
        """
        _check_known("experiment", experiment, self.leaderboard["experiment"])
        board = self.leaderboard[self.leaderboard["experiment"] == experiment].set_index("model")
        _check_known("model", model, board.index)
        leader = board.loc[model]
        if context is None:
            context = NO_CONTEXT if pd.isna(leader["context"]) else int(leader["context"])
        cell = Cell(model, int(leader["layer"]) if layer is None else layer, 0, context)
        condition = {
            "position": position or leader["position"],
            "punctuation": punctuation or leader["punctuation"],
            "seed": seed,
        }
        settings = next(
            own["settings"]
            for own in self._gathered["experiments"]
            if own["settings"]["name"] == experiment
        )
        recordings = self._gathered["datasets"][settings["dataset"]]["recordings"]
        _check_known("subject", subject, recordings)
        for targets, maps in self._maps(settings["jobs"], cell, condition, subject):
            with current(recordings[subject], self.folder) as stored:
                recording = Recording.read(stored, responses=False)
            labels = {"layer": cell.layer, "context": cell.context or np.nan}
            ending = {"simulated": settings["simulated"]}
            return pd.DataFrame(_described(recording, targets) | labels | maps | ending)
        rows = self.scores[
            (self.scores["experiment"] == experiment) & (self.scores["model"] == model)
        ]
        axes = "; ".join(
            f"{axis} {listing(rows[axis].dropna().unique(), 50)}"
            for axis in ("subject", "layer", "context", *condition)
        )
        raise UserError(f"{model} has no such scores in {experiment}. It has: {axes}.")

    @cached_property
    def _gathered(self) -> Settings:
        return read_meta(str(self.folder / OUTPUTS["gather_tables"].format(root=self._root)))

    def _maps(
        self, jobs: list[Settings], cell: Cell, condition: Settings, subject: str
    ) -> Iterator[tuple[Array, dict[str, Array]]]:
        """The scored targets and each metric's values, from the file that holds the cell."""
        wanted = {axis: {slug(str(value))} for axis, value in condition.items()}
        wanted |= {"model": {slug(cell.model), BASELINES}, "subject": {slug(subject), UNSPLIT}}
        wanted["layer"] = {str(cell.layer), UNSPLIT}
        for job in (job for job in jobs if job["step"] == "score" and not job["missing"]):
            if any(job["wildcards"][axis] not in values for axis, values in wanted.items()):
                continue
            with current(job, self.folder) as stored:
                for index, scores in enumerate(read_scores(stored)):
                    if scores.subject == subject and cell in scores.cells["layer"]:
                        row, metrics = (
                            scores.cells["layer"].index(cell),
                            stored.file[f"{index}/layer"],
                        )
                        maps = {
                            name: own["map"][row] for name, own in metrics.items() if "map" in own
                        }
                        yield scores.targets, maps


def _check_known(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (names := list(dict.fromkeys(known))):
        raise UserError(f"There is no {kind} {name!r}. {suggestion(str(name), names)}")


def _described(recording: Recording, targets: Array) -> dict[str, Array]:
    """What is known about where each target lies."""
    assert recording.columns is not None
    found = {"column": recording.columns[targets]}
    if recording.regions:
        names: list[list[str]] = [[] for _ in recording.columns]
        for name, members in recording.regions.items():
            for member in members:
                names[member].append(name)
        found["region"] = np.array(["; ".join(names[target]) or None for target in targets])
    if recording.coordinates is not None:
        found |= dict(zip("xyz", recording.coordinates[targets].T, strict=True))
    return found
