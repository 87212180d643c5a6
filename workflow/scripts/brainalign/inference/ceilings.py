"""A ceiling per region from its subjects' estimates, and whether it is fit to divide by."""

import math

import numpy as np

from brainalign.aliases import Settings
from brainalign.inference.bootstrap import Bootstrap
from brainalign.results.experiment import Results

COLUMNS = ("experiment", "region", "method", "subjects", "ceiling", "low", "high", "divisor")
_METHODS = {
    "between": "between subjects (a lower bound)",
    "within": "within subjects, from repeats",
}


def given_ceiling(experiment: Settings, regions: list[str]) -> list[Settings]:
    common = {"experiment": experiment["name"], "method": "given"}
    return [
        common | {"region": region} | dict.fromkeys(("ceiling", "divisor"), experiment["ceiling"])
        for region in regions
    ]


def estimated_ceiling(estimates: Results, bootstrap: Bootstrap) -> list[Settings]:
    """`estimates` has one cell. Only means over subjects and targets are divisors."""
    method, arrays, rows = estimates.settings["ceiling"], estimates.arrays["r"], []
    overall = bootstrap(arrays["blocks"], arrays["weights"], subjects_paired=method == "between")
    for place, region in enumerate(estimates.regions):
        values = arrays["regions"][0, :, place]
        values, found = values[np.isfinite(values)], overall
        if not len(values):
            continue
        if place:  # Regions keep no blocks, so their interval is over subjects alone.
            found = bootstrap(
                values[None, :, None],
                np.ones((len(values), 1)),
                subjects_paired=method == "between",
            )
        numbers = [found.effect, found.low, found.high]
        if method == "within":
            numbers = [_from_split_half(number) for number in numbers]
        divisor = numbers[0] if found.low > 0 and overall.low > 0 else math.nan
        row = (estimates.name, region, _METHODS[method], len(values), *numbers, divisor)
        rows.append(dict(zip(COLUMNS, row, strict=True)))
    return rows


def _from_split_half(r: float) -> float:
    """Spearman and Brown give the mean's reliability. No model can correlate above its root."""
    r = float(np.clip(r, 0, 1))
    return math.sqrt(2 * r / (1 + r))
