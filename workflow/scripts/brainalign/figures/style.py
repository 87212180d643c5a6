"""One look for all figures, and one colour per model and condition throughout a study."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brainalign.results.experiment import ExperimentScores

# A name such as $x$ is a name.
PLAIN_TEXT: Any = {"text.parse_math": False}
# The look of the workflow's own figures. A user's axes keep theirs.
HOUSE_STYLE = PLAIN_TEXT | {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}

# The colour-blind-safe schemes of Okabe and Ito, and of Paul Tol.
_OKABE_ITO = [
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#56B4E9",
    "#F0E442",
    "#000000",
]
_TOL = [
    "#332288",
    "#CC6677",
    "#117733",
    "#88CCEE",
    "#882255",
    "#DDCC77",
    "#44AA99",
    "#AA4499",
    "#999933",
]
_MARKERS = "os^Dv<>"
_BASELINES = {
    "baseline_confounds": ("confounds alone", "--"),
    "baseline_autocorrelation": ("autocorrelation alone", ":"),
    "baseline_controls": ("controls alone", "-."),
}
# Keyword arguments for matplotlib's lines.
LineStyle = dict[str, Any]
# A figure, or what draws one.
Drawing = Figure | Callable[[], Figure]


def condition_name(position: str, punctuation: str) -> str:
    """Name a condition by what it changes."""
    parts = [f"position {position}"] * (position != "intact") + [punctuation] * (
        punctuation != "original"
    )
    return ", ".join(parts) or "unaltered"


class Style:
    """Gives each model and each condition the same colour in all of a study's figures."""

    def __init__(self, cells: pd.DataFrame) -> None:
        conditions = set(zip(cells["position"], cells["punctuation"], strict=True)) | {
            ("intact", "original")
        }
        self.conditions = sorted(
            conditions, key=lambda pair: (pair[1] != "original", pair[1], pair[0])
        )
        self._models = sorted(set(cells["model"]) - set(_BASELINES))

    def condition(self, position: Any, punctuation: Any) -> LineStyle:
        """Return the style of a condition's lines."""
        look = _look(self.conditions.index((position, punctuation)), _OKABE_ITO)
        return look | {"label": condition_name(position, punctuation)}

    def model(self, name: Any) -> LineStyle:
        """Return the style of a model's lines."""
        look = _look(0, ["0.45"]) if name in _BASELINES else _look(self._models.index(name), _TOL)
        return look | {"label": name}


def _look(index: int, colours: list[str]) -> LineStyle:
    """When the colours run out, markers tell the rest apart."""
    return {
        "color": colours[index % len(colours)],
        "marker": _MARKERS[index // len(colours) % len(_MARKERS)],
        "markersize": 3.5,
    }


def panels(
    titles: Sequence[str], x: str, y: str, columns: int = 4, share_y: bool = True
) -> tuple[Figure, list[Axes]]:
    """Lay out a figure with one titled panel for each title, and label the outer axes."""
    rows = math.ceil(len(titles) / columns)
    columns = math.ceil(len(titles) / rows)
    figure = Figure((max(2.6 * columns + 0.7, 5.5), 2.15 * rows + 1.1), layout="constrained")
    axes: list[Axes] = []
    for index, title in enumerate(titles):
        axes.append(
            figure.add_subplot(
                rows, columns, index + 1, sharey=axes[0] if axes and share_y else None
            )
        )
        axes[-1].set(
            title=title,
            xlabel=x * (index + columns >= len(titles)),
            ylabel=y * (index % columns == 0),
        )
        axes[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes[-1].yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes


def reference_lines(
    axes: Sequence[Axes], table: pd.DataFrame, chance: float, vertical: bool = False
) -> None:
    """Chance, and the baselines among the rows of `table`."""
    lines: list[tuple[float, LineStyle]] = [
        (chance, {"label": "chance", "color": "0.75", "linewidth": 0.8})
    ]
    for model, (label, dashes) in _BASELINES.items():
        if len(scores := table.loc[table["model"] == model, "value"].dropna()):
            lines.append(
                (
                    scores.mean(),
                    {"label": label, "color": "0.25", "linewidth": 1.0, "linestyle": dashes},
                )
            )
    for axis in axes:
        for value, look in lines:
            (axis.axvline if vertical else axis.axhline)(value, zorder=1, **look)


def legend(figure: Figure) -> None:
    """Put one legend for all panels below the figure."""
    lines = {str(line.get_label()): line for axis in figure.axes for line in axis.get_lines()}
    entries = {
        label: line
        for label, line in lines.items()
        if not label.startswith(("_child", "_nolegend"))
    }
    characters = max(map(len, entries), default=1) + 8
    columns = max(1, min(len(entries), int(figure.get_figwidth() * 14 / characters)))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.18 * (math.ceil(len(entries) / columns) - 1))


def save(drawn: Drawing, stem: Path, results: ExperimentScores) -> None:
    """Draw the figure unless that is done, give it its title, and save it as PNG and PDF."""
    figure, simulated = drawn if isinstance(drawn, Figure) else drawn(), results.simulated
    figure.suptitle(results.name + " (simulated responses)" * simulated, fontweight="bold")
    stem.parent.mkdir(exist_ok=True)
    figure.savefig(f"{stem}.png", dpi=150, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine("none")  # The layout stands, and working it out is most of the cost.
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
