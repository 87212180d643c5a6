"""A table of responses, less the columns that only number its rows."""

import re

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.matrices import Matrix, read_matrix
from brainalign.data.readers.tables import column_key
from brainalign.errors import UserError, listing

_CLOCKS = ("time", "onset", "seconds")
_COUNTERS = ("index", "tr", "volume", "scan", "frame", "trial", "item", *_CLOCKS)
_FEWEST_TO_TELL = 8


def read_responses(path: str, tr: float) -> Matrix:
    """`tr` is 0 for sentences. Such columns must show that no row is missing or out of order."""
    matrix = read_matrix(path)
    if path.lower().endswith(".npy"):
        return matrix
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
    if tr and matrix.blank_line and len(kept) == matrix.values.shape[1]:
        raise UserError(
            f"{path}, line {matrix.blank_line}: a row of empty cells. Skipping a censored volume "
            "would shift all later ones. If it is one, fill it in by interpolation; else delete it."
        )
    names = [matrix.names[column] for column in kept] if matrix.names else None
    return Matrix(matrix.values[:, kept], names, matrix.ids)


def _numbers_rows(values: Array) -> bool:
    """Whether, once sorted, the values rise in equal steps, as no measurement does."""
    return len(values) >= _FEWEST_TO_TELL and _rises_evenly(np.sort(values))


def _rises_evenly(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() and (np.abs(steps - steps[:1]) <= 0.02 * steps[:1]).all())


def _check_in_order(values: Array, tr: float, clock: bool, where: str) -> None:
    shown = listing((f"{value:g}" for value in values), 4)
    if not _rises_evenly(values):
        advice = "Every volume needs its row." if tr else "If it names the stimuli, head it 'id'."
        raise UserError(
            f"{where} ({shown}) does not rise in equal steps, so rows may be missing or out of "
            f"order. {advice} If all is well, remove the column."
        )
    step = (values[-1] - values[0]) / max(len(values) - 1, 1)
    if tr and (
        not 0 <= values[0] <= 1.01 * step or (clock and not np.isclose(step, tr, rtol=0.01))
    ):
        raise UserError(
            f"{where} runs {shown}, but the first row is taken to lie at 0 s and the rest "
            f"{tr:g} s apart. Check `tr` and `first_volume_at`, then remove the column."
        )
