"""Which figures an experiment's results allow, and their captions."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from brainalign.figures import comparisons, curves, heatmaps
from brainalign.figures.style import Style
from brainalign.results.experiment import ExperimentScores
from brainalign.results.tsv import TableRow
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.scenario_effects import scenario_effects
from brainalign.study.experiments import NarrativeExperiment
from brainalign.study.metrics import METRICS, TESTED_BY_TARGET, metrics_for

Drawn = Iterator[tuple[str, Figure, str]]


def figures_of(
    results: ExperimentScores,
    leaders: list[TableRow],
    style: Style,
    bootstrap: Bootstrap,
) -> Drawn:
    """Yield the name, the figure and the caption of each figure that the results allow."""
    yield (
        "leaderboard",
        comparisons.leaderboard_plot(leaders, style),
        "Each model at the layer and context chosen on training rows, with its interval over "
        "subjects and blocks of stimuli.",
    )
    if all(row["class"] == "baseline" for row in leaders):
        return
    yield from _layers(results, style)
    yield from _classes(results, leaders, style)
    yield from _scaling(results, leaders, style)
    yield from _reading(results, leaders, style, bootstrap)
    yield from _regions(results, leaders)
    yield from _heads(results, style)
    yield from _geometry(results, style)


def _tidy(results: ExperimentScores, metric: str, by_region: bool = False) -> pd.DataFrame:
    table = results.tidy(metric, by_region)
    return table[table["unit"] == "layer"]


def _as_led(table: pd.DataFrame, leaders: list[TableRow], columns: list[str]) -> pd.DataFrame:
    """The rows that agree with each model's row of the leaderboard in `columns`."""
    return table.merge(pd.DataFrame(leaders)[["model", *columns]])


def _layers(results: ExperimentScores, style: Style) -> Drawn:
    several = (
        isinstance(results.settings, NarrativeExperiment) and len(results.settings.context) > 1
    )
    averaged = ", averaged over context lengths" * several
    for metric in filter(results.has, metrics_for("leaderboard")):
        pca = (
            ("after PCA", _tidy(results, "r_pca"))
            if metric == "r" and results.has("r_pca")
            else None
        )
        yield (
            f"layers_{metric}",
            curves.layer_curves(_tidy(results, metric), metric, style, pca),
            f"By layer: {METRICS[metric].label}{averaged}. Layer 0 is the embedding. "
            f"Lines are means over {len(results.subjects)} subject(s); bands are one standard "
            "deviation over subjects.",
        )


def _classes(results: ExperimentScores, leaders: list[TableRow], style: Style) -> Drawn:
    table = _tidy(results, "r")
    by_class = table[table["punctuation"] == leaders[0]["punctuation"]]
    if by_class.loc[by_class["depth"] > 0, "model"].nunique() > 2:
        yield (
            "relative_depth",
            curves.relative_depth(by_class, style),
            "Mean r against depth, from the embedding (0%) to the last layer (100%).",
        )
    if len(results.settings.position) > 1 or results.has("r_pca"):
        parts = [table.assign(responses="voxels")]
        if results.has("r_pca"):
            parts.append(curves.models_only(_tidy(results, "r_pca")).assign(responses="after PCA"))
        yield (
            "conditions",
            comparisons.by_category(pd.concat(parts), "class", "responses", style),
            "Conditions by model class: r averaged over models and layers. Each dot is a subject.",
        )
    language = [row for row in leaders if row["class"] in ("encoder", "decoder")]
    if language and any(row["class"] == "protein" for row in leaders):
        shown = [
            row
            for row in leaders
            if row["class"] in ("protein", "baseline") or row in (language[0], language[-1])
        ]
        yield (
            "protein",
            comparisons.leaderboard_plot(shown, style),
            "Protein models beside the best and the weakest language model.",
        )


def _scaling(results: ExperimentScores, leaders: list[TableRow], style: Style) -> Drawn:
    trained = [row["model"] for row in leaders if row["class"] in ("encoder", "decoder")]
    for name, attribute, label in (
        ("perplexity", "perplexity", "perplexity per word"),
        ("size", "parameters", "parameters"),
    ):
        x = {
            model: value
            for model in trained
            if (value := getattr(results.models[model], attribute))
        }
        if len(set(x.values())) > 1:
            yield (
                name,
                comparisons.score_against(leaders, x, label, style),
                f"The leaderboard's scores and intervals against each trained model's {label}, "
                "on a logarithmic axis. No trend is tested.",
            )


def _reading(
    results: ExperimentScores, leaders: list[TableRow], style: Style, bootstrap: Bootstrap
) -> Drawn:
    metric = "accuracy" if results.has("accuracy") else "r"
    table = _as_led(_tidy(results, metric), leaders, ["position"])
    several = table.loc[table["context"] > 0, "context"].nunique() > 1
    if several:
        yield (
            "context",
            curves.context_curves(_as_led(table, leaders, ["punctuation"]), metric),
            f"By context length: {METRICS[metric].label}, one line per layer, as the mean over "
            "subjects.",
        )
    position = results.cells["model"].map({row["model"]: row["position"] for row in leaders})
    cells = results.cells[
        (results.cells["unit"] == "layer") & (results.cells["position"] == position)
    ]

    def effects(*axes: str) -> pd.DataFrame:
        return scenario_effects(results, cells, metric, list(axes), bootstrap)

    if (by_layer := effects("layer")).empty:
        return
    curves_of = {"layer": by_layer} | ({"context": effects("context")} if several else {})
    interval = f"uncorrected {1 - bootstrap.level:.0%} interval over subjects and blocks of stimuli"
    yield (
        "punctuation",
        curves.scenario_curves(curves_of, metric, style),
        f"Each scenario minus the original text. Bands show the {interval}.",
    )
    if several:
        yield (
            "punctuation_by_cell",
            heatmaps.scenario_maps(effects("layer", "context"), metric),
            f"Each scenario minus the original, by layer and length. At a dot the {interval} "
            "excludes zero.",
        )


def _regions(results: ExperimentScores, leaders: list[TableRow]) -> Drawn:
    if len(results.regions) < 3:
        return
    most = f" Only the {heatmaps.MOST_REGIONS} highest regions are shown." * (
        len(results.regions) > heatmaps.MOST_REGIONS
    )
    for metric in filter(results.has, TESTED_BY_TARGET):
        table = _tidy(results, metric, by_region=True)
        matrix = heatmaps.region_matrix(table, leaders, metric).reindex(results.regions)
        yield (
            "regions" if metric == "r" else f"regions_{metric}",
            heatmaps.labelled_matrix(matrix, METRICS[metric].label, "model"),
            f"Mean {metric} by region, at each model's most often chosen layer (the lowest, if "
            f"several tie) and averaged over any context lengths.{most}",
        )
    if results.settings.regions or results.settings.top_share < 1:
        sizes = pd.DataFrame(results.region_sizes).fillna(0)
        yield (
            "selected_voxels",
            heatmaps.labelled_matrix(sizes, "voxels scored", "subject", signed=False),
            f"Voxels scored in each region and subject.{most}",
        )


def _heads(results: ExperimentScores, style: Style) -> Drawn:
    if not results.head_rows:
        return
    table, heads = results.tidy("r"), results.heads
    order = table["unit"].map({"layer": 0, "head": 1, "attention": 2})
    yield (
        "units",
        comparisons.by_category(table.iloc[order.argsort(kind="stable")], "model", "unit", style),
        "Layer states, head outputs and attention weights: r averaged over layers and heads. "
        "Each dot is a subject.",
    )
    heads = heads[
        heads["punctuation"]
        == min(set(heads["punctuation"]), key=lambda name: (name != "original", name))
    ]
    for unit, rows in heads.groupby("unit"):
        yield (
            f"{unit}_maps",
            heatmaps.head_maps(rows, str(unit)),
            f"Each head's r for the unit {unit}, as the mean over subjects.",
        )
    baselines = table[table["class"] == "baseline"]
    yield (
        "head_distributions",
        comparisons.head_distributions(heads, baselines, style),
        "Cumulative distributions of the heads' r. Further right is better.",
    )
    if len(results.regions) > 2:
        rows = heads[
            (heads["position"] == heads["position"].min()) & (heads["unit"] == heads["unit"].max())
        ]
        by_region = pd.DataFrame(
            results.by_head["r"].values[rows.index], rows["model"], results.regions
        )
        yield (
            "heads_by_region",
            heatmaps.labelled_matrix(
                by_region.groupby(level=0).mean().T, "mean r of the heads", "model"
            ),
            "The heads' r by region, averaged over heads and subjects. heads.tsv has every "
            "head in every region.",
        )


def _geometry(results: ExperimentScores, style: Style) -> Drawn:
    for metric, null, caption in (
        (
            "cka",
            "cka_null_95",
            "CKA by layer; the null swaps whole passages, or shifts time for distant pairs.",
        ),
        (
            "gw",
            "gw_random",
            "Gromov-Wasserstein distance by layer; lower is closer. It ignores which row is which.",
        ),
    ):
        if results.has(metric) and len(table := _tidy(results, metric)):
            yield (
                metric,
                curves.geometry_traces(
                    table, _tidy(results, null), metric, METRICS[null].label, style
                ),
                f"{caption} Thin lines are subjects.",
            )
