"""The one in-memory form of a dataset: its stimuli, and one recording per subject."""

from dataclasses import dataclass, field

import numpy as np

from brainalign import store
from brainalign.aliases import Settings
from brainalign.arrays import Array


@dataclass
class Stimuli:
    """One item per sentence, or per word of a narrative."""

    kind: str
    text: list[str]
    ids: list[str] | None = None
    group: list[str] | None = None
    fold: list[str] | None = None
    # Narratives: each word's place in `runs`, and seconds from that run's first volume.
    runs: list[str] = field(default_factory=list)
    run: list[int] = field(default_factory=list)
    onset: list[float] = field(default_factory=list)
    tr: float = 0.0
    # Numbers per item, which an experiment may name as confounds.
    columns: dict[str, list[float]] = field(default_factory=dict)
    quality: Settings = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)

    def save(self, path: str, fingerprint: str) -> None:
        store.write(path, fingerprint, vars(self), {})

    @classmethod
    def load(cls, path: str) -> "Stimuli":
        return cls(**store.read_meta(path))


@dataclass
class Recording:
    """One subject's responses, rows × targets, and what is known about each target."""

    responses: Array
    subject: str = ""
    # Narratives, per row: its run, its volume in that run, and that run's length as recorded.
    run: Array | None = None
    volume: Array | None = None
    run_length: Array | None = None
    # 2 × rows × targets: the means of the odd and of the even presentations.
    halves: Array | None = None
    # Per target, from data other than `responses`.
    reliability: Array | None = None
    regions: dict[str, Array] = field(default_factory=dict)
    target_names: list[str] | None = None
    # targets × any width, padded with -1.
    neighbours: Array | None = None
    # targets × 3 in mm; and, where they lie on a grid, that grid.
    coordinates: Array | None = None
    affine: Array | None = None
    grid_shape: Array | None = None
    space: str = "native"
    # Each target's column in the user's file, counted from 0.
    columns: Array | None = None
    quality: Settings = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)

    def save(self, path: str, fingerprint: str) -> None:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        fields = {key: value for key, value in vars(self).items() if key not in arrays}
        regions = fields.pop("regions")
        arrays["region_targets"] = np.concatenate([np.zeros(0, int), *regions.values()])
        sizes = [[name, len(targets)] for name, targets in regions.items()]
        meta = {"fields": fields, "regions": sizes, "shape": self.responses.shape}
        store.write(path, fingerprint, meta, arrays)

    @classmethod
    def load(cls, path: str, responses: bool = True) -> "Recording":
        with store.Stored(path) as stored:
            return cls.read(stored, responses)

    @classmethod
    def read(cls, stored: store.Stored, responses: bool = True) -> "Recording":
        """Without `responses`, only the small arrays are read."""
        skipped = ("meta",) if responses else ("meta", "responses", "halves", "neighbours")
        arrays: Settings = {name: stored[name] for name in stored.file if name not in skipped}
        arrays.setdefault("responses", np.zeros((0, stored.meta["shape"][1]), np.float32))
        sizes = dict(stored.meta["regions"])
        parts = np.split(arrays.pop("region_targets"), np.cumsum(list(sizes.values()), dtype=int))
        return cls(**arrays, **stored.meta["fields"], regions=dict(zip(sizes, parts, strict=False)))


def regions_from_labels(labels: Array, names: dict[int, str]) -> dict[str, Array]:
    """Label 0 and NaN mean no region. Labels that share a name share a region."""
    labels = np.nan_to_num(np.asarray(labels, float).ravel()).round().astype(np.int64)
    numbers: dict[str, list[int]] = {}
    for label in np.unique(labels[labels > 0]).tolist():
        numbers.setdefault(names.get(label, f"region {label}"), []).append(label)
    return {name: np.flatnonzero(np.isin(labels, own)) for name, own in numbers.items()}


def place_on_grid(recording: Recording, voxels: Array, affine: Array, shape: Array) -> None:
    recording.coordinates = voxels @ affine[:3, :3].T + affine[:3, 3]
    recording.affine, recording.grid_shape = np.asarray(affine, float), np.asarray(shape, int)
