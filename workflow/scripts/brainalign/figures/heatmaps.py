"""Scores over two axes at once."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brainalign.contexts import context_label
from brainalign.figures.style import panels
from brainalign.results.experiment import choice_column
from brainalign.results.tsv import TableRow
from brainalign.study.metrics import METRICS

MOST_REGIONS = 40


def _colours(values: pd.Series | pd.DataFrame, signed: bool = True) -> dict:
    reach = float(np.nanmax(np.abs(values.to_numpy(float)))) or 1.0
    return (
        {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        if signed
        else {"cmap": "viridis", "vmin": 0, "vmax": reach}
    )


def region_matrix(table: pd.DataFrame, leaders: list[TableRow], metric: str) -> pd.DataFrame:
    """Return regions × models from a metric's rows, at each model's layer on the leaderboard."""
    led = [row | {"layer": row[choice_column(metric, "layer")]} for row in leaders if metric in row]
    table = table.merge(pd.DataFrame(led)[["model", "position", "punctuation", "layer"]])
    matrix = table.pivot_table("value", "region", "model", sort=False)
    return matrix.reindex(columns=[row["model"] for row in led])


def _highest_regions(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.loc[matrix.index.isin(matrix.mean(axis=1).nlargest(MOST_REGIONS).index)]


def labelled_matrix(matrix: pd.DataFrame, label: str, x: str, signed: bool = True) -> Figure:
    """Return a figure of the right size for `draw_matrix`."""
    matrix = _highest_regions(matrix)
    side, foot = (
        0.065 * max(len(str(name)) for name in names) for names in (matrix.index, matrix.columns)
    )
    size = (
        max(side + 2 + 0.42 * matrix.shape[1], 5.5),
        max(1.2 + 0.7 * foot + 0.22 * len(matrix), 2.8),
    )
    figure = Figure(size, layout="constrained")
    draw_matrix(figure.subplots(), matrix, label, x, signed)
    return figure


def draw_matrix(axis: Axes, matrix: pd.DataFrame, label: str, x: str, signed: bool = True) -> None:
    """Regions down the side; of very many, those with the highest mean."""
    matrix = _highest_regions(matrix)
    colours = _colours(matrix, signed)
    axis.figure.colorbar(axis.imshow(matrix.to_numpy(float), aspect="auto", **colours), label=label)
    axis.set_xticks(
        range(matrix.shape[1]),
        list(matrix.columns),
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    axis.set_yticks(range(len(matrix)), list(matrix.index))
    axis.set(xlabel=x, ylabel="region")
    for (row, column), value in (
        np.ndenumerate(matrix.to_numpy(float)) if matrix.size <= 150 else ()
    ):
        dark = abs(value) > 0.6 * colours["vmax"] if signed else value < 0.6 * colours["vmax"]
        text = "" if np.isnan(value) else f"{value:.2f}" if signed else f"{value:.0f}"
        axis.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            fontsize=7,
            color="white" if dark else "black",
        )


def head_maps(heads: pd.DataFrame, unit: str) -> Figure:
    """Draw each head's r by layer, with a panel for each model and position."""
    groups = dict(list(heads.groupby(["model", "position"])))
    titles = [f"{model}\nposition {position}" for model, position in groups]
    figure, axes = panels(titles, "layer", "head", 6 if len(groups) > 16 else 4, share_y=False)
    for axis, panel_rows in zip(axes, groups.values(), strict=True):
        matrix = panel_rows.pivot_table("value", "head", "layer")
        matrix = matrix.reindex(columns=range(matrix.columns.min(), matrix.columns.max() + 1))
        extent = (matrix.columns[0] - 0.5, matrix.columns[-1] + 0.5, 0.5, len(matrix) + 0.5)
        image = axis.imshow(
            matrix, aspect="auto", origin="lower", extent=extent, **_colours(heads["value"])
        )
        axis.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    source = "output" if unit == "head" else "attention weights"
    figure.colorbar(image, ax=axes, label=f"{METRICS['r'].label} of the head's {source}", aspect=40)
    return figure


def scenario_maps(effects: pd.DataFrame, metric: str) -> Figure:
    """`effects` is the result of `scenario_effects` by layer and context."""
    groups = {
        key: panel_rows.set_index(["layer", "context"])
        for key, panel_rows in effects.groupby(["model", "punctuation"])
    }
    colours = _colours(pd.concat([summary["mean"] for summary in groups.values()]))
    titles = [f"{model}\n{scenario}" for model, scenario in groups]
    figure, axes = panels(
        titles,
        "context length (words)",
        "layer",
        max(effects["punctuation"].nunique(), 3),
        share_y=False,
    )
    for axis, summary in zip(axes, groups.values(), strict=True):
        means, reach = summary["mean"].unstack(), summary["reach"].unstack()
        image = axis.imshow(means, aspect="auto", origin="lower", **colours)
        rows, columns = np.nonzero((means.abs() > reach).to_numpy())
        axis.plot(
            columns,
            rows,
            "o",
            markersize=3,
            color="black",
            markeredgecolor="white",
            markeredgewidth=0.5,
        )
        step = len(means) // 8 + 1
        axis.set_xticks(range(means.shape[1]), [str(context_label(c)) for c in means.columns])
        axis.set_yticks(range(0, len(means), step), list(means.index[::step]))
    figure.colorbar(image, ax=axes, label=f"change in {METRICS[metric].label}", aspect=40)
    return figure
