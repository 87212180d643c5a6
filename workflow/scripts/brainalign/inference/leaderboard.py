"""Each model's score at a layer and context that were chosen on training rows alone."""

from contextlib import suppress

from brainalign.aliases import Settings
from brainalign.inference.bootstrap import Bootstrap, Estimate
from brainalign.inference.terms import NotTestableError, Terms

_ESTIMATES = ("r", "r_partial", "accuracy", "gain_over_untrained")
COLUMNS = (
    *("experiment", "model", "class", "parameters", "position", "punctuation", "layer", "context"),
    *(name + part for name in _ESTIMATES for part in ("", "_low", "_high")),
    "share_of_ceiling",
)


def leaderboard(terms: Terms, bootstrap: Bootstrap) -> list[Settings]:
    results, rows = terms.results, []
    for model in results.cells["model"].unique():
        reference = terms.reference(model)
        (layer, context), _ = terms(reference | {"metric": "r"}).choices.most_common(1)[0]
        row: Settings = {key: results.models[model].get(key) for key in ("class", "parameters")}
        row |= {key: own[0] for key, own in reference.items()}
        row |= {"experiment": results.name, "layer": layer, "context": context or None}
        for metric in filter(results.has, _ESTIMATES):
            row |= _columns(
                metric, bootstrap(*terms.difference([reference | {"metric": metric}], []))
            )
        if twin := terms.twin(model):
            with suppress(NotTestableError):
                sides = ([side | {"metric": "r"}] for side in (reference, terms.reference(twin)))
                row |= _columns("gain_over_untrained", bootstrap(*terms.difference(*sides)))
        rows.append(row | {"share_of_ceiling": row["r"] / results.ceiling()})
    return sorted(rows, key=lambda row: -row["r"])


def _columns(name: str, estimate: Estimate) -> Settings:
    return {name: estimate.effect, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
