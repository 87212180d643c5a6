"""Scores along layers and context lengths."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brainalign.contexts import MAX_CONTEXT, context_label
from brainalign.figures.style import Style, condition_name, legend, panels, reference_lines
from brainalign.study.metrics import METRICS

CONDITION = ["position", "punctuation"]


def models_only(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the baselines' rows."""
    return table[table["class"] != "baseline"]


def _curve(axis: Axes, table: pd.DataFrame, x: str, band: bool = False, **look: Any) -> None:
    """The mean over subjects, and as a band their standard deviation."""
    summary = table.groupby([x, "subject"])["value"].mean().groupby(x).agg(["mean", "std"])
    _line(axis, summary["mean"], summary["std"] if band else None, **look)


def _line(axis: Axes, mean: pd.Series, reach: pd.Series | None, **look: Any) -> None:
    axis.plot(mean.index, mean, **look)
    if reach is not None and len(mean) == 1:
        axis.errorbar(mean.index, mean, reach, color=look["color"], linestyle="none")
    elif reach is not None:
        limits = mean - reach, mean + reach
        axis.fill_between(mean.index, *limits, color=look["color"], alpha=0.15, linewidth=0)


def _on_context_axis(axis: Axes, table: pd.DataFrame) -> pd.DataFrame:
    """`max` has no one length, so beside it the contexts are spaced evenly."""
    if (contexts := sorted(set(table["context"])))[-1] != MAX_CONTEXT:
        return table
    axis.set_xticks(range(len(contexts)), [str(context_label(length)) for length in contexts])
    return table.assign(context=table["context"].map(contexts.index))


def draw_layers(axis: Axes, table: pd.DataFrame, style: Style, by_model: bool = False) -> None:
    """Draw scores by layer: a line for each condition of one model, or for each model."""
    for (model, *condition), rows in table.groupby(["model", *CONDITION]):
        look = style.model(model) if by_model else style.condition(*condition)
        _curve(axis, rows, "layer", band=True, **look)
    axis.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def layer_curves(
    table: pd.DataFrame, metric: str, style: Style, dashed: tuple[str, pd.DataFrame] | None = None
) -> Figure:
    """Draw a metric by layer, with a panel for each model. `dashed` names a second table."""
    by_model = dict(list(models_only(table).groupby("model")))
    figure, axes = panels(
        [str(model) for model in by_model],
        "layer",
        METRICS[metric].label,
        5 if len(by_model) > 12 else 4,
    )
    for axis, (model, panel_rows) in zip(axes, by_model.items(), strict=True):
        draw_layers(axis, panel_rows, style)
        if dashed:
            for condition, rows in dashed[1][dashed[1]["model"] == model].groupby(CONDITION):
                look = style.condition(*condition)
                _curve(
                    axis,
                    rows,
                    "layer",
                    color=look["color"],
                    linestyle="--",
                    label=f"{look['label']}: {dashed[0]}",
                )
    reference_lines(axes, table, METRICS[metric].chance)
    legend(figure)
    return figure


def relative_depth(table: pd.DataFrame, style: Style) -> Figure:
    """Draw r against depth as a share of each model's layers."""
    deep = table[table["depth"] > 0]
    groups = dict(
        list(deep.assign(share=100 * deep["layer"] / deep["depth"]).groupby(["class", *CONDITION]))
    )
    titles = [f"{kind}: {condition_name(*condition)}" for kind, *condition in groups]
    figure, axes = panels(
        titles,
        "relative depth (%)",
        METRICS["r"].label,
        len({key[1:] for key in groups}) if len(groups) > 4 else 4,
    )
    for axis, panel_rows in zip(axes, groups.values(), strict=True):
        for model, rows in panel_rows.groupby("model"):
            _curve(
                axis,
                rows,
                "share",
                linewidth=1.1,
                markevery=max(1, rows["layer"].nunique() // 8),
                **style.model(model),
            )
    reference_lines(axes, table, 0)
    legend(figure)
    return figure


def context_curves(table: pd.DataFrame, metric: str) -> Figure:
    """Draw a metric by context length, with a line for each layer."""
    by_model = dict(list(table[table["context"] > 0].groupby("model")))
    figure, axes = panels(
        [str(model) for model in by_model], "context length (words)", METRICS[metric].label
    )
    for axis, panel_rows in zip(axes, by_model.values(), strict=True):
        scale = ScalarMappable(Normalize(0, panel_rows["depth"].max()), colormaps["viridis"])
        for layer, rows in _on_context_axis(axis, panel_rows).groupby("layer"):
            _curve(
                axis,
                rows,
                "context",
                color=scale.to_rgba(np.array(layer)),
                marker="o",
                markersize=2.5,
                linewidth=1,
            )
        figure.colorbar(
            scale, ax=axis, label="layer", ticks=MaxNLocator(4, integer=True), aspect=30
        )
    reference_lines(axes, table, METRICS[metric].chance)
    legend(figure)
    return figure


def scenario_curves(effects: dict[str, pd.DataFrame], metric: str, style: Style) -> Figure:
    """A panel per model and axis. `effects` has the result of `scenario_effects` for each axis."""
    groups = [
        (str(model), x, panel_rows)
        for x in effects
        for model, panel_rows in effects[x].groupby("model")
    ]
    columns = min(effects["layer"]["model"].nunique() * (1 + (len(groups) <= 4)), 5)
    figure, axes = panels(
        [model for model, _, _ in groups], "", f"change in {METRICS[metric].label}", columns
    )
    for axis, (_, x, panel_rows) in zip(axes, groups, strict=True):
        axis.set_xlabel("layer" if x == "layer" else "context length (words)")
        axis.axhline(0, color="0.75", linewidth=0.8, label="original text")
        panel_rows = panel_rows if x == "layer" else _on_context_axis(axis, panel_rows)
        for condition, rows in panel_rows.groupby(CONDITION):
            by_x = rows.set_index(x)
            _line(axis, by_x["mean"], by_x["reach"], **style.condition(*condition))
    legend(figure)
    return figure


def geometry_traces(
    table: pd.DataFrame, null: pd.DataFrame, metric: str, null_name: str, style: Style
) -> Figure:
    """Draw a measure of geometry by layer for each subject, beside its null."""
    groups = dict(list(table.groupby(["model", *CONDITION])))
    nulls = dict(list(null.groupby(["model", *CONDITION])))
    figure, axes = panels(
        [f"{model}\n{condition_name(*condition)}" for model, *condition in groups],
        "layer",
        METRICS[metric].label,
    )
    for axis, (key, panel_rows) in zip(axes, groups.items(), strict=True):
        look = style.condition(*key[1:])
        for _, rows in panel_rows.groupby("subject"):
            _curve(axis, rows, "layer", color=look["color"], linewidth=0.6, alpha=0.45)
        _curve(axis, panel_rows, "layer", **look)
        _curve(
            axis,
            nulls[key],
            "layer",
            color="0.2",
            linestyle="--",
            marker="_",
            label=null_name,
        )
    legend(figure)
    return figure
