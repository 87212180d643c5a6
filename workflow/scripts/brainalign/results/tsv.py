"""Tables that spreadsheets, R and pandas all read as they were meant."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from brainalign.aliases import Settings
from brainalign.store import atomic


def cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    if isinstance(value, float):
        return f"{value:.7g}"
    if not isinstance(value, str):
        return str(value)
    # A spreadsheet would run text that begins like a formula.
    text = "'" * value.startswith(("=", "+", "-", "@")) + re.sub(r"[\t\r\n]", " ", value)
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def line(values: Iterable[object]) -> str:
    return "\t".join(map(cell, values))


@contextmanager
def table_file(path: str, columns: Sequence[str]) -> Iterator[TextIO]:
    with atomic(path) as scratch, open(scratch, "w", encoding="utf-8") as file:
        file.write(line(columns) + "\n")
        yield file


def write_table(path: str, columns: Sequence[str], rows: Iterable[Settings]) -> None:
    with table_file(path, columns) as file:
        file.writelines(line(row.get(column) for column in columns) + "\n" for row in rows)
