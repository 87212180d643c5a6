"""A verdict on each claim, raw and with the confounds removed."""

from contextlib import suppress

import numpy as np

from brainalign.aliases import Settings
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.significance import TEST_COLUMNS, add_q, tested
from brainalign.stats.terms import NotTestableError, Terms

COLUMNS = (
    "experiment",
    "family",
    "claim",
    "text",
    "confounds",
    "metric",
    "expect",
    "margin",
    "verdict",
    *TEST_COLUMNS,
    "note",
)
NOT_TESTABLE = "not testable on this grid"
# By default, an effect counts as none below this share of the best model's distance from chance.
_MARGIN_SHARE = 0.2
_GEOMETRY = ("cka_excess", "gw_pairing_excess")


def judge_claims(
    terms: Terms, claims: list[Settings], bootstrap: Bootstrap, margin: float | None
) -> list[Settings]:
    """Two rows for each claim. `margin` is that of the claims which name none, if there is one."""
    rows = []
    for claim in claims:
        for confounds, suffix in (("raw", ""), ("removed", "_partial")):
            row = {key: claim[key] for key in ("family", "text", "expect")}
            row |= {
                "experiment": terms.results.name,
                "claim": claim["name"],
                "confounds": confounds,
            }
            if claim["expect"] in ("zero", "not_positive"):
                row["margin"] = claim.get("margin", margin)
            try:
                plus, minus = _sides(terms, claim, suffix)
                found = _measure(terms, plus, minus, bootstrap)
                if "margin" in row and row["margin"] is None:
                    row["margin"] = _default_margin(terms, claim, [*plus, *minus], bootstrap)
                rows.append(row | found)
            except NotTestableError as reason:
                rows.append(row | {"verdict": NOT_TESTABLE, "note": str(reason)})
    add_q(rows, "family", "confounds")
    for row in rows:
        row["verdict"] = row.get("verdict") or verdict(row, bootstrap.level)
    return rows


def verdict(row: Settings, level: float) -> str:
    """A direction needs a significant effect. No effect needs an interval inside the margin."""
    low, high, significant = row["low"], row["high"], row.get("q", 1) < level
    if row["expect"] == "zero":
        holds = -row["margin"] < low and high < row["margin"]
        fails = significant and (low > row["margin"] or high < -row["margin"])
    elif row["expect"] == "not_positive":
        holds, fails = (
            high < row["margin"] and not (significant and low > 0),
            significant and low > 0,
        )
    else:
        agrees = (row["effect"] > 0) == (row["expect"] == "positive")
        holds, fails = significant and agrees, significant and not agrees
    return "supported" if holds else "contradicted" if fails else "inconclusive"


def _sides(terms: Terms, claim: Settings, suffix: str) -> tuple[list[Settings], list[Settings]]:
    def completed(selection: Settings) -> Settings:
        selection = {"metric": claim["metric"]} | claim.get("where", {}) | selection
        metric = selection["metric"]
        if suffix and metric in _GEOMETRY:
            raise NotTestableError("geometry is not measured with the confounds removed")
        if metric in _GEOMETRY and len(claim["plus"]) != len(claim["minus"]):
            raise NotTestableError(
                "cka_p and gw_pairing_p test a single geometry; claims compare two"
            )
        # Without a searchlight, r stands in for both verdicts, so that they still compare.
        if metric == "accuracy" and not terms.results.has(metric):
            metric = "r"
        return selection | {"metric": metric + suffix}

    return [*map(completed, claim["plus"])], [*map(completed, claim["minus"])]


def _measure(
    terms: Terms, plus: list[Settings], minus: list[Settings], bootstrap: Bootstrap
) -> Settings:
    metrics = " − ".join(dict.fromkeys(selection["metric"] for selection in [*plus, *minus]))
    return tested(bootstrap(terms.above_chance(plus, minus))) | {
        "metric": metrics,
        "note": _sizes(terms, plus[0], minus[-1:]),
    }


def _default_margin(
    terms: Terms, claim: Settings, selections: list[Settings], bootstrap: Bootstrap
) -> float:
    """Scores shrink with the share of targets that respond, and so must what counts as none."""
    used = [selection["metric"] for selection in selections]
    metric = next((own for own in used if own.removesuffix("_partial") == claim["metric"]), used[0])
    common = {"metric": metric} | dict.fromkeys(
        ("layer", "context") * (metric in _GEOMETRY), "mean"
    )
    results, distances = terms.results, []
    for model in results.cells["model"].unique():
        if results.models[model]["class"] != "baseline":
            with suppress(NotTestableError):
                scores = terms.above_chance([terms.reference(model) | common], [])
                distances.append(bootstrap(scores).effect)
    return _MARGIN_SHARE * abs(max(distances, default=0))


def _sizes(terms: Terms, first: Settings, others: list[Settings]) -> str:
    """Where different models are compared, their size is a rival explanation."""
    sides = [terms(selection).models for selection in [first, *others]]
    sizes = [[terms.results.models[model].get("parameters") for model in side] for side in sides]
    if len(sides) < 2 or sides[0] == sides[1] or None in [*sizes[0], *sizes[1]]:
        return ""
    medians = [
        f"{np.median(np.array(side, float)) / 1e6:,.1f}M ({len(side)} model{'s' * (len(side) > 1)})"
        for side in sizes
    ]
    return f"median parameters: {medians[0]} against {medians[1]}"
