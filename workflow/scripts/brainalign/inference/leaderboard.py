"""Each model's score at a layer and context that were chosen on training rows alone."""

from collections import Counter
from contextlib import suppress

from brainalign.aliases import Settings
from brainalign.inference.bootstrap import Bootstrap, Estimate
from brainalign.inference.ceilings import share_of_ceiling
from brainalign.inference.terms import NotTestableError, Terms

_METRICS = ("r", "r_partial", "accuracy")
_INTERVAL = ("", "_low", "_high")


def choice_column(metric: str, axis: str) -> str:
    """The column of a metric's own layer or context."""
    return axis if metric == "r" else f"{metric}_{axis}"


COLUMNS = (
    *("experiment", "model", "class", "parameters", "position", "punctuation"),
    *(
        column
        for metric in _METRICS
        for column in (
            *(choice_column(metric, axis) for axis in ("layer", "context")),
            *(metric + end for end in _INTERVAL),
        )
    ),
    *(name + end for name in ("gain_over_untrained", "share_of_ceiling") for end in _INTERVAL),
)


def leaderboard(terms: Terms, bootstrap: Bootstrap) -> list[Settings]:
    """Beside the columns, `choices` has each metric's most frequent layers and contexts."""
    results, rows = terms.results, []
    for model in results.cells["model"].unique():
        reference = terms.reference(model)
        row: Settings = {key: results.models[model].get(key) for key in ("class", "parameters")}
        row |= {key: own[0] for key, own in reference.items()}
        row |= {"experiment": results.name, "choices": {}}
        for metric in filter(results.has, _METRICS):
            selection = reference | {"metric": metric}
            scores = terms.difference([selection], [])
            tied = row["choices"][metric] = _most_frequent(terms(selection).choices)
            for axis, values in zip(("layer", "context"), zip(*tied, strict=True), strict=True):
                row[choice_column(metric, axis)] = _one_or_all(values, axis)
            row |= _columns(metric, bootstrap(scores))
            if metric == "r":
                row |= share_of_ceiling(results, scores, bootstrap)
        if twin := terms.twin(model):
            with suppress(NotTestableError):
                sides = ([side | {"metric": "r"}] for side in (reference, terms.reference(twin)))
                row |= _columns("gain_over_untrained", bootstrap(terms.difference(*sides)))
        rows.append(row)
    return sorted(rows, key=lambda row: -row["r"])


def _most_frequent(choices: Counter) -> list[tuple[int, int]]:
    return sorted(choice for choice, count in choices.items() if count == max(choices.values()))


def _one_or_all(values: tuple[int, ...], axis: str) -> int | str | None:
    if len(set(values)) > 1:
        return " or ".join(map(str, values))
    return values[0] if axis == "layer" else values[0] or None


def _columns(name: str, estimate: Estimate) -> Settings:
    return {name: estimate.effect, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
