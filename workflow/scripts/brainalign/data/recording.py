"""One subject's responses, in memory and on disk."""

from dataclasses import dataclass, field
from functools import partial
from math import prod
from pathlib import Path

import h5py
import numpy as np

from brainalign import store
from brainalign.arrays import Array
from brainalign.data import columns as chunking
from brainalign.data.columns import STRIP, Columns
from brainalign.data.run_store import StackedRuns
from brainalign.data.space import Grid, Space, Surface
from brainalign.data.stimuli import Stimuli
from brainalign.store import Output, Quality
from brainalign.study.sources import Source

_TILE_ROWS, _UNTILED_VALUES = 64, 10_000_000


@dataclass
class Run:
    """One presentation of a story to a subject. Its rows follow those of the run before it."""

    # An index into the narrative's stories.
    story: int
    # How many volumes were recorded.
    length: int
    # How many of them the data lack at the start and at the end.
    trimmed: tuple[int, int] = (0, 0)

    @property
    def volumes(self) -> Array:
        """The volume that each of the run's rows holds, counted from 0."""
        return np.arange(self.trimmed[0], self.length - self.trimmed[1])


def rows_of_runs(runs: list[Run]) -> tuple[Array, Array]:
    """Return the story and the volume of each row of these runs."""
    volumes = [run.volumes for run in runs]
    return np.repeat([run.story for run in runs], [*map(len, volumes)]), np.concatenate(volumes)


@dataclass
class Recording:
    """One subject's responses as rows × targets. A row is a sentence or a volume."""

    # An import gives them run by run, and large ones are then read in chunks of targets.
    responses: Array | StackedRuns | Columns
    space: Space = field(default_factory=Space)
    # Only a narrative has runs.
    runs: list[Run] = field(default_factory=list)
    subject: str = ""
    # The rows that hold no measurement, such as censored volumes. Their values are 0.
    missing: Array = field(default_factory=lambda: np.zeros(0, int))
    # The rows that were presented more than once. For those, as 2 × rows × targets, the means of
    # the odd and of the even presentations.
    repeated: Array | None = None
    halves: Array | None = None
    # For each target, from data other than `responses`.
    reliability: Array | None = None
    # Each target's searchlight, as targets × any width, padded with -1.
    neighbours: Array | None = None
    # Each target's column in the user's file, counted from 0.
    columns: Array | None = None
    quality: Quality = field(default_factory=dict)
    # Each target's mean, which the import has taken from its responses.
    means: Array | None = None
    # Whether its reader has put NaN into missing rows and stray cells, as it must before averaging.
    gaps_marked: bool = False

    @property
    def stored_responses(self) -> Array | Columns:
        """The responses of a recording whose import is finished."""
        assert not isinstance(self.responses, StackedRuns)
        return self.responses

    def own_level(self, targets: Array) -> Array:
        """Return what puts these targets back into the user's units. Runs are z-scored instead."""
        return np.zeros(len(targets)) if self.runs or self.means is None else self.means[targets]

    def save(self, output: Output) -> None:
        """Store the recording."""
        space, grid = self.space, self.space.grid
        arrays: dict[str, Array | None] = {
            name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        arrays["region_targets"] = np.concatenate([np.zeros(0, int), *space.regions.values()])
        on_grid = {"affine": grid.affine, "grid_shape": grid.shape} if grid else {}
        if space.surface:
            arrays["vertices"] = space.surface.vertices
            for number, content in enumerate(space.surface.empty_maps.values()):
                arrays[f"surface/{number}"] = np.frombuffer(content, np.uint8)
        meta = {
            "fields": {
                "subject": self.subject,
                "space": "mni" if space.is_mni else "native",
                "target_names": space.names,
                "quality": self.quality,
                "surface_files": list(space.surface.empty_maps) if space.surface else [],
            },
            "runs": self.runs,
            "regions": [[name, len(targets)] for name, targets in space.regions.items()],
            "shape": self.responses.shape,
        }
        arrays |= {**on_grid, "coordinates": space.coordinates, "responses": None}
        with store.creating(output) as file:
            store.fill(file, meta, arrays)
            _write_responses(file, self.responses)

    @classmethod
    def load(cls, path: Path, responses: bool = True) -> "Recording":
        """Read a stored recording. Without `responses`, the large arrays come with no rows."""
        with store.Stored(path) as stored:
            fields, sizes = stored.meta["fields"], dict(stored.meta["regions"])
            members = np.split(stored["region_targets"], np.cumsum(list(sizes.values()), dtype=int))
            space = Space(
                dict(zip(sizes, members, strict=False)),
                fields["target_names"],
                stored.get("coordinates"),
                Grid(stored["affine"], stored["grid_shape"]) if "affine" in stored.file else None,
                fields["space"] == "mni",
            )
            if endings := fields.get("surface_files"):
                empty = {end: stored[f"surface/{i}"].tobytes() for i, end in enumerate(endings)}
                space.surface = Surface(empty, stored["vertices"])
            rows = slice(None) if responses else slice(0)
            shape = stored.file["responses"].shape
            is_large = responses and prod(shape) > chunking.HELD_VALUES
            return cls(
                Columns(shape, partial(_read_columns, path))
                if is_large
                else stored.file["responses"][rows],
                space,
                store.typed(list[Run], stored.meta.get("runs", [])),
                fields["subject"],
                stored["missing"] if "missing" in stored.file else np.zeros(0, int),
                stored.get("repeated"),
                stored.file["halves"][:, rows] if "halves" in stored.file else None,
                stored.get("reliability"),
                stored.get("neighbours") if responses else None,
                stored["columns"],
                fields["quality"],
                stored.get("means"),
            )


def _write_responses(file: h5py.File, responses: Array | StackedRuns | Columns) -> None:
    """In tiles, so that both a run's rows and a chunk of targets are quick to reach."""
    assert not isinstance(responses, Columns)
    rows, count = responses.shape
    tile = (min(rows, _TILE_ROWS), min(count, STRIP)) if rows * count > _UNTILED_VALUES else None
    stored, start = (
        file.create_dataset("responses", (rows, count), np.float32, chunks=tile, fill_time="never"),
        0,
    )
    for run in responses if isinstance(responses, StackedRuns) else [responses]:
        stored[start : (start := start + len(run))] = run


def _read_columns(path: Path, wanted: Array) -> Array:
    with h5py.File(path, "r", locking=False, rdcc_nbytes=0) as file:
        stored, parts = file["responses"], []
        for strip in np.split(wanted, np.flatnonzero(np.diff(wanted // STRIP)) + 1):
            parts.append(chunking.taken(stored[:, strip[0] : strip[-1] + 1], strip - strip[0]))
    return np.hstack(parts) if parts[1:] else parts[0]


class RecordingSource(Source):
    """The files that one subject's responses come from."""

    subject: str
    # The dataset's key, which overrules what the files say.
    space: str | None = None

    def read(self, stimuli: Stimuli) -> Recording:
        """Read the recording. The checks that all formats share come afterwards."""
        raise NotImplementedError
