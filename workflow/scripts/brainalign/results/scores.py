"""The file that a score, geometry or ceiling job stores."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from brainalign import store
from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.errors import UserError

_LARGE = ("map", "model_rdms", "brain_rdm")


class Cell(NamedTuple):
    """Heads count from 1. A head or a context of 0 means that none applies."""

    model: str
    layer: int
    head: int
    context: int


@dataclass
class SubjectScores:
    subject: str
    # Indices into the imported recording.
    targets: Array
    # The size of each region, in the order of the columns of `regions` after the first.
    regions: dict[str, int]
    folds: list[int]
    cells: dict[str, list[Cell]] = field(default_factory=dict)
    # unit → metric → the arrays that encoding/tally.py describes
    units: dict[str, dict[str, dict[str, Array]]] = field(default_factory=dict)
    quality: Settings = field(default_factory=dict)


@contextmanager
def current(job: Settings, folder: Path = Path()) -> Iterator[store.Stored]:
    """The file of a job that the tables were gathered from, unless it has been replaced since."""
    if not (path := folder / job["path"]).is_file():
        raise UserError(f"{path} is missing. Run the workflow again.")
    with store.Stored(str(path)) as stored:
        if stored.file.attrs["fingerprint"] != job["fingerprint"]:
            raise UserError(f"{path} was made with other settings or code. Run the workflow again.")
        yield stored


def write_scores(
    path: str, fingerprint: str, meta: Settings, subjects: Iterable[SubjectScores]
) -> None:
    meta = meta | {"subjects": []}
    with store.creating(path, fingerprint, meta) as file:
        for index, scores in enumerate(subjects):
            file[f"{index}/targets"], contents = scores.targets, []
            for unit, metrics in scores.units.items():
                for metric, arrays in metrics.items():
                    contents.append([unit, metric, list(arrays)])
                    for name, array in arrays.items():
                        file[f"{index}/{unit}/{metric}/{name}"] = array
            small = {
                key: value for key, value in vars(scores).items() if key not in ("targets", "units")
            }
            meta["subjects"].append(small | {"contents": contents})


def read_scores(stored: store.Stored, maps: bool = False) -> Iterator[SubjectScores]:
    """Per-target maps and RDMs are read only on request."""
    for index, entry in enumerate(stored.meta["subjects"]):
        scores = SubjectScores(
            entry["subject"],
            stored[f"{index}/targets"],
            entry["regions"],
            entry["folds"],
            quality=entry["quality"],
        )
        scores.cells = {
            unit: [Cell(*cell) for cell in cells] for unit, cells in entry["cells"].items()
        }
        for unit, metric, names in entry["contents"]:
            scores.units.setdefault(unit, {})[metric] = {
                name: stored[f"{index}/{unit}/{metric}/{name}"]
                for name in names
                if maps or name not in _LARGE
            }
        yield scores
