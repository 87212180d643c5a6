"""A table of responses, less the columns and rows that are no measurements."""

import re

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.matrices import is_array_file, read_matrix
from brainalign.data.readers.number_tables import Matrix
from brainalign.errors import UserError, listing
from brainalign.labels import column_key
from brainalign.study.dataset_keys import MatrixOptions

_CLOCKS = ("time", "onset", "seconds")
_COUNTERS = ("index", "tr", "volume", "scan", "frame", "trial", "item", *_CLOCKS)
_LABELS = re.compile(
    r"(^|_)(id|passage|group|story|sentence|stim(ulus)?|subject|session|run|block|condition|fold"
    r"|order|topic|label|repeat)($|_)"
)
_FEWEST_TO_TELL = 8
# An array with more columns holds voxels, and did not come from a table.
_MOST_REGIONS = 500
_DEFAULTS = MatrixOptions()


def read_responses(
    path: str, tr: float, options: MatrixOptions = _DEFAULTS, rows: int | None = None
) -> Matrix:
    """`tr` is 0 for sentences. A column that numbers the rows must show that they are in order."""
    matrix = read_matrix(path, options, rows, timed=bool(tr))
    if is_array_file(path):
        if matrix.values.ndim == 2 and matrix.values.shape[1] <= _MOST_REGIONS:
            _check_no_labels(matrix, path)
        return matrix
    if tr and matrix.ids:
        _check_in_order(_as_counter(matrix.ids, path), tr, False, f"{path}, column 'id'")
    kept = []
    for column, values in enumerate(matrix.values.T):
        name = matrix.names[column] if matrix.names else f"number {column + 1}"
        key = column_key(re.sub(r"[(\[].*", "", name))
        if key == "run":
            raise UserError(
                f"{path} has a column 'run'. Save one file per run, with {{run}} in the path."
            )
        if key not in _COUNTERS and not _numbers_rows(values):
            kept.append(column)
        elif not matrix.ids:
            _check_in_order(values, tr, key in _CLOCKS, f"{path}, column '{name}'")
    if not kept:
        raise UserError(f"{path} has no column of responses.")
    names = [matrix.names[column] for column in kept] if matrix.names else None
    matrix = Matrix(matrix.values[:, kept], names, matrix.ids)
    _check_no_labels(matrix, path)
    _check_no_totals(matrix.values, path)
    return matrix


def _as_counter(ids: list[str], path: str) -> Array:
    if not all(label.isdecimal() or not label for label in ids):
        raise UserError(f"{path}: its column 'id' does not number the volumes. Remove it.")
    return np.array([label or "nan" for label in ids], float)


def _numbers_rows(values: Array) -> bool:
    """Whether, once sorted, the values rise in equal steps, as no measurement does."""
    known = np.sort(values[np.isfinite(values)])
    return len(known) >= _FEWEST_TO_TELL and _rises_evenly(np.diff(known))


def _rises_evenly(steps: Array) -> bool:
    return bool((steps > 0).all() and (np.abs(steps - steps[:1]) <= 0.02 * steps[:1]).all())


def _check_in_order(values: Array, tr: float, clock: bool, where: str) -> None:
    """A missing row may have lost its number too, but must have kept its place."""
    shown, rows = listing((f"{value:g}" for value in values), 4), np.flatnonzero(~np.isnan(values))
    steps = np.diff(values[rows]) / np.diff(rows)
    if not _rises_evenly(steps):
        advice = "Every volume needs its row." if tr else "If it names the stimuli, head it 'id'."
        raise UserError(
            f"{where} ({shown}) does not rise in equal steps, so rows may be missing or out of "
            f"order. {advice} If all is well, remove the column."
        )
    if not tr or not len(steps):
        return
    step = steps.mean()
    if not -0.01 <= values[rows[0]] / step - rows[0] <= 1.01 or (
        clock and not np.isclose(step, tr, rtol=0.01)
    ):
        raise UserError(
            f"{where} runs {shown}, but the first row is taken to lie at 0 s and the rest "
            f"{tr:g} s apart. Check `tr` and `first_volume_at`, then remove the column."
        )


def _check_no_labels(matrix: Matrix, path: str) -> None:
    """Whole numbers are labels where they stand beside fractions, only rise, or are so named."""
    values = matrix.values[np.isfinite(matrix.values).any(axis=1)].astype(float)
    if len(values) < _FEWEST_TO_TELL:
        return
    with np.errstate(invalid="ignore"):
        varies, fractions = values.max(axis=0) > values.min(axis=0), (values % 1 > 0).any(axis=0)
    for column in np.flatnonzero(varies & ~fractions & (np.abs(values) < 1e9).all(axis=0)):
        name = matrix.names[column] if matrix.names else f"number {column + 1}"
        rises = (np.diff(values[:, column]) >= 0).all()
        if fractions.any() or rises or _LABELS.search(column_key(name)):
            raise UserError(
                f"{path}: the column '{name}' ({listing(values[:, column].astype(int), 4)}) holds "
                "labels, not responses. If it names the stimuli, head it 'id', here and in the "
                "stimulus table. If not, remove it."
            )


def _check_no_totals(values: Array, path: str) -> None:
    """Refuse a row at either end that holds the sums or the means of the rows before or after."""
    rows, values = np.flatnonzero(np.isfinite(values).any(axis=1)), np.nan_to_num(values)
    if len(rows) < _FEWEST_TO_TELL + 4:
        return
    for row, others in [(rows[0], rows[1:]), *((rows[-end], rows[:-end]) for end in range(1, 5))]:
        total, spread = values[others].sum(axis=0), values[others].std(axis=0)
        # The fewer columns vary, the closer a match must be to be no accident.
        tolerance = spread * min(1e-4 ** (1 / (int(np.count_nonzero(spread)) or 1)), 0.05)
        for name, summary in (("sums", total), ("means", total / len(others))):
            off = np.abs(values[row] - summary)
            if (
                values[row].any()
                and spread.any()
                and (off <= tolerance + 1e-4 * abs(total) * (name == "sums")).all()
            ):
                raise UserError(
                    f"{path}: row {row + 1} of its numbers holds the {name} of the others. "
                    "Delete it."
                )
