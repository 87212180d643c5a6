"""What one simulated study shows about the tests and verdicts, and the rates over many."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.encoding.splits import VolumeSplits
from brainalign.geometry.comparison import Brain
from brainalign.geometry.rdm import rdm, rdm_points
from brainalign.results.experiment import ExperimentInfo
from brainalign.results.scores import SubjectScores
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.ceiling_table import estimated_ceiling, keep_ceiling_blocks, share_of_ceiling
from brainalign.stats.claims import judge_claims
from brainalign.stats.regression import regression
from brainalign.stats.terms import NotTestableError, Terms
from brainalign.study.claims import Claim, Selection
from simulated_studies import Design, Simulation, as_results

LEVEL = 0.05
# The noise through which each kind of model sees the latent features. `unrelated` sees none.
_BLUR = {"unrelated": None, "weak": 2.5, "strong": 0.6, "better": 1.0}
_BOOTSTRAP = Bootstrap()
_SIDES = ("", " twin")


@dataclass
class Outcome:
    """Of one study. Every key is the number of subjects used, and the name of a check."""

    # p-values of true null hypotheses
    null_p: dict[tuple[int, str], float] = field(default_factory=dict)
    # p-values of true effects. Each shares its key with a null that calibrates it.
    effect_p: dict[tuple[int, str], float] = field(default_factory=dict)
    # A value whose mean over all studies is the truth, and the two ends of an interval.
    intervals: dict[tuple[int, str], tuple[float, float, float]] = field(default_factory=dict)
    wrong_verdict: dict[tuple[int, str], bool] = field(default_factory=dict)


def _samples(
    design: Design, found: list[SubjectScores]
) -> Iterator[tuple[int, list[SubjectScores]]]:
    """The scores of the subject who is studied alone, and those of the group."""
    yield 1, [one for one in found if not int(one.subject)]
    if design.subjects > 1:
        yield design.subjects, [one for one in found if int(one.subject)]


def _of(model: str, metric: str = "r", **more: Any) -> list[Selection]:
    return [Selection(model=[model], metric=metric, **more)]


def scores(design: Design, seed: int, folder: Path) -> Outcome:
    """Models of two layers, in equally good pairs, and one that is better than the weak pair."""
    study, outcome = Simulation(design, seed), Outcome()
    models = [kind + side for kind in ("unrelated", "weak", "strong") for side in _SIDES]
    cells = [(model, "intact", 0, layer) for model in [*models, "better"] for layer in (0, 1)]
    found = study.scores([study.layer(_BLUR[cell[0].split()[0]]) for cell in cells], folder)
    for count, sample in _samples(design, found):
        terms = Terms(as_results(design, sample, cells))
        for metric in study.experiment.metrics:
            chance = _BOOTSTRAP(terms.above_chance(_of("unrelated", metric), []))
            outcome.null_p[count, f"{metric}: an unrelated model against chance"] = chance.p
            for kind in ("unrelated", "weak", "strong"):
                sides = (_of(kind + side, metric) for side in _SIDES)
                name = count, f"{metric}: two equal {kind} models"
                outcome.null_p[name] = _BOOTSTRAP(terms.difference(*sides)).p
                if kind == "weak":
                    better = terms.difference(_of("better", metric), _of(kind, metric))
                    outcome.effect_p[name] = _BOOTSTRAP(better).p
                if kind != "unrelated":
                    found_alone = _BOOTSTRAP(terms.difference(_of(kind, metric), []))
                    outcome.intervals[count, f"{metric}: a {kind} model"] = (
                        found_alone.effect,
                        found_alone.low,
                        found_alone.high,
                    )
        outcome.wrong_verdict |= {(count, name): wrong for name, wrong in _wrong_verdicts(terms)}
    return outcome


def _wrong_verdicts(terms: Terms) -> Iterable[tuple[str, bool]]:
    # What each claim expects, of which models, and the verdicts that would be wrong.
    claims = [
        ("positive", "strong", "strong twin", {"supported", "contradicted"}),
        ("positive", "strong", "unrelated", {"contradicted"}),
        ("zero", "strong", "strong twin", {"contradicted"}),
        ("zero", "unrelated", None, {"contradicted"}),
        ("zero", "strong twin", None, {"supported"}),
        ("not_positive", "weak", "weak twin", {"contradicted"}),
        ("not_positive", "better", "weak", {"supported"}),
    ]
    for expect, first, second, wrong in claims:
        name = f"{expect}: {first}" + f" less {second}" * bool(second)
        sides = {"plus": [{"model": first}], "minus": [{"model": second}] * bool(second)}
        claim = Claim.parse({"text": name, "family": name, "expect": expect} | sides)
        for row in judge_claims(terms, {name: claim}, _BOOTSTRAP, None):
            if "effect" in row:
                yield f"{name}, {row['confounds']}", row["verdict"] in wrong


def controls(design: Design, seed: int, folder: Path) -> Outcome:
    """Two controls see half of the latent features. Some models know no more, and two do."""
    study, outcome = Simulation(design, seed), Outcome()
    first, second = study.layer(0.6, slice(1)), study.layer(0.6, slice(1, 2), width=1)
    useless = {
        "a copy of a control": first[:, ::-1],
        "a copy of both controls": np.hstack([second, first]),
        "a noisy copy": first + 0.3 * first.std() * study.layer(None),
        "a near copy": first + 0.03 * first.std() * study.layer(None),
        "a very noisy copy": first + 0.6 * first.std() * study.layer(None),
        "an unrelated model": study.layer(None),
    }
    layers = useless | {"new" + side: study.layer(0.6, slice(2, 4)) for side in _SIDES}
    cells = [(model, "intact", 0, 0) for model in layers]
    for count, sample in _samples(
        design, study.scores([*layers.values()], folder, [first, second])
    ):
        terms = Terms(as_results(design, sample, cells))
        for metric in ("r_gain", "r2_unique"):
            found = {
                model: _BOOTSTRAP(terms.difference(_of(model, metric), [])) for model in layers
            }
            for model in useless:
                outcome.wrong_verdict[count, f"{metric}: {model} adds"] = found[model].low > 0
            try:
                p = _BOOTSTRAP(terms.difference(*(_of("new" + side, metric) for side in _SIDES))).p
            except NotTestableError:  # Neither model was chosen in any fold.
                p = 1
            outcome.null_p[count, f"{metric}: two equal models"] = p
            new = found["new"]
            outcome.intervals[count, f"{metric}: a model that adds"] = new.effect, new.low, new.high
    return outcome


def seeds(design: Design, seed: int, folder: Path) -> Outcome:
    """Two equal models whose three seeds differ in how good they are."""
    study, outcome = Simulation(design, seed), Outcome()
    cells = [("strong" + side, "intact", number, 0) for side in _SIDES for number in range(3)]
    found = study.scores([study.layer(study.rng.uniform(0.5, 1.2)) for _ in cells], folder)
    for count, sample in _samples(design, found):
        terms = Terms(as_results(design, sample, cells))
        difference = terms.difference(*(_of("strong" + side) for side in _SIDES))
        outcome.null_p[count, "r: two equal models of three seeds"] = _BOOTSTRAP(difference).p
    return outcome


def pairing(design: Design, seed: int, _: Path) -> Outcome:
    """The tests of one subject's geometry, with features that share only its structure."""
    study = Simulation(design, seed)
    (recording, splits), layer = study.subjects[0], study.layer(None)
    if isinstance(splits, VolumeSplits):
        layer = splits.design(
            splits.folds.item_places(None).at_full_width(layer, np.ones(len(layer), bool))
        )
    brain = Brain(recording, splits, study.geometry_settings())
    found = brain.cka([layer]) | brain.pairing(
        brain.rdm(), rdm(rdm_points(layer, "centred", 0))[None]
    )
    return Outcome({(1, name): found[name].regions.item() for name in ("cka_p", "gw_pairing_p")})


def geometry(design: Design, seed: int, folder: Path) -> Outcome:
    """Trends over unrelated layers, and the geometry of two equally good conditions."""
    study, outcome = Simulation(design, seed), Outcome()
    cells = [("unrelated", "intact", 0, layer) for layer in range(5)]
    cells += [("strong", position, 0, 0) for position in ("intact", "removed")]
    found = study.scores([study.layer(_BLUR[cell[0]]) for cell in cells], folder)
    for count, sample in _samples(design, found):
        results = as_results(design, sample, cells)
        terms = Terms(results)
        for measure, excess in (("cka", "cka_excess"), ("gw", "gw_pairing_excess")):
            if results.has(measure):
                trend = terms.difference(_of("unrelated", trend=measure), [])
                outcome.null_p[count, f"trend with {measure}"] = _BOOTSTRAP(trend).p
                sides = (_of("strong", excess, position=[kept]) for kept in ("intact", "removed"))
                equal = _BOOTSTRAP(terms.difference(*sides))
                outcome.null_p[count, f"{excess}: two equal conditions"] = equal.p
        for row in regression(results, _BOOTSTRAP):
            outcome.null_p[count, f"regression on {row['term']}"] = row["p"]
    return outcome


def ceiling(design: Design, seed: int, folder: Path) -> Outcome:
    """The ceiling's interval and, where one is given, that of a share."""
    study, outcome = Simulation(design, seed), Outcome()
    estimates = study.ceilings()
    (row,) = estimated_ceiling(ExperimentInfo("e", study.experiment), estimates, _BOOTSTRAP)
    name = f"ceiling {study.experiment.ceiling} subjects"
    truth = study.true_ceiling() if design.repeats > 1 else row["ceiling"]
    outcome.intervals[design.subjects, name] = truth, row["low"], row["high"]
    if np.isfinite(row["divisor"]):
        found = study.scores([study.layer(_BLUR["strong"])], folder)
        results = as_results(design, found[1:], [("strong", "intact", 0, 0)])
        results.ceilings = [row]
        keep_ceiling_blocks(results, estimates)
        share = share_of_ceiling(results, Terms(results).difference(_of("strong"), []), _BOOTSTRAP)
        estimate, low, high = share.values()
        outcome.intervals[design.subjects, "share of ceiling"] = (
            estimate * row["divisor"] / truth,
            low,
            high,
        )
    return outcome


def rates(outcomes: list[Outcome]) -> dict[str, dict[tuple[int, str], float]]:
    """Per check: how often a true null is rejected, an interval covers or a verdict is wrong, and
    the power beside that of the same test with its threshold set to reject 5% of the nulls."""
    every: dict[str, dict[tuple[int, str], list]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        for kind, found in vars(outcome).items():
            for key, value in found.items():
                every[kind][key].append(value)

    def covered(intervals: list) -> float:
        estimate, low, high = np.array(intervals).T
        return float(np.mean((low <= estimate.mean()) & (estimate.mean() <= high)))

    def below(p: list, threshold: float) -> float:
        return float(np.mean(np.array(p) < threshold))

    return {
        "rejected": {key: below(p, LEVEL) for key, p in every["null_p"].items()},
        "covered": {key: covered(values) for key, values in every["intervals"].items()},
        "wrong verdicts": {
            key: float(np.mean(values)) for key, values in every["wrong_verdict"].items()
        },
        "power": {key: below(p, LEVEL) for key, p in every["effect_p"].items()},
        "calibrated power": {
            key: below(p, float(np.quantile(every["null_p"][key], LEVEL)))
            for key, p in every["effect_p"].items()
        },
    }
