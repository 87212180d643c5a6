"""Tables that spreadsheets, R and pandas all read as they were meant."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from brainalign.store import atomic

# One row of a table, by the names of its columns.
TableRow = dict[str, Any]

# These hold names, which stay text even where they look like numbers or like `NA`.
_NAMES = ("dataset", "experiment", "model", "subject", "region", "punctuation", "claim", "family")
_OTHER_TEXT = ("first", "second", "text", "source", "revision", "architecture", "part")


def format_value(value: object) -> str:
    """Write one value. Text is made safe for spreadsheets."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.7g}"
    if not isinstance(value, str):
        return str(value)
    # A spreadsheet would run text that begins like a formula.
    text = "'" * value.startswith(("=", "+", "-", "@")) + re.sub(r"[\t\r\n]", " ", value)
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def format_row(values: Iterable[object]) -> str:
    """Join a row's values with tabs."""
    return "\t".join(map(format_value, values))


@contextmanager
def table_file(path: Path, columns: Sequence[str]) -> Iterator[TextIO]:
    """Yield an open table that has its header, and appears only when it is complete."""
    with atomic(path) as scratch, open(scratch, "w", encoding="utf-8") as file:
        file.write(format_row(columns) + "\n")
        yield file


def write_table(path: Path, columns: Sequence[str], rows: Iterable[TableRow]) -> None:
    """Write the named columns of the rows. A value that a row lacks is NA."""
    with table_file(path, columns) as file:
        file.writelines(format_row(row.get(column) for column in columns) + "\n" for row in rows)


def read_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote, with its text as it was before it was made safe."""
    columns = pd.read_csv(path, sep="\t", nrows=0).columns
    # Only a row of quality.tsv can lack a name.
    always_named = () if "measure" in columns else _NAMES
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys([*_NAMES, *_OTHER_TEXT], str),
        keep_default_na=False,
        low_memory="context" not in columns,
        na_values={column: ["NA"] for column in columns if column not in always_named},
    )
    for column in columns.intersection([*_NAMES, *_OTHER_TEXT]):
        table[column] = table[column].str.replace(r"^'([=+@-])", r"\1", regex=True)
    for column in (name for name in columns if name.endswith("context")):
        if not pd.api.types.is_numeric_dtype(table[column]):  # Beside `max`, numbers stay numbers.
            numbers = {text: int(text) for text in table[column].dropna().unique() if text != "max"}
            table[column] = table[column].astype(object).replace(numbers)
    return table
