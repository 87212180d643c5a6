"""Matrices of numbers, from .npy files and from tables with or without a header."""

import re
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.sheets import WHOLE_LINE, Row, Sheet, is_number, read_sheet, to_numbers
from brainalign.data.readers.tables import ID_COLUMNS, column_key, label_key
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit


@dataclass
class Matrix:
    """Numbers as rows × columns, with the names of the columns and the ids of the rows, if any."""

    values: Array
    names: list[str] | None = None
    ids: list[str] | None = None
    # The first line of empty fields among the rows, which was skipped.
    blank_line: int | None = None


def load_array(path: str, numeric: bool = True) -> Array:
    """Open an .npy file without reading it whole, and without running any pickled code."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OSError) as error:
        raise UserError(f"{path} is not a whole .npy array of plain values: {error}") from None
    if not isinstance(array, np.ndarray) or (numeric and array.dtype.kind not in "biuf"):
        raise UserError(f"{path} must hold one array of real numbers.")
    check_limit("response values", array.size, path)
    if array.size == 0 or array.ndim == 0:
        raise UserError(f"{path} holds no rows: its shape is {array.shape}.")
    return array


def read_matrix(path: str) -> Matrix:
    """Read an .npy file, or a table of numbers with or without a header."""
    if path.lower().endswith(".npy"):
        array = load_array(path)
        return Matrix(array[:, None] if array.ndim == 1 else array)
    sheet = read_sheet(path, "bytes of text table")
    rows = sheet.rows(_separator(sheet))
    while rows and not any(fields[-1] for _, fields in rows if len(fields) == len(rows[-1][1])):
        rows = [(number, fields[: len(rows[-1][1]) - 1]) for number, fields in rows]
    every, (header, rows) = rows, _split_header(path, rows)
    width = len(rows[0][1])
    blank_line = _first_blank(sheet, every, rows, header is not None)
    if header is None:
        return Matrix(to_numbers(rows, path), blank_line=blank_line)
    keys = [column_key(name) for name in header]
    for i in (i for i in range(1, width) if not keys[i] and any(fields[i] for _, fields in rows)):
        raise UserError(f"{path}: column {i + 1} holds values but has no name.")
    # pandas and R write their row labels first, with no heading.
    labelled = keys[0] in ("", "unnamed:_0")
    id_column = next((i for i, key in enumerate(keys) if key in ID_COLUMNS), None)
    if id_column is None and labelled and not _counts_rows([fields[0] for _, fields in rows]):
        raise UserError(
            f"{path}: its first column has no name and does not count the rows in order. If it "
            "names the stimuli, head it 'id'. If not, remove it."
        )
    kept = [
        i for i, key in enumerate(keys) if key and key not in ID_COLUMNS and (i or not labelled)
    ]
    names = [header[i] for i in kept]
    if not names or len(set(names)) < len(names):
        raise UserError(f"{path}: its columns need distinct names, but it has {listing(header)}.")
    ids = None if id_column is None else [label_key(fields[id_column]) for _, fields in rows]
    if len(kept) < width:
        rows = [(number, [fields[i] for i in kept]) for number, fields in rows]
    # pandas heads unnamed columns 0, 1, 2, which name no regions.
    named = names != [str(i) for i in range(len(names))]
    return Matrix(
        to_numbers(rows, path), names if named else None, ids, None if labelled else blank_line
    )


def _counts_rows(fields: list[str]) -> bool:
    return any(fields == [str(row + first) for row in range(len(fields))] for first in (0, 1))


def _first_blank(sheet: Sheet, every: list[Row], rows: list[Row], has_header: bool) -> int | None:
    """A line with nothing at all on it is no row. One of separators alone may be a missing one."""
    start = every[-len(rows) - 1][0] + 1 if has_header else rows[0][0]
    written = {number for number, _ in sheet.lines}
    skipped = set(range(start, rows[-1][0])) - {number for number, _ in rows}
    return min(skipped if sheet.fields is not None else skipped & written, default=None)


def _separator(sheet: Sheet) -> str:
    sample = [line for _, line in sheet.lines[-max(1, len(sheet.lines) // 2) :][:20]]
    for separator in "\t;":
        if any(separator in line.strip() for line in sample):
            return separator
    if all(
        re.fullmatch(r"\s*(-?\d+(,\d+)?([eE][-+]?\d+)?\s*)", line) for line in sample if "," in line
    ) and any("," in line for line in sample):
        heads = [line for _, line in sheet.lines if not is_number(line.strip())]
        if not heads:
            raise UserError(
                f"{sheet.path}: {sample[0].strip()!r} could be one number with a decimal comma or "
                "two numbers. Add a header line that names the columns."
            )
        return "," if "," in heads[-1] else WHOLE_LINE
    if any(
        len(line.split()) > 1 and all(map(is_number, line.split())) and ", " not in line
        for line in sample
    ):
        return " "
    if any("," in line for line in sample):
        return ","
    return " " if any(len(line.split()) > 1 for line in sample) else WHOLE_LINE


def _split_header(path: str, rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    width = max((len(fields) for _, fields in rows[len(rows) // 2 :]), default=0)

    def holds_data(fields: list[str]) -> bool:
        values = fields[1:] if any(fields[1:]) else fields  # The first field may be an id.
        fraction = any(re.fullmatch(r"-?\d*[.,]\d+", field) for field in fields)
        return len(fields) == width and (fraction or all(map(is_number, values)))

    named = [
        index
        for index, (_, fields) in enumerate(rows[:30])
        if any(column_key(field) in ID_COLUMNS for field in fields)
    ]
    first = (
        named[0] + 1 if named else next((i for i, (_, c) in enumerate(rows) if holds_data(c)), None)
    )
    if first is None or first >= len(rows):
        shown = _show(rows[-1]) if rows else "nothing"
        raise UserError(
            f"{path} holds no row of numbers; it ends with {shown}. Apart from an 'id' column, "
            "every column must be numeric."
        )
    if not named and _numeric_header(rows[first:]):
        first += 1
    header = rows[first - 1][1] if first else None
    if header is not None and len(header) == width - 1 and width > 2 and rows[first][1][0] == "1":
        header = ["", *header]  # R writes row numbers with no heading.
    if header is not None and (len(header) != width or (width > 1 and not any(header[1:]))):
        header = None  # A title.
    for number, fields in rows[first:]:
        if len(fields) != width:
            raise UserError(
                f"{path}, line {number}: {len(fields)} cells, where others have {width}."
            )
    return header, rows[first:]


def _show(row: Row) -> str:
    return f"line {row[0]}, {listing(row[1], 4)[:120]}"


def _numeric_header(rows: list[Row]) -> bool:
    """Rising whole numbers above fractions are labels, such as an atlas's, and no first volume."""
    fields = rows[0][1]
    labels = [field for field in fields[not fields[0].isdecimal() :] if field]
    if not labels or not all(field.isdecimal() for field in labels) or len(rows) < 3:
        return False
    numbers = [int(field) for field in labels]
    fractions = all(re.search("[.,]", "".join(fields)) for _, fields in rows[1:20])
    return fractions and numbers == sorted(set(numbers)) and (len(numbers) > 1 or numbers == [0])
