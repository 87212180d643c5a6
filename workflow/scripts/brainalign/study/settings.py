"""The part of an experiment that each step sees. What a step does not see cannot rerun it."""

from brainalign.aliases import Settings
from brainalign.job import derive_seed
from brainalign.study.load import KIND_DEFAULTS
from brainalign.study.schema import study_schema

_READING = (
    "context",
    "passage_context",
    "pooling",
    "units",
    "mask_pad",
    "protein_input",
    "max_unknown_share",
    "precision",
)
_FOLDS = ("fold_by", "folds", "trim", "delays", "resampling")
_SELECTION = ("regions", "top_share")
_RIDGE = ("alphas", "penalty_per")
_GEOMETRY_METRICS = ("cka", "gw")


def _pick(experiment: Settings, *keys: str) -> Settings:
    return {key: experiment[key] for key in keys if key in experiment}


def _seed(study: Settings, experiment: Settings, *more: object) -> int:
    return derive_seed(study["seed"], experiment["dataset"], *more)


def extraction(
    study: Settings, experiment: Settings, model: str, position: str, punctuation: str, seed: int
) -> Settings:
    scenario = study["punctuation"][punctuation]
    settings: Settings = _pick(experiment, *_READING) | {
        "model": model,
        "position": position,
        "punctuation": punctuation,
        "scenario": {k: sorted(v) if isinstance(v, list) else v for k, v in scenario.items()},
    }
    settings["mask_pad"] |= not scenario["pad"]
    if study["models"][model]["untrained"]:
        settings["weight_seed"] = derive_seed(study["seed"], "weights", seed)
    if position == "shuffled":
        settings["shuffle_seed"] = _seed(study, experiment, "shuffle", seed)
    return settings


def planting_experiment(study: Settings, dataset: str) -> Settings:
    """How a simulation's model reads the stimuli: by every default."""
    entry = study["datasets"][dataset]
    keys = study_schema()["properties"]["experiments"]["additionalProperties"]["properties"]
    experiment = {key: sub["default"] for key, sub in keys.items() if "default" in sub}
    experiment |= KIND_DEFAULTS[entry["kind"]] | {"dataset": dataset}
    experiment["pooling"] = dict.fromkeys(("encoder", "decoder"), experiment["pooling"])
    if "context" in experiment:
        experiment["context"] = [entry["planted"]["context"]]
    return experiment


def design(study: Settings, experiment: Settings) -> Settings:
    return _pick(experiment, *_FOLDS, "components", "layers") | {"seed": _seed(study, experiment)}


def rows(study: Settings, experiment: Settings) -> Settings:
    keys = (*_FOLDS, "inner_folds", "gap", "confounds", "confound_model")
    return _pick(experiment, *keys) | {"seed": _seed(study, experiment)}


def scoring(experiment: Settings) -> Settings:
    metrics = sorted({"r", *experiment["metrics"]} - {"brain_score", *_GEOMETRY_METRICS})
    settings = _pick(experiment, *_SELECTION, *_RIDGE) | {"metrics": metrics}
    if {"r_pca", "r_pca_partial", "r_components"} & set(metrics):
        settings |= _pick(experiment, "response_pca")
    if {"accuracy", "accuracy_partial"} & set(metrics):
        settings |= _pick(experiment, "searchlight")
    return settings


def geometry(experiment: Settings) -> Settings:
    metrics = [name for name in _GEOMETRY_METRICS if name in experiment["metrics"]]
    options = {key: value for key, value in experiment["geometry"].items() if key != "models"}
    return _pick(experiment, *_SELECTION) | options | {"metrics": metrics}


def ceiling(experiment: Settings) -> Settings:
    return _pick(experiment, *_SELECTION, *_RIDGE, "ceiling")
