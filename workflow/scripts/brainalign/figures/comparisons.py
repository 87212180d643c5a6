"""Models, classes and units side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from brainalign.figures.curves import CONDITION, models_only
from brainalign.figures.style import Style, legend, panels, reference_lines
from brainalign.results.tsv import TableRow
from brainalign.study.metrics import METRICS, metrics_for

_MOST_COLUMNS = 4


def leaderboard_plot(leaders: list[TableRow], style: Style) -> Figure:
    """Draw each model's score and interval, with a panel for each metric."""
    board = pd.DataFrame(leaders)
    metrics = [metric for metric in metrics_for("leaderboard") if metric in board]
    rows = -(-len(metrics) // _MOST_COLUMNS)
    columns = -(-len(metrics) // rows)
    size = 2.4 + 2.5 * columns, 0.8 + rows * (0.7 + 0.24 * len(board))
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axis in axes[len(metrics) :]:
        axis.remove()
    for axis, metric in zip(axes, metrics, strict=False):
        draw_leaderboard(axis, leaders, metric, style)
    legend(figure)
    return figure


def draw_leaderboard(axis: Axes, leaders: list[TableRow], metric: str, style: Style) -> None:
    """Draw each model's score and interval on one metric."""
    for place, row in ((place, row) for place, row in enumerate(leaders) if metric in row):
        (look := style.model(row["model"])).update(label=None, markersize=5)
        axis.hlines(
            place,
            row.get(f"{metric}_low", np.nan),
            row.get(f"{metric}_high", np.nan),
            look["color"],
        )
        axis.plot(row[metric], place, **look)
    axis.set_xlabel(METRICS[metric].label)
    axis.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    board = pd.DataFrame(leaders)
    reference_lines(
        [axis], board.assign(value=board[metric]), METRICS[metric].chance, vertical=True
    )
    names = [row["model"] + f" ({row['class']})" * (row["class"] != "baseline") for row in leaders]
    axis.set_yticks(range(len(board)), names)
    axis.set_ylim(len(board) - 0.5, -0.5)


def score_against(leaders: list[TableRow], x: dict[str, float], label: str, style: Style) -> Figure:
    """Draw each model's scores against one of its properties, `x`, on a logarithmic axis."""
    board, shown = pd.DataFrame(leaders), [row for row in leaders if row["model"] in x]
    metrics = [name for name in ("r", "r_partial", "r_gain") if name in shown[0]]
    figure, axes = panels([""] * len(metrics), label, "", share_y=False)
    decades = np.log10(max(x.values()) / min(x.values()))
    for axis, metric in zip(axes, metrics, strict=True):
        for row in shown:
            look, place = style.model(row["model"]), x[row["model"]]
            look["markersize"] = 5
            axis.vlines(place, row[f"{metric}_low"], row[f"{metric}_high"], look["color"])
            axis.plot(place, row[metric], linestyle="none", **look)
        axis.set(xscale="log", ylabel=METRICS[metric].label)
        axis.margins(x=0.1)
        ticks = LogLocator(subs=(1, 3) if decades < 2.5 else (1,), numticks=6)
        axis.xaxis.set_major_locator(ticks if decades > 1 else MaxNLocator(4))
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
        axis.xaxis.set_minor_formatter(NullFormatter())
        reference_lines([axis], board.assign(value=board[metric]), METRICS[metric].chance)
    legend(figure)
    return figure


def by_category(table: pd.DataFrame, panel: str, category: str, style: Style) -> Figure:
    """A dot per subject and a bar at their mean, for each condition within each category."""
    groups = dict(list(models_only(table).groupby(panel)))
    categories = list(dict.fromkeys(models_only(table)[category]))
    conditions = sorted(
        set(models_only(table)[CONDITION].itertuples(index=False, name=None)),
        key=style.conditions.index,
    )
    figure, axes = panels(
        [str(name) for name in groups], "", METRICS["r"].label, 5 if len(groups) > 12 else 4
    )
    step = 0.8 / len(conditions)
    for axis, panel_rows in zip(axes, groups.values(), strict=True):
        for (name, *condition), rows in panel_rows.groupby([category, *CONDITION]):
            values, look = rows.groupby("subject")["value"].mean(), style.condition(*condition)
            centre = (
                categories.index(name) - 0.4 + step * (conditions.index(tuple(condition)) + 0.5)
            )
            axis.bar(centre, values.mean(), step * 0.9, color=look["color"], alpha=0.3)
            spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1] * step
            look["markersize"] = 2.5
            axis.plot(centre + spread, values, linestyle="none", **look)
        axis.set_xticks(range(len(categories)), categories)
    reference_lines(axes, table, 0)
    legend(figure)
    return figure


def head_distributions(heads: pd.DataFrame, baselines: pd.DataFrame, style: Style) -> Figure:
    """Draw the cumulative distribution of each model's heads' r."""
    groups = dict(list(heads.groupby(["unit", "class", "position"])))
    titles = [f"{kind}, position {position}\nunit: {unit}" for unit, kind, position in groups]
    figure, axes = panels(titles, "Pearson r of a head", "share of heads")
    for axis, panel_rows in zip(axes, groups.values(), strict=True):
        for model, rows in panel_rows.groupby("model"):
            values = np.sort(rows.groupby(["layer", "head"])["value"].mean())
            shares = np.arange(1, len(values) + 1) / len(values)
            axis.step(
                values,
                shares,
                where="post",
                linewidth=1.1,
                markevery=max(1, len(values) // 5),
                **style.model(model),
            )
        axis.xaxis.set_major_locator(MaxNLocator(4))
        if axis is not axes[0]:
            axis.sharex(axes[0])
    reference_lines(axes, baselines, 0, vertical=True)
    legend(figure)
    return figure
