"""Tables with named columns: stimuli, events and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.sheets import WHOLE_LINE, Sheet, is_number, read_sheet, to_numbers
from brainalign.errors import UserError, listing
from brainalign.labels import column_key, label_key

ID_COLUMNS = ("id", "stimulus_id", "stim_id")
# How far down a header is looked for.
TITLE_LINES = 30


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

    def numbers(self, name: str) -> Array:
        """Return a column that has a number in each row."""
        cells = np.array(self.texts(name), object)[:, None]
        values = to_numbers(cells, self.lines, f"{self.path}, column '{name}'")[:, 0]
        if not np.isfinite(values).all():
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


def read_table(path: str, key_columns: Sequence[str], sheets: Sequence[str] | None = None) -> Table:
    """The header is the first row that names one of `key_columns`; above it may stand a title."""
    keys = {column_key(name) for name in key_columns}
    sheet = read_sheet(path, "bytes of stimulus text", lambda each: _header(each, keys), sheets)
    if not (found := _header(sheet, keys)):
        raise UserError(
            f"{path} has no header with a column named {' or '.join(key_columns)}. Its first line "
            f"is {sheet.lines[0][:80]!r}. Columns may be parted by tabs, commas or semicolons."
        )
    start, separator = found
    cells = [
        [cell.strip() for cell in row if cell is not None] for row in sheet.cells(separator, start)
    ]
    names = [column_key(name.strip('"')) for name in cells[0]]
    rows = {line: row for line, row in enumerate(cells[1:], start + 2) if any(row)}
    if not rows:
        raise UserError(f"{path} has a header but no rows.")
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise UserError(f"{path} has two columns named {listing(twice)}.")
    # R writes its row names with no heading. They are quoted, or else count the rows.
    if all(len(row) == len(names) + 1 for row in rows.values()) and (
        sheet.lines[start].startswith('"')
        or all(row[0] == str(number) for number, row in enumerate(rows.values(), 1))
    ):
        names.insert(0, "")
    width = max(column for column, name in enumerate(names) if name) + 1
    for line, row in rows.items():
        if row == cells[0]:
            raise UserError(
                f"{path}, line {line}: the header stands here a second time. Remove it."
            )
        if any(row[width:]) or (separator == WHOLE_LINE and "\t" in row[0]):
            raise UserError(
                f"{path}, line {line}: more cells than the header's {width}. Text that holds the "
                "separator must stand in quotation marks, and each of those needs its partner."
            )
        row += [""] * (width - len(row))
    columns = {name: [row[i] for row in rows.values()] for i, name in enumerate(names) if name}
    return Table(path, list(rows), columns)


def _header(sheet: Sheet, keys: set[str]) -> tuple[int, str] | None:
    """The header's line, counted from 0, and the separator."""
    found = []
    for start, line in enumerate(sheet.lines[:TITLE_LINES]):
        # Spaces part the columns only where R has quoted their names.
        spaced = line.startswith('"') and '" "' in "\n".join(sheet.lines[start : start + 2])
        spaced &= not re.search('"[\t;,]', line)
        separators = "\t" if sheet.is_workbook else " " * spaced + f"{WHOLE_LINE}\t;,"
        for separator in separators:
            names = [column_key(name.strip().strip('"')) for name in line.split(separator)]
            if keys.intersection(names):
                found.append((start, separator, sum(map(bool, names))))
    # A title may consist of a key's name alone; then a wider header comes right below it.
    below = [
        f for f in found if f[0] == found[0][0] + 1 and f[2] > found[0][2] == 1 and f[1] != ","
    ]
    return (below or found)[0][:2] if found else None
