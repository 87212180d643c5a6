"""Where a subject's targets lie, and how values for them become an image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brainalign.arrays import Array, renumbered

# The name of the mean over all targets, wherever regions are listed.
ALL_TARGETS = "all"
_LARGEST_GRID = 256**3


@dataclass
class Grid:
    """A lattice of voxels. The affine takes a voxel's indices to millimetres."""

    affine: Array
    shape: Array

    def image(self, coordinates: Array, values: Array, is_mni: bool, note: str = "") -> Any:
        """Return a NIfTI image with the values at their coordinates, and NaN elsewhere."""
        import nibabel
        from nibabel.affines import apply_affine

        volume = np.full(self.shape, np.nan, np.float32)
        voxels = apply_affine(np.linalg.inv(self.affine), coordinates).round().astype(int)
        volume[tuple(voxels.T)] = values
        image = nibabel.Nifti1Image(volume, self.affine)
        image.header.set_sform(self.affine, "mni" if is_mni else "aligned")
        image.header["descrip"] = note
        return image


@dataclass
class Surface:
    """The layout of GIFTI or CIFTI files."""

    # By the ending of its name, a map of zeros for each hemisphere, or a single one for both.
    empty_maps: dict[str, bytes]
    # Each target's place, counted through all of those maps.
    vertices: Array

    def images(self, vertices: Array, values: Array, note: str = "") -> dict[str, Any]:
        """Return each file's image, with the values at their vertices and NaN elsewhere."""
        from nibabel import cifti2, gifti

        images: dict[str, Any] = {}
        start = 0
        for ending, content in self.empty_maps.items():
            is_gifti = ending.endswith(".gii")
            empty: Any = (gifti.GiftiImage if is_gifti else cifti2.Cifti2Image).from_bytes(content)
            filled = np.full(len(empty.agg_data()) if is_gifti else empty.shape[1], np.nan, "f4")
            here = (vertices >= start) & (vertices < start + len(filled))
            filled[vertices[here] - start] = values[here]
            start += len(filled)
            if is_gifti:
                arrays = [gifti.GiftiDataArray(filled, meta={"Name": note})]
                images[ending] = gifti.GiftiImage(meta=empty.meta, darrays=arrays)
            else:
                axes = cifti2.ScalarAxis([note]), empty.header.get_axis(1)
                images[ending] = cifti2.Cifti2Image(filled[None], axes, empty.nifti_header)
        return images


@dataclass
class Space:
    """What is known about where each target lies: in regions, at coordinates or on a surface."""

    # The targets in each region. Regions may overlap.
    regions: dict[str, Array] = field(default_factory=dict)
    # Each target's name, where the targets are the named columns of a table.
    names: list[str] | None = None
    # targets × 3, in mm.
    coordinates: Array | None = None
    grid: Grid | None = None
    # Whether subjects share the space: an MNI template, or a standard mesh.
    is_mni: bool = False
    surface: Surface | None = None

    @classmethod
    def of_voxels(cls, voxels: Array, affine: Array, shape: Array, is_mni: bool) -> "Space":
        """Place the targets on a grid, from their indices as targets × 3."""
        grid = Grid(np.asarray(affine, float), np.asarray(shape, int))
        return cls(coordinates=voxels @ affine[:3, :3].T + affine[:3, 3], grid=grid, is_mni=is_mni)

    def keeping(self, kept: Array, targets: int) -> "Space":
        """Return the space of some of the targets, renumbered. A region without any is dropped."""
        regions = zip(self.regions, renumbered(self.regions.values(), kept, targets), strict=True)
        return replace(
            self,
            regions={name: members for name, members in regions if len(members)},
            names=[self.names[target] for target in kept] if self.names else None,
            coordinates=None if self.coordinates is None else self.coordinates[kept],
            surface=self.surface and replace(self.surface, vertices=self.surface.vertices[kept]),
        )

    def images(self, targets: Array, values: Array, note: str = "") -> dict[str, Any]:
        """Return images of values for some targets, by the endings of their files' names.

        There are none where the targets lie neither on a surface nor on a grid.
        """
        if self.surface:
            return self.surface.images(self.surface.vertices[targets], values, note)
        if self.coordinates is None or (grid := common_grid([self])) is None:
            return {}
        return {"nii.gz": grid.image(self.coordinates[targets], values, self.is_mni, note)}


def regions_from_labels(labels: Array, names: dict[int, str]) -> dict[str, Array]:
    """Group the targets by their labels. Label 0 and NaN mean no region.

    Labels that share a name share a region.
    """
    labels = np.nan_to_num(np.asarray(labels, float).ravel()).round().astype(np.int64)
    numbers: dict[str, list[int]] = {}
    for label in np.unique(labels[labels > 0]).tolist():
        numbers.setdefault(names.get(label, f"region {label}"), []).append(label)
    return {name: np.flatnonzero(np.isin(labels, shared)) for name, shared in numbers.items()}


def common_grid(spaces: Sequence[Space]) -> Grid | None:
    """Return the grid that the spaces share, or else the lattice of their MNI coordinates."""
    if (first := spaces[0].grid) is not None:
        alike = (
            space.grid is not None
            and np.allclose(space.grid.affine, first.affine)
            and np.array_equal(space.grid.shape, first.shape)
            for space in spaces
        )
        return first if all(alike) else None
    if not spaces[0].is_mni:
        return None
    points = np.vstack([np.asarray(space.coordinates) for space in spaces])
    steps = np.array([np.diff(np.unique(axis.round(3))).min(initial=8.0) for axis in points.T])
    places = (points - points.min(axis=0)) / steps
    shape = places.max(axis=0).round().astype(int) + 1
    if (
        not np.allclose(places, places.round(), atol=0.02)
        or shape.prod(dtype=float) > _LARGEST_GRID
    ):
        return None
    affine = np.diag([*steps, 1.0])
    affine[:3, 3] = points.min(axis=0)
    return Grid(affine, shape)
