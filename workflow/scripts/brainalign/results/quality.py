"""What a reader should know about the data and the fits before trusting the scores."""

from collections import defaultdict

import numpy as np

from brainalign.aliases import Settings
from brainalign.results.scores import SubjectScores

COLUMNS = ("dataset", "experiment", "model", "subject", "punctuation", "measure", "value")
SMALLEST, LARGEST = (
    "share of penalties at the grid's lower edge",
    "share of penalties at the grid's upper edge",
)


class Quality:
    def __init__(self) -> None:
        self._values: dict[tuple, list] = defaultdict(list)

    def note(self, measures: Settings, **keys: str) -> None:
        for measure, value in measures.items():
            self._values[(*(keys.get(column) for column in COLUMNS[:-2]), measure)].append(value)

    def note_scores(self, experiment: Settings, meta: Settings, scores: SubjectScores) -> None:
        keys, condition = (
            {"dataset": experiment["dataset"], "experiment": experiment["name"]},
            meta["condition"],
        )
        self.note(scores.quality, subject=scores.subject, **keys)
        if not meta["features"]:
            return
        self.note(
            meta["features"]["quality"],
            model=condition["model"],
            punctuation=condition["punctuation"],
            **keys,
        )
        if len(experiment["alphas"]) > 1 and "r" in scores.units.get("layer", {}):
            for shares in scores.units["layer"]["r"]["edges"].tolist():
                self.note(
                    dict(zip((SMALLEST, LARGEST), shares, strict=True)),
                    model=condition["model"],
                    **keys,
                )

    def rows(self) -> list[Settings]:
        """Where the jobs of one row differ, it gives their mean."""
        return [
            dict(
                zip(
                    COLUMNS,
                    (*key, values[0] if len(set(values)) == 1 else float(np.mean(values))),
                    strict=True,
                )
            )
            for key, values in sorted(
                self._values.items(), key=lambda item: [part or "" for part in item[0]]
            )
        ]
