"""The contrasts that every experiment gets. Their families are fixed here, before any result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from brainalign.aliases import Settings
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.significance import TEST_COLUMNS, add_q, tested
from brainalign.stats.terms import NotTestableError, Terms

COLUMNS = ("experiment", "family", "metric", "layers", "model", "first", "second", *TEST_COLUMNS)
_METRICS = ("r", "r_partial", "r_pca", "r_pca_partial", "accuracy", "accuracy_partial")

# Family, model, the names of the two sides, and their selections.
Pair = tuple[str, str, str, str, Settings, Settings | None]


def contrasts(terms: Terms, bootstrap: Bootstrap) -> list[Settings]:
    rows = []
    pairs = list(_pairs(terms))
    for metric in filter(terms.results.has, _METRICS):
        for family, model, first, second, plus, minus in pairs:
            for layers in (
                ("best", "mean")
                if family in ("position", "punctuation", "context", "training")
                else ("best",)
            ):
                common = {"metric": metric, "layer": layers}
                with suppress(NotTestableError):
                    sides = [plus | common], [minus | common] if minus else []
                    row = tested(bootstrap(terms.above_chance(*sides)))
                    names = {
                        "family": family,
                        "model": model,
                        "first": first,
                        "second": second,
                        "layers": layers,
                    }
                    rows.append({"experiment": terms.results.name, "metric": metric} | names | row)
    add_q(rows, "family", "metric", "layers")
    return sorted(
        rows, key=lambda row: (row["family"], _METRICS.index(row["metric"]), row["layers"])
    )


def _pairs(terms: Terms) -> Iterator[Pair]:
    cells = terms.results.cells
    references = {model: terms.reference(model) for model in cells["model"].unique()}
    baselines = [
        model for model in references if terms.results.models[model]["class"] == "baseline"
    ]
    models = [model for model in references if model not in baselines]
    for model, reference in references.items():
        yield "chance", model, model, "chance", reference, None
    for model in models:
        reference, own = references[model], cells[cells["model"] == model]
        for baseline in baselines:
            yield "baseline", model, model, baseline, reference, references[baseline]
        for axis in ("position", "punctuation"):
            for other in sorted(set(own[axis]) - set(reference[axis])):
                yield axis, model, other, reference[axis][0], reference | {axis: [other]}, reference
        shortest, *longer = sorted(set(own["context"]))
        for context in longer:
            sides = reference | {"context": context}, reference | {"context": shortest}
            yield "context", model, f"{context} words", f"{shortest} words", *sides
        if twin := terms.twin(model):
            yield "training", model, model, twin, reference, references[twin]
    for first, second in combinations(models, 2):
        if second != terms.twin(first) and first != terms.twin(second):
            yield "model", first, first, second, references[first], references[second]
