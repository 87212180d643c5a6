"""Study files in, one complete and consistent study out."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from brainalign.aliases import Settings
from brainalign.errors import UserError, suggestion
from brainalign.layout import BASELINES, ROOT
from brainalign.study.schema import conform, read_yaml
from brainalign.study.sources import check_dataset, expand_home

KIND_DEFAULTS: dict[str, Settings] = {
    "sentences": {
        "passage_context": False,
        "pooling": "mean",
        "inner_folds": 5,
        "alphas": [10.0**power for power in range(-2, 8)],
        "penalty_per": "subject",
    },
    "narrative": {
        "context": [10],
        "pooling": "last_word",
        "components": "none",
        "resampling": "mean",
        "delays": "auto",
        "trim": "auto",
        "gap": 20.0,
        "inner_folds": "auto",
        "alphas": [10.0**power for power in range(-9, 10)],
        "penalty_per": "voxel",
    },
}
_RESERVED_MODELS = (BASELINES, "baseline_confounds", "baseline_autocorrelation")
_ORDERLESS = ("layers", "context", "delays", "alphas", "units", "confounds")


def load_study(files: Sequence[str | Path], overrides: Settings | None = None) -> Settings:
    """Later files, and then `overrides`, are laid over earlier ones."""
    raw: Settings = {}
    for layer in [*map(read_yaml, files), overrides or {}]:
        raw = _merge(raw, layer)
    try:
        return complete(raw)
    except UserError as error:
        raise UserError(f"{', '.join(map(str, files))}: {error}") from None


def complete(raw: Settings) -> Settings:
    if isinstance(raw.get("models"), dict):
        entries = raw["models"].items()
        raw = raw | {"models": {n: e if isinstance(e, dict) else {"source": e} for n, e in entries}}
    for key, file in (("punctuation", "scenarios.yaml"), ("claims", "claims.yaml")):
        built_in, own = (
            read_yaml(ROOT / "workflow/scripts/brainalign/study" / file),
            raw.get(key, {}),
        )
        if isinstance(own, dict):
            if taken := sorted(set(own) & {*built_in, "altered"}):
                raise UserError(f"{key}.{taken[0]}: this name is built in. Choose another.")
            raw = raw | {key: built_in | own}
    study = conform(raw)
    for name, model in study["models"].items():
        _check_model(name, model)
    for name, scenario in study["punctuation"].items():
        _check_scenario(name, scenario)
    for name, dataset in study["datasets"].items():
        check_dataset(f"datasets.{name}", dataset)
        if "planted" in dataset:
            where = f"datasets.{name}.planted.model"
            _check_known(where, [dataset["planted"]["model"]], study["models"])
    for name, experiment in study["experiments"].items():
        _complete_experiment(f"experiments.{name}", experiment, study)
    for name, claim in study["claims"].items():
        for selection in [claim.get("where", {}), *claim["plus"], *claim["minus"]]:
            where = f"claims.{name}"
            _check_known(where, selection.get("model", []), [*study["models"], *_RESERVED_MODELS])
            _check_known(
                where, selection.get("punctuation", []), [*study["punctuation"], "altered"]
            )
    return study


def _merge(base: Settings, top: Settings) -> Settings:
    merged = dict(base)
    for key, value in top.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both else value
    return merged


def _check_known(where: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{where}: '{name}' is not defined. {suggestion(name, known)}")


def _check_model(name: str, model: Settings) -> None:
    where = f"models.{name}"
    if name in _RESERVED_MODELS:
        raise UserError(f"{where}: this name is kept for the baselines. Choose another.")
    if ("source" in model) == ("features" in model):
        raise UserError(f"{where}: give either `source` (a hub id or folder) or `features`.")
    if "features" in model:
        if model["untrained"] or "revision" in model:
            raise UserError(f"{where}: `untrained` and `revision` do not apply to `features`.")
        model["features"] = expand_home(model["features"])
        return
    source = model["source"] = expand_home(model["source"])
    if os.path.isdir(source):
        if not os.path.isfile(os.path.join(source, "config.json")):
            raise UserError(f"{where}: the folder {source} holds no config.json.")
        if "revision" in model:
            raise UserError(f"{where}: `revision` does not apply to the local folder {source}.")
    elif source.startswith((".", "/")) or source.count("/") > 1 or os.path.exists(source):
        raise UserError(f"{where}: {source} is neither a model's folder nor a hub id.")


def _check_scenario(name: str, scenario: Settings) -> None:
    marks = [*scenario["pad"], *scenario["unk"], *scenario["remove"]]
    for mark in marks:
        if marks.count(mark) > 1:
            raise UserError(f"punctuation.{name}: the mark {mark!r} has two fates.")
        if any(character.isspace() for character in mark):
            raise UserError(f"punctuation.{name}: the mark {mark!r} holds a space.")
    if name != "original" and not marks and not scenario["remove_other_punctuation"]:
        raise UserError(f"punctuation.{name}: name marks under `pad`, `unk` or `remove`.")


def _complete_experiment(where: str, experiment: Settings, study: Settings) -> None:
    _check_known(f"{where}.dataset", [experiment["dataset"]], study["datasets"])
    kind = study["datasets"][experiment["dataset"]]["kind"]
    defaults = KIND_DEFAULTS[kind]
    for other in KIND_DEFAULTS.values():
        for key in sorted(set(experiment) & set(other) - set(defaults)):
            raise UserError(f"{where}.{key}: this key does not apply to a dataset of kind {kind}.")
    if experiment["fold_by"] in (("run",) if kind == "sentences" else ("given", "group")):
        raise UserError(f"{where}.fold_by: {experiment['fold_by']} does not apply to kind {kind}.")
    if kind == "sentences" and experiment.get("inner_folds") == "auto":
        del experiment["inner_folds"]
    for key, value in (defaults | {"models": list(study["models"])}).items():
        experiment.setdefault(key, value)
    _check_known(f"{where}.models", experiment["models"], study["models"])
    _check_known(f"{where}.punctuation", experiment["punctuation"], study["punctuation"])
    measured = experiment["geometry"].setdefault("models", experiment["models"])
    _check_known(f"{where}.geometry.models", measured, experiment["models"])
    if isinstance(pooling := experiment["pooling"], str):
        experiment["pooling"] = {"encoder": pooling, "decoder": pooling}
    for key in _ORDERLESS:
        if isinstance(experiment.get(key), list):
            experiment[key] = sorted(experiment[key])
    if "brain_score" in experiment["metrics"] and experiment["ceiling"] == "none":
        raise UserError(f"{where}: brain_score needs a ceiling, but `ceiling` is none.")
    if "layer" not in experiment["units"]:
        raise UserError(f"{where}.units: must include layer, which the others are compared with.")
