"""The rows of scores.tsv and heads.tsv."""

import math
from collections.abc import Iterator

from brainalign.aliases import Settings
from brainalign.results.scores import SubjectScores
from brainalign.results.tsv import format_row, format_value

_KEYS = ("experiment", "model", "subject", "layer", "position", "punctuation", "context", "seed")
SCORE_COLUMNS = (*_KEYS, "region", "metric", "value", "simulated")
HEAD_COLUMNS = (*_KEYS, "unit", "head", "region", "metric", "value", "simulated")


def score_lines(
    experiment: Settings,
    condition: Settings,
    found: list[SubjectScores],
    heads: bool,
    ceilings: dict[str, float],
) -> Iterator[str]:
    """One condition's rows, in an order that does not depend on how its jobs were split."""
    blocks = []
    ending = f"\t{str(experiment['simulated']).lower()}\n"
    for scores in found:
        regions = ["all", *scores.regions]
        names = [format_value(region) for region in regions]
        divisors = [ceilings.get(region, math.nan) for region in regions]
        for unit in (unit for unit in scores.units if (unit != "layer") == heads):
            values = {
                metric: arrays["regions"].tolist() for metric, arrays in scores.units[unit].items()
            }
            for index, (model, layer, head, context) in enumerate(scores.cells[unit]):
                keys = [
                    experiment["name"],
                    model,
                    scores.subject,
                    layer,
                    condition["position"],
                    condition["punctuation"],
                ]
                start = format_row(
                    [*keys, context or None, condition["seed"], *([unit, head] if heads else [])]
                )
                rows = [
                    f"{start}\t{name}\t{metric}\t{value:.7g}{ending}"
                    for metric, table in values.items()
                    if metric != "r" or "r" in experiment["metrics"]
                    for name, value in zip(names, table[index], strict=False)
                    if not math.isnan(value)
                ]
                if "r" in values and "brain_score" in experiment["metrics"]:
                    rows += [
                        f"{start}\t{name}\tbrain_score\t{format_value(r / divisor)}{ending}"
                        for divisor, name, r in zip(
                            divisors, names, values["r"][index], strict=True
                        )
                        if not math.isnan(r)
                    ]
                blocks.append(
                    (
                        (model, scores.subject, unit, context, layer, head, "r" not in values),
                        "".join(rows),
                    )
                )
    return (text for _, text in sorted(blocks))
