"""What a reader should know about the data and the fits before trusting the scores."""

from collections import defaultdict
from dataclasses import astuple, dataclass

import numpy as np

from brainalign.results.tsv import TableRow
from brainalign.store import Quality

COLUMNS = ("dataset", "experiment", "model", "subject", "punctuation", "measure", "value")
PENALTY_EDGES = (
    "share of penalties at the grid's lower edge",
    "share of penalties at the grid's upper edge",
)


@dataclass(frozen=True)
class Measured:
    """What a measure of quality is about. These are the first columns of quality.tsv."""

    dataset: str
    experiment: str | None = None
    model: str | None = None
    subject: str | None = None
    punctuation: str | None = None


class QualityTable:
    """Collects the rows of quality.tsv."""

    def __init__(self) -> None:
        self._values: dict[tuple, list] = defaultdict(list)

    def note(self, about: Measured, measures: Quality) -> None:
        """Add one job's measures."""
        for measure, value in measures.items():
            self._values[(*astuple(about), measure)].append(value)

    def rows(self) -> list[TableRow]:
        """Return the rows. Where the jobs of one row differ, it gives their mean."""
        rows = []
        for key in sorted(self._values, key=lambda key: [part or "" for part in key]):
            values = self._values[key]
            value = values[0] if len(set(values)) == 1 else float(np.mean(values))
            rows.append(dict(zip(COLUMNS, (*key, value), strict=True)))
        return rows
