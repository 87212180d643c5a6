"""The jobs that give each entry of `models` its features, and a narrative its designs."""

from functools import cache

from brainalign.digests import digest
from brainalign.errors import UserError, about, listing
from brainalign.layout import UNSPLIT, slug
from brainalign.study.controls import Control
from brainalign.study.experiments import Experiment, Extraction, NarrativeExperiment
from brainalign.study.file_patterns import present_files
from brainalign.study.jobs import Job, JobFactory
from brainalign.study.model_files import ModelSize, hub_depth, local_model_files, model_size
from brainalign.study.models import (
    FeatureArray,
    InputEmbeddings,
    TextModel,
    WordFrequency,
    WordVectors,
)
from brainalign.study.step_settings import (
    Condition,
    DesignSettings,
    FeatureImportSettings,
    Layers,
    LookUpSettings,
    ModelDownloadSettings,
    extract_settings,
)
from brainalign.study.study import Study


def condition_wildcards(condition: Condition) -> dict[str, str]:
    """Return the wildcards that name a condition in a path."""
    return {key: slug(str(value)) for key, value in vars(condition).items()}


class FeatureJobs:
    """Builds the jobs, and knows the sizes of the models. `stimuli` has each dataset's import."""

    def __init__(self, study: Study, factory: JobFactory, stimuli: dict[str, Job]) -> None:
        self.study, self.factory, self.stimuli = study, factory, stimuli
        self._downloads: dict[str, Job] = {}
        self._depths: dict[str, int | None] = {}
        # A size is looked up anew once the model has been downloaded.
        self._size = cache(lambda name, record, _: model_size(study.models[name], record))

    def model_size(self, name: str) -> ModelSize:
        """Say how large an entry's features are, as far as the files that are here tell."""
        model, download = self.study.models[name], self._downloads.get(name)
        if isinstance(model, InputEmbeddings):
            return ModelSize(0, self.model_size(model.embeddings).width)
        return self._size(name, download and download.path, download and download.is_done)

    def features(
        self, dataset: str, extraction: Extraction, condition: Condition, layers: list[int] | None
    ) -> Job:
        """Return the job whose result has the features of each sentence, word or volume.

        It has at least the `layers`, where None stands for all.
        """
        model, section = self.study.models[condition.model], f"models.{condition.model}"
        inputs = {"stimuli": [self.stimuli[dataset]]}
        wildcards = {"dataset": slug(dataset), "model": slug(condition.model)}
        if isinstance(model, FeatureArray):
            with about(f"{section}.features"):
                runs = self.study.datasets[dataset].chosen_runs()
                files = present_files(model.features, "", runs)
            settings = FeatureImportSettings(path=model.features, files=files, rate=model.rate)
            paths = [file.path for file in files]
            return self.factory.job("import_features", wildcards, settings, inputs, section, paths)
        if isinstance(model, WordVectors | WordFrequency):
            paths = [model.vectors] if isinstance(model, WordVectors) else []
            look_up = LookUpSettings(predictor=model)
            return self.factory.job("look_up_words", wildcards, look_up, inputs, section, paths)
        name, source = self.study.text_model(condition.model)
        inputs["downloads"] = [] if source.is_local else [self._download(name, source)]

        def extracting(layers: list[int] | None) -> Job:
            return self.factory.job(
                "extract",
                wildcards | condition_wildcards(condition),
                extract_settings(self.study, dataset, extraction, condition, layers),
                inputs,
                section,
                local_model_files(source.source) if source.is_local else [],
            )

        if layers is None:
            return extracting(None)
        # The features of all layers will do, if they are stored or another experiment needs them.
        own, whole = extracting(layers), extracting(None)
        is_shared = whole.is_done or self._all_layers_wanted(dataset, extraction, condition)
        return whole if is_shared and not own.is_done else own

    def _all_layers_wanted(
        self, dataset: str, extraction: Extraction, condition: Condition
    ) -> bool:
        return any(
            (other.dataset, vars(other.extraction), other.layers)
            == (dataset, vars(extraction), "all")
            and condition.model in other.models
            and condition.position in other.position
            and condition.punctuation in other.punctuation
            and condition.seed < other.seeds
            for other in self.study.experiments.values()
        )

    def _download(self, name: str, model: TextModel) -> Job:
        settings = ModelDownloadSettings(
            source=model.source,
            revision=model.revision,
            trust_remote_code=model.trust_remote_code,
            weights=not model.untrained,
        )
        key = f"{slug(model.source.replace('/', '--'))}-{digest(settings.model_dump(), 8)}"
        job = self.factory.download("download_model", key, settings, f"models.{name}")
        self._downloads[name] = job
        return job

    def design(
        self,
        experiment: Experiment,
        condition: Condition,
        features: Job,
        folds: Job,
        layers: Layers,
    ) -> Job:
        """Return the job whose result is scored. For sentences that is `features` itself."""
        if not isinstance(experiment, NarrativeExperiment):
            return features
        components = None if experiment.components == "none" else experiment.components
        return self.factory.job(
            "design",
            {"dataset": slug(experiment.dataset)} | condition_wildcards(condition),
            DesignSettings(components=components, layers=layers),
            {"features": [features], "folds": [folds]},
            f"models.{condition.model}",
        )

    def control(self, experiment: Experiment, control: Control, folds: Job) -> Job:
        """Return the job that has a control's design. It reads the original, intact text."""
        extraction, condition = experiment.extraction, Condition(control.model)
        if isinstance(experiment, NarrativeExperiment) and control.context:
            stride = min(experiment.stride, control.context)
            own = extraction.model_copy(update={"context": [control.context], "stride": stride})
            extraction = extraction if control.context in experiment.context else own
        features = self.features(experiment.dataset, extraction, condition, [control.layer or 0])
        depth = self._depth(control.model)
        control.check_layer(depth)
        layers = Layers([control.layer] if control.layer is not None and depth != 0 else None)
        return self.design(experiment, condition, features, folds, layers)

    def _depth(self, name: str) -> int | None:
        if name not in self._depths:
            self._depths[name] = self.model_size(name).depth
        return self._depths[name]

    def layer_parts(self, experiment: Experiment, name: str) -> dict[str, Layers]:
        """Return the layers of each of a model's jobs, by the value of the wildcard `layer`."""
        model, wanted, depth = self.study.models[name], experiment.layers, self._depth(name)
        if depth is None and not isinstance(model, TextModel):
            return {UNSPLIT: Layers(None if wanted == "all" else wanted)}
        if wanted == "all":
            if "layer" not in experiment.split:
                return {UNSPLIT: Layers()}
            if depth is None:
                depth = self._depths[name] = hub_depth(name, model)
            return {str(layer): Layers([layer], depth) for layer in range(depth + 1)}
        if not isinstance(model, TextModel) and depth == 0:
            wanted = [0]  # A single array has no layers to choose from.
        if lacking := [layer for layer in wanted if depth is not None and layer > depth]:
            raise UserError(f"{name} has no layer {listing(lacking)}. Its layers are 0 to {depth}.")
        if "layer" in experiment.split:
            return {str(layer): Layers([layer]) for layer in wanted}
        return {UNSPLIT: Layers(wanted)}
