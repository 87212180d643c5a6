"""Glass brains of maps in MNI space."""

import numpy as np
from matplotlib.figure import Figure

from brainalign.results.maps import GroupMap


def glass_brains(maps: list[GroupMap]) -> Figure:
    from nilearn import plotting

    height = 0.4 + 2.1 * len(maps)
    figure = Figure((7.5, height))
    for index, own in enumerate(maps):
        top = 1 - (0.65 + 2.1 * index) / height
        axis = figure.add_axes((0.01, top - 1.75 / height, 0.95, 1.75 / height))
        figure.text(0.02, top, f"{own.model}: {own.name}", va="bottom")
        reach = float(np.abs(own.values).max()) or 1.0
        common = {"axes": axis, "figure": figure, "display_mode": "lyrz"}
        if own.image is None or len(own.values) < 50:
            plotting.plot_markers(
                own.values,
                own.coordinates,
                node_cmap="RdBu_r",
                node_vmin=-reach,
                node_vmax=reach,
                **common,
            )
        else:
            image = type(own.image)(np.nan_to_num(own.image.get_fdata()), own.image.affine)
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
