"""Tables of numbers, with or without a header. No row is dropped or gained by a guess."""

import re
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.sheets import WHOLE_LINE, Sheet, is_number, read_sheet, to_numbers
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
    cells = sheet.cells(separator)
    lengths, cells = np.not_equal(cells, np.array(None)).sum(axis=1), np.where(cells, cells, "")
    used = np.flatnonzero((cells != "").any(axis=1))
    width = 1 + np.flatnonzero((cells[used[len(used) // 2 :]] != "").any(axis=0)).max(initial=0)
    header, first = _header_and_first_row(path, cells[:, :width], lengths, used)
    if header is None and _heads_columns(path, cells[used[used >= first], :width], options, rows):
        header, first = first, first + 1
    body = used[used >= first]
    if header is not None and cells[header, width:].any():  # Its last columns are empty.
        width = 1 + np.flatnonzero(cells[header]).max()
    for row in body[(lengths[body] < width) | (cells[body, width:] != "").any(axis=1)]:
        raise UserError(f"{path}, line {row + 1}: {lengths[row]} cells, where others have {width}.")
    # An empty row is a missing one where it has its separators. A bare line may be either.
    start = used[used < first].max(initial=-1) + 1
    with_cells = start + np.flatnonzero(lengths[start:] >= width)
    if timed:
        _check_no_volume_in_doubt(path, body, with_cells, separator in ",;", options)
        body = with_cells[with_cells <= body[-1]]
    elif len(with_cells) == rows:
        body = with_cells
    if header is None:
        return Matrix(to_numbers(cells[body, :width], body + 1, path))
    names = [name.strip() for name in cells[header, :width]]
    # R writes its row names with no heading at all.
    names = ["", *names[:-1]] if lengths[header] < width else names
    return _with_names(path, names, cells[body, :width], body + 1)


def _mostly_numbers(sheet: Sheet) -> bool:
    sample = "\t".join(sheet.lines[-20:]).split()
    return len(sheet.lines) > 2 and sum(map(is_number, sample)) > 0.6 * len(sample)


def _separator(sheet: Sheet) -> str:
    lines = [line.strip() for line in sheet.lines if line.strip()]
    sample = lines[len(lines) // 2 :][:20]
    for separator in "\t;":
        if any(separator in line for line in sample):
            return separator
    with_commas = [line for line in sample if "," in line]
    if with_commas and all(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", x) for x in with_commas):
        if not (heads := [line for line in lines if not is_number(line)]):
            raise UserError(
                f"{sheet.path}: {with_commas[0]!r} could be one number with a decimal comma or "
                "two numbers. Add a header line that names the columns."
            )
        return "," if "," in heads[-1] else WHOLE_LINE
    if any(re.search(r"[^,] +[^, ]", line) and not re.search(r",\D*[ .]", line) for line in sample):
        return "," if any(re.match(r"[^\d ,\"-]", line) for line in with_commas) else " "
    return "," if with_commas else WHOLE_LINE


def _header_and_first_row(
    path: str, cells: Array, lengths: Array, used: Array
) -> tuple[int | None, int]:
    """Find the first row of numbers, and any header of text above it. Titles are passed over."""
    width = cells.shape[1]
    for row in used[:-1][:TITLE_LINES]:
        if any(column_key(cell) in ID_COLUMNS for cell in cells[row]):
            return row, row + 1
    for place, row in enumerate(used[:TITLE_LINES]):
        # The first cell may name the row.
        values = cells[row, 1:] if cells[row, 1:].any() else cells[row]
        fraction = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in cells[row])
        if all(map(is_number, values)) or (fraction and lengths[row] >= width):
            above = used[max(place - 1, 0)]
            row_names = lengths[above] == width - 1 and not re.search(r"\d[.,]\d", cells[row, 0])
            is_full = lengths[above] >= width and (width == 1 or cells[above, 1:].any())
            is_title = place == 0 or lengths[above] > max(width, lengths[used[-1]])
            return (above if (row_names or is_full) and not is_title else None), row
    raise UserError(
        f"{path} holds no row of numbers. Apart from an 'id' column, every column must be numeric."
    )


def _heads_columns(path: str, cells: Array, options: MatrixOptions, rows: int | None) -> bool:
    """Whether a first row of numbers is a header, such as an atlas's labels."""
    if options.header is not None or len(cells) < 3:
        return bool(options.header) and len(cells) > 1
    labels = cells[0, int(cells[0, 0] == "") :].tolist()
    if len(set(labels)) < len(labels) or not all(cell.isdecimal() for cell in labels):
        return False
    if rows is not None:
        return len(cells) == rows + 1
    counts = labels == [str(column) for column in range(len(labels))]
    below = to_numbers(cells[1:200, -len(labels) :], range(2, 201)[: len(cells) - 1], path)
    with np.errstate(invalid="ignore"):
        first, whole = np.array(labels, float), not np.nan_to_num(below % 1).any()
        outside = (first < np.fmin.reduce(below)) | (first > np.fmax.reduce(below))
    if counts and len(labels) > 2 and not whole:  # As pandas heads its columns.
        return True
    if whole and not counts and outside.mean() < 0.75:
        return False
    raise UserError(
        f"{path}: its first row, {listing(labels, 4)}, could be a header or data. Set `header` to "
        "true or false."
    )


def _check_no_volume_in_doubt(
    path: str, filled: Array, with_cells: Array, commas: bool, options: MatrixOptions
) -> None:
    if with_cells[0] < filled[0] and options.header is None:
        raise UserError(
            f"{path}, line {with_cells[0] + 1}: the table begins with empty rows. If they are "
            "missing volumes, set `header` to true or false, as the file has one. Else delete them."
        )
    steps = np.diff(with_cells[with_cells <= filled[-1]])
    # An editor may have stripped the tabs from an empty row, but never its commas.
    if not commas and len(set(steps)) > 1:
        raise UserError(
            f"{path}, line {with_cells[np.argmax(steps)] + 2}: a blank line among the volumes. If "
            "it is a missing volume, write NaN in its cells. Else delete it."
        )


def _with_names(path: str, header: list[str], cells: Array, lines: Array) -> Matrix:
    keys = [column_key(name) for name in header]
    for column in (i for i in range(1, len(keys)) if not keys[i] and cells[:, i].any()):
        raise UserError(f"{path}: column {column + 1} holds values but has no name.")
    id_column = next((i for i, key in enumerate(keys) if key in ID_COLUMNS), None)
    # pandas and R write their row labels first, with no heading.
    labelled, labels = keys[0] in ("", "unnamed:_0"), cells[:, 0].tolist()
    counted = ([str(row + first) for row in range(len(cells))] for first in (0, 1))
    if id_column is None and labelled and labels not in counted:
        raise UserError(
            f"{path}: its first column has no name and does not count the rows in order. If it "
            "names the stimuli, head it 'id'. If not, remove it."
        )
    kept = [i for i in range(labelled, len(keys)) if keys[i] and keys[i] not in ID_COLUMNS]
    names = [header[i] for i in kept]
    if not names or len(set(names)) < len(names):
        raise UserError(f"{path}: its columns need distinct names, but it has {listing(header)}.")
    ids = None if id_column is None else [label_key(cell.strip()) for cell in cells[:, id_column]]
    # pandas heads unnamed columns 0, 1, 2, which name no regions.
    named = names != [str(i) for i in range(len(names))]
    return Matrix(to_numbers(cells[:, kept], lines, path), names if named else None, ids)
