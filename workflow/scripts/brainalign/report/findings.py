"""An experiment's results in plain sentences."""

import math

from brainalign.errors import listing
from brainalign.results.experiment import ExperimentScores
from brainalign.results.tsv import TableRow
from brainalign.stats.effect_tables import Effects
from brainalign.stats.leaderboard import chosen
from brainalign.study.experiments import Experiment, NarrativeExperiment
from brainalign.study.metrics import METRICS, TESTED_BY_TARGET, without_confounds
from brainalign.study.models import CONTROLS_BASELINE

R_PARTIAL = str(without_confounds("r"))
# A baseline rivals the models once it reaches this share of the best one's r.
_RIVALS = 0.5
_MOST_NAMED = 3
# Scores closer than this are the same.
_TIED = 1e-6
# By whether the data are a narrative, and by `confound_model`.
_CONFOUNDS = {
    (False, "linear"): "word count, character count and place in any passage",
    (True, "linear"): "word rate and character rate",
    (False, "flexible"): "natural splines of word count and character count, and place in any "
    "passage as categories, with fewer terms in small folds",
    (True, "flexible"): "natural splines of word rate and character rate, speech against silence "
    "and, where there are several runs, a spline of time in the run, with fewer terms in "
    "small folds",
}
_CHANGES = {
    "position": "with position {first}, {model}'s r changes",
    "training": "training changes {model}'s r",
    "punctuation": "under {first}, {model}'s r changes",
    "context": "from {second} to {first}, {model}'s r changes",
}


def number(value: float | None, key: str = "") -> str:
    """Write a score with three decimals, or with four if `key` names a share of variance."""
    if value is None or math.isnan(value):
        return "NA"
    digits = 4 if key in METRICS and METRICS[key].scale == "r2" else 3
    return f"{round(value, digits) + 0:.{digits}f}".replace("-", "−")


def with_interval(row: TableRow, key: str = "effect") -> str:
    """Write a row's estimate, followed by its interval in brackets."""
    low, high = (row.get(end if key == "effect" else f"{key}_{end}") for end in ("low", "high"))
    metric = row.get("metric", "") if key == "effect" else key
    interval = "" if low is None else f" [{number(low, metric)}, {number(high, metric)}]"
    return number(row.get(key), metric) + interval


def confound_names(settings: Experiment) -> str:
    """Name the experiment's confounds in words."""
    usual = _CONFOUNDS[isinstance(settings, NarrativeExperiment), settings.confound_model]
    return "; ".join([usual, *settings.confounds])


def warnings(results: ExperimentScores, leaders: list[TableRow]) -> list[str]:
    """What should make a reader distrust the raw scores."""
    rows, found = {row["model"]: row for row in leaders}, []
    best = next((row for row in leaders if row["class"] != "baseline"), None)

    def rivals(name: str) -> bool:
        return (
            bool(best)
            and name in rows
            and rows[name]["r_low"] > 0
            and rows[name]["r"] >= _RIVALS * (best or {})["r"]
        )

    if best and rivals("baseline_autocorrelation"):
        found.append(
            "The autocorrelation baseline rivals the models: with no language in it, it scores r "
            f"= {with_interval(rows['baseline_autocorrelation'], 'r')}, against "
            f"{number(best['r'])} for {best['model']}. "
            + (
                "The responses follow the same course in every run, or the folds leak."
                if isinstance(results.settings, NarrativeExperiment)
                and results.settings.fold_by != "shuffled"
                else "These folds leak."
            )
            + " The raw scores are therefore no evidence about language."
        )
    elif results.settings.fold_by == "shuffled":
        found.append(
            "The folds are shuffled, so neighbouring stimuli are both trained and tested on. "
            "That can inflate every score."
        )
    if best and best["r_low"] > 0 and rivals("baseline_confounds"):
        subject = "Word rate" if isinstance(results.settings, NarrativeExperiment) else "Word count"
        shrunk = best.get(R_PARTIAL, 0) < _RIVALS * best["r"]
        found.append(
            f"{subject} and the other confounds {'explain most' if shrunk else 'reach much'} of "
            "the raw score: alone they score r = "
            f"{with_interval(rows['baseline_confounds'], 'r')}, against {number(best['r'])} for "
            f"{best['model']}"
            + (
                f", which keeps {number(best[R_PARTIAL])} once they are removed."
                if R_PARTIAL in best
                else "."
            )
        )
    return found


def findings(results: ExperimentScores, effects: Effects, level: float) -> list[str]:
    """Say which model leads, and which of the tested changes matter."""
    models = [row for row in effects.leaderboard if row["class"] != "baseline"]
    if not models:
        return ["No model has a current result for every subject yet."]
    people = f"{len(results.subjects)} subject{'s' * (len(results.subjects) > 1)}"
    sentences = [f"In {people}, {_highest(results, models, 'r')}"]
    if results.has(R_PARTIAL):
        sentences.append(f"With the confounds removed, {_highest(results, models, R_PARTIAL)}")
    sentences += _beyond_controls(results, effects.leaderboard)
    sentences += _where(results, effects, models[0]["model"], level)
    for family in _CHANGES:
        rows = [
            row
            for row in effects.contrasts
            if (row["family"], row["metric"], row["layers"]) == (family, "r", "mean")
        ]
        if rows:
            sentences.append(_effects(family, rows, level))
    return sentences


def _where(results: ExperimentScores, effects: Effects, model: str, level: float) -> list[str]:
    """The targets and regions in which the leading model passes its tests."""
    sentences = []
    for metric, verb in zip(TESTED_BY_TARGET, ("predicts", "adds to the controls in"), strict=True):
        counts, regions = (
            [row for row in rows if (row["model"], row["metric"]) == (model, metric)]
            for rows in (results.significant, effects.region_contrasts)
        )
        parts = []
        if counts:
            found, tested = (sum(row[key] for row in counts) for key in ("significant", "targets"))
            parts.append(f"{found:,} of {tested:,} targets, counted over all subjects")
        if regions := [row for row in regions if row["family"] == "chance"]:
            passed = [row for row in regions if row.get("q", 1) < level and row["effect"] > 0]
            names = [row["region"] for row in sorted(passed, key=lambda row: -row["effect"])]
            named = f" ({listing(names, 6)})" * bool(names)
            parts.append(f"{len(passed)} of {len(regions)} regions{named}")
        sentences += [f"At q < {level:g}, {model} {verb} {', and '.join(parts)}."] * bool(parts)
    return sentences


def control_names(settings: Experiment) -> str:
    """Name the experiment's controls in words."""
    rates = "speech rates" if isinstance(settings, NarrativeExperiment) else "sentence lengths"
    return ", ".join([f"the {rates} and other confounds", *map(str, settings.controls)])


def _beyond_controls(results: ExperimentScores, leaders: list[TableRow]) -> list[str]:
    """What the controls score, and what each of the leading models adds to them."""
    controls = next((row for row in leaders if row["model"] == CONTROLS_BASELINE), None)
    tested = next(filter(results.has, ("r_gain", "r2_unique")), None)
    if not (controls and tested):
        return []
    sentences = [
        f"The controls ({control_names(results.settings)}) together score r = "
        f"{with_interval(controls, 'r')}."
    ]
    # A control that is one array adds nothing to itself.
    named = {control.model for control in results.settings.controls}
    rows = [row for row in leaders if tested in row and (row["model"] not in named or row[tested])]
    for row in sorted(rows, key=lambda row: -row[tested])[:_MOST_NAMED]:
        verdict = "adds to them" if row[f"{tested}_low"] > 0 else "adds nothing clear to them"
        scores = (
            f"{m} = {with_interval(row, m)}" for m in METRICS if METRICS[m].joint and m in row
        )
        sentences.append(f"{row['model']} {verdict}: {'; '.join(scores)}.")
    return sentences


def _highest(results: ExperimentScores, models: list[TableRow], metric: str) -> str:
    best = max(models, key=lambda row: row[metric])
    tied = [row["model"] for row in models if row[metric] > best[metric] - _TIED]
    has_layers = bool(results.models[best["model"]].depth)
    who, where = f"{best['model']} has", f", most often at {chosen(best, metric)}" * has_layers
    if len(tied) > 1:
        who, where = f"{' and '.join(tied)} tie for", ""
    doubt = " That cannot be told from zero." * (not best[f"{metric}_low"] > 0)
    return (
        f"{who} the highest held-out score, {metric} = {with_interval(best, metric)}{where}.{doubt}"
    )


def _effects(family: str, rows: list[TableRow], level: float) -> str:
    holding = [row for row in rows if row.get("q", 1) < level]
    shown = sorted(holding or rows, key=lambda row: row["p"])[: _MOST_NAMED if holding else 1]
    named = "; ".join(f"{_CHANGES[family].format(**row)} by {with_interval(row)}" for row in shown)
    if not holding:
        return f"{family.capitalize()} has no clear effect. At its clearest, {named}."
    return f"{family.capitalize()} matters in {len(holding)} of {len(rows)} comparisons: {named}."
