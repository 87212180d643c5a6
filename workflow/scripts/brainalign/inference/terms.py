"""A selection of cells, such as "decoders at their best layer", as block scores."""

import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from brainalign.aliases import Array, Settings
from brainalign.errors import listing
from brainalign.results.aligning import finite_mean
from brainalign.results.experiment import Results

_DEFAULTS = {
    "position": ["intact"],
    "punctuation": ["original"],
    "unit": "layer",
    "layer": "best",
    "context": "best",
}


class NotTestableError(Exception):
    """The grid lacks what a contrast needs. The message says what."""


@dataclass
class Term:
    # seeds × subjects × blocks
    values: Array
    models: list[str]
    # Layer and context, as chosen in each fold.
    choices: Counter = field(default_factory=Counter)


class Terms:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._known: dict[str, Term] = {}

    def weights(self, metric: str) -> Array:
        return self.results.arrays[metric]["weights"]

    def difference(self, plus: list[Settings], minus: list[Settings]) -> tuple[Array, Array]:
        """Values and weights of the sum of the `plus` terms less that of the `minus` terms."""
        plus, minus = (self._paired(side, [*plus, *minus]) for side in (plus, minus))
        signed = [
            sign * self(selection).values
            for sign, side in ((1, plus), (-1, minus))
            for selection in side
        ]
        if len({selection["metric"].startswith("accuracy") for selection in [*plus, *minus]}) > 1:
            raise NotTestableError("accuracy and r are on different scales")
        values, weights = sum(signed[1:], signed[0]), self.weights(plus[0]["metric"])
        if minus and not (np.abs(values[:, weights > 0]) > 1e-7).any():
            raise NotTestableError("both sides are the same scores")
        return values, weights

    def _paired(self, side: list[Settings], every: list[Settings]) -> list[Settings]:
        """Terms that ask for the same models keep to those that have cells in all of them."""

        def asked(selection: Settings) -> list:
            return [selection.get(key) for key in ("model", "class", "architecture")]

        paired = []
        for selection in side:
            alike = (set(self(other).models) for other in every if asked(other) == asked(selection))
            common = sorted(set.intersection(*alike))
            if not common:
                raise NotTestableError("no model has scores on both sides")
            paired.append(
                selection if common == self(selection).models else selection | {"model": common}
            )
        return paired

    def __call__(self, selection: Settings) -> Term:
        key = json.dumps(selection, sort_keys=True)
        if key not in self._known:
            self._known[key] = self._term(_DEFAULTS | selection)
        return self._known[key]

    def _term(self, selection: Settings) -> Term:
        """Every model and condition that matches counts equally."""
        if not self.results.has(metric := selection["metric"]):
            raise NotTestableError(f"no metric {metric}")
        cells = self._matching(selection)
        if "trend" in selection:
            return self._trend(cells, metric, selection["trend"])
        choices: Counter = Counter()
        conditions = [
            np.stack(
                [
                    self._held_out(own, metric, selection, choices)
                    for _, own in condition.groupby("seed")
                ]
            )
            for _, condition in cells.groupby(["model", "position", "punctuation"])
        ]
        return Term(
            sum(conditions[1:], conditions[0]) / len(conditions),
            sorted(set(cells["model"])),
            choices,
        )

    def _matching(self, selection: Settings) -> pd.DataFrame:
        cells, wanted = self.results.cells, selection | {"unit": [selection["unit"]]}
        if "model" not in wanted:
            wanted.setdefault("class", ["encoder", "decoder"])
        if "altered" in wanted["punctuation"]:
            altered = set(cells["punctuation"]) - {"original"}
            wanted["punctuation"] = [*wanted["punctuation"], *altered]
        keep = np.ones(len(cells), bool)
        for column in (
            c
            for c in ("model", "class", "architecture", "position", "punctuation", "unit")
            if c in wanted
        ):
            if not (keep := keep & cells[column].isin(wanted[column]).to_numpy()).any():
                raise NotTestableError(f"no scores with {column} {listing(wanted[column])}")
        cells = cells[keep]
        for axis in ("layer", "context"):
            own, rule = cells[axis], selection[axis]
            if isinstance(rule, int):
                cells = cells[own == rule]
            elif rule in ("early", "late"):
                cells = cells[(2 * own > cells["depth"]) == (rule == "late")]
            elif rule in ("shortest", "longest"):
                cells = cells[own == (own.min() if rule == "shortest" else own.max())]
            if cells.empty:
                raise NotTestableError(f"no scores with {axis} {rule}")
        scored = np.isfinite(
            self.results.arrays[selection["metric"]]["regions"][cells.index, :, 0]
        ).all(axis=1)
        if not scored.any():
            raise NotTestableError(f"no {selection['metric']} for the unit {selection['unit']}")
        return cells[scored]

    def _held_out(
        self, cells: pd.DataFrame, metric: str, selection: Settings, choices: Counter
    ) -> Array:
        """Each fold's blocks come from the candidate that did best on that fold's training rows.

        The other folds' test scores would not do: their models were trained on this fold's rows.
        """
        arrays, chosen = (
            self.results.arrays[metric],
            [c for c in ("layer", "context") if selection[c] == "best"],
        )
        labels = list(zip(*(cells[column].tolist() for column in chosen), strict=True)) or [
            ()
        ] * len(cells)
        candidates = {
            label: cells.index[[own == label for own in labels]] for label in dict.fromkeys(labels)
        }
        blocks = np.stack([arrays["blocks"][own].mean(axis=0) for own in candidates.values()])
        inner = np.stack(
            [finite_mean(arrays["inner"][own].mean(axis=0), axis=0) for own in candidates.values()]
        )
        if (
            len(candidates) > 1
            and selection["unit"] != "layer"
            and len(self.results.settings["alphas"]) == 1
        ):
            raise NotTestableError("with a fixed penalty, heads have no best layer or context")
        best = np.nan_to_num(inner).argmax(axis=0)
        choices.update(list(candidates)[best[fold]] for fold in np.unique(arrays["block_folds"]))
        return blocks[best[arrays["block_folds"]], :, np.arange(blocks.shape[2])].T

    def _trend(self, cells: pd.DataFrame, metric: str, measure: str) -> Term:
        """Per model and subject, the slope of the score on the z-scored measure across cells."""
        if not self.results.has(measure):
            raise NotTestableError(f"no metric {measure}")
        slopes, models = [], []
        for model, own in cells.groupby("model"):
            x = self.results.arrays[measure]["regions"][own.index, :, 0]
            if len(x) > 2 and np.isfinite(x).all() and x.std(axis=0).all():
                z = (x - x.mean(axis=0)) / x.std(axis=0)
                slopes.append(
                    (z[:, :, None] * self.results.arrays[metric]["blocks"][own.index]).mean(axis=0)
                )
                models.append(str(model))
        if not slopes:
            raise NotTestableError(f"no model has {measure} in three cells or more")
        return Term(np.mean(slopes, axis=0)[None], models)

    def reference(self, model: str) -> Settings:
        """The model reading the unaltered text, or as near to that as the experiment comes."""
        own = self.results.cells[self.results.cells["model"] == model]
        selection = {"model": [model]}
        for column in ("position", "punctuation"):
            order = [*_DEFAULTS[column], *self.results.settings[column]]
            selection[column] = [next(name for name in order if (own[column] == name).any())]
            own = own[own[column] == selection[column][0]]
        return selection

    def twin(self, model: str) -> str | None:
        """The untrained model with the same source."""
        models = self.results.models
        if models[model]["class"] in ("untrained", "baseline"):
            return None
        twins = (
            n for n in self.results.cells["model"].unique() if models[n]["class"] == "untrained"
        )
        return next(
            (name for name in twins if models[name]["source"] == models[model]["source"]), None
        )
