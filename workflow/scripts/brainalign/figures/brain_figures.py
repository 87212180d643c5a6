"""An experiment's brain maps as files, and the figures that show the leading ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from brainalign.data.recording import Recording
from brainalign.figures.brains import brain_rows, draw_volume
from brainalign.figures.cortex import draw_cortex, lies_on_cortex
from brainalign.results.brain_maps import BrainMap, Spaces
from brainalign.results.experiment import ExperimentScores
from brainalign.results.maps import best_layers, ceiling_maps, score_maps
from brainalign.results.result_files import ResultFiles
from brainalign.results.tsv import TableRow
from brainalign.stats.tested_maps import tested_maps
from brainalign.study.metrics import METRICS, TESTED_BY_TARGET

_MOST_VOLUMES, _MOST_SURFACES = 6, 3
# A smaller part of a volume would hardly show on the cortex.
_FEWEST_PROJECTED = 500
_GLASS = " In MNI space, a glass brain shows the most extreme voxel along each line of sight."


def write_maps(
    results: ExperimentScores,
    files: ResultFiles,
    leaders: list[TableRow],
    level: float,
    folder: Path,
) -> dict[str, list[BrainMap]]:
    """Write all maps. Return the first few of each kind: the group's, or else the subjects'."""
    recordings = {subject: Path(files.recordings[subject].path) for subject in results.subjects}
    spaces = Spaces(
        {s: Recording.load(path, responses=False).space for s, path in recordings.items()}
    )
    shown: dict[tuple[str, bool], list[BrainMap]] = defaultdict(list)
    for found in _maps(results, files, leaders, level, spaces) if spaces.are_spatial else ():
        found.save(folder, results.simulated)
        kind = "contrast" if " minus " in found.name else found.name
        alike = shown[kind, found.subject is None]
        alike += [found] * (len(alike) < _MOST_VOLUMES)
    return {kind: shown[kind, True] or shown[kind, False] for kind, _ in list(shown)}


def _maps(
    results: ExperimentScores,
    files: ResultFiles,
    leaders: list[TableRow],
    level: float,
    spaces: Spaces,
) -> Iterator[BrainMap]:
    yield from ceiling_maps(files, spaces)
    for leader in (row for row in leaders if row["class"] != "baseline"):
        yield from score_maps(results, files, leader, spaces)
        paths = [Path(file.path) for file in files.of_final_step("test_targets", leader["model"])]
        layers = best_layers(results, files, leader, spaces) if paths else {}
        for tested in tested_maps(paths, leader["model"], spaces):
            yield tested.thresholded(level)
            yield tested.with_values(f"{tested.score.name}_q", tested.q)
            if tested.score.name == "r" and layers:
                best = np.where(tested.q < level, layers[tested.score.subject], np.nan)
                yield tested.with_values("best_layer", best)


def brain_figures(
    maps: dict[str, list[BrainMap]], level: float
) -> Iterator[tuple[str, Callable[[], Figure], str]]:
    """Yield each figure's name, what draws it, and its caption. They are slow, so they wait."""
    passed = f"where its test gives q < {level:g}"
    for metric in TESTED_BY_TARGET:
        label, ending = METRICS[metric].label, f"_{metric}" * (metric != "r")
        shown, what = maps.get(f"{metric}_significant"), f"{passed}, at each fold's chosen layer."
        if not shown:
            shown, what = maps.get(metric, []), "at the layer chosen most often. Nothing is tested."
        what = f"The leading models' {label}, {what}"
        label += f", q < {level:g}" * bool(maps.get(f"{metric}_significant"))
        if volumes := [one for one in shown if not one.space.surface]:
            yield f"brain{ending}", partial(brain_rows, volumes, label, draw_volume), what + _GLASS
        large = (one for one in shown if one.space.surface or len(one.values) >= _FEWEST_PROJECTED)
        if surfaces := [*filter(lies_on_cortex, large)][:_MOST_SURFACES]:
            figure = partial(brain_rows, surfaces, label, draw_cortex)
            yield f"surface{ending}", figure, f"{what} The surface is fsaverage."
    for name, kind, label, caption in (
        ("brain_contrasts", "contrast", "change in r", "Each condition's change in r, untested."),
        ("best_layer", "best_layer", "best layer", f"The layer of highest held-out r, {passed}."),
    ):
        shown = maps.get(kind, [])
        if shown and not shown[0].space.surface:
            yield name, partial(brain_rows, shown, label, draw_volume), caption + _GLASS
        elif shown and lies_on_cortex(shown[0]):
            yield name, partial(brain_rows, shown[:_MOST_SURFACES], label, draw_cortex), caption
