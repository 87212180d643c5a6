"""A ceiling per region from its subjects' estimates, and whether it is fit to divide by."""

import math
from dataclasses import replace

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.results.experiment import Results
from brainalign.results.scores import SubjectScores
from brainalign.stats.bootstrap import BlockScores, Bootstrap

COLUMNS = (
    *("experiment", "region", "method", "subjects", "ceiling", "low", "high", "divisor"),
    *("note", "simulated"),
)
_METHODS = {
    "between": "between subjects (a lower bound)",
    "within": "within subjects, from repeats",
}
_LOWER_BOUND = (
    "A model can exceed this lower bound, so no share of it is given and brain_score is NA. For a "
    "share, set `ceiling` to `within` or to a number."
)
_ALONE = "One subject cannot be predicted from others, so brain_score is NA."
_TOO_WEAK = "The repeats agree too little to fix the ceiling, so no share of it is given."
# A divisor needs an interval that stays above this share of it, and repeats that resolve it.
_FIRM, _RESOLVED = 0.5, 0.6


def unestimated_ceiling(experiment: Settings, regions: list[str]) -> list[Settings]:
    """The rows of a ceiling that was given, or that there was no other subject to estimate from."""
    row: Settings = {"method": _METHODS["between"], "divisor": math.nan, "note": _ALONE}
    if isinstance(given := experiment["ceiling"], float):
        row = {"method": "given", "ceiling": given, "divisor": given}
    return [_names(experiment, region) | row for region in regions]


def estimated_ceiling(
    experiment: Settings, subjects: list[SubjectScores], bootstrap: Bootstrap
) -> list[Settings]:
    """Only means over subjects and targets are divisors, and only those from repeats."""
    method, rows = experiment["ceiling"], []
    block_ids = np.unique(np.concatenate([_arrays(own)["block_ids"] for own in subjects]))
    for region in dict.fromkeys(["all", *(name for own in subjects for name in own.regions)]):
        having = [own for own in subjects if np.isfinite(_blocks(own, region)).all()]
        if not having:
            continue
        found = bootstrap(_block_scores(having, region, block_ids))
        row = _names(experiment, region) | {"method": _METHODS[method], "subjects": len(having)}
        if method == "between":
            row |= {"ceiling": found.effect, "low": max(found.low, -1), "high": min(found.high, 1)}
            rows.append(row | {"divisor": math.nan, "note": _LOWER_BOUND})
        else:
            resolved = _arrays(having[0])["resolved"][0, _place(having[0], region)]
            rows.append(row | _from_repeats(found.effect, found.high - found.effect, resolved))
    return rows


def _from_repeats(estimate: float, reach: float, resolved: float) -> Settings:
    """The interval is even about the reliability, which is the ceiling's square."""
    ceiling = float(np.clip(estimate, 0, 1))
    spread = 2 * max(ceiling, reach / 2) * reach
    low, high = (float(np.clip(ceiling**2 + end, 0, 1) ** 0.5) for end in (-spread, spread))
    row = {"ceiling": ceiling, "low": low * resolved, "high": high, "resolved": float(resolved)}
    if low > _FIRM * ceiling and resolved > _RESOLVED:
        return row | {"divisor": ceiling}
    return row | {"divisor": math.nan, "note": _TOO_WEAK}


def keep_ceiling_blocks(results: Results, subjects: list[SubjectScores]) -> None:
    """Put the overall ceiling's blocks beside those of r, for the interval of a share."""
    by_name = {own.subject: own for own in subjects}
    own = [by_name[name] for name in results.subjects]
    scores = _block_scores(own, "all", results.arrays["r"]["block_ids"])
    results.arrays["ceiling"] = {"blocks": scores.values}


def share_of_ceiling(results: Results, r: BlockScores, bootstrap: Bootstrap) -> Settings:
    """The share and its interval, which counts the ceiling's error along with r's."""
    row = next((row for row in results.ceilings if row["region"] == "all"), {})
    if math.isnan(divisor := row.get("divisor", math.nan)):
        return {}
    share = bootstrap(r).effect / divisor
    ceiling = results.arrays["ceiling"]["blocks"] if results.has("ceiling") else divisor
    found = bootstrap(replace(r, values=(r.values - share * ceiling) / divisor))
    reach, resolved = found.high - found.effect, row.get("resolved", 1)
    low, high = share - reach, share + reach
    return {
        "share_of_ceiling": share,
        "share_of_ceiling_low": min(low, low / resolved),
        "share_of_ceiling_high": max(high, high / resolved),
    }


def _names(experiment: Settings, region: str) -> Settings:
    simulated = str(experiment["simulated"]).lower()
    return {"experiment": experiment["name"], "region": region, "simulated": simulated}


def _arrays(subject: SubjectScores) -> dict[str, Array]:
    return subject.units["layer"]["r"]


def _place(subject: SubjectScores, region: str) -> int:
    return ["all", *subject.regions].index(region)


def _blocks(subject: SubjectScores, region: str) -> Array:
    """NaN where the subject has no score in the region."""
    arrays = _arrays(subject)
    if region == "all":
        return arrays["blocks"][0]
    if region not in subject.regions or np.isnan(arrays["regions"][0, _place(subject, region)]):
        return np.array([np.nan])
    return arrays["region_blocks"][0, _place(subject, region) - 1]


def _block_scores(subjects: list[SubjectScores], region: str, block_ids: Array) -> BlockScores:
    values, weights = np.zeros((2, len(subjects), len(block_ids)))
    for index, subject in enumerate(subjects):
        own = np.searchsorted(block_ids, _arrays(subject)["block_ids"])
        values[index, own] = _blocks(subject, region)
        weights[index, own] = _arrays(subject)["weights"]
    factor = np.mean([_arrays(subject)["variance_factor"] for subject in subjects])
    return BlockScores(values[None], weights, float(factor))
