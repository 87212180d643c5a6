"""A text table, or one sheet of a workbook, as cells of text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.text_files import read_text
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

# The separator of a table that has only one column.
WHOLE_LINE = "\x1f"
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a"}


@dataclass
class Sheet:
    """The lines of a table. Those of a workbook have tabs between their cells."""

    path: str
    lines: list[str]
    is_workbook: bool = False

    def widths(self, separator: str) -> Array:
        """Count the cells of each line. A line with nothing on it has none."""
        bare = (re.sub('"[^"]*"', "0", line) if '"' in line else line for line in self.lines)
        split = separator.strip(" ") or None
        widths = np.array([len(line.split(split)) * bool(line.strip(" ")) for line in bare])
        check_limit("cells of a table", len(widths) * widths.max(), self.path)
        return widths

    def parse(self, separator: str, rows: Array, columns: Sequence[int], **options: Any) -> Array:
        """Return some rows × columns of a table in which each line is one row."""
        lines = (self.lines[row].strip(" ") for row in rows)
        text = "\n".join(line if is_filled(line) else "" for line in lines)
        # The first line fixes the number of columns, whatever the others have.
        text = separator.join("0" * (max(columns) + 1)) + "\n" + text
        return _read_csv(
            text, separator, usecols=columns, index_col=False, low_memory=False, **options
        )

    def numbers(self, separator: str, rows: Array, columns: Sequence[int]) -> Array:
        """Return such rows × columns as floats."""
        try:
            return self.parse(separator, rows, columns, dtype=float)
        except ValueError:
            cells = self.parse(separator, rows, columns, dtype=object, na_filter=False)
        return to_numbers(cells, rows + 1, self.path)

    def cells(self, separator: str, start: int = 0) -> Array:
        """Split the lines from `start` on into rows × cells of text. A short row ends in None."""
        lines = self.lines[start:]
        text, header_quoted = "\n".join(lines), lines[0].startswith('"')
        width = max(line.count(separator) for line in lines) + 2
        check_limit("cells of a table", len(lines) * width, self.path)
        # Only this engine refuses a stray quotation mark, and tells an empty cell from no cell.
        options = {"names": range(width), "dtype": object, "na_filter": False, "engine": "python"}
        # R's write.table puts a backslash before a quotation mark, where others double the mark.
        for version in [text.replace('\\"', '""')] * header_quoted + [text] if '"' in text else []:
            with suppress(ValueError, csv.Error):
                cells = _read_csv(version, separator, **options)
                if header_quoted or self._program_quoted(lines, separator, len(cells) < len(lines)):
                    return cells
        try:
            return _read_csv(text, separator, quoting=csv.QUOTE_NONE, **options)
        except (ValueError, csv.Error) as error:
            raise UserError(f"{self.path} cannot be read as a table: {error}") from None

    def _program_quoted(self, lines: list[str], separator: str, spans_lines: bool) -> bool:
        """Whether quotation marks are syntax. In a file that was typed by hand they are text."""
        if self.is_workbook:
            return True
        if spans_lines and separator == WHOLE_LINE:
            return ".csv" in self.path.lower()
        if spans_lines:  # Or else a quotation runs through several rows that are each whole.
            rows = [line.split(separator) for line in lines[1:] if line.strip()]
            if len({*map(len, rows)}) > 1 or any('""' in line for line in lines):
                return True
            numeric = np.array(
                [[bool(re.match(r" *-?[\d.]", cell)) for cell in row] for row in rows]
            )
            quoting = numeric[['"' in "".join(row) for row in rows]]
            return not quoting[:, numeric.mean(axis=0) >= 0.5].all()
        fields = [field for line in lines for field in line.split(separator)]
        quoted, bare = ("\n".join(f for f in fields if (f[:1] == '"') == is_) for is_ in (1, 0))
        # With tabs, Excel quotes exactly the cells that hold a comma.
        for_commas = any(
            mark not in bare and all(mark in field for field in quoted.split("\n")) for mark in ",;"
        )
        return separator in ",;" or ('"' not in bare and ('""' in quoted or for_commas))


def is_filled(line: str) -> bool:
    """Whether a line of a table of numbers holds more than separators and empty cells."""
    return bool(line.strip(',;" \t'))


def _read_csv(text: str, separator: str, **options: Any) -> Array:
    import pandas as pd

    plain = {"sep": separator, "skipinitialspace": True, "skip_blank_lines": False}
    return pd.read_csv(io.StringIO(text + "\n"), **plain, **options).to_numpy()


def read_sheet(
    path: str, limit: str, suits: Callable[[Sheet], object], names: Sequence[str] | None
) -> Sheet:
    """Read a text file, or the one sheet of a workbook that `suits` and is among any `names`."""
    if not path.lower().endswith(".xlsx"):
        text = read_text(path, limit)
        check_limit("lines of a table", text.count("\n"), path)
        return Sheet(path, text.removesuffix("\n").split("\n"))
    sheets = _workbook(path, limit)
    named = [name for name in sheets if name in (names or [])] or list(sheets)
    if len(found := [name for name in named if len(named) == 1 or suits(sheets[name])]) != 1:
        raise UserError(f"{path} has data on the sheets {listing(named)}. Name one as `sheet`.")
    return sheets[found[0]]


def _workbook(path: str, limit: str) -> dict[str, Sheet]:
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as archive:
            check_limit(limit, sum(member.file_size for member in archive.infolist()) / 4, path)
        with pd.ExcelFile(path, engine="openpyxl") as book:
            for sheet in book.book.worksheets:
                check_limit(
                    "cells of a table", (sheet.max_row or 0) * (sheet.max_column or 0), path
                )
            frames = pd.read_excel(book, None, header=None, dtype=object, na_filter=False)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path} is not an Excel workbook: {error}") from None
    options = {"sep": "\t", "header": False, "index": False, "lineterminator": "\n"}
    return {
        name: Sheet(path, frame.to_csv(**options)[:-1].split("\n"), is_workbook=True)
        for name, frame in frames.items()
        if frame.size
    }


def _with_point(cell: str) -> str:
    return "nan" if cell.strip().lower() in _MISSING else cell.replace(",", ".").replace("−", "-")


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, or one of the usual marks for a missing one."""
    try:
        float(_with_point(cell))
    except ValueError:
        return False
    return True


def to_numbers(cells: Array, lines: Sequence[int] | Array, where: str) -> Array:
    """Turn rows × cells into floats. Missing ones are NaN, and a comma may mark decimals."""
    try:
        return cells.astype(float)
    except ValueError:
        every = [(line, cell) for line, row in zip(lines, cells, strict=True) for cell in row]
    for line, cell in (pair for pair in every if not is_number(pair[1])):
        raise UserError(f"{where}, line {line}: {cell!r} is not a number.")
    if commas := [pair for pair in every if "," in pair[1]]:
        thousands = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for _, cell in commas)
        if any("." in cell or (thousands and re.fullmatch(r"-?\d{3}", cell)) for _, cell in every):
            raise UserError(
                f"{where}, line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals "
                "or thousands. Write all numbers with a decimal point and no other separator."
            )
    return np.array([_with_point(cell) for _, cell in every], float).reshape(cells.shape)
