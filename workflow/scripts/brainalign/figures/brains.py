"""Glass brains of maps in MNI space."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from brainalign.results.maps import GroupMap


def glass_brains(maps: list[GroupMap]) -> Figure:
    """Draw each map from four sides."""
    from nilearn import plotting

    height = 0.4 + 2.1 * len(maps)
    figure = Figure((7.5, height))
    for index, group_map in enumerate(maps):
        top = 1 - (0.65 + 2.1 * index) / height
        axis = figure.add_axes((0.01, top - 1.75 / height, 0.95, 1.75 / height))
        figure.text(0.02, top, f"{group_map.model}: {group_map.name}", va="bottom")
        reach = float(np.abs(group_map.values).max()) or 1.0
        common = {"axes": axis, "figure": figure, "display_mode": "lyrz"}
        if group_map.image is None or len(group_map.values) < 50:
            plotting.plot_markers(
                group_map.values,
                group_map.coordinates,
                node_cmap="RdBu_r",
                node_vmin=-reach,
                node_vmax=reach,
                **common,
            )
        else:
            image = _across_the_midline(group_map.image)
            colours = {
                "cmap": "RdBu_r",
                "vmin": -reach,
                "vmax": reach,
                "threshold": 1e-9,
                "cbar_tick_format": "%.2f",
            }
            plotting.plot_glass_brain(
                image, plot_abs=False, resampling_interpolation="nearest", **colours, **common
            )
    return figure


def _across_the_midline(image: Any) -> Any:
    """Padded with zeros. nilearn draws an image that stops short of x = 0 in both hemispheres."""
    origin = np.linalg.inv(image.affine)[:3, 3]
    before, after = (
        np.ceil(np.maximum(gap + 3, 0)).astype(int) for gap in (-origin, origin - image.shape)
    )
    affine = image.affine.copy()
    affine[:3, 3] -= affine[:3, :3] @ before
    return type(image)(
        np.pad(np.nan_to_num(image.get_fdata()), np.column_stack([before, after])), affine
    )
