"""A selection of cells, such as "decoders at their best layer", as block scores."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from brainalign.aliases import Settings
from brainalign.arrays import Array
from brainalign.errors import listing
from brainalign.results.experiment import Results
from brainalign.results.stacking import finite_mean
from brainalign.stats.bootstrap import BlockScores

_DEFAULTS = {
    "position": ["intact"],
    "punctuation": ["original"],
    "unit": "layer",
    "layer": "best",
    "context": "best",
    "among_models": "mean",
}
# Inner scores closer than this are the same score, such as those of layer 0 at two contexts.
_TIED = 1e-6
# A trend's variance, over what resampling its blocks shows, as simulations of the null give it.
# A fold's geometry comes from the rows that the other folds score, and CKA follows their noise.
TREND_FACTORS = {"cka": 2.3, "gw": 1.4}


class NotTestableError(Exception):
    """The grid lacks what a contrast needs. The message says what."""


def chance(metric: str) -> float:
    """The score of features that predict nothing."""
    return 0.5 if metric.startswith("accuracy") else 0.0


@dataclass
class Term:
    # seeds × subjects × blocks
    values: Array
    variance_factor: float
    models: list[str]
    # Per fold, the score on its training rows' inner folds.
    inner: Array | None = None
    # How often the folds chose each layer and context. Candidates that tie all count.
    choices: Counter = field(default_factory=Counter)


class Terms:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._known: dict[str, Term] = {}

    def weights(self, metric: str) -> Array:
        return self.results.arrays[metric]["weights"]

    def difference(self, plus: list[Settings], minus: list[Settings]) -> BlockScores:
        """The sum of the `plus` terms less that of the `minus` terms."""
        scales = dict.fromkeys(selection["metric"].split("_")[0] for selection in [*plus, *minus])
        if len(scales) > 1:
            raise NotTestableError(f"{' and '.join(scales)} are on different scales")
        plus, minus = (self._paired(side, [*plus, *minus]) for side in (plus, minus))
        signed = [
            sign * self(selection).values
            for sign, side in ((1, plus), (-1, minus))
            for selection in side
        ]
        values, weights = sum(signed[1:], signed[0]), self.weights(plus[0]["metric"])
        if minus and not (np.abs(values[:, weights > 0]) > 1e-7).any():
            raise NotTestableError("both sides are the same scores")
        factor = max(self(selection).variance_factor for selection in [*plus, *minus])
        return BlockScores(values, weights, factor)

    def above_chance(self, plus: list[Settings], minus: list[Settings]) -> BlockScores:
        """The difference, less what chance alone would make it."""
        scores = self.difference(plus, minus)
        terms = [sum("trend" not in selection for selection in side) for side in (plus, minus)]
        return replace(
            scores, values=scores.values - chance(plus[0]["metric"]) * (terms[0] - terms[1])
        )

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
            raise NotTestableError(
                f"`metrics` lacks {metric.removesuffix('_excess').removesuffix('_pairing')}"
            )
        cells = self._matching(selection)
        if "trend" in selection:
            return self._trend(cells, metric, selection["trend"])
        if selection["among_models"] == "weakest":
            return self._weakest(selection, sorted(set(cells["model"])))
        by_seed = [
            [self._held_out(own, metric, selection) for _, own in condition.groupby("seed")]
            for _, condition in cells.groupby(["model", "position", "punctuation"])
        ]
        conditions = [np.concatenate([term.values for term in seeds]) for seeds in by_seed]
        every = [term for seeds in by_seed for term in seeds]
        return Term(
            sum(conditions[1:], conditions[0]) / len(conditions),
            float(np.mean([term.variance_factor for term in every])),
            sorted(set(cells["model"])),
            np.mean(np.array([term.inner for term in every]), axis=0),
            sum((term.choices for term in every), Counter()),
        )

    def _weakest(self, selection: Settings, models: list[str]) -> Term:
        """Each fold's blocks come from the model that did worst on that fold's training rows."""
        terms = [self(selection | {"model": [name], "among_models": "mean"}) for name in models]
        self._check_can_choose(selection, len(terms))
        folds = self.results.arrays[selection["metric"]]["block_folds"]
        values, chosen = np.stack(np.broadcast_arrays(*(term.values for term in terms))), [0]
        if len(terms) > 1:
            chosen = np.argmin(np.array([term.inner for term in terms]), axis=0)[folds]
        used = np.unique(chosen).tolist()
        return Term(
            np.take_along_axis(values, np.reshape(chosen, (1, 1, 1, -1)), axis=0)[0],
            float(np.mean([terms[index].variance_factor for index in used])),
            models,
        )

    def _check_can_choose(self, selection: Settings, candidates: int) -> None:
        if candidates > 1 and "inner" not in self.results.arrays[selection["metric"]]:
            raise NotTestableError(
                f"{selection['metric']} has no held-out rows to choose a best by"
            )
        fixed = len(self.results.settings["alphas"]) == 1
        if candidates > 1 and selection["unit"] != "layer" and fixed:
            raise NotTestableError("with a fixed penalty, heads have no best layer or context")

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

    def _held_out(self, cells: pd.DataFrame, metric: str, selection: Settings) -> Term:
        """Each fold's blocks come from the candidate that did best on that fold's training rows.

        The other folds' test scores would not do: their models were trained on this fold's rows.
        """
        arrays, folds = self.results.arrays[metric], self.results.arrays[metric]["block_folds"]
        chosen = [
            cells[axis].tolist() for axis in ("layer", "context") if selection[axis] == "best"
        ]
        labels = list(zip(*chosen, strict=True)) or [()] * len(cells)
        candidates = {
            label: cells.index[[own == label for own in labels]] for label in dict.fromkeys(labels)
        }
        self._check_can_choose(selection, len(candidates))

        def of_candidates(name: str) -> Array:
            return np.stack([arrays[name][own].mean(axis=0) for own in candidates.values()])

        inner = np.zeros((1, folds.max() + 1))
        if "inner" in arrays:
            inner = np.nan_to_num(finite_mean(of_candidates("inner"), axis=1))
        tied = inner >= inner.max(axis=0) - _TIED
        best, times = tied.argmax(axis=0)[folds], tied[:, np.unique(folds)].sum(axis=1).tolist()
        return Term(
            of_candidates("blocks")[best, :, np.arange(len(folds))].T[None],
            float(of_candidates("variance_factor")[best].mean()),
            [],
            inner.max(axis=0),
            Counter(dict(zip(candidates, times, strict=True))),
        )

    def _trend(self, cells: pd.DataFrame, metric: str, measure: str) -> Term:
        """Per model, subject and fold, the score's slope on the z-scored measure across cells."""
        if not self.results.has(measure):
            raise NotTestableError(f"`metrics` lacks {measure}")
        arrays, slopes, models = self.results.arrays[metric], [], []
        for model, own in cells.groupby("model"):
            x = self.results.arrays[measure]["training"][own.index].astype(float)
            scored = np.isfinite(arrays["inner"][own.index])
            if len(x) > 2 and np.isfinite(x[scored]).all():
                z = z_scored(x)[:, :, arrays["block_folds"]]
                slopes.append((z * arrays["blocks"][own.index]).mean(axis=0))
                models.append(str(model))
        if not slopes:
            raise NotTestableError(f"no model has {measure} in three cells or more")
        return Term(np.mean(slopes, axis=0)[None], TREND_FACTORS[measure], models)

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


def z_scored(values: Array) -> Array:
    """Along the first axis. What does not vary there becomes 0."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-6 * np.abs(values).max(axis=0), spread, np.inf)
