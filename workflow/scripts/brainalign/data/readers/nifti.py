"""NIfTI responses, with their mask and atlas."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError

from brainalign.arrays import Array
from brainalign.data.readers import responses
from brainalign.data.readers.masks import label_regions, read_mask
from brainalign.data.readers.number_tables import Matrix
from brainalign.data.space import Space
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

_MNI_CODE = 4
_SLAB_VALUES = 10_000_000
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_UNREADABLE = (ImageFileError, OSError, EOFError, ValueError, zlib.error)


def _open(path: str) -> Any:
    try:
        image = nibabel.load(path, mmap=False, keep_file_open=True)
    except _UNREADABLE as error:
        raise UserError(f"{path} cannot be read as an image: {error}") from None
    if image.ndim not in (3, 4):
        raise UserError(f"{path} has the shape {image.shape}, but must be 3-D or 4-D.")
    check_limit("response values", np.prod(image.shape, dtype=float), path)
    return image


def _slabs(image: Any) -> Iterator[Array]:
    """The image's values, a few volumes at a time. Scaled whole, they would all be float64."""
    step = max(_SLAB_VALUES // math.prod(image.shape[:3]), 1)
    try:
        for start in range(0, math.prod(image.shape[3:]), step):
            yield (
                image.dataobj[..., start : start + step]
                if image.ndim == 4
                else image.dataobj[..., None]
            )
    except _UNREADABLE as error:
        raise UserError(f"{image.get_filename()} is damaged: {error}") from None


class ResponseReader(responses.ResponseReader):
    """Reads one subject's images, which must all share the voxel grid of the first."""

    def open_anatomy(self) -> None:
        """Take the grid from the first image, and the voxels that lie in all masks."""
        source, self.path = self.source, self.source.responses[0].path
        self.image = _open(self.path)
        check_limit("voxels of a grid", math.prod(self.image.shape[:3]), self.path)
        self.mask = np.ones(self.image.shape[:3], bool)
        for file in source.masks:
            self.mask &= read_mask(self._volume(file.path, "mask"), file.path)
        if not self.mask.any():
            raise UserError(
                f"The masks {listing(file.path for file in source.masks)} share no voxel."
            )
        check_limit("targets", int(self.mask.sum()), f"{self.path} (give a `mask`)")

    def _on_grid(self, path: str, role: str) -> Any:
        image = _open(path)
        same_shape = image.shape[:3] == self.image.shape[:3]
        if not (same_shape and np.allclose(image.affine, self.image.affine, atol=1e-3)):
            found, wanted = (
                f"shape {each.shape[:3]}, affine {np.round(each.affine[:3], 2).tolist()}"
                for each in (image, self.image)
            )
            raise UserError(
                f"The {role} {path} ({found}) is in another space or on another grid than "
                f"{self.path} ({wanted}). Register or resample it to that image."
            )
        return image

    def _volume(self, path: str, role: str) -> Array:
        image = self._on_grid(path, role)
        if image.shape[3:] > (1,):
            raise UserError(f"The {role} {path} has {image.shape[3]} volumes, but must have one.")
        return next(_slabs(image))[..., 0]

    def read(self, path: str) -> Matrix:
        """Read volumes × voxels in the mask. Non-finite values stay, to be counted later."""
        image = self._on_grid(path, "image")
        if self.tr and image.ndim == 4:
            step, unit = float(image.header.get_zooms()[3]), image.header.get_xyzt_units()[1]
            # Tools that know no TR leave a step of 1 with no unit.
            if step > 0 and not (step == 1 and unit == "unknown"):
                self.check_header_tr(path, step * _SECONDS.get(unit, 1.0))
        # In the order in which a volume lies in the file.
        places = np.ravel_multi_index(np.nonzero(self.mask), self.mask.shape, order="F")
        values, start = np.zeros((0, 0)), 0
        for slab in _slabs(image):
            if not start:
                values = np.empty((math.prod(image.shape[3:]), len(places)), slab.dtype)
            volumes = slab.reshape(self.mask.size, -1, order="F").T
            values[start : (start := start + len(volumes))] = volumes.take(places, axis=1)
        return Matrix(values)

    def space(self) -> Space:
        """Place the mask's voxels on the grid, and in the regions of any atlas."""
        is_mni = bool(self.image.header["sform_code"] == _MNI_CODE)
        voxels, shape = np.argwhere(self.mask), np.array(self.mask.shape)
        space = Space.of_voxels(voxels, self.image.affine, shape, is_mni)
        for atlas in self.source.atlas[:1]:
            labels = self._volume(atlas.path, "atlas")[self.mask]
            space.regions = label_regions(labels, atlas.path, self.source.atlas_labels, {})
        return space
