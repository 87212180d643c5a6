"""GIFTI and CIFTI responses, with their mask and atlas."""

import math
import mmap
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel
import numpy as np
from nibabel import cifti2, gifti
from nibabel.filebasedimages import ImageFileError

from brainalign.arrays import Array
from brainalign.data.readers import responses
from brainalign.data.readers.masks import label_regions, read_mask
from brainalign.data.readers.number_tables import Matrix
from brainalign.data.space import Space, Surface
from brainalign.errors import UserError
from brainalign.limits import check_limit
from brainalign.study.sources import SourceFile

_UNREADABLE = (ImageFileError, OSError, EOFError, ValueError, zlib.error, ExpatError)
_STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}


@dataclass
class _Maps:
    """One file as maps × vertices, with what is needed to write a map of the same layout."""

    values: Array
    # A CIFTI file's axis of vertices or parcels; a GIFTI file's hemisphere, or "" if it names none.
    layout: Any
    labels: dict[int, str] = field(default_factory=dict)
    tr: float = 0


def _read(path: str) -> _Maps:
    try:
        return _gifti(path) if path.lower().endswith(".gii") else _cifti(path)
    except _UNREADABLE as error:
        raise UserError(f"{path} cannot be read as a surface file: {error}") from None


def _gifti(path: str) -> _Maps:
    # nibabel unpacks every array as it opens the file, so their sizes are added up first.
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        tags = re.findall(rb"<DataArray\s[^>]*>", text)
    sizes = (math.prod(map(int, re.findall(rb'Dim\d="(\d+)"', tag))) for tag in tags)
    check_limit("response values", sum(sizes), path)
    image = gifti.GiftiImage.from_filename(path)
    if not image.darrays or image.get_arrays_from_intent("NIFTI_INTENT_POINTSET"):
        raise UserError(f"{path} holds a mesh or nothing, and no values for its vertices.")
    values = np.vstack([array.data.T for array in image.darrays])
    structure = image.meta.get("AnatomicalStructurePrimary", "")
    return _Maps(values, structure, image.labeltable.get_labels_as_dict())


def _cifti(path: str) -> _Maps:
    image = nibabel.load(path)
    if not isinstance(image, cifti2.Cifti2Image):
        raise UserError(f"{path} is no GIFTI or CIFTI file, but the responses are.")
    check_limit("response values", math.prod(image.shape), path)
    rows, columns = image.header.get_axis(0), image.header.get_axis(1)
    maps = _Maps(np.asanyarray(image.dataobj), columns)
    if isinstance(rows, cifti2.LabelAxis):
        maps.labels = {number: name for number, (name, _) in rows.label[0].items()}
    elif isinstance(rows, cifti2.SeriesAxis) and rows.step != 1:  # 1 stands in for an unknown TR.
        maps.tr = rows.step
    return maps


def _empty_map(maps: _Maps, hemi: str | None) -> tuple[str, bytes]:
    """The ending of a map's file, and such a file that holds only zeros."""
    zeros = np.zeros(maps.values.shape[1], np.float32)
    if isinstance(maps.layout, str):
        structure = maps.layout or _STRUCTURES.get((hemi or "")[:1].upper())
        meta = gifti.GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
        image = gifti.GiftiImage(meta=meta, darrays=[gifti.GiftiDataArray(zeros)])
        return f"hemi-{hemi}." * bool(hemi) + "func.gii", image.to_bytes()
    dense = isinstance(maps.layout, cifti2.BrainModelAxis)
    scalar = cifti2.Cifti2Image(zeros[None], (cifti2.ScalarAxis([""]), maps.layout))
    scalar.nifti_header.set_intent("ConnDenseScalar" if dense else "ConnParcelScalr")
    return "dscalar.nii" if dense else "pscalar.nii", scalar.to_bytes()


class ResponseReader(responses.ResponseReader):
    """Reads one subject's surface files. Those of a hemisphere must all have the same vertices."""

    def open_anatomy(self) -> None:
        """Take each hemisphere's layout from its first file, and read its mask."""
        self.hemi_of = {file.path: file.hemi for file in self.source.responses}
        self.first: dict[str | None, _Maps] = {}
        self.masks: dict[str | None, Array] = {}
        for file in self.source.responses:
            if file.hemi not in self.first:
                maps = self.first[file.hemi] = _read(file.path)
                maps.values = maps.values[:0].copy()
                self.masks[file.hemi] = np.ones(maps.values.shape[1], bool)
        for file in self.source.masks:
            self.masks[file.hemi] &= read_mask(self._single_map(file).values[0], file.path)

    def _on_surface(self, path: str, hemi: str | None) -> _Maps:
        maps, first = _read(path), self.first.get(hemi)
        if first is None:
            raise UserError(f"{path}: use {{hemi}} in its path if `responses` has it, or else not.")
        # Many GIFTI files do not say which hemisphere they are.
        unnamed = any(
            isinstance(layout, str) and not layout for layout in (maps.layout, first.layout)
        )
        if maps.values.shape[1] != first.values.shape[1] or not (
            unnamed or maps.layout == first.layout
        ):
            raise UserError(
                f"{path} has other vertices than {self.source.responses[0].path}. Resample it to "
                "the same mesh."
            )
        return maps

    def _single_map(self, file: SourceFile) -> _Maps:
        if len((maps := self._on_surface(file.path, file.hemi)).values) != 1:
            raise UserError(f"{file.path} has {len(maps.values)} maps, but must have one.")
        return maps

    def read(self, path: str) -> Matrix:
        """Read rows × the vertices in the mask. Parcels bring their names."""
        maps, mask = self._on_surface(path, self.hemi_of[path]), self.masks[self.hemi_of[path]]
        if maps.tr:
            self.check_header_tr(path, maps.tr)
        parcels = isinstance(maps.layout, cifti2.ParcelsAxis)
        return Matrix(maps.values[:, mask], maps.layout.name[mask].tolist() if parcels else None)

    def space(self) -> Space:
        """Place the targets on the surface, and in the regions of any atlas."""
        empty = dict(_empty_map(maps, hemi) for hemi, maps in self.first.items())
        space = Space(surface=Surface(empty, np.flatnonzero(np.hstack([*self.masks.values()]))))
        sizes = [int(mask.sum()) for mask in self.masks.values()]
        starts = dict(zip(self.masks, np.cumsum([0, *sizes]), strict=False))
        for file in self.source.atlas:
            atlas = self._single_map(file)
            labels = atlas.values[0][self.masks[file.hemi]]
            found = label_regions(
                labels, Path(file.path).name, self.source.atlas_labels, atlas.labels
            )
            prefix = f"{file.hemi} " if file.hemi else ""
            space.regions |= {
                prefix + name: starts[file.hemi] + part for name, part in found.items()
            }
        return space
