"""Tables with named columns: stimuli, events, labels and nuisance regressors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.sheets import WHOLE_LINE, Row, Sheet, is_number, read_sheet, to_numbers
from brainalign.errors import UserError, listing

ID_COLUMNS = ("id", "stimulus_id", "stim_id")
_TITLE_LINES = 30


def column_key(name: str) -> str:
    """Return what all spellings of a column's name have in common."""
    return "_".join(name.casefold().replace("-", " ").split())


def label_key(label: str) -> str:
    """`01`, `1` and a spreadsheet's `1.0` name the same run, fold, group or stimulus."""
    whole = label.removesuffix(".0")
    return str(int(whole)) if whole.isdecimal() else label


@dataclass
class Table:
    """Columns of text by their keys. `lines` has each row's line in the file, for messages."""

    path: str
    lines: list[int]
    columns: dict[str, list[str]]

    def first_of(self, names: Sequence[str]) -> str | None:
        """Return the key of the first of these columns that the table has."""
        return next((column_key(name) for name in names if column_key(name) in self.columns), None)

    def texts(self, name: str) -> list[str]:
        """Return a column in which no field may be empty."""
        if column_key(name) not in self.columns:
            raise UserError(f"{self.path} has no column '{name}'. It has {listing(self.columns)}.")
        fields = self.columns[column_key(name)]
        if "" in fields:
            raise UserError(f"{self.path}, line {self.lines[fields.index('')]}: '{name}' is empty.")
        return fields

    def labels(self, name: str) -> list[str]:
        """Return a column of labels, in which `01` and `1` are the same."""
        return [label_key(field) for field in self.texts(name)]

    def numbers(self, name: str, allow_missing: bool = False) -> Array:
        """Return a column of numbers. With `allow_missing`, an empty field is NaN."""
        known = allow_missing and column_key(name) in self.columns
        fields = self.columns[column_key(name)] if known else self.texts(name)
        rows = [(line, [field]) for line, field in zip(self.lines, fields, strict=True)]
        values = to_numbers(rows, f"{self.path}, column '{name}'")[:, 0]
        if not allow_missing and not np.isfinite(values).all():
            line = self.lines[int(np.argmin(np.isfinite(values)))]
            raise UserError(f"{self.path}, line {line}: '{name}' must be a number.")
        return values

    def numeric_columns(self) -> dict[str, list[float]]:
        """Return every column that has a number in each row."""
        found = {}
        for name, fields in self.columns.items():
            if all(map(is_number, fields)):
                try:
                    found[name] = self.numbers(name).tolist()
                except UserError:
                    continue  # It matters only if named as a confound, which then says so.
        return found

    def keep(self, wanted: Sequence[bool]) -> "Table":
        """Return the table with only the wanted rows."""
        rows = np.flatnonzero(wanted)
        columns = {name: [fields[row] for row in rows] for name, fields in self.columns.items()}
        return Table(self.path, [self.lines[row] for row in rows], columns)


def read_table(path: str, key_columns: Sequence[str]) -> Table:
    """The header is the first row that names one of `key_columns`; above it may stand a title."""
    sheet = read_sheet(path, "bytes of stimulus text")
    start, separator = _find_header(sheet, [column_key(name) for name in key_columns])
    (_, header), *rows = sheet.rows(separator, start)
    if not rows:
        raise UserError(f"{path} has a header but no rows.")
    names = [column_key(name) for name in header]
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise UserError(f"{path} has two columns named {listing(twice)}.")
    if all(
        len(fields) == len(names) + 1 and fields[0] == str(i)
        for i, (_, fields) in enumerate(rows, 1)
    ):
        names.insert(0, "")  # R writes row numbers with no heading.
    while not names[-1]:
        names.pop()
    rows = [_fit(path, row, len(names), header) for row in rows]
    columns = {name: [fields[i] for _, fields in rows] for i, name in enumerate(names) if name}
    return Table(path, [number for number, _ in rows], columns)


def _find_header(sheet: Sheet, keys: list[str]) -> tuple[int, str]:
    found = []
    for start in range(min(len(sheet.lines), _TITLE_LINES)):
        for separator in (WHOLE_LINE, "\t", ";", ","):
            for _, fields in sheet.rows(separator, start, start + 1):
                if any(column_key(field) in keys for field in fields):
                    found.append((start, separator, sum(map(bool, fields))))
    if not found:
        raise UserError(
            f"{sheet.path} has no header with a column named {' or '.join(keys)}. Its first line "
            f"is {sheet.lines[0][1][:80]!r}. Columns may be parted by tabs, commas or semicolons."
        )
    # A title may consist of a key's name alone; then a wider header comes right below it.
    start, separator, width = found[0]
    below = [f for f in found if f[0] == start + 1 and f[2] > width == 1 and f[1] != ","]
    return below[0][:2] if below else (start, separator)


def _fit(path: str, row: Row, width: int, header: list[str]) -> Row:
    number, fields = row
    if len(fields) < width and fields and fields[-1].count('"') % 2 and fields[-1].startswith('"'):
        raise UserError(
            f"{path}, line {number}: a quotation mark opens a cell that does not end on this line."
        )
    if fields == header:
        raise UserError(f"{path}, line {number}: the header stands here a second time. Remove it.")
    if any(fields[width:]) or (width == 1 and "\t" in fields[0]):
        raise UserError(
            f"{path}, line {number}: more cells than the header's {width}. Text that holds the "
            "separator must stand in quotation marks, on one line."
        )
    return number, fields[:width] + [""] * (width - len(fields))
