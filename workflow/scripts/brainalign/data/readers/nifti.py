"""NIfTI responses, with their mask and atlas."""

import zlib
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError

from brainalign.arrays import Array
from brainalign.data.dataset import Recording, place_on_grid, regions_from_labels
from brainalign.data.readers.tables import read_table
from brainalign.errors import UserError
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


class Grid:
    """The voxel grid of a subject's first image, which all their other images must share."""

    def __init__(self, path: str, masks: list[str], tr: float) -> None:
        self.path, self.image, self.tr = path, _open(path), tr
        self.mask = np.ones(self.image.shape[:3], bool)
        for mask in masks:
            self.mask &= np.nan_to_num(self._volume(mask, "mask")) > 0
        if not self.mask.any():
            raise UserError(f"The mask {', '.join(masks)} holds no voxel.")
        check_limit("targets", int(self.mask.sum()), f"{path} (give a `mask`)")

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

    def read(self, path: str) -> Array:
        """Volumes × voxels in the mask. Non-finite values stay, to be counted later."""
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
        return _voxels(image)[self.mask].T

    def describe(self, recording: Recording, atlas: str | None, labels: str | None) -> None:
        place_on_grid(
            recording, np.argwhere(self.mask), self.image.affine, np.array(self.mask.shape)
        )
        if self.image.header["sform_code"] == _MNI_CODE:
            recording.space = "mni"
        if atlas:
            numbers = np.nan_to_num(self._volume(atlas, "atlas")[self.mask])
            if not np.allclose(numbers, numbers.round(), atol=1e-3):
                raise UserError(f"The atlas {atlas} holds fractions, but must hold whole labels.")
            recording.regions = regions_from_labels(
                numbers, _region_names(labels) if labels else {}
            )


def _region_names(path: str) -> dict[int, str]:
    table = read_table(path, ("name",))
    numbers = table.numbers(table.first_of(("index", "label", "id", "value")) or "index")
    return dict(zip(numbers.astype(int).tolist(), table.texts("name"), strict=True))
