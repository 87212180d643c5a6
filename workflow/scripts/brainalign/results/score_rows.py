"""The rows of scores.tsv and heads.tsv."""

import math
from collections.abc import Iterator

from brainalign.contexts import context_label
from brainalign.data.space import ALL_TARGETS
from brainalign.results.experiment import ExperimentInfo
from brainalign.results.scores import SubjectScores
from brainalign.results.tsv import format_row, format_value
from brainalign.study.metrics import METRICS
from brainalign.study.step_settings import Condition

_KEYS = ("experiment", "model", "subject", "layer", "position", "punctuation", "context", "seed")
SCORE_COLUMNS = (*_KEYS, "region", "metric", "value", "simulated")
HEAD_COLUMNS = (*_KEYS, "unit", "head", "region", "metric", "value", "simulated")


def score_lines(
    experiment: ExperimentInfo, condition: Condition, found: list[SubjectScores], heads: bool
) -> Iterator[str]:
    """Yield one condition's lines, in an order that does not depend on how its jobs were split."""
    ending, wanted = f"\t{format_value(experiment.simulated)}\n", experiment.settings.metrics
    divisors, by_cell = {row["region"]: row["divisor"] for row in experiment.ceilings}, []
    for scores in found:
        regions = {region: format_value(region) for region in [ALL_TARGETS, *scores.regions]}
        for unit in (unit for unit in scores.units if (unit != "layer") == heads):
            metrics = scores.units[unit].metrics
            values = {metric: metrics[metric].regions.tolist() for metric in metrics}
            for index, (model, layer, head, context) in enumerate(scores.units[unit].cells):
                names = [experiment.name, model, scores.subject, layer]
                names += [
                    condition.position,
                    condition.punctuation,
                    context_label(context),
                    condition.seed,
                ]
                start = format_row([*names, unit, head] if heads else names)
                lines = [
                    f"{start}\t{region}\t{metric}\t{value:.7g}{ending}"
                    for metric, table in values.items()
                    if METRICS[metric].requested_as in wanted
                    for region, value in zip(regions.values(), table[index], strict=False)
                    if not math.isnan(value)
                ]
                if "r" in values and "brain_score" in wanted:
                    for (region, text), r in zip(regions.items(), values["r"][index], strict=True):
                        if not math.isnan(r):
                            share = format_value(r / divisors.get(region, math.nan))
                            lines.append(f"{start}\t{text}\tbrain_score\t{share}{ending}")
                order = model, scores.subject, unit, context, layer, head, "r" not in values
                by_cell.append((order, "".join(lines)))
    return (text for _, text in sorted(by_cell))
