"""A verdict on each claim, raw and with the confounds removed."""

import numpy as np

from brainalign.aliases import Settings
from brainalign.inference.bootstrap import Bootstrap
from brainalign.inference.contrasts import chance
from brainalign.inference.terms import NotTestableError, Terms
from brainalign.inference.testing import TEST_COLUMNS, add_q, tested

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


def judge_claims(
    terms: Terms, claims: list[Settings], bootstrap: Bootstrap, margin: float
) -> list[Settings]:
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
                rows.append(row | _measure(terms, claim, suffix, bootstrap))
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


def _measure(terms: Terms, claim: Settings, suffix: str, bootstrap: Bootstrap) -> Settings:
    def completed(selection: Settings) -> Settings:
        selection = {"metric": claim["metric"]} | claim.get("where", {}) | selection
        metric = selection["metric"] + suffix
        # Where an experiment has no searchlight, r stands in; the row names the metric used.
        if metric.startswith("accuracy") and not terms.results.has(metric):
            metric = "r" + suffix
        return selection | {"metric": metric}

    plus, minus = (
        [completed(selection) for selection in claim[side]] for side in ("plus", "minus")
    )
    values, weights = terms.difference(plus, minus)
    if "trend" not in plus[0]:
        values = values - chance(plus[0]["metric"]) * (len(plus) - len(minus))
    metrics = " − ".join(dict.fromkeys(selection["metric"] for selection in [*plus, *minus]))
    return tested(bootstrap(values, weights)) | {
        "metric": metrics,
        "note": _sizes(terms, plus[0], minus[-1:]),
    }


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
