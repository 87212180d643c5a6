"""A ceiling per region from its subjects' estimates, and whether it is fit to divide by."""

import math
from dataclasses import replace

import numpy as np

from brainalign.arrays import Array
from brainalign.data.space import ALL_TARGETS
from brainalign.results.experiment import ExperimentInfo, ExperimentScores
from brainalign.results.scores import MetricScores, SubjectScores
from brainalign.results.tsv import TableRow
from brainalign.stats.bootstrap import BlockScores, Bootstrap

COLUMNS = (
    *("experiment", "region", "method", "subjects", "ceiling", "low", "high", "divisor"),
    *("note", "simulated"),
)
_BETWEEN, _WITHIN = "between subjects (a lower bound)", "within subjects, from repeats"
_LOWER_BOUND = (
    "A model can exceed this lower bound, so no share of it is given and brain_score is NA. For a "
    "share, set `ceiling` to `within` or to a number."
)
_ALONE = (
    "No subject shares enough stimuli with others to be predicted from them, so brain_score is NA."
)
_TOO_WEAK = "The repeats agree too little to fix the ceiling, so no share of it is given."
# A divisor needs an interval that stays above this share of it, and repeats that resolve it.
_FIRM, _RESOLVED = 0.5, 0.6


def add_unestimated_ceiling(experiment: ExperimentInfo, regions: list[str]) -> None:
    """Give each region its row of a ceiling that was given, or that the subjects cannot have."""
    row: TableRow = {"method": _BETWEEN, "divisor": math.nan, "note": _ALONE}
    if isinstance(given := experiment.settings.ceiling, float):
        row = {"method": "given", "ceiling": given, "divisor": given}
    known = {earlier["region"] for earlier in experiment.ceilings}
    new = [region for region in dict.fromkeys(regions) if region not in known]
    experiment.ceilings += [_names(experiment, region) | row for region in new]


def estimated_ceiling(
    experiment: ExperimentInfo, subjects: list[SubjectScores], bootstrap: Bootstrap
) -> list[TableRow]:
    """Return a row for each region. Only a ceiling from repeats can be a divisor."""
    block_ids, rows = np.unique(np.concatenate([_r(subject).block_ids for subject in subjects])), []
    for region in dict.fromkeys([ALL_TARGETS, *(name for s in subjects for name in s.regions)]):
        having = [subject for subject in subjects if np.isfinite(_blocks(subject, region)).all()]
        if not having:
            continue
        found = bootstrap(_block_scores(having, region, block_ids))
        row = _names(experiment, region) | {"subjects": len(having)}
        if experiment.settings.ceiling == "between":
            row |= {"ceiling": found.effect, "low": max(found.low, -1), "high": min(found.high, 1)}
            row |= {"method": _BETWEEN, "divisor": math.nan, "note": _LOWER_BOUND}
        else:
            resolved = float(_r(having[0]).resolved[0, _place(having[0], region)])
            row |= {"method": _WITHIN} | _from_repeats(
                found.effect, found.high - found.effect, resolved
            )
        rows.append(row)
    return rows


def _from_repeats(estimate: float, reach: float, resolved: float) -> TableRow:
    """The interval is even about the reliability, which is the ceiling's square."""
    ceiling = float(np.clip(estimate, 0, 1))
    spread = 2 * max(ceiling, reach / 2) * reach
    low, high = (float(np.clip(ceiling**2 + end, 0, 1) ** 0.5) for end in (-spread, spread))
    row = {"ceiling": ceiling, "low": low * resolved, "high": high, "resolved": resolved}
    if low > _FIRM * ceiling and resolved > _RESOLVED:
        return row | {"divisor": ceiling}
    return row | {"divisor": math.nan, "note": _TOO_WEAK}


def keep_ceiling_blocks(results: ExperimentScores, subjects: list[SubjectScores]) -> None:
    """Put the overall ceiling's blocks beside those of r, for the interval of a share."""
    by_name, r = {scores.subject: scores for scores in subjects}, results.metrics["r"]
    found = _block_scores(
        [by_name[name] for name in results.subjects], ALL_TARGETS, r["block"].values
    )
    # A block without repeats takes the subject's mean.
    means = (found.values[0] * found.weights).sum(axis=1, keepdims=True)
    r["ceiling"] = ("subject", "block"), np.where(found.weights > 0, found.values[0], means)


def share_of_ceiling(results: ExperimentScores, r: BlockScores, bootstrap: Bootstrap) -> TableRow:
    """Return the share and its interval, which counts the ceiling's error along with r's."""
    row = next((row for row in results.ceilings if row["region"] == ALL_TARGETS), {})
    if math.isnan(divisor := row.get("divisor", math.nan)):
        return {}
    share, stacked = bootstrap(r).effect / divisor, results.metrics["r"]
    ceiling = stacked["ceiling"].values if "ceiling" in stacked else divisor
    found = bootstrap(replace(r, values=(r.values - share * ceiling) / divisor))
    reach, resolved = found.high - found.effect, row.get("resolved", 1)
    low, high = share - reach, share + reach
    return {
        "share_of_ceiling": share,
        "share_of_ceiling_low": min(low, low / resolved),
        "share_of_ceiling_high": max(high, high / resolved),
    }


def _names(experiment: ExperimentInfo, region: str) -> TableRow:
    return {"experiment": experiment.name, "region": region, "simulated": experiment.simulated}


def _r(subject: SubjectScores) -> MetricScores:
    return subject.units["layer"].metrics["r"]


def _place(subject: SubjectScores, region: str) -> int:
    return [ALL_TARGETS, *subject.regions].index(region)


def _blocks(subject: SubjectScores, region: str) -> Array:
    """NaN where the subject has no score in the region."""
    if region == ALL_TARGETS:
        return _r(subject).blocks[0]
    if region not in subject.regions or np.isnan(_r(subject).regions[0, _place(subject, region)]):
        return np.array([np.nan])
    return _r(subject).region_blocks[0, _place(subject, region) - 1]


def _block_scores(subjects: list[SubjectScores], region: str, block_ids: Array) -> BlockScores:
    values, weights = np.zeros((2, len(subjects), len(block_ids)))
    for index, subject in enumerate(subjects):
        blocks = np.searchsorted(block_ids, _r(subject).block_ids)
        values[index, blocks], weights[index, blocks] = (
            _blocks(subject, region),
            _r(subject).weights,
        )
    factor = np.mean([_r(subject).variance_factor for subject in subjects])
    return BlockScores(values[None], weights, float(factor))
