"""NIfTI responses, with their mask and atlas."""

import zlib
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError

from brainalign.arrays import Array
from brainalign.data.readers import responses
from brainalign.data.readers.matrices import Matrix
from brainalign.data.readers.tables import read_table
from brainalign.data.space import Space, regions_from_labels
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

_MNI_CODE = 4
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_UNREADABLE = (ImageFileError, OSError, EOFError, ValueError, zlib.error)


def _open(path: str) -> Any:
    try:
        image = nibabel.load(path)
    except _UNREADABLE as error:
        raise UserError(f"{path} cannot be read as an image: {error}") from None
    if image.ndim not in (3, 4):
        raise UserError(f"{path} has the shape {image.shape}, but must be 3-D or 4-D.")
    check_limit("response values", np.prod(image.shape, dtype=float), path)
    return image


def _voxels(image: Any) -> Array:
    """The image's values with a fourth axis."""
    try:
        return np.asanyarray(image.dataobj).reshape(*image.shape[:3], -1, order="A")
    except _UNREADABLE as error:
        raise UserError(f"{image.get_filename()} is damaged: {error}") from None


class ResponseReader(responses.ResponseReader):
    """Reads one subject's images, which must all share the voxel grid of the first."""

    def __init__(self, source: responses.ResponseFiles, tr: float) -> None:
        self.source, self.tr, self.path = source, tr, source.responses[0].path
        self.image = _open(self.path)
        self.mask = np.ones(self.image.shape[:3], bool)
        for file in source.masks:
            self.mask &= np.nan_to_num(self._volume(file.path, "mask")) > 0
        if not self.mask.any():
            raise UserError(
                f"The mask {listing(file.path for file in source.masks)} holds no voxel."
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
        values = _voxels(self._on_grid(path, role))
        if values.shape[3] > 1:
            raise UserError(f"The {role} {path} has {values.shape[3]} volumes, but must have one.")
        return values[..., 0]

    def read(self, path: str) -> Matrix:
        """Read volumes × voxels in the mask. Non-finite values stay, to be counted later."""
        image = self._on_grid(path, "image")
        if self.tr and image.ndim == 4:
            step, unit = float(image.header.get_zooms()[3]), image.header.get_xyzt_units()[1]
            # Tools that know no TR leave a step of 1 with no unit.
            stated = step > 0 and not (step == 1 and unit == "unknown")
            seconds = step * _SECONDS.get(unit, 1.0)
            if stated and not np.isclose([seconds, seconds / 1000], self.tr, rtol=2e-3).any():
                raise UserError(
                    f"{path}: its header gives a TR of {seconds:g} s, but the dataset's is "
                    f"{self.tr:g} s. Correct whichever is wrong."
                )
        return Matrix(_voxels(image)[self.mask].T)

    def space(self) -> Space:
        """Place the mask's voxels on the grid, and in the regions of any atlas."""
        is_mni = bool(self.image.header["sform_code"] == _MNI_CODE)
        voxels, shape = np.argwhere(self.mask), np.array(self.mask.shape)
        space = Space.of_voxels(voxels, self.image.affine, shape, is_mni)
        for atlas in self.source.atlas[:1]:
            numbers = np.nan_to_num(self._volume(atlas.path, "atlas")[self.mask])
            if not np.allclose(numbers, numbers.round(), atol=1e-3):
                raise UserError(
                    f"The atlas {atlas.path} holds fractions, but must hold whole labels."
                )
            labels = self.source.atlas_labels
            space.regions = regions_from_labels(
                numbers, _region_names(labels[0].path) if labels else {}
            )
        return space


def _region_names(path: str) -> dict[int, str]:
    table = read_table(path, ("name",))
    numbers = table.numbers(table.first_of(("index", "label", "id", "value")) or "index")
    return dict(zip(numbers.astype(int).tolist(), table.texts("name"), strict=True))
