"""Values at the voxels or vertices of one subject, or of the space that subjects share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.arrays import Array
from brainalign.data.space import Space, common_grid
from brainalign.layout import slug

# By subject: some of its targets, and a value for each.
BySubject = Mapping[str, tuple[Array, Array]]


@dataclass
class BrainMap:
    """A value for each target of a space, and NaN where there is none."""

    model: str
    name: str
    # None for a map of all subjects.
    subject: str | None
    space: Space
    values: Array
    # What the name of such a map's file ends in.
    pooling: str = "mean"

    def images(self, simulated: bool = False) -> dict[str, Any]:
        """Return the map as nibabel images, by the endings of their files' names."""
        note = "simulated responses" * simulated
        return self.space.images(np.arange(len(self.values)), self.values, note)

    def save(self, folder: Path, simulated: bool) -> None:
        """Write the map under an experiment's folder, in the responses' own format."""
        whose = self.pooling if self.subject is None else f"sub-{slug(self.subject)}"
        folder /= slug(self.model)
        for ending, image in self.images(simulated).items():
            folder.mkdir(parents=True, exist_ok=True)
            image.to_filename(folder / f"{slug(self.name.replace(' ', '_'))}.{whose}.{ending}")


class Spaces:
    """The subjects' spaces. If they share one, `places` says where each subject's targets lie."""

    def __init__(self, by_subject: dict[str, Space]) -> None:
        self.by_subject, every = by_subject, list(by_subject.values())
        self.are_spatial = all(s.surface or s.coordinates is not None for s in every) and bool(
            every
        )
        self.shared: Space | None = None
        self.places: dict[str, Array] = {}
        layouts = [space.surface and space.surface.empty_maps for space in every]
        if (
            self.are_spatial
            and all(s.is_mni for s in every)
            and layouts == layouts[:1] * len(every)
        ):
            self._pool(every)

    def _pool(self, every: list[Space]) -> None:
        points = np.concatenate(parts := [_points(space) for space in every])
        # One number per place, as sorting rows is many times slower.
        keys = points
        if points.ndim == 2:
            keys = (np.round(points * 100).astype(np.int64) + 2**19) @ [2**40, 2**20, 1]
        _, first, place = np.unique(keys, return_index=True, return_inverse=True)
        edges = np.cumsum([len(part) for part in parts])[:-1]
        self.places = dict(zip(self.by_subject, np.split(place, edges), strict=True))
        self.shared = Space(is_mni=True)
        if surface := every[0].surface:
            self.shared.surface = replace(surface, vertices=points[first])
        else:
            self.shared.coordinates, self.shared.grid = points[first], common_grid(every)

    @property
    def shared_size(self) -> int:
        """The number of places in the shared space."""
        return len(_points(self.shared)) if self.shared else 0

    def of_subject(
        self, model: str, name: str, subject: str, targets: Array, values: Array
    ) -> BrainMap:
        """Return one subject's map."""
        filled = np.full(len(_points(space := self.by_subject[subject])), np.nan)
        filled[targets] = values
        return BrainMap(model, name, subject, space, filled)

    def mean(self, model: str, name: str, by_subject: BySubject) -> BrainMap:
        """Return the mean of the subjects who have a value at each place of the shared space."""
        assert self.shared
        places = np.concatenate([self.places[s][targets] for s, (targets, _) in by_subject.items()])
        values = np.concatenate([values for _, values in by_subject.values()])
        places, values = places[np.isfinite(values)], values[np.isfinite(values)]
        sums, counts = (np.bincount(places, w, self.shared_size) for w in (values, None))
        return BrainMap(model, name, None, self.shared, sums / np.where(counts, counts, np.nan))

    def maps(self, model: str, name: str, by_subject: BySubject) -> Iterator[BrainMap]:
        """Yield each subject's map, and their mean if they share a space."""
        by_subject = {s: found for s, found in by_subject.items() if s in self.by_subject}
        yield from (self.of_subject(model, name, s, *found) for s, found in by_subject.items())
        if self.shared and by_subject:
            yield self.mean(model, name, by_subject)


def _points(space: Space) -> Array:
    return space.surface.vertices if space.surface else np.asarray(space.coordinates)
