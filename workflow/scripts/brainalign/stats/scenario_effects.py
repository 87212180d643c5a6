"""What each punctuation scenario changes, layer by layer, with the interval that the tests use."""

import numpy as np
import pandas as pd

from brainalign.results.experiment import ExperimentScores
from brainalign.stats.bootstrap import BlockScores, Bootstrap
from brainalign.study.punctuation import ORIGINAL

_PAIRED = ["model", "position", "seed", "layer", "context"]
_NAMES = ["model", "position", "punctuation"]


def scenario_effects(
    results: ExperimentScores,
    cells: pd.DataFrame,
    metric: str,
    axes: list[str],
    bootstrap: Bootstrap,
) -> pd.DataFrame:
    """Each scenario less the original text, per model and value of the `axes`.

    `cells` are rows of `results.cells`. Whichever of layer and context is no axis is averaged.
    """
    blocks, weights, factors = (
        results.metrics[metric][name].values for name in ("blocks", "weights", "variance_factor")
    )
    cells = cells.rename_axis("cell").reset_index()
    original = cells.loc[cells["punctuation"] == ORIGINAL, [*_PAIRED, "cell"]]
    pairs = cells[cells["punctuation"] != ORIGINAL].merge(
        original, on=_PAIRED, suffixes=("", "_original")
    )
    rows = []
    for key, group in pairs.groupby([*_NAMES, *axes]):
        by_seed = [
            (blocks[seed["cell"]] - blocks[seed["cell_original"]]).mean(axis=0)
            for _, seed in group.groupby("seed")
        ]
        factor = max(factors[group[side]].mean() for side in ("cell", "cell_original"))
        found = bootstrap(BlockScores(np.stack(by_seed), weights, float(factor)))
        rows.append((*key, found.effect, found.high - found.effect))
    return pd.DataFrame(rows, columns=[*_NAMES, *axes, "mean", "reach"])
