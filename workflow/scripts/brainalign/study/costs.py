"""Rough memory, time and disk of each job, from the sizes of its model and data."""

import os
from dataclasses import dataclass
from pathlib import Path

from brainalign.delays import default_delays
from brainalign.layout import BASELINES, SUMMARIES, slug
from brainalign.store import read_meta
from brainalign.study.experiment_keys import NarrativeExtraction
from brainalign.study.experiments import Experiment, NarrativeExperiment
from brainalign.study.jobs import DOWNLOAD_STEPS, Job
from brainalign.study.metrics import METRICS
from brainalign.study.plan import Plan
from brainalign.study.step_settings import (
    CeilingSettings,
    DesignSettings,
    ExtractSettings,
    GeometrySettings,
    ScoreSettings,
)

# Of one core, well under its peak so that estimates err on the long side.
_FLOPS = 3e10
_START_SECONDS = 3
TYPICAL_DEPTH, _TYPICAL_WIDTH = 12, 768


@dataclass
class Cost:
    """What a job takes: seconds of one core, and bytes of memory and of disk."""

    seconds: float = _START_SECONDS
    memory: float = 0
    disk: float = 0

    def megabytes(self, attempt: int) -> int:
        """Return the memory to ask for, which doubles with each attempt."""
        return int((1_500 + 1.3 * self.memory / 1e6) * 2 ** (attempt - 1))

    def minutes(self, attempt: int) -> int:
        """Return the time to ask for, which doubles with each attempt."""
        return int(min(15 + 2 * self.seconds / 60, 720) * 2 ** (attempt - 1))


@dataclass
class _StimulusSize:
    items: int
    tokens_per_item: float
    tr: float = 2


# These stand in for data that have not been imported yet. A recording is rows × targets.
_TYPICAL_STIMULI = {"sentences": _StimulusSize(400, 16), "narrative": _StimulusSize(5_200, 1.4)}
_TYPICAL_RECORDING = {"sentences": (400, 20_000), "narrative": (1_200, 28_000)}


class Costs:
    """Estimates for a plan's jobs. They improve as the data are imported."""

    def __init__(self, plan: Plan) -> None:
        self.plan, study = plan, plan.study
        self._names = {
            slug(name): name for name in [*study.models, *study.datasets, *study.experiments]
        }
        self._stimulus_sizes: dict[str, _StimulusSize] = {}
        self._recording_shapes: dict[Job, tuple[int, int]] = {}
        self._model_sizes: dict[str, tuple[int, int]] = {}

    def of(self, job: Job) -> Cost:
        """Estimate one job."""
        settings = job.settings
        if isinstance(settings, ExtractSettings):
            return self._extraction(job, settings)
        if isinstance(settings, ScoreSettings | GeometrySettings | CeilingSettings):
            return self._scoring(job, settings)
        if isinstance(settings, DesignSettings):
            features, share = self.of(job.inputs["features"][0]).disk, 1 / 4
            share = 1 / 50 if settings.components else share
            words = self._stimuli(self._name(job, "dataset")).items
            layer_bytes = 4 * words * self._model(self._name(job, "model"))[1]
            return Cost(_START_SECONDS + features / 2e7, 5e8 + layer_bytes * 8, features * share)
        if job.step in DOWNLOAD_STEPS:
            return Cost(seconds=60)
        if job.step in SUMMARIES:
            results = len(self.plan.results())
            return Cost(_START_SECONDS + results / 5, min(1e7 * results, 8e9))
        if job.step in ("plan_folds", "split_rows"):
            return Cost(seconds=1)
        paths = [*job.provenance.files, *(source.path for source in job.upstream())]
        # Compressed images are unpacked whole.
        size = sum(_size(path) * (3 if path.endswith(".gz") else 1) for path in paths)
        return Cost(_START_SECONDS + size / 5e7, 3 * size, size / 2)

    def threads(self, job: Job) -> int:
        """Choose a job's threads. Jobs that are short, or many, do better side by side."""
        many = "experiment" in job.wildcards and (
            len(self.plan.experiments[self._name(job, "experiment")].results) >= 4
        )
        return 1 if self.of(job).seconds < (600 if many else 30) else 4

    def _name(self, job: Job, wildcard: str) -> str:
        return self._names[job.wildcards[wildcard]]

    def _stimuli(self, dataset: str) -> _StimulusSize:
        if dataset not in self._stimulus_sizes:
            if not (job := self.plan.stimuli[dataset]).is_done:
                return _TYPICAL_STIMULI[self.plan.study.datasets[dataset].kind]
            size = read_meta(Path(job.path))["size"]
            tokens = max(1.4, size["characters"] / size["items"] / 4)
            self._stimulus_sizes[dataset] = _StimulusSize(size["items"], tokens, size["tr"])
        return self._stimulus_sizes[dataset]

    def _recording(self, job: Job, dataset: str) -> tuple[int, int]:
        if job not in self._recording_shapes:
            if not job.is_done:
                return _TYPICAL_RECORDING[self.plan.study.datasets[dataset].kind]
            self._recording_shapes[job] = tuple(read_meta(Path(job.path))["shape"])
        return self._recording_shapes[job]

    def _model(self, name: str) -> tuple[int, int]:
        if name not in self._model_sizes:
            size = self.plan.models.model_size(name)
            if size.depth is None or size.width is None:
                return size.depth or TYPICAL_DEPTH, size.width or _TYPICAL_WIDTH
            self._model_sizes[name] = size.depth, size.width
        return self._model_sizes[name]

    def _extraction(self, job: Job, settings: ExtractSettings) -> Cost:
        stimuli, extraction = self._stimuli(self._name(job, "dataset")), settings.extraction
        depth, width = self._model(self._name(job, "model"))
        if isinstance(extraction, NarrativeExtraction):
            contexts = [length / extraction.stride for length in extraction.context]
        else:
            contexts = [3.0 if extraction.passage_context else 1.0]
        weights, arrays = 12 * depth * width**2, 1 + ("head" in extraction.units)
        disk = 4 * stimuli.items * len(contexts) * (depth + 1) * width * arrays
        tokens = stimuli.items * (stimuli.tokens_per_item * sum(contexts) + 2 * len(contexts))
        # While loading, the checkpoint and its float32 copy are both in memory.
        memory = 6 * (weights + 100_000 * width) + 1.5e9
        return Cost(10 + 2 * weights * tokens / _FLOPS, memory, disk)

    def _design_width(self, experiment: Experiment, width: int) -> int:
        if not isinstance(experiment, NarrativeExperiment):
            return width
        delays = experiment.delays
        if delays == "auto":
            delays = default_delays(self._stimuli(experiment.dataset).tr)
        return (width if experiment.components == "none" else experiment.components) * len(delays)

    def _scoring(
        self, job: Job, settings: ScoreSettings | GeometrySettings | CeilingSettings
    ) -> Cost:
        experiment = self.plan.study.experiments[self._name(job, "experiment")]
        subjects = len(job.inputs["recordings"])
        rows, all_targets = self._recording(job.inputs["recordings"][0], experiment.dataset)
        recording = 4 * rows * all_targets
        memory = 8 * recording + min(3 * recording * subjects, 1e9)
        targets = all_targets * experiment.top_share * (0.2 if experiment.regions else 1)
        cells, width, heads = 8, rows // 8, 0
        if not isinstance(settings, CeilingSettings) and settings.condition.model != BASELINES:
            depth, width = self._model(settings.condition.model)
            contexts = len(experiment.context) if isinstance(experiment, NarrativeExperiment) else 1
            cells = len(settings.layers.wanted or range(depth + 1)) * contexts
            heads = cells * (len(experiment.units) - 1) * max(width // 64, 1)
        if isinstance(settings, GeometrySettings):
            starts = 5 * settings.geometry.gw_starts * ("gw" in settings.metrics)
            seconds = cells * subjects * (0.05 + 0.3 * starts * (rows / 243) ** 2.5)
            disk = 4 * cells * rows**2 * bool(starts)
            return Cost(_START_SECONDS + seconds, memory + 200 * rows**2, disk)
        cells, width = cells + heads, self._design_width(experiment, width)
        names = settings.metrics if isinstance(settings, ScoreSettings) else ["r"]
        metrics, penalties = [METRICS[name] for name in names], len(experiment.alphas)
        per_target = 20 * rows * min(width + 20 * width**2 / rows, min(rows, width) + 1_000)
        if experiment.penalty_per == "subject" or penalties == 1:
            per_target = 3 * rows * min(rows, 5 * width)
        # Few rows get a hat matrix for each penalty, and many rows one decomposition.
        smaller = min(rows, width)
        setup = 10 * (penalties if rows < 640 else 10) * smaller**3 + 20 * rows * width * smaller
        fits = 1 + any(metric.raw for metric in metrics)
        searches = sum(metric.options == "searchlight" for metric in metrics)
        work = (
            fits * (setup + subjects * targets * per_target) + searches * subjects * targets * 1e6
        )
        maps = 4 * cells * targets * subjects * len(metrics)
        memory += 3 * maps + 36 * rows * width + 40 * smaller**2 + 400 * penalties * rows
        return Cost(_START_SECONDS + cells * work / _FLOPS, memory, maps)


def _size(path: str) -> int:
    if os.path.isdir(path):
        return sum(file.stat().st_size for file in Path(path).iterdir())
    return os.path.getsize(path) if os.path.exists(path) else 0
