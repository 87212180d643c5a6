"""One subject's responses from a user's files: runs, repeats and stimulus ids."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.data.readers.matrices import Matrix, read_matrix
from brainalign.data.readers.response_tables import read_responses
from brainalign.data.readers.tables import ID_COLUMNS, label_key, read_table
from brainalign.data.recording import from_runs
from brainalign.errors import UserError, listing

Cleaner = Callable[[Array, Settings], Array]


def read_recording(settings: Settings, stimuli: Stimuli, clean: Cleaner | None = None) -> Recording:
    """`clean` is given each file's values and its entry."""
    files, grid = settings["files"]["responses"], None
    path = {role: found[0]["path"] for role, found in settings["files"].items() if found}
    if files[0]["path"].lower().endswith((".nii", ".nii.gz")):
        from brainalign.data.readers.nifti import Grid

        masks = [file["path"] for file in settings["files"].get("mask", [])]
        grid = Grid(files[0]["path"], masks, stimuli.tr)
    elif unused := sorted({"mask", "atlas", "atlas_labels"} & set(path)):
        raise UserError(
            f"`{unused[0]}` applies only to NIfTI responses, not to {files[0]['path']}."
        )
    matrices: list[Matrix] = []
    for file in files:
        matrix = (
            Matrix(grid.read(file["path"])) if grid else read_responses(file["path"], stimuli.tr)
        )
        if clean:
            matrix.values = clean(matrix.values, file)
        matrices.append(_like(matrix, matrices[0] if matrices else matrix, file["path"]))
    if stimuli.kind == "sentences":
        recording = _sentences(files, matrices, stimuli, path.get("response_ids"))
    else:
        recording = _narrative(files, matrices, stimuli, settings.get("run_volumes"))
    count = recording.responses.shape[1]
    names, header = settings.get("column_names"), matrices[0].names
    if names and header and set(names) != set(header):
        raise UserError(
            f"`column_names` has {listing(names)}, but the header of {path['responses']} has "
            f"{listing(header)}. Leave `column_names` out for files with a header."
        )
    if names := header or names:
        if len(names) != count:
            raise UserError(
                f"`column_names` has {len(names)} names, but {path['responses']} has {count} "
                "columns."
            )
        recording.target_names = names
        recording.regions = {name: np.array([column]) for column, name in enumerate(names)}
    if grid:
        grid.describe(recording, path.get("atlas"), path.get("atlas_labels"))
    if "coordinates" in path:
        recording.coordinates, recording.affine = (
            np.array(read_matrix(path["coordinates"]).values, float),
            None,
        )
        if (
            recording.coordinates.shape != (count, 3)
            or not np.isfinite(recording.coordinates).all()
        ):
            raise UserError(
                f"{path['coordinates']} has the shape {recording.coordinates.shape}, but must hold "
                f"{count} × 3 finite numbers: x, y and z in mm for each target."
            )
    if "neighbours" in path:
        recording.neighbours = np.array(read_matrix(path["neighbours"]).values)
    recording.space = settings.get("space", recording.space)
    return recording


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
    files: list[Settings], matrices: list[Matrix], stimuli: Stimuli, id_file: str | None
) -> Recording:
    count = len(stimuli.text)
    rows: list[list[Array]] = [[] for _ in range(count)]
    # Without an id column, a stimulus's id is its row number.
    places = {name: row for row, name in enumerate(stimuli.ids or map(str, range(1, count + 1)))}
    for file, matrix in zip(files, matrices, strict=True):
        path, ids = file["path"], matrix.ids
        if "id" in file:
            ids = [label_key(file["id"])] * matrix.values.shape[-2]
        elif id_file:
            table = read_table(id_file, ID_COLUMNS)
            ids = table.labels(str(table.first_of(ID_COLUMNS)))
        elif ids is None and "run" in file:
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
            f"{files[0]['path']} has no response to the stimuli with ids {listing(lacking)}."
        )
    means, halves = zip(*map(_average, rows), strict=True)
    repeated = [half for half in halves if half is not None]
    return Recording(
        np.stack(means), halves=np.stack(repeated, axis=1) if len(repeated) == count else None
    )


def _narrative(
    files: list[Settings], matrices: list[Matrix], stimuli: Stimuli, lengths: list[int] | None
) -> Recording:
    repeats: dict[str, list[Array]] = defaultdict(list)
    paths = {}
    for file, matrix in zip(files, matrices, strict=True):
        path = file["path"]
        for values in _presentations(matrix.values):
            if "run" in file:
                parts = {label_key(file["run"]): values}
            elif lengths:
                if (len(lengths), sum(lengths)) != (len(stimuli.runs), len(values)):
                    raise UserError(
                        f"`run_volumes` gives {len(lengths)} runs of {sum(lengths)} volumes in "
                        f"all, but the stimuli have {len(stimuli.runs)} runs and {path} has "
                        f"{len(values)} rows."
                    )
                parts = dict(
                    zip(stimuli.runs, np.split(values, np.cumsum(lengths)[:-1]), strict=True)
                )
            elif len(stimuli.runs) == 1:
                parts = {stimuli.runs[0]: values}
            else:
                raise UserError(
                    f"The stimuli have {len(stimuli.runs)} runs, but {path} is one file. Give one "
                    "file per run with {run} in the path, or each run's length as `run_volumes`."
                )
            for label, part in parts.items():
                repeats[label].append(part)
                paths[label] = path
    runs, halves = {}, {}
    for label in repeats:
        if label not in stimuli.runs:
            raise UserError(
                f"{paths[label]} is run {label}, but the stimuli have the runs "
                f"{listing(stimuli.runs)}."
            )
        if len({len(values) for values in repeats[label]}) > 1:
            raise UserError(
                f"The repeats of {paths[label]} differ in length. Cut them to the same volumes."
            )
        runs[label], halves[label] = _average(repeats[label])
    recording = from_runs(runs, stimuli, paths)
    repeated = [half for label in stimuli.runs if (half := halves.get(label)) is not None]
    if len(repeated) == len(runs):
        recording.halves = np.concatenate(repeated, axis=1)
    return recording
