"""Block scores on a large grid, with planted effects."""

import numpy as np
import xarray as xr

from brainalign.features.feature_file import ModelInfo
from brainalign.results.experiment import ExperimentScores
from brainalign.stats.terms import Terms
from support.models import unread_study


def grid_with(effect, noise=0.005):
    """Block scores that follow `effect(cell)`, with a little noise."""
    classes = dict.fromkeys(("bert", "roberta", "distilbert", "albert", "electra"), "encoder")
    classes |= {"gpt2": "decoder", "esm": "protein"}
    models = {
        name: ModelInfo(kind, 4, name, name, parameters=10**6) for name, kind in classes.items()
    }
    axes = {"position": ["intact", "removed"], "punctuation": ["original", "padding_all"]}
    settings = unread_study(**axes).experiments["e"]
    rows = [
        [model, position, scenario, 0, unit, layer, context]
        for model in models
        for position in settings.position
        for scenario in settings.punctuation
        for unit in ("layer", "head", "attention")
        for layer in (1, 2, 3, 4)
        for context in (4, 10, 40)
    ]
    results = ExperimentScores(
        "e", settings, subjects=list("abcdef"), cell_rows=rows, models=models
    )
    rng, cells = np.random.default_rng(0), ("cell", "subject")
    for metric in ("r", "r_pca", "accuracy", "cka_excess", "gw_pairing_excess"):
        truth = np.array([effect(cell, metric) for cell in results.cells.to_dict("records")])
        truth = truth[:, None, None] + 0.5 * (metric == "accuracy")
        blocks = truth + rng.normal(0, noise, (len(rows), 6, 20))
        arrays = {
            "blocks": ((*cells, "block"), blocks),
            "score": ((*cells, "region"), blocks.mean(axis=2, keepdims=True)),
            "weights": (("subject", "block"), np.ones((6, 20))),
            "variance_factor": (cells, np.full((len(rows), 6), 2.0)),
            "inner": ((*cells, "fold"), np.tile(truth, (1, 6, 5))),
        }
        results.metrics[metric] = xr.Dataset(
            arrays, {"block_fold": (("subject", "block"), np.tile(np.arange(20) // 4, (6, 1)))}
        )
    depth = np.tile(results.cells["layer"].to_numpy(float)[:, None, None], (1, 6, 5))
    for measure, sign in (("cka", 1), ("gw", -1)):
        results.metrics[measure] = xr.Dataset({"training": ((*cells, "fold"), sign * depth)})
    return Terms(results)


def as_the_papers_say(cell, metric):
    if cell["class"] == "protein" or cell["unit"] == "attention":
        return 0
    removed, altered = cell["position"] == "removed", cell["punctuation"] != "original"
    return (
        0.2
        + 0.02 * cell["layer"]
        + 0.1 * (cell["class"] == "decoder") * (not removed)
        + removed * (0.04 * (metric == "r_pca") - 0.1)
        + 0.03 * (cell["model"] in ("roberta", "distilbert"))
        + {4: -0.03, 10: 0, 40: -0.02 if altered else -0.06}[cell["context"]]
    )
