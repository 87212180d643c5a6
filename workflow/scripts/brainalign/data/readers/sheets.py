"""Tables as people save them, as rows of text fields."""

import csv
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainalign.arrays import Array
from brainalign.errors import UserError
from brainalign.limits import check_limit

_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
_QUOTED = r'"(?:[^"]|"")*"'
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
WHOLE_LINE = "\n"

Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """A file's lines, or a workbook's rows, each with its number. Blank ones are left out."""

    path: str
    lines: list[tuple[int, str]]
    fields: list[Row] | None = None

    def rows(self, separator: str, start: int = 0, stop: int | None = None) -> list[Row]:
        """Split some of the lines into fields. Rows without any text are left out."""
        if self.fields is not None:
            return self.fields[start:stop]
        lines = self.lines[start:stop]
        split = _splitter([line for _, line in lines], separator, self.path)
        rows = [(number, [field.strip() for field in split(line)]) for number, line in lines]
        return [(number, fields) for number, fields in rows if any(fields)]


def read_text(path: str) -> str:
    """Read a file of UTF-8 text."""
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None


def read_sheet(path: str, limit: str) -> Sheet:
    """Read a text file or a workbook, if it is within the named limit."""
    check_limit(limit, Path(path).stat().st_size, path)
    if path.lower().endswith(".xlsx"):
        fields = _workbook_rows(path, limit)
        sheet = Sheet(path, [(number, "\t".join(row)) for number, row in fields], fields)
    else:
        lines = enumerate(read_text(path).split("\n"), 1)
        sheet = Sheet(path, [(number, line) for number, line in lines if line.strip()])
    if not sheet.lines:
        raise UserError(f"{path} is empty.")
    return sheet


def _workbook_rows(path: str, limit: str) -> list[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_limit(limit, sum(member.file_size for member in archive.infolist()) / 4, path)
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path} is not an Excel workbook: {error}") from None
    filled = {}
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()
        rows = [
            (number, ["" if value is None else str(value).strip() for value in row])
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1)
        ]
        if rows := [row for row in rows if any(row[1])]:
            width = max(len(fields) for _, fields in rows)
            filled[sheet.title] = [(n, fields + [""] * (width - len(fields))) for n, fields in rows]
    workbook.close()
    if len(filled) > 1:
        raise UserError(f"{path} has data on the sheets {', '.join(filled)}. Keep only one.")
    return next(iter(filled.values()), [])


def _splitter(lines: list[str], separator: str, path: str) -> Callable[[str], list[str]]:
    """Quotation marks are syntax only where a program put them. Otherwise they are text."""
    if separator == " ":
        return lambda line: [field.strip('"') for field in re.findall(rf"{_QUOTED}|\S+", line)]
    field = rf'(?: *{_QUOTED} *|[^"{separator}][^{separator}]*|)'
    well_formed = re.compile(rf"{field}(?:{separator}{field})*").fullmatch
    quoting = separator in ",;" or _program_quoted(lines, separator, well_formed)

    def split(line: str) -> list[str]:
        if not (quoting and '"' in line and well_formed(line)):
            return line.split(separator)
        try:
            return next(
                csv.reader(
                    [line], delimiter=separator.replace(WHOLE_LINE, "\0"), skipinitialspace=True
                )
            )
        except csv.Error as error:
            raise UserError(f"{path}: {error}.") from None

    return split


def _program_quoted(lines: list[str], separator: str, well_formed: Callable[[str], object]) -> bool:
    """With tabs or one column nothing needs quotes, so look for a sign of a program."""
    if not any('"' in line for line in lines) or not all(map(well_formed, lines)):
        return False
    fields = [field for line in lines for field in line.split(separator)]
    quoted = [field for field in fields if field.startswith('"')]
    bare = [field for field in fields if not field.startswith('"')]
    if any('"' in field for field in bare):
        return False
    header_quoted = '"' in lines[0]
    doubled = any('""' in field for field in quoted)
    around_commas = all("," in field or ";" in field for field in quoted) and any(
        all(mark in field for field in quoted) and not any(mark in field for field in bare)
        for mark in ",;"
    )
    return header_quoted or doubled or around_commas


def is_number(field: str) -> bool:
    """Whether a field holds a number, or one of the usual marks for a missing one."""
    try:
        float(field.replace(",", ".").replace("−", "-"))
    except ValueError:
        return field.lower() in _MISSING
    return True


def to_numbers(rows: list[Row], where: str) -> Array:
    """Rows of equal width as floats, with NaN for missing fields and with decimal commas."""
    try:
        return np.array([fields for _, fields in rows], float)
    except ValueError:
        pass
    every = [(number, field) for number, fields in rows for field in fields]
    for number, field in every:
        if not is_number(field):
            raise UserError(f"{where}, line {number}: {field!r} is not a number.")
    if commas := [(number, field) for number, field in every if "," in field]:
        points = any("." in field for _, field in every)
        hundreds = any(re.fullmatch(r"-?\d{3}", field) for _, field in every)
        if points or (hundreds and all(_LIKE_THOUSANDS.fullmatch(field) for _, field in commas)):
            raise UserError(
                f"{where}, line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals "
                "or thousands. Write all numbers with a decimal point and no other separator."
            )
    values = [
        "nan" if field.lower() in _MISSING else field.replace(",", ".").replace("−", "-")
        for _, field in every
    ]
    return np.array(values, float).reshape(len(rows), -1)
