"""The regression of scores on CKA and GW (the sentence paper's Appendix B)."""

import numpy as np

from brainalign.arrays import finite_mean
from brainalign.results.experiment import ExperimentScores
from brainalign.results.tsv import TableRow
from brainalign.stats.bootstrap import BlockScores, Bootstrap
from brainalign.stats.terms import TREND_FACTORS, z_scored

COLUMNS = (
    *("experiment", "model", "term", "coefficient", "standard_error", "t", "p"),
    *("cells", "adjusted_r2"),
)
_TERMS = ("cka", "gw")
_FEWEST_CELLS = 5


def regression(results: ExperimentScores, bootstrap: Bootstrap) -> list[TableRow]:
    """Per model, over its layers and conditions: each fold's r on the geometry of that fold's
    training rows. Both are means over subjects, centred within each fold and standardised."""
    if not all(map(results.has, _TERMS)):
        return []
    scores = results.metrics["r"]
    folds, fold_of_block = np.unique(scores["block_fold"].values, return_inverse=True)
    fold_of_block = fold_of_block.reshape(scores["block_fold"].shape)
    # cells × folds × terms
    geometry = np.stack(
        [
            finite_mean(results.metrics[name]["training"].values[:, :, folds], axis=1)
            for name in _TERMS
        ],
        -1,
    ).astype(float)
    # A partial run may have some subjects' geometry only.
    complete = results.metrics["gw"]["score"].notnull().all(["subject", "region"]).values
    rows, member = [], np.eye(len(folds))[fold_of_block] * scores["weights"].values[:, :, None]
    # The share of all scores that comes from each block's fold.
    share = (member.sum(axis=(0, 1)) / member.sum())[fold_of_block]
    for model, cells in results.cells[complete].groupby("model"):
        blocks = np.nan_to_num(scores["blocks"].values[cells.index].astype(float))
        r = np.einsum("csb,sbf->cf", blocks, member) / member.sum(axis=(0, 1))
        r -= r.mean(axis=0)
        x = z_scored(geometry[cells.index]).reshape(r.size, len(_TERMS))
        if len(cells) < _FEWEST_CELLS or not r.any() or not x.any(axis=0).all():
            continue
        solver = np.linalg.pinv(x)
        unexplained = np.var(r.ravel() - x @ solver @ r.ravel()) / r.var()
        free = r.size - len(folds)
        common = {"experiment": results.name, "model": model, "cells": len(cells)}
        common["adjusted_r2"] = float(1 - unexplained * free / (free - len(_TERMS)))
        # A coefficient is a weighted sum of scores, so their blocks give its error.
        for term, weights in zip(_TERMS, solver.reshape(-1, *r.shape), strict=True):
            values = (weights[:, fold_of_block] * blocks).sum(axis=0) / share / r.std()
            found = bootstrap(
                BlockScores(values[None], scores["weights"].values, TREND_FACTORS[term])
            )
            row = {
                "term": term,
                "coefficient": found.effect,
                "standard_error": found.standard_error,
            }
            t = found.effect / found.standard_error if found.standard_error else np.nan
            rows.append(common | row | {"t": t, "p": found.p})
    return rows
