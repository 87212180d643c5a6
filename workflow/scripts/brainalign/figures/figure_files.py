"""The list of the figures that were drawn, which the report reads."""

from dataclasses import dataclass
from pathlib import Path

from brainalign import store


@dataclass
class FigureFile:
    """One figure. `path` is that of its PNG file."""

    experiment: str
    path: str
    caption: str


def read_figure_files(record: Path) -> list[FigureFile]:
    """Read the record of `draw_figures`."""
    return store.typed(list[FigureFile], store.read_record(record)["figures"])
