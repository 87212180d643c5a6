"""The columns and rows of models.tsv."""

from statistics import geometric_mean

from brainalign.results.experiment import ExperimentScores
from brainalign.results.tsv import TableRow

_COLUMNS = (
    *("model", "class", "architecture", "source", "revision"),
    *("depth", "width", "heads", "parameters", "part", "perplexity"),
)


def model_table(experiments: list[ExperimentScores]) -> tuple[list[str], list[TableRow]]:
    """Return the columns, and a row for each model.

    With several datasets, each has a column of perplexities. Their mean is given only for a model
    that read all of them, since only then does it compare.
    """
    by_dataset = sorted({f"perplexity_{results.settings.dataset}" for results in experiments})
    rows: dict[str, TableRow] = {}
    for results in experiments:
        for name, model in results.models.items():
            row = rows.setdefault(name, {"model": name, "class": model.model_class} | vars(model))
            if model.perplexity:
                row.setdefault(f"perplexity_{results.settings.dataset}", model.perplexity)
    for row in rows.values():
        found = [row.get(column, 0) for column in by_dataset]
        row["perplexity"] = geometric_mean(found) if all(found) else None
    columns = [*_COLUMNS, *(by_dataset if len(by_dataset) > 1 else [])]
    return columns, [rows[name] for name in sorted(rows)]
