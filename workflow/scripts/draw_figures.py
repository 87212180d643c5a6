"""Draw every figure that each experiment has the results for, and write its brain maps."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib
import pandas as pd

from brainalign.figures.brain_figures import brain_figures, write_maps
from brainalign.figures.catalogue import figures_of
from brainalign.figures.figure_files import FigureFile
from brainalign.figures.style import HOUSE_STYLE, Drawing, Style, save
from brainalign.layout import slug
from brainalign.processes import side_by_side
from brainalign.results.gathered import load_gathered
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.effect_tables import read_effects
from brainalign.store import Output, atomic, write_record
from brainalign.study.summary_settings import FigureSettings


def main(
    gathered: Path, effects: Path, root: Path, settings: FigureSettings, output: Output
) -> None:
    (study, experiments), tables = load_gathered(gathered), read_effects(effects)
    style, level = Style(pd.concat([one.cells for one in experiments])), settings.statistics.level
    bootstrap, drawn = Bootstrap.of(settings.statistics, settings.seed), []
    savers: list[Callable[[], None]] = []
    with (
        atomic(root / "figures") as figures,
        atomic(root / "maps") as maps,
        matplotlib.rc_context(HOUSE_STYLE),
    ):
        figures.mkdir()
        maps.mkdir()
        for results in (results for results in experiments if results.cell_rows):
            folder, leaders = slug(results.name), tables[results.name].leaderboard
            shown = write_maps(results, study.files[results.name], leaders, level, maps / folder)
            every: list[tuple[str, Drawing, str]] = [
                *figures_of(results, leaders, style, bootstrap)
            ]
            every += brain_figures(shown, level)
            for name, figure, caption in every:
                savers.append(partial(save, figure, figures / folder / name, results))
                drawn.append(
                    FigureFile(results.name, f"{root}/figures/{folder}/{name}.png", caption)
                )
        side_by_side(savers)
    write_record(output, {"figures": drawn})
