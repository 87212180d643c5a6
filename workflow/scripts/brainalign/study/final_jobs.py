"""The jobs that follow a model's scores: the tests of its targets, and its weights."""

from collections.abc import Iterator
from dataclasses import dataclass

from brainalign.layout import slug
from brainalign.study.experiment_keys import Confounding, RidgeOptions, TargetChoice
from brainalign.study.experiments import Experiment
from brainalign.study.jobs import Job, JobFactory
from brainalign.study.metrics import METRICS, TESTED_BY_TARGET
from brainalign.study.models import Model, TextModel
from brainalign.study.punctuation import ORIGINAL
from brainalign.study.step_settings import (
    Condition,
    ExtractSettings,
    LookUpSettings,
    StepSettings,
    TargetTestSettings,
    WeightSettings,
)

FINAL_STEPS = ("test_targets", "fit_weights")


def reference_condition(experiment: Experiment, name: str, model: Model) -> Condition:
    """Return the model on the unaltered text, or as near to that as the experiment comes."""
    if not isinstance(model, TextModel):
        return Condition(name)
    position = "intact" if "intact" in experiment.position else experiment.position[0]
    scenario = ORIGINAL if ORIGINAL in experiment.punctuation else experiment.punctuation[0]
    return Condition(name, position, scenario)


@dataclass
class ScoredModel:
    """One model's features in its reference condition, and the jobs that score them."""

    name: str
    features: Job
    scores: list[Job]


def final_jobs(
    factory: JobFactory, name: str, experiment: Experiment, model: ScoredModel, seed: int
) -> Iterator[Job]:
    """Yield them for each panel. They read all subjects' scores, by which the layers are chosen."""
    section, by_panel = f"experiments.{name}", {j.wildcards["subject"]: j for j in model.scores}
    for subject, scoring in by_panel.items():
        wildcards = {"experiment": slug(name), "model": slug(model.name), "subject": subject}
        inputs = {key: scoring.inputs[key] for key in ("folds", "recordings", "splits")}
        inputs["scores"] = model.scores
        if experiment.target_tests:
            testing = _target_test_settings(experiment, model.name, seed)
            own = {key: scoring.inputs[key] for key in ("features", "stimuli")}
            own["control_features"] = scoring.inputs["control_features"] * bool(testing.controls)
            yield factory.job("test_targets", wildcards, testing, inputs | own, section)
        if "weights" in experiment.keep:
            fitting = _weight_settings(experiment, model.name, model.features.settings, seed)
            own = {
                "features": [model.features],
                "downloads": model.features.inputs.get("downloads", []),
            }
            yield factory.job("fit_weights", wildcards, fitting, inputs | own, section)


def _target_test_settings(experiment: Experiment, model: str, seed: int) -> TargetTestSettings:
    """Collect what the tests of one model's targets depend on."""
    metrics = [name for name in experiment.fitted_metrics() if name in TESTED_BY_TARGET]
    return TargetTestSettings(
        model=model,
        controls=experiment.controls if any(METRICS[name].joint for name in metrics) else [],
        metrics=metrics,
        ridge=experiment.part(RidgeOptions),
        targets=experiment.part(TargetChoice),
        confounding=experiment.part(Confounding),
        keep_predictions="predictions" in experiment.keep,
        seed=seed,
    )


def _weight_settings(
    experiment: Experiment, model: str, source: StepSettings, seed: int
) -> WeightSettings:
    """Collect what one model's weights depend on. `source` is the settings of its features."""
    components = getattr(experiment, "components", "none")
    return WeightSettings(
        model=model,
        source=source if isinstance(source, ExtractSettings | LookUpSettings) else None,
        components=components if isinstance(components, int) else None,
        folding=experiment.folding,
        splitting=experiment.splitting,
        ridge=experiment.part(RidgeOptions),
        targets=experiment.part(TargetChoice),
        seed=seed,
    )
