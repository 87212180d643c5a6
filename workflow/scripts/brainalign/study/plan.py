"""A study as a graph of jobs, each with its settings and its fingerprint."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from brainalign.aliases import Settings
from brainalign.errors import UserError, listing
from brainalign.job import Job, derive_seed, digest
from brainalign.layout import BASELINES, OUTPUTS, UNSPLIT, slug
from brainalign.limits import check_limit
from brainalign.store import stored_fingerprint
from brainalign.study import settings as step_settings
from brainalign.study.fingerprint import code_digest, file_signature
from brainalign.study.shapes import Shape, hub_depth, model_shape
from brainalign.study.sources import Sources, stimulus_sources, subject_sources


@dataclass
class Node:
    job: Job
    wildcards: dict[str, str]
    upstream: list["Node"]
    user_files: list[str]

    @property
    def output(self) -> str:
        return self.job.output

    def is_current(self) -> bool:
        if self.job.step == "download_data":  # Its path holds its settings.
            return os.path.exists(self.output)
        return stored_fingerprint(self.output) == self.job.fingerprint


@dataclass(frozen=True)
class Condition:
    model: str
    position: str = "intact"
    punctuation: str = "original"
    seed: int = 0

    def wildcards(self) -> dict[str, str]:
        return {key: slug(str(value)) for key, value in vars(self).items()}


class Plan:
    def __init__(self, study: Settings) -> None:
        self.study = study
        self.nodes: dict[str, Node] = {}
        self.stimuli: dict[str, Node] = {}
        self.subjects: dict[str, dict[str, Node]] = {}
        # Per experiment: its score, geometry and ceiling jobs.
        self.results: dict[str, list[Node]] = {}
        self._downloads: dict[str, Node] = {}
        self._depths: dict[str, int] = {}
        for name, experiment in study["experiments"].items():
            if experiment["dataset"] not in self.stimuli:
                self._add_dataset(experiment["dataset"])
            self.results[name] = list(self._experiment_jobs(name, experiment))

    def add(
        self,
        step: str,
        wildcards: dict[str, str],
        settings: Settings,
        inputs: Settings,
        upstream: Iterable[Node] = (),
        user_files: Iterable[str] = (),
    ) -> Node:
        output = OUTPUTS[step].format(**wildcards)
        if output not in self.nodes:
            upstream, user_files = list(upstream), list(user_files)
            # What was fetched does not depend on the code that fetched it.
            code = "" if step.startswith("download") else code_digest(step)
            sources = sorted(node.job.fingerprint for node in upstream)
            fingerprint = digest([code, settings, sources, [*map(file_signature, user_files)]])
            machine = {key: self.study.get(key) for key in ("device", "batch_tokens")}
            job = Job(step, output, fingerprint, inputs, settings, machine)
            self.nodes[output] = Node(job, wildcards, upstream, user_files)
        return self.nodes[output]

    def of_step(self, *steps: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.job.step in steps]

    def shape(self, model: str) -> Shape:
        download = self._downloads.get(model)
        return model_shape(self.study["models"][model], download.output if download else None)

    def conditions(self, experiment: Settings) -> Iterator[Condition]:
        for name in experiment["models"]:
            model = self.study["models"][name]
            if "features" in model:
                yield Condition(name)
                continue
            for position, scenario in product(experiment["position"], experiment["punctuation"]):
                random = model["untrained"] or position == "shuffled"
                for seed in range(experiment["seeds"] if random else 1):
                    yield Condition(name, position, scenario, seed)

    def _import(self, step: str, wildcards: dict[str, str], sources: Sources, *more: Node) -> Node:
        fetched = [
            self.add("download_data", {"key": key}, download, {})
            for key, download in sources.downloads.items()
        ]
        settings = sources.settings | {"files": sources.files}
        inputs = {"stimuli": more[0].output} if more else {}
        return self.add(step, wildcards, settings, inputs, [*fetched, *more], sources.local_paths())

    def _add_dataset(self, name: str) -> None:
        dataset = self.study["datasets"][name]
        self.stimuli[name] = self._stimuli_job(name, dataset)
        self.subjects[name] = {}
        for subject in dataset["subjects"]:
            wildcards = {"dataset": slug(name), "subject": slug(subject)}
            if dataset["format"] == "simulated":
                node = self._simulation_job(name, subject, wildcards)
            else:
                sources = subject_sources(f"datasets.{name}", dataset, subject)
                node = self._import("import_subject", wildcards, sources, self.stimuli[name])
            self.subjects[name][subject] = node

    def _stimuli_job(self, name: str, dataset: Settings) -> Node:
        """Keeps to the subject who lent the stimuli before, so that a new one changes nothing."""
        lent = dataset["format"] in ("pereira", "harry_potter_cmu")
        candidates = []
        for subject in dataset["subjects"][: None if lent else 1]:
            sources = stimulus_sources(f"datasets.{name}", dataset, subject)
            candidates.append(self._import("import_stimuli", {"dataset": slug(name)}, sources))
            del self.nodes[candidates[-1].output]
        chosen = next((node for node in candidates if node.is_current()), candidates[0])
        self.nodes[chosen.output] = chosen
        return chosen

    def _simulation_job(self, name: str, subject: str, wildcards: dict[str, str]) -> Node:
        planted = self.study["datasets"][name]["planted"]
        # Equal settings share a file, so the features come at no cost where an experiment has them.
        experiment = step_settings.planting_experiment(self.study, name)
        features = self._features_job(experiment, Condition(planted["model"]))
        settings = planted | {"subject": subject, "seed": derive_seed(self.study["seed"], name)}
        inputs = {"stimuli": self.stimuli[name].output, "features": features.output}
        upstream = [self.stimuli[name], features]
        return self.add("simulate_subject", wildcards, settings, inputs, upstream)

    def _features_job(self, experiment: Settings, condition: Condition) -> Node:
        stimuli, model = self.stimuli[experiment["dataset"]], self.study["models"][condition.model]
        wildcards = {"dataset": slug(experiment["dataset"]), **condition.wildcards()}
        inputs, upstream, files = {"stimuli": stimuli.output}, [stimuli], []
        if "features" in model:
            if not os.path.isfile(model["features"]):
                raise UserError(f"models.{condition.model}.features: no file {model['features']}.")
            settings = {"model": condition.model, "path": model["features"]}
            return self.add(
                "import_features", wildcards, settings, inputs, upstream, [model["features"]]
            )
        if os.path.isdir(model["source"]):
            files = sorted(str(path) for path in Path(model["source"]).iterdir() if path.is_file())
        else:
            upstream.append(self._download_job(condition.model, model))
            inputs["download"] = upstream[-1].output
        settings = step_settings.extraction(self.study, experiment, **vars(condition))
        wildcards["key"] = digest(settings, 8)
        settings |= {key: model[key] for key in ("source", "untrained", "trust_remote_code")}
        return self.add("extract", wildcards, settings, inputs, upstream, files)

    def _download_job(self, name: str, model: Settings) -> Node:
        settings = {key: model.get(key) for key in ("source", "revision", "trust_remote_code")}
        settings["weights"] = not model["untrained"]
        key = f"{slug(model['source'].replace('/', '--'))}-{digest(settings, 8)}"
        self._downloads[name] = self.add("download_model", {"key": key}, settings, {})
        return self._downloads[name]

    def _layers(self, name: str, experiment: Settings, model: str) -> list[int] | None:
        """The layers that a model is scored at, or None for all that it turns out to have."""
        entry, wanted = self.study["models"][model], experiment["layers"]
        if model not in self._depths and (depth := self.shape(model).depth) is not None:
            self._depths[model] = depth
        if wanted == "all":
            if "layer" not in experiment["split"]:
                return None
            if model not in self._depths:
                self._depths[model] = hub_depth(model, entry)
            return list(range(self._depths[model] + 1))
        if "features" in entry and self._depths[model] == 0:
            return [0]  # A single array has no layers to choose from.
        if lacking := [layer for layer in wanted if layer > self._depths.get(model, layer)]:
            raise UserError(
                f"experiments.{name}.layers: {model} has no layer {listing(lacking)}. "
                f"Its layers are 0 to {self._depths[model]}."
            )
        return wanted

    def _experiment_jobs(self, name: str, experiment: Settings) -> Iterator[Node]:
        dataset, own = experiment["dataset"], {"experiment": slug(name)}
        stimuli, subjects = self.stimuli[dataset], dict(sorted(self.subjects[dataset].items()))
        rows = step_settings.rows(self.study, experiment) | {"experiment": name}
        folds = self.add("plan_folds", own, rows, {"stimuli": stimuli.output}, [stimuli])
        panels = {UNSPLIT: subjects}
        if "subject" in experiment["split"]:
            panels = {slug(subject): {subject: node} for subject, node in subjects.items()}

        def add(
            step: str,
            wildcards: Settings,
            settings: Settings,
            panel: dict[str, Node],
            *features: Node,
        ) -> Node:
            inputs: Settings = {"features": features[0].output} if features else {}
            inputs |= {"stimuli": stimuli.output, "subjects": [n.output for n in panel.values()]}
            upstream = [stimuli, folds, *panel.values(), *features]
            return self.add(step, own | wildcards, rows | settings, inputs, upstream)

        scoring, geometry = step_settings.scoring(experiment), step_settings.geometry(experiment)
        for condition in self.conditions(experiment):
            features = design = self._features_job(experiment, condition)
            layers = self._layers(name, experiment, condition.model)
            if "delays" in experiment:
                design = self._design_job(experiment, condition, features)
            parts: Settings = {UNSPLIT: layers}
            if "layer" in experiment["split"] and layers:
                parts = {str(layer): [layer] for layer in layers}
            check_limit("jobs", len(self.nodes) + len(parts) * len(panels), f"experiments.{name}")
            for (subject, panel), (layer, part) in product(panels.items(), parts.items()):
                wildcards = condition.wildcards() | {"subject": subject, "layer": layer}
                cell = {"condition": vars(condition), "layers": part}
                if layer != UNSPLIT and experiment["layers"] == "all":
                    cell["depth"] = self._depths[condition.model]
                yield add("score", wildcards, scoring | cell, panel, design)
                if geometry["metrics"] and condition.model in experiment["geometry"]["models"]:
                    yield add("geometry", wildcards, geometry | cell, panel, features)
        for subject, panel in panels.items() if experiment["baselines"] else ():
            condition = Condition(BASELINES)
            wildcards = condition.wildcards() | {"subject": subject, "layer": UNSPLIT}
            yield add("score", wildcards, scoring | {"condition": vars(condition)}, panel)
        method = experiment["ceiling"]
        if method == "within" or (method == "between" and len(subjects) > 1):
            yield add("ceiling", {}, step_settings.ceiling(experiment), subjects)

    def _design_job(self, experiment: Settings, condition: Condition, features: Node) -> Node:
        stimuli, settings = (
            self.stimuli[experiment["dataset"]],
            step_settings.design(self.study, experiment),
        )
        key = digest([settings, features.output], 8)
        wildcards = {"dataset": slug(experiment["dataset"]), **condition.wildcards(), "key": key}
        inputs = {"stimuli": stimuli.output, "features": features.output}
        return self.add("design", wildcards, settings, inputs, [stimuli, features])
