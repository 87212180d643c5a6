"""The regression of scores on CKA and GW (the sentence paper's Appendix B)."""

import numpy as np

from brainalign.aliases import Settings
from brainalign.results.experiment import Results

COLUMNS = (
    "experiment",
    "model",
    "term",
    "coefficient",
    "standard_error",
    "t",
    "p_if_cells_were_independent",
    "cells",
    "adjusted_r2",
)


def regression(results: Results) -> list[Settings]:
    """Per model, over its layers and conditions, on z-scored means over subjects."""
    if not (results.has("cka") and results.has("gw")):
        return []
    from statsmodels.regression.linear_model import OLS

    means = np.column_stack(
        [results.arrays[name]["regions"][:, :, 0].mean(axis=1) for name in ("r", "cka", "gw")]
    )
    rows = []
    for model, cells in results.cells[np.isfinite(means).all(axis=1)].groupby("model"):
        values = means[cells.index].astype(float)
        if len(values) < 5 or not values.std(axis=0).all():
            continue
        z = (values - values.mean(axis=0)) / values.std(axis=0)
        fit = OLS(z[:, 0], np.column_stack([np.ones(len(z)), z[:, 1:]])).fit()
        for term, *numbers in zip(
            ("intercept", "cka", "gw"), fit.params, fit.bse, fit.tvalues, fit.pvalues, strict=True
        ):
            row = (results.name, model, term, *map(float, numbers), len(z), float(fit.rsquared_adj))
            rows.append(dict(zip(COLUMNS, row, strict=True)))
    return rows
