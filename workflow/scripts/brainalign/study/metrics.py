"""The table of metrics. All other code asks it what a metric is and where it shows."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator

from brainalign.errors import suggestion

# Where a metric shows, beside scores.tsv. A leaderboard metric also gets curves and brain maps.
Use = Literal["leaderboard", "contrasts", "claims", "heads"]
# The metrics for which single targets are tested.
TESTED_BY_TARGET = ("r", "r_gain")


@dataclass(frozen=True)
class Metric:
    """One value of the column `metric` in scores.tsv."""

    name: str
    label: str
    # The class in encoding/metrics/ that computes it from a fitted model, as "module.Class".
    scorer: str = ""
    uses: tuple[Use, ...] = ()
    # For a metric that removes the confounds first: its name without that step.
    raw: str = ""
    # The experiment's key that holds the metric's own options.
    options: str = ""
    # For a measure of geometry: the entry of `metrics` that asks for it.
    geometry: str = ""
    # The score of features that predict nothing.
    chance: float = 0.0
    # Only metrics with the same scale can be subtracted from each other. By default it is its own.
    scale: str = ""
    # Whether it comes from a joint fit with the controls.
    joint: bool = False
    # For a difference between two fits: the score that it is a part of.
    part_of: str = ""
    # Whether a fit that finds nothing scores below chance, so that only a higher score is tested.
    one_sided: bool = False

    @property
    def requested_as(self) -> str:
        """The entry of `metrics` that gives this metric."""
        return self.geometry or self.name

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest possible value, as far as they are known."""
        known = {"r": (-1.0, 1.0), "r2": (-math.inf, 1.0), "accuracy": (0.0, 1.0)}
        return known.get("" if self.part_of else self.scale, (-math.inf, math.inf))


_R, _PCA, _ACCURACY = "pearson.Pearson", "response_pca.ResponsePca", "accuracy.Accuracy"
_TESTED: tuple[Use, ...] = ("contrasts", "claims")
_RANKED: tuple[Use, ...] = ("leaderboard", *_TESTED)
_JOINT = "beyond_controls.BeyondControls"

# fmt: off
_TABLE = [
    Metric("r", "Pearson r", _R, ("leaderboard", "heads", *_TESTED), scale="r"),
    Metric("r_partial", "r, confounds removed", _R, ("leaderboard", "heads", "contrasts"), "r",
           scale="r"),
    Metric("r2", "R²", "pearson.ExplainedVariance", _RANKED, scale="r2", one_sided=True),
    Metric("r_joint", "r with the controls", _JOINT, _RANKED, scale="r", joint=True),
    Metric("r_gain", "gain in r over the controls", _JOINT, _RANKED, scale="r", joint=True,
           part_of="r", one_sided=True),
    Metric("r2_unique", "R² beyond the controls", _JOINT, _RANKED, scale="r2", joint=True,
           part_of="r2", one_sided=True),
    Metric("r2_shared", "R² shared with the controls", _JOINT, _RANKED, scale="r2", joint=True,
           part_of="r2", one_sided=True),
    Metric("brain_score", "r as a share of the ceiling"),
    Metric("fisher_log10_p", "log10 of Fisher's combined p", "fisher.FisherP"),
    Metric("r_pca", "r after PCA", _PCA, _TESTED, options="response_pca", scale="r"),
    Metric("r_pca_partial", "r after PCA, confounds removed", _PCA, ("contrasts",), "r_pca",
           options="response_pca", scale="r"),
    Metric("r_components", "r of the principal components", _PCA, options="response_pca"),
    Metric("accuracy", "searchlight accuracy", _ACCURACY, _RANKED,
           options="searchlight", chance=0.5, scale="accuracy"),
    Metric("accuracy_partial", "accuracy, confounds removed", _ACCURACY, ("contrasts",), "accuracy",
           options="searchlight", chance=0.5, scale="accuracy"),
    Metric("cka", "unbiased CKA", geometry="cka"),
    Metric("cka_null", "mean of CKA's null", geometry="cka"),
    Metric("cka_null_95", "95th percentile of the null", geometry="cka"),
    Metric("cka_p", "p of CKA", geometry="cka"),
    Metric("cka_excess", "CKA beyond its null", uses=("claims",), geometry="cka"),
    Metric("gw", "Gromov-Wasserstein distance", geometry="gw"),
    Metric("gw_random", "random features, same spectrum", geometry="gw"),
    Metric("gw_pairing", "cost of the true pairing", geometry="gw"),
    Metric("gw_pairing_null", "mean cost of the null's pairings", geometry="gw"),
    Metric("gw_pairing_p", "p of the true pairing", geometry="gw"),
    Metric("gw_pairing_excess", "cost saved by the true pairing", uses=("claims",), geometry="gw"),
]
# fmt: on
METRICS = {metric.name: metric for metric in _TABLE}


def metrics_for(use: Use) -> list[str]:
    """List the metrics that show in that place."""
    return [name for name, metric in METRICS.items() if use in metric.uses]


def requestable_metrics() -> list[str]:
    """List what an experiment may name under `metrics`."""
    return [name for name, metric in METRICS.items() if metric.requested_as == name]


def without_confounds(name: str) -> str | None:
    """Return the metric that is computed like this one, but with the confounds removed."""
    return next((other for other, metric in METRICS.items() if metric.raw == name), None)


def scorer_module(name: str) -> str:
    """Return the full name of the module that holds a metric's scorer."""
    return f"brainalign.encoding.metrics.{METRICS[name].scorer.split('.')[0]}"


def _one_of(name: str, known: list[str]) -> str:
    if name not in known:
        raise ValueError(f"there is no such metric as '{name}' here. {suggestion(name, known)}")
    return name


RequestedMetric = Annotated[str, AfterValidator(lambda name: _one_of(name, requestable_metrics()))]
ClaimMetric = Annotated[str, AfterValidator(lambda name: _one_of(name, metrics_for("claims")))]
