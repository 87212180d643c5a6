"""Compute the leaderboard, the contrasts, the claims and the regression on geometry."""

from pathlib import Path

from brainalign.results.gathered import load_gathered
from brainalign.stats.effect_tables import estimate_effects, write_effects
from brainalign.store import Output
from brainalign.study.step_settings import StatisticsSettings


def main(gathered: Path, root: Path, settings: StatisticsSettings, output: Output) -> None:
    _, experiments = load_gathered(gathered)
    effects = {results.name: estimate_effects(results, settings) for results in experiments}
    write_effects(effects, root, output)
