"""A study as the graph of jobs that lead from its files to its scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from brainalign.digests import digest
from brainalign.errors import UserError, about, listing
from brainalign.layout import BASELINES, UNSPLIT, slug
from brainalign.limits import check_limit
from brainalign.study.experiment_keys import NarrativeExtraction, SentenceExtraction
from brainalign.study.experiments import Experiment, Extraction, NarrativeExperiment
from brainalign.study.file_patterns import files_in, present_files
from brainalign.study.jobs import Job, JobFactory
from brainalign.study.model_files import ModelSize, hub_depth, local_model_files, model_size
from brainalign.study.models import FeatureArray, TextModel
from brainalign.study.sources import Source
from brainalign.study.step_settings import (
    Condition,
    DataDownloadSettings,
    DesignSettings,
    FeatureImportSettings,
    FoldSettings,
    GeometrySettings,
    ImportSettings,
    Layers,
    ModelDownloadSettings,
    ScoreSettings,
    SimulationSettings,
    SplitSettings,
    ceiling_settings,
    extract_settings,
    geometry_settings,
    score_settings,
)
from brainalign.study.study import Study


@dataclass
class Panel:
    """The subjects that share a job: one of them, or all."""

    recordings: list[Job]
    splits: Job


@dataclass
class ExperimentJobs:
    """The jobs of one experiment. `results` are those of `score`, `geometry` and `ceiling`."""

    folds: Job
    # By the value of the wildcard `subject`.
    panels: dict[str, Panel]
    results: list[Job] = field(default_factory=list)


class Plan:
    """Every job of a study up to its scores. It opens no data, and needs no downloads."""

    def __init__(self, study: Study) -> None:
        self.study, self.factory = study, JobFactory()
        self.stimuli: dict[str, Job] = {}
        self.recordings: dict[str, dict[str, Job]] = {}
        self.experiments: dict[str, ExperimentJobs] = {}
        self._model_downloads: dict[str, Job] = {}
        self._depths: dict[str, int | None] = {}
        for name, experiment in study.experiments.items():
            if experiment.dataset not in self.stimuli:
                self._add_dataset(experiment.dataset)
            jobs = self.experiments[name] = self._folds_and_splits(name, experiment)
            jobs.results = list(self._results(name, experiment, jobs))

    def results(self) -> list[Job]:
        """List the score, geometry and ceiling jobs of all experiments."""
        return [job for jobs in self.experiments.values() for job in jobs.results]

    def model_size(self, name: str) -> ModelSize:
        """Say how large a model is, as far as the files that are here tell."""
        download = self._model_downloads.get(name)
        return model_size(self.study.models[name], download.path if download else None)

    def conditions(self, experiment: Experiment) -> Iterator[Condition]:
        """Yield each way in which each of the experiment's models meets the stimuli."""
        for name in experiment.models:
            model = self.study.models[name]
            if not isinstance(model, TextModel):
                yield Condition(name)
                continue
            for position, scenario in product(experiment.position, experiment.punctuation):
                random = model.untrained or position == "shuffled"
                for seed in range(experiment.seeds if random else 1):
                    yield Condition(name, position, scenario, seed)

    def _add_dataset(self, name: str) -> None:
        dataset = self.study.datasets[name]
        with about(f"datasets.{name}"):
            suppliers = dataset.subjects[: None if dataset.stimuli_in_each_subject else 1]
            candidates = [
                self._import("import_stimuli", name, {}, dataset.stimulus_source(subject))
                for subject in suppliers
            ]
            # Keeping to the subject who supplied the stimuli before, a new one changes nothing.
            self.stimuli[name] = next((job for job in candidates if job.is_done), candidates[0])
        self.recordings[name] = {
            subject: self._recording(name, subject) for subject in sorted(dataset.subjects)
        }

    def _import(self, step: str, dataset: str, wildcards: dict[str, str], source: Source) -> Job:
        section, files = f"datasets.{dataset}", list(source.files())
        downloads = [
            self.factory.download(
                "download_data",
                file.download.key,
                DataDownloadSettings(download=file.download),
                section,
            )
            for file in files
            if file.download
        ]
        inputs = {"downloads": downloads}
        if step == "import_subject":
            inputs["stimuli"] = [self.stimuli[dataset]]
        local = [path for file in files if not file.download for path in files_in(file.path)]
        wildcards = {"dataset": slug(dataset)} | wildcards
        return self.factory.job(
            step, wildcards, ImportSettings(source=source), inputs, section, local
        )

    def _recording(self, name: str, subject: str) -> Job:
        dataset, wildcards = self.study.datasets[name], {"subject": slug(subject)}
        if (planted := dataset.simulation()) is None:
            with about(f"datasets.{name}"):
                source = dataset.recording_source(subject)
            source = source.model_copy(update={"space": dataset.space})
            return self._import("import_subject", name, wildcards, source)
        # With the defaults, the features come at no cost where an experiment has them too.
        extraction: Extraction = SentenceExtraction()
        if dataset.kind == "narrative":
            extraction = NarrativeExtraction(context=[planted.context])
        source_model = self.study.models[planted.model]
        if isinstance(source_model, FeatureArray) and source_model.rate != "stimulus":
            raise UserError(f"datasets.{name}.planted.model: it must have a row for each stimulus.")
        features = self._features(name, extraction, Condition(planted.model))
        return self.factory.job(
            "simulate_subject",
            {"dataset": slug(name)} | wildcards,
            SimulationSettings(
                planted=planted, subject=subject, seed=self.study.dataset_seed(name)
            ),
            {"stimuli": [self.stimuli[name]], "features": [features]},
            f"datasets.{name}",
        )

    def _features(self, dataset: str, extraction: Extraction, condition: Condition) -> Job:
        model, section = self.study.models[condition.model], f"models.{condition.model}"
        inputs = {"stimuli": [self.stimuli[dataset]]}
        if isinstance(model, FeatureArray):
            with about(f"{section}.features"):
                runs = self.study.datasets[dataset].chosen_runs()
                files = present_files(model.features, "", runs)
            return self.factory.job(
                "import_features",
                {"dataset": slug(dataset), "model": slug(condition.model)},
                FeatureImportSettings(path=model.features, files=files, rate=model.rate),
                inputs,
                section,
                [file.path for file in files],
            )
        inputs["downloads"] = [] if model.is_local else [self._download(condition.model, model)]
        return self.factory.job(
            "extract",
            {"dataset": slug(dataset)} | _wildcards(condition),
            extract_settings(self.study, dataset, extraction, condition),
            inputs,
            section,
            local_model_files(model.source) if model.is_local else [],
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
        self._model_downloads[name] = job
        return job

    def _folds_and_splits(self, name: str, experiment: Experiment) -> ExperimentJobs:
        dataset, section = experiment.dataset, f"experiments.{name}"
        wildcards, seed = {"dataset": slug(dataset)}, self.study.dataset_seed(dataset)
        stimuli, recordings = {"stimuli": [self.stimuli[dataset]]}, self.recordings[dataset]
        folds = self.factory.job(
            "plan_folds",
            wildcards,
            FoldSettings(folding=experiment.folding, seed=seed),
            stimuli,
            section,
        )
        groups = {UNSPLIT: list(recordings.values())}
        if "subject" in experiment.split:
            groups = {slug(subject): [job] for subject, job in recordings.items()}
        panels = {}
        for subject, members in groups.items():
            splits = self.factory.job(
                "split_rows",
                wildcards | {"subject": subject},
                SplitSettings(splitting=experiment.splitting, seed=seed),
                {"folds": [folds], "recordings": members},
                section,
            )
            panels[subject] = Panel(members, splits)
        return ExperimentJobs(folds, panels)

    def _layer_parts(self, experiment: Experiment, name: str) -> dict[str, Layers]:
        """The layers of each of a model's jobs, by the value of the wildcard `layer`."""
        model, wanted = self.study.models[name], experiment.layers
        if name not in self._depths:
            self._depths[name] = self.model_size(name).depth
        depth = self._depths[name]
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

    def _results(self, name: str, experiment: Experiment, jobs: ExperimentJobs) -> Iterator[Job]:
        section, seed = f"experiments.{name}", self.study.dataset_seed(experiment.dataset)
        stimuli = self.stimuli[experiment.dataset]

        def for_each_panel(
            step: str, settings: ScoreSettings | GeometrySettings, layer: str, features: list[Job]
        ) -> Iterator[Job]:
            for subject, panel in jobs.panels.items():
                wildcards = {"experiment": slug(name), "subject": subject, "layer": layer}
                inputs = {"recordings": panel.recordings, "splits": [panel.splits]}
                inputs |= {"folds": [jobs.folds], "features": features}
                if step == "score":  # The confounds come from the stimuli.
                    inputs["stimuli"] = [stimuli]
                yield self.factory.job(
                    step, wildcards | _wildcards(settings.condition), settings, inputs, section
                )

        for condition in self.conditions(experiment):
            features = design = self._features(experiment.dataset, experiment.extraction, condition)
            if isinstance(experiment, NarrativeExperiment):
                design = self._design(experiment, condition, features, jobs.folds)
            with about(f"{section}.layers"):
                parts = self._layer_parts(experiment, condition.model)
            check_limit("jobs", len(self.factory.jobs) + len(parts) * len(jobs.panels), section)
            for layer, layers in parts.items():
                scoring = score_settings(experiment, condition, layers, seed)
                yield from for_each_panel("score", scoring, layer, [design])
                if experiment.geometry_metrics() and condition.model in experiment.geometry.models:
                    geometry = geometry_settings(experiment, condition, layers, seed)
                    yield from for_each_panel("geometry", geometry, layer, [features])
        if experiment.baselines:
            scoring = score_settings(experiment, Condition(BASELINES), Layers(), seed)
            yield from for_each_panel("score", scoring, UNSPLIT, [])
        recordings = list(self.recordings[experiment.dataset].values())
        if ceiling := ceiling_settings(experiment, len(recordings)):
            splits = [panel.splits for panel in jobs.panels.values()]
            inputs = {"folds": [jobs.folds], "recordings": recordings, "splits": splits}
            yield self.factory.job("ceiling", {"experiment": slug(name)}, ceiling, inputs, section)

    def _design(
        self, experiment: NarrativeExperiment, condition: Condition, features: Job, folds: Job
    ) -> Job:
        settings = DesignSettings(
            components=None if experiment.components == "none" else experiment.components,
            layers=Layers(None if experiment.layers == "all" else experiment.layers),
        )
        wildcards = {"dataset": slug(experiment.dataset)} | _wildcards(condition)
        inputs = {"features": [features], "folds": [folds]}
        return self.factory.job("design", wildcards, settings, inputs, f"models.{condition.model}")


def _wildcards(condition: Condition) -> dict[str, str]:
    return {key: slug(str(value)) for key, value in vars(condition).items()}
