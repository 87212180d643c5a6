"""What each step is told. Every field is one of the `params` of the step's rule.

A step's key covers all of its settings, and a setting that is not here cannot rerun it.
"""

from dataclasses import dataclass
from typing import Literal

from brainalign.digests import derive_seed
from brainalign.layout import BASELINES
from brainalign.study.controls import Control
from brainalign.study.datasets import Planted
from brainalign.study.experiment_keys import (
    Confounding,
    GeometryOptions,
    Position,
    ResponsePcaOptions,
    RidgeOptions,
    SearchlightOptions,
    TargetChoice,
)
from brainalign.study.experiments import Experiment, Extraction, Folding, Splitting
from brainalign.study.metrics import METRICS, scorer_module
from brainalign.study.models import (
    Checkpoint,
    FeatureRate,
    InputEmbeddings,
    Surprisal,
    WordFrequency,
    WordVectors,
)
from brainalign.study.punctuation import ORIGINAL, Scenario
from brainalign.study.section import Section
from brainalign.study.sources import AnySource, Download, SourceFile
from brainalign.study.study import Study


@dataclass(frozen=True, order=True)
class Condition:
    """One way in which a model meets the stimuli."""

    model: str
    position: Position = "intact"
    punctuation: str = ORIGINAL
    # Counts the draws of untrained weights or of shuffles.
    seed: int = 0


@dataclass(frozen=True)
class Layers:
    """The layers that a job covers."""

    # None stands for all that the model turns out to have.
    wanted: list[int] | None = None
    # Where the depth decided which jobs there are, the features must confirm it.
    assumed_depth: int | None = None


class StepSettings(Section):
    """The settings of one job."""

    def modules(self) -> list[str]:
        """List the modules that the job takes from a table, beside those that it imports."""
        return []

    def table_entries(self) -> list[object]:
        """List what the job looks up in a table of `study/`, whose code is in no key."""
        return []


class DataDownloadSettings(StepSettings):
    """For `download_data`."""

    download: Download


class ModelDownloadSettings(StepSettings):
    """For `download_model`."""

    source: str
    revision: str | None
    trust_remote_code: bool
    weights: bool


class ImportSettings(StepSettings):
    """For `import_stimuli` and `import_subject`."""

    source: AnySource

    def modules(self) -> list[str]:
        """List the readers that the import runs."""
        return self.source.modules()


class FeatureImportSettings(StepSettings):
    """For `import_features`. `files` are those that the `path` stands for."""

    path: str
    files: list[SourceFile]
    rate: FeatureRate


class LookUpSettings(StepSettings):
    """For `look_up_words`."""

    predictor: WordVectors | WordFrequency


class SimulationSettings(StepSettings):
    """For `simulate_subject`."""

    planted: Planted
    subject: str
    seed: int


class FoldSettings(StepSettings):
    """For `plan_folds`."""

    folding: Folding
    seed: int


class SplitSettings(StepSettings):
    """For `split_rows`."""

    splitting: Splitting
    seed: int


class ExperimentCheck(Section):
    """One experiment's settings and files, as `check_data` needs them."""

    settings: Experiment
    stimuli: str
    folds: str
    recordings: list[str]
    splits: list[str]


class CheckSettings(StepSettings):
    """For `check_data`."""

    experiments: dict[str, ExperimentCheck]


class ExtractSettings(StepSettings):
    """For `extract`."""

    checkpoint: Checkpoint
    extraction: Extraction
    # None stands for all.
    layers: list[int] | None = None
    measure: Literal["states", "surprisal", "embeddings"] = "states"
    position: Position = "intact"
    punctuation: str = ORIGINAL
    scenario: Scenario = Scenario()
    weight_seed: int | None = None
    shuffle_seed: int | None = None

    @property
    def measures_perplexity(self) -> bool:
        """Whether the model meets the stimuli unaltered, which is when its perplexity is taken."""
        return (self.measure, self.position, self.punctuation) == ("states", "intact", ORIGINAL)


class DesignSettings(StepSettings):
    """For `design`."""

    components: int | None
    layers: Layers


class ControlSettings(StepSettings):
    """For `fit_controls`. The rule's `control_features` are in the order of `controls`."""

    controls: list[Control]
    metrics: list[str]
    ridge: RidgeOptions
    targets: TargetChoice
    confounding: Confounding


class ScoreSettings(ControlSettings):
    """For `score`. The options of a metric are None unless that metric is asked for."""

    condition: Condition
    layers: Layers
    response_pca: ResponsePcaOptions | None
    searchlight: SearchlightOptions | None
    seed: int

    def modules(self) -> list[str]:
        """List the scorers of the metrics."""
        return sorted(set(map(scorer_module, self.metrics)))

    def table_entries(self) -> list[object]:
        """List how each metric is computed."""
        metrics = (METRICS[name] for name in self.metrics)
        return [[metric.scorer, metric.raw, "heads" in metric.uses] for metric in metrics]


class TargetTestSettings(ControlSettings):
    """For `test_targets`. `metrics` are those that are tested."""

    model: str
    keep_predictions: bool
    seed: int


class WeightSettings(StepSettings):
    """For `fit_weights`. `source` is how the features were made, or None for the user's own."""

    model: str
    source: ExtractSettings | LookUpSettings | None
    components: int | None
    folding: Folding
    splitting: Splitting
    ridge: RidgeOptions
    targets: TargetChoice
    seed: int


class GeometrySettings(StepSettings):
    """For `geometry`."""

    condition: Condition
    layers: Layers
    metrics: list[str]
    targets: TargetChoice
    geometry: GeometryOptions
    seed: int


class CeilingSettings(StepSettings):
    """For `ceiling`."""

    method: Literal["between", "within"]
    ridge: RidgeOptions
    targets: TargetChoice

    def modules(self) -> list[str]:
        """List the scorer of r, by which subjects predict each other."""
        return [scorer_module("r")]


def extract_settings(
    study: Study,
    dataset: str,
    extraction: Extraction,
    condition: Condition,
    layers: list[int] | None = None,
) -> ExtractSettings:
    """Collect what the features of a text model in one condition depend on."""
    entry, scenario = study.models[condition.model], study.punctuation[condition.punctuation]
    _, model = study.text_model(condition.model)
    measure: Literal["states", "surprisal", "embeddings"] = "states"
    if isinstance(entry, Surprisal | InputEmbeddings):
        measure = "surprisal" if isinstance(entry, Surprisal) else "embeddings"
        # Keys that do not apply take their defaults, so that they do not change the key.
        applying = {"protein_input", "max_unknown_share"}
        applying |= (
            {"precision", "context", "stride", "passage_context"}
            if measure == "surprisal"
            else set()
        )
        extraction = type(extraction)(**extraction.model_dump(include=applying))
    shuffled = condition.position == "shuffled"
    return ExtractSettings(
        checkpoint=model.part(Checkpoint),
        # Without any PAD, masking changes nothing, and so must not change the key.
        extraction=extraction if scenario.pad else extraction.model_copy(update={"mask_pad": True}),
        layers=layers if measure == "states" else None,
        measure=measure,
        position=condition.position,
        punctuation=condition.punctuation,
        scenario=scenario,
        weight_seed=derive_seed(study.seed, "weights", condition.seed) if model.untrained else None,
        shuffle_seed=study.dataset_seed(dataset, "shuffle", condition.seed) if shuffled else None,
    )


def score_settings(
    experiment: Experiment, condition: Condition, layers: Layers, seed: int
) -> ScoreSettings:
    """Collect what the scores of some layers in one condition depend on."""
    joint = experiment.fits_controls() and condition.model != BASELINES
    return ScoreSettings(
        condition=condition,
        layers=layers,
        controls=experiment.controls if joint else [],
        metrics=[name for name in experiment.fitted_metrics() if joint or not METRICS[name].joint],
        ridge=experiment.part(RidgeOptions),
        targets=experiment.part(TargetChoice),
        confounding=experiment.part(Confounding),
        response_pca=experiment.response_pca if experiment.uses_options("response_pca") else None,
        searchlight=experiment.searchlight if experiment.uses_options("searchlight") else None,
        seed=seed,
    )


def control_settings(experiment: Experiment) -> ControlSettings | None:
    """Collect what the controls' own fit depends on, or return None if no metric needs it."""
    if not experiment.fits_controls():
        return None
    return ControlSettings(
        controls=experiment.controls,
        metrics=[name for name in experiment.fitted_metrics() if name in ("r", "r2", "r_joint")],
        ridge=experiment.part(RidgeOptions),
        targets=experiment.part(TargetChoice),
        confounding=experiment.part(Confounding),
    )


def geometry_settings(
    experiment: Experiment, condition: Condition, layers: Layers, seed: int
) -> GeometrySettings:
    """Collect what the geometry of some layers in one condition depends on."""
    return GeometrySettings(
        condition=condition,
        layers=layers,
        metrics=experiment.geometry_metrics(),
        targets=experiment.part(TargetChoice),
        geometry=experiment.geometry.part(GeometryOptions),
        seed=seed,
    )


def ceiling_settings(experiment: Experiment, subjects: int) -> CeilingSettings | None:
    """Collect what the ceiling depends on, or return None if none is to be estimated."""
    method = experiment.ceiling
    if isinstance(method, float) or method == "none" or (method == "between" and subjects == 1):
        return None
    return CeilingSettings(
        method=method, ridge=experiment.part(RidgeOptions), targets=experiment.part(TargetChoice)
    )
