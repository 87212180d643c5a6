"""Tables of numbers, with or without a header. No row is dropped or gained by a guess."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.sheets import WHOLE_LINE, Sheet, is_filled, is_number, read_sheet
from brainalign.data.readers.tables import ID_COLUMNS, TITLE_LINES
from brainalign.errors import UserError, listing
from brainalign.labels import column_key, label_key
from brainalign.study.dataset_keys import MatrixOptions


@dataclass
class Matrix:
    """Numbers as rows × columns, with the names of the columns and the ids of the rows, if any."""

    values: Array
    names: list[str] | None = None
    ids: list[str] | None = None


def read_number_table(path: str, options: MatrixOptions, rows: int | None, timed: bool) -> Matrix:
    """`rows` is the number expected, which settles what is unclear. `timed` rows are volumes."""
    sheet = read_sheet(path, "bytes of text table", _mostly_numbers, options.sheet)
    separator = "\t" if sheet.is_workbook else _separator(sheet)
    widths = sheet.widths(separator)
    filled = np.flatnonzero([is_filled(line) for line in sheet.lines])
    top = csv.reader(
        (sheet.lines[row].strip(" ") for row in filled[:TITLE_LINES]),
        delimiter=separator,
        skipinitialspace=True,
    )
    header, first, cells = _header(path, top, width := widths[filled[-1:]].sum(), options.header)
    for row in filled[first:][widths[filled[first:]] != width]:
        raise UserError(f"{path}, line {row + 1}: {widths[row]} cells, where the last has {width}.")
    # An empty row is a missing one where it has its separators. A bare line may be either.
    start = filled[first - 1] + 1 if first else 0
    body, whole = filled[first:], start + np.flatnonzero(widths[start:] >= width)
    if timed:
        whole = whole[whole <= body[-1]]
        _check_no_volume_in_doubt(path, start, whole, body[0], options)
    body = whole if timed or len(whole) == rows else body
    matrix = _matrix(sheet, separator, header or [], body, width)
    if options.header is not None or not _could_be_labels(cells, matrix.values, bool(header)):
        return matrix
    # pandas heads unnamed columns 0, 1, 2.
    numbered = cells[:3] == ["0", "1", "2"] and (matrix.values % 1 > 0).any()
    if rows is None and not numbered:
        advice = (
            "Delete it, or else set `header: true`" if header else "Set `header` to true or false"
        )
        raise UserError(
            f"{path}, line {body[0] + 1}: {listing(cells, 4)} could be a header or data. {advice}."
        )
    if matrix.ids or rows == len(body):
        return matrix
    return _matrix(sheet, separator, header or cells, body[1:], width)


def _mostly_numbers(sheet: Sheet) -> bool:
    sample = "\t".join(sheet.lines[-20:]).split()
    return len(sheet.lines) > 2 and sum(map(is_number, sample)) > 0.6 * len(sample)


def _separator(sheet: Sheet) -> str:
    """Judged by the last row. A comma between digits may also be a decimal one."""
    lines = [line.strip(" ") for line in sheet.lines if is_filled(line)] or [""]
    if "\t" in lines[-1].strip("\t") or "\t\t" in lines[-1]:
        return "\t"
    if ";" in lines[-1]:
        return ";"
    if re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", lines[-1]) and not re.search(
        r"\d\.", str(lines[-20:])
    ):
        if not (heads := [line for line in lines if not is_number(line)]):
            raise UserError(
                f"{sheet.path}: {lines[-1]!r} could be one number with a decimal comma or two "
                "numbers. Add a header line that names the columns."
            )
        return "," if "," in heads[-1] else WHOLE_LINE
    bare = re.sub('"[^"]*"', "0", lines[-1])
    if (
        " " in bare
        and ", " not in bare
        and all(map(is_number, bare.split()[1:]))
        and bare.split()[-1].count(",") < 2
    ):
        return " "
    return "," if "," in bare else WHOLE_LINE


def _header(
    path: str, top: Iterable[list[str]], width: int, has_header: bool | None
) -> tuple[list[str] | None, int, list[str]]:
    """Find any header, and the first row of numbers with its place among the `top` rows."""
    above: list[str] = []
    for place, cells in enumerate(top):
        # The first cell may name the row, and a table with ids may have those in any column.
        numeric = all(map(is_number, cells[1:] if any(cells[1:]) else cells))
        fraction = len(cells) == width and any(re.fullmatch(r"-?\d*[.,]\d+", c) for c in cells)
        heads = any(column_key(cell) in ID_COLUMNS for cell in cells) or cells[:3] == ["", "0", "1"]
        if any(column_key(cell) in ID_COLUMNS for cell in above):
            return above, place, cells
        # Labels such as an atlas's may follow a name, or stand above R's row names.
        labels = all(map(str.isdecimal, cells[1:])) and len(above) != width
        heads |= labels and (len(cells) == width - 1 or (width > 2 and not is_number(cells[0])))
        if (numeric or fraction) and not heads:
            if len(above) == width - 1 > 0 and not re.search(r"\d[.,]\d", cells[0]):
                return ["", *above], place, cells  # R writes its row names with no heading.
            if len(above) == width and (width == 1 or any(above[1:]) or cells[-1] == ""):
                return above, place, cells
            return (cells, place + 1, []) if has_header else (None, place, cells)
        above = cells
    raise UserError(
        f"{path} holds no row of numbers. Apart from an 'id' column, every column must be numeric."
    )


def _could_be_labels(cells: list[str], values: Array, below_header: bool) -> bool:
    """Whether the first row has whole numbers that are unlike the rest."""
    first, rest = values[0], values[1:]
    alone = len(first) == 1 and not below_header and cells[0].isdecimal()
    if len(rest) < 2 or (first % 1 != 0).any() or not (alone or np.ptp(first) > 0):
        return False
    outside = (first < np.fmin.reduce(rest)) | (first > np.fmax.reduce(rest))
    return bool((rest % 1 > 0).mean() > 0.5 or outside.mean() >= 0.75 or cells[:3] == [*"012"])


def _check_no_volume_in_doubt(
    path: str, start: int, rows: Array, first_filled: int, options: MatrixOptions
) -> None:
    """`rows` are the lines that have their cells, and `start` is the first below any header."""
    if rows[0] < first_filled and options.header is None:
        raise UserError(
            f"{path}, line {rows[0] + 1}: the table begins with empty rows. If they are missing "
            "volumes, set `header` to true or false, as the file has one. Else delete them."
        )
    # Some programs put a blank line after every row.
    steps = np.diff([start - 1, *rows])
    if len(set(steps[1:])) > 1 or steps[0] > steps[-1]:
        raise UserError(
            f"{path}, line {rows[np.argmax(steps)]}: a blank line among the volumes. If it is a "
            "missing volume, write NaN in its cells. Else delete it."
        )


def _matrix(sheet: Sheet, separator: str, header: list[str], body: Array, width: int) -> Matrix:
    if not header:  # A separator at the end of each line adds no column.
        values = sheet.numbers(separator, body, range(width))
        return Matrix(values[:, :-1] if np.isnan(values[:, -1]).all() and width > 1 else values)
    path, keys, ids = sheet.path, [column_key(name) for name in header], None
    for column in (i for i, key in enumerate(keys) if key in (*ID_COLUMNS, "", "unnamed:_0")):
        labels = sheet.parse(separator, body, [column], dtype=object, na_filter=False)[
            :, 0
        ].tolist()
        counted = ([str(row + first) for row in range(len(body))] for first in (0, 1))
        if keys[column] in ID_COLUMNS:
            ids = ids or [label_key(label.strip()) for label in labels]
        # pandas and R write their row numbers first, with no heading.
        elif any(labels) and (column or not (labels in counted or set(keys) & set(ID_COLUMNS))):
            raise UserError(
                f"{path}: column {column + 1} has no name and does not count the rows in order. If "
                "it names the stimuli, head it 'id'. If not, name it or remove it."
            )
        keys[column] = keys[column] if keys[column] in ID_COLUMNS else ""
    kept = [i for i, key in enumerate(keys) if key and key not in ID_COLUMNS]
    names = [header[i].strip() for i in kept]
    if not names or len(set(names)) < len(names):
        raise UserError(f"{path}: its columns need distinct names, but it has {listing(header)}.")
    named = names != [str(i) for i in range(len(names))]
    return Matrix(sheet.numbers(separator, body, kept), names if named else None, ids)
