"""One subject's responses from a user's files: runs, repeats and stimulus ids."""

import importlib
from collections import defaultdict
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from brainalign.arrays import Array
from brainalign.data.readers.matrices import Matrix, read_matrix
from brainalign.data.readers.response_tables import read_responses
from brainalign.data.readers.tables import ID_COLUMNS, label_key, read_table
from brainalign.data.recording import Recording, RecordingSource
from brainalign.data.recording_checks import from_runs
from brainalign.data.space import Space
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.errors import UserError, listing
from brainalign.study.readers import file_type_module
from brainalign.study.section import Choices, Count, FilledList, Name, Section
from brainalign.study.sources import SourceFile


class ResponseOptions(Section):
    """The keys that say how to read a file of responses."""

    run_volumes: FilledList[Count] | None = Field(
        default=None, description="Each run's length, where one file holds all runs."
    )
    column_names: Choices[Name] | None = Field(
        default=None, description="For files without a header. Each column becomes a region."
    )
    space: Literal["native", "mni"] | None = Field(
        default=None,
        description="`native` or `mni`, which allows group maps and brain figures. By default it "
        "is native, unless a NIfTI header says otherwise.",
    )


class ResponseFiles(RecordingSource):
    """One subject's tables, arrays or images. Only `responses` and `masks` may be several."""

    responses: list[SourceFile]
    response_ids: list[SourceFile] = []
    coordinates: list[SourceFile] = []
    neighbours: list[SourceFile] = []
    masks: list[SourceFile] = []
    atlas: list[SourceFile] = []
    atlas_labels: list[SourceFile] = []
    options: ResponseOptions = ResponseOptions()

    def read(self, stimuli: Stimuli) -> Recording:
        """Read the files, and put their rows in the order of the stimuli."""
        files = self.responses
        reader = _reader_for(self, stimuli.tr if isinstance(stimuli, Narrative) else 0)
        matrices: list[Matrix] = []
        for file in files:
            matrix = reader.read(file.path)
            matrix.values = self.cleaned(matrix.values, file)
            matrices.append(_like(matrix, matrices[0] if matrices else matrix, file.path))
        if isinstance(stimuli, Narrative):
            recording = _narrative(files, matrices, stimuli, self.options.run_volumes)
        else:
            id_file = self.response_ids[0].path if self.response_ids else None
            recording = _sentences(files, matrices, stimuli, id_file)
        recording.space = self._space(reader.space(), matrices[0])
        for file in self.neighbours[:1]:
            recording.neighbours = np.array(read_matrix(file.path).values)
        return recording

    def cleaned(self, values: Array, file: SourceFile) -> Array:
        """Return one file's values as they are to be used. A format may remove nuisance here."""
        return values

    def _space(self, space: Space, first: Matrix) -> Space:
        path, count = self.responses[0].path, first.values.shape[-1]
        names, header = self.options.column_names, first.names
        if names and header and set(names) != set(header):
            raise UserError(
                f"`column_names` has {listing(names)}, but the header of {path} has "
                f"{listing(header)}. Leave `column_names` out for files with a header."
            )
        if names := header or names:
            if len(names) != count:
                raise UserError(
                    f"`column_names` has {len(names)} names, but {path} has {count} columns."
                )
            columns = {name: np.array([column]) for column, name in enumerate(names)}
            space = replace(space, names=names, regions=space.regions or columns)
        for file in self.coordinates[:1]:
            coordinates = np.array(read_matrix(file.path).values, float)
            if coordinates.shape != (count, 3) or not np.isfinite(coordinates).all():
                raise UserError(
                    f"{file.path} has the shape {coordinates.shape}, but must hold {count} × 3 "
                    "finite numbers: x, y and z in mm for each target."
                )
            space = replace(space, coordinates=coordinates, grid=None)
        return replace(space, is_mni=self.options.space == "mni") if self.options.space else space


class ResponseReader:
    """Reads one subject's tables or arrays.

    The module of any other type of file has a class of this name that inherits from this one.
    """

    def __init__(self, source: ResponseFiles, tr: float) -> None:
        """`tr` is 0 for sentences."""
        self.tr = tr
        for file in [*source.masks, *source.atlas, *source.atlas_labels]:
            raise UserError(
                f"A mask or an atlas, such as {file.path}, applies only to NIfTI responses, not to "
                f"{source.responses[0].path}."
            )

    def read(self, path: str) -> Matrix:
        """Read one file as rows × targets, or as repeats × rows × targets."""
        return read_responses(path, self.tr)

    def space(self) -> Space:
        """Say what the files tell about where the targets lie."""
        return Space()


def _reader_for(source: ResponseFiles, tr: float) -> ResponseReader:
    if (module := file_type_module(path := source.responses[0].path)) is None:
        return ResponseReader(source, tr)
    if (reader := getattr(importlib.import_module(module), "ResponseReader", None)) is None:
        raise UserError(f"{path}: a file of this type holds no responses.")
    return reader(source, tr)


def _like(matrix: Matrix, first: Matrix, path: str) -> Matrix:
    """The matrix with its columns in the order of the subject's first file."""
    if matrix.values.ndim > 3:
        raise UserError(f"{path} has the shape {matrix.values.shape}, but must be rows × targets.")
    if matrix.values.shape[-1] != first.values.shape[-1] or set(matrix.names or []) != set(
        first.names or []
    ):
        raise UserError(
            f"{path} has other columns than the subject's first file: its shape is "
            f"{matrix.values.shape} against {first.values.shape}. Each must be rows × targets. Is "
            "one transposed?"
        )
    if matrix.names and first.names and matrix.names != first.names:
        order = [matrix.names.index(name) for name in first.names]
        return Matrix(matrix.values[:, order], first.names, matrix.ids)
    return matrix


def _presentations(values: Array) -> list[Array]:
    return list(values) if values.ndim == 3 else [values]


def _average(repeats: list[Array]) -> tuple[Array, Array | None]:
    if len(repeats) == 1:
        return repeats[0], None
    halves = [np.mean(repeats[start::2], axis=0, dtype=float) for start in (0, 1)]
    return np.mean(repeats, axis=0, dtype=float), np.stack(halves)


def _sentences(
    files: list[SourceFile], matrices: list[Matrix], stimuli: Sentences, id_file: str | None
) -> Recording:
    count = len(stimuli.text)
    rows: list[list[Array]] = [[] for _ in range(count)]
    # Without an id column, a stimulus's id is its row number.
    places = {name: row for row, name in enumerate(stimuli.ids or map(str, range(1, count + 1)))}
    for file, matrix in zip(files, matrices, strict=True):
        path, ids = file.path, matrix.ids
        if file.id:
            ids = [label_key(file.id)] * matrix.values.shape[-2]
        elif id_file:
            table = read_table(id_file, ID_COLUMNS)
            ids = table.labels(str(table.first_of(ID_COLUMNS)))
        elif ids is None and file.run:
            raise UserError(f"{path}: sentences spread over {{run}} files need an 'id' column.")
        for values in _presentations(matrix.values):
            wanted = count if ids is None else len(ids)
            if len(values) != wanted:
                hint = (
                    " It looks transposed: save it as stimuli × targets."
                    if values.shape[1] == wanted
                    else ""
                )
                source = "the stimulus table" if ids is None else id_file
                raise UserError(f"{path} has {len(values)} rows, but {source} has {wanted}.{hint}")
            if unknown := [name for name in ids or [] if name not in places]:
                source = "'id' column" if stimuli.ids else "row numbers, as it has no 'id' column"
                raise UserError(
                    f"{path}: the ids {listing(unknown)} are not among the stimulus table's "
                    f"{source}."
                )
            for row, place in enumerate(
                range(count) if ids is None else map(places.__getitem__, ids)
            ):
                rows[place].append(values[row])
    if lacking := [name for name, place in places.items() if not rows[place]]:
        raise UserError(
            f"{files[0].path} has no response to the stimuli with ids {listing(lacking)}."
        )
    means, halves = zip(*map(_average, rows), strict=True)
    repeated = [half for half in halves if half is not None]
    return Recording(
        np.stack(means), halves=np.stack(repeated, axis=1) if len(repeated) == count else None
    )


def _narrative(
    files: list[SourceFile], matrices: list[Matrix], stimuli: Narrative, lengths: list[int] | None
) -> Recording:
    repeats: dict[str, list[Array]] = defaultdict(list)
    paths = {}
    for file, matrix in zip(files, matrices, strict=True):
        path = file.path
        for values in _presentations(matrix.values):
            if file.run:
                parts = {label_key(file.run): values}
            elif lengths:
                if (len(lengths), sum(lengths)) != (len(stimuli.names), len(values)):
                    raise UserError(
                        f"`run_volumes` gives {len(lengths)} runs of {sum(lengths)} volumes in "
                        f"all, but the stimuli have {len(stimuli.names)} runs and {path} has "
                        f"{len(values)} rows."
                    )
                parts = dict(
                    zip(stimuli.names, np.split(values, np.cumsum(lengths)[:-1]), strict=True)
                )
            elif len(stimuli.names) == 1:
                parts = {stimuli.names[0]: values}
            else:
                raise UserError(
                    f"The stimuli have {len(stimuli.names)} runs, but {path} is one file. Give one "
                    "file per run with {run} in the path, or each run's length as `run_volumes`."
                )
            for label, part in parts.items():
                repeats[label].append(part)
                paths[label] = path
    runs, halves = {}, {}
    for label in repeats:
        if label not in stimuli.names:
            raise UserError(
                f"{paths[label]} is run {label}, but the stimuli have the runs "
                f"{listing(stimuli.names)}."
            )
        if len({len(values) for values in repeats[label]}) > 1:
            raise UserError(
                f"The repeats of {paths[label]} differ in length. Cut them to the same volumes."
            )
        runs[label], halves[label] = _average(repeats[label])
    recording = from_runs(runs, stimuli, paths)
    repeated = [half for label in stimuli.names if (half := halves.get(label)) is not None]
    if len(repeated) == len(runs):
        recording.halves = np.concatenate(repeated, axis=1)
    return recording
