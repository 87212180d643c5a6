"""Maps on the cortical surface: fsaverage5, which comes with nilearn and needs no network."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from brainalign.arrays import Array
from brainalign.figures.brains import ColourScale, calling_nilearn
from brainalign.results.brain_maps import BrainMap

# The meshes of fsaverage. Each begins with the vertices of the coarser ones.
_FSAVERAGE_VERTICES = (642, 2562, 10_242, 40_962, 163_842)
_SIDES = ("left", "right")


def lies_on_cortex(found: BrainMap) -> bool:
    """Whether the map is in MNI space, or is GIFTI data on a standard mesh of fsaverage's size."""
    if not found.space.surface:
        return found.space.is_mni
    sides = _hemispheres(found, found.values)
    return (
        found.space.is_mni
        and bool(sides)
        and all(len(v) in _FSAVERAGE_VERTICES for v in sides.values())
    )


def _hemispheres(found: BrainMap, values: Array) -> dict[str, Array]:
    images = found.space.images(np.arange(len(values)), values)
    return {
        side: np.nan_to_num(image.agg_data())
        for (ending, image), side in product(images.items(), _SIDES)
        if ending.endswith(".gii")
        and side in image.meta.get("AnatomicalStructurePrimary", "").lower()
    }


def on_fsaverage5(found: BrainMap, values: Array) -> dict[str, Array]:
    """Give each vertex the value of the nearest target, so that no threshold is blurred."""
    from nilearn.datasets import load_fsaverage
    from scipy.spatial import KDTree

    meshes, projected = load_fsaverage("fsaverage5"), {}
    if found.space.surface:
        for side, own in _hemispheres(found, values).items():
            sphere = meshes["sphere"].parts[side].coordinates
            projected[side] = own[KDTree(sphere[: len(own)]).query(sphere)[1]]
        return projected
    voxels = KDTree(found.space.coordinates)
    spacing = min(float(np.median(voxels.query(voxels.data[:2000], 2)[0][:, 1])), 8)
    for side in _SIDES:
        middle = sum(meshes[name].parts[side].coordinates for name in ("pial", "white_matter")) / 2
        projected[side] = np.append(values, 0)[
            voxels.query(middle, distance_upper_bound=spacing)[1]
        ]
    return projected


def draw_cortex(axis: Axes, found: BrainMap, scale: ColourScale) -> None:
    """Draw each inflated hemisphere from the side and from the middle."""
    from nilearn import datasets, plotting

    values = on_fsaverage5(found, scale.drawn(found.values))
    mesh = datasets.load_fsaverage("fsaverage5")["inflated"].parts
    depth = datasets.load_fsaverage_data("fsaverage5", data_type="sulcal").data.parts
    views = [*product(values, ("lateral", "medial"))]
    axis.set_axis_off()
    for place, (side, view) in enumerate(views):
        own: Any = axis.inset_axes(
            (place / len(views), 0.05, 1 / len(views), 0.95), projection="3d"
        )
        where = {"hemi": side, "view": view, "axes": own, "figure": axis.get_figure(root=True)}
        with calling_nilearn():
            plotting.plot_surf(mesh[side], values[side], depth[side], **where, **scale.options())
        for faces in own.collections:
            faces.set_rasterized(True)
        axis.text(
            (place + 0.5) / len(views),
            0,
            f"{side} {view}",
            ha="center",
            size="small",
            transform=axis.transAxes,
        )
