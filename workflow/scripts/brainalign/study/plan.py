"""A study as the graph of jobs that lead from its files to its scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from brainalign.errors import UserError, about
from brainalign.layout import BASELINES, UNSPLIT, slug
from brainalign.limits import check_limit
from brainalign.study.experiment_keys import NarrativeExtraction, SentenceExtraction
from brainalign.study.experiments import Experiment, Extraction
from brainalign.study.feature_jobs import FeatureJobs, condition_wildcards
from brainalign.study.file_patterns import files_in
from brainalign.study.final_jobs import ScoredModel, final_jobs, reference_condition
from brainalign.study.jobs import Job, JobFactory
from brainalign.study.models import FeatureArray, TextModel
from brainalign.study.sources import Source
from brainalign.study.step_settings import (
    Condition,
    ControlSettings,
    DataDownloadSettings,
    FoldSettings,
    GeometrySettings,
    ImportSettings,
    Layers,
    ScoreSettings,
    SimulationSettings,
    SplitSettings,
    ceiling_settings,
    control_settings,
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
    """The jobs of one experiment. `results` are those whose scores the tables gather."""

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
        self.models = FeatureJobs(study, self.factory, self.stimuli)
        for name, experiment in study.experiments.items():
            if experiment.dataset not in self.stimuli:
                self._add_dataset(experiment.dataset)
            jobs = self.experiments[name] = self._folds_and_splits(name, experiment)
            jobs.results = list(self._results(name, experiment, jobs))

    def results(self) -> list[Job]:
        """List the jobs of all experiments whose scores the tables gather."""
        return [job for jobs in self.experiments.values() for job in jobs.results]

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
        features = self.models.features(name, extraction, Condition(planted.model), [planted.layer])
        return self.factory.job(
            "simulate_subject",
            {"dataset": slug(name)} | wildcards,
            SimulationSettings(
                planted=planted, subject=subject, seed=self.study.dataset_seed(name)
            ),
            {"stimuli": [self.stimuli[name]], "features": [features]},
            f"datasets.{name}",
        )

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

    def _results(self, name: str, experiment: Experiment, jobs: ExperimentJobs) -> Iterator[Job]:
        section, seed = f"experiments.{name}", self.study.dataset_seed(experiment.dataset)
        with about(f"{section}.controls"):
            controls = [self.models.control(experiment, c, jobs.folds) for c in experiment.controls]
        fits: dict[str, Job] = {}

        def for_each_panel(
            step: str,
            settings: ControlSettings | GeometrySettings,
            condition: Condition,
            layer: str,
            inputs: dict[str, list[Job]],
        ) -> Iterator[Job]:
            for subject, panel in jobs.panels.items():
                wildcards = {"experiment": slug(name), "subject": subject, "layer": layer}
                own = {"recordings": panel.recordings, "splits": [panel.splits]}
                own |= {"folds": [jobs.folds], **inputs}
                if step != "geometry":  # The confounds come from the stimuli.
                    own["stimuli"] = [self.stimuli[experiment.dataset]]
                if isinstance(settings, ScoreSettings):
                    joint = bool(fits) and condition.model != BASELINES
                    own["control_features"] = controls if joint else []
                    own["control_fit"] = [fits[subject]] if joint else []
                yield self.factory.job(
                    step, wildcards | condition_wildcards(condition), settings, own, section
                )

        if fitting := control_settings(experiment):
            inputs = {"control_features": controls}
            found = for_each_panel("fit_controls", fitting, Condition(BASELINES), UNSPLIT, inputs)
            fits |= dict(zip(jobs.panels, found, strict=True))
            yield from fits.values()
        wanted = Layers(experiment.listed_layers)
        for condition in self.conditions(experiment):
            features = self.models.features(
                experiment.dataset, experiment.extraction, condition, wanted.wanted
            )
            with about(f"{section}.layers"):
                parts = self.models.layer_parts(experiment, condition.model)
            design = self.models.design(experiment, condition, features, jobs.folds, wanted)
            check_limit("jobs", len(self.factory.jobs) + len(parts) * len(jobs.panels), section)
            scored = ScoredModel(model := condition.model, features, [])
            for layer, layers in parts.items():
                scoring = score_settings(experiment, condition, layers, seed)
                inputs = {"features": [design]}
                scored.scores += for_each_panel("score", scoring, condition, layer, inputs)
                if experiment.geometry_metrics() and condition.model in experiment.geometry.models:
                    geometry = geometry_settings(experiment, condition, layers, seed)
                    inputs = {"features": [features]}
                    yield from for_each_panel("geometry", geometry, condition, layer, inputs)
            yield from scored.scores
            if condition == reference_condition(experiment, model, self.study.models[model]):
                yield from final_jobs(self.factory, name, experiment, scored, seed)
        if experiment.baselines:
            scoring = score_settings(experiment, baselines := Condition(BASELINES), Layers(), seed)
            yield from for_each_panel("score", scoring, baselines, UNSPLIT, {"features": []})
        recordings = list(self.recordings[experiment.dataset].values())
        if ceiling := ceiling_settings(experiment, len(recordings)):
            splits = [panel.splits for panel in jobs.panels.values()]
            inputs = {"folds": [jobs.folds], "recordings": recordings, "splits": splits}
            yield self.factory.job("ceiling", {"experiment": slug(name)}, ceiling, inputs, section)
