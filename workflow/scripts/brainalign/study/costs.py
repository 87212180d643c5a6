"""Rough memory, time and disk of each job, from the sizes of its model and data."""

import os
from dataclasses import dataclass
from pathlib import Path

from brainalign.aliases import Settings
from brainalign.delays import default_delays
from brainalign.layout import BASELINES
from brainalign.store import read_meta
from brainalign.study.plan import Node, Plan

# Of one core, well under its peak so that estimates err on the long side.
_FLOPS = 3e10
_START_SECONDS = 3
# Items, tokens per item, rows and targets, for data that have not been imported yet.
_TYPICAL = {"sentences": (400, 16, 400, 20_000), "narrative": (5_200, 1.4, 1_200, 28_000)}


@dataclass
class Cost:
    seconds: float = _START_SECONDS
    memory: float = 0
    disk: float = 0

    def megabytes(self, attempt: int) -> int:
        return int((1_500 + 1.3 * self.memory / 1e6) * 2 ** (attempt - 1))

    def minutes(self, attempt: int) -> int:
        return int(min(15 + 2 * self.seconds / 60, 720) * 2 ** (attempt - 1))


class Costs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._metas: dict[str, Settings] = {}
        self._shapes: dict[str, tuple[int, int]] = {}

    def of(self, node: Node) -> Cost:
        step = node.job.step
        if step == "extract":
            return self._extraction(node)
        if step in ("score", "geometry", "ceiling"):
            return self._scoring(node)
        if step == "design":
            features = self.of(node.upstream[-1]).disk
            share = 1 / 4 if node.job.settings["components"] == "none" else 1 / 50
            return Cost(
                _START_SECONDS + features / 2e7, 5e8 + self._layer_bytes(node) * 8, features * share
            )
        if step.startswith(("import", "simulate")):
            paths = [*node.user_files, *(source.output for source in node.upstream)]
            # Compressed images are unpacked whole.
            size = sum(_size(path) * (3 if path.endswith(".gz") else 1) for path in paths)
            return Cost(_START_SECONDS + size / 5e7, 3 * size, size / 2)
        if step.startswith("download"):
            return Cost(seconds=60)
        jobs = sum(map(len, self.plan.results.values())) if "root" in node.wildcards else 0
        return Cost(_START_SECONDS + jobs / 5, min(1e7 * jobs, 8e9))

    def threads(self, node: Node) -> int:
        """Jobs that are short, or many, do better side by side than on several threads each."""
        many = len(self.plan.results.get(node.job.settings.get("experiment", ""), [])) >= 4
        return 1 if self.of(node).seconds < (600 if many else 30) else 4

    def _meta(self, node: Node) -> Settings:
        if node.output not in self._metas and node.is_current():
            self._metas[node.output] = read_meta(node.output)
        return self._metas.get(node.output, {})

    def _shape(self, model: str) -> tuple[int, int]:
        if model not in self._shapes:
            shape = self.plan.shape(model)
            if shape.depth is None or shape.width is None:
                return shape.depth or 12, shape.width or 768
            self._shapes[model] = shape.depth, shape.width
        return self._shapes[model]

    def _extraction(self, node: Node) -> Cost:
        settings, stimuli = node.job.settings, self._meta(node.upstream[0])
        items, tokens, _, _ = _TYPICAL["narrative" if "context" in settings else "sentences"]
        if stimuli:
            items = len(stimuli["text"])
            tokens = max(1.4, sum(map(len, stimuli["text"][:500])) / min(items, 500) / 4)
        depth, width = self._shape(settings["model"])
        contexts = settings.get("context", [3 if settings.get("passage_context") else 1])
        blocks = 12 * depth * width**2
        disk = 4 * items * len(contexts) * (depth + 1) * width * (1 + ("head" in settings["units"]))
        work = 2 * blocks * items * (tokens * sum(contexts) + 2 * len(contexts))
        # While loading, the checkpoint and its float32 copy are both in memory.
        return Cost(10 + work / _FLOPS, 6 * (blocks + 100_000 * width) + 1.5e9, disk)

    def _layer_bytes(self, design: Node) -> float:
        words = len(self._meta(design.upstream[0]).get("text", [])) or _TYPICAL["narrative"][0]
        return 4 * words * self._shape(design.upstream[-1].job.settings["model"])[1]

    def _delays(self, node: Node) -> int:
        if (delays := node.job.settings["delays"]) != "auto":
            return len(delays)
        return len(default_delays(self._meta(node.upstream[0]).get("tr", 2)))

    def _scoring(self, node: Node) -> Cost:
        settings = node.job.settings
        experiment = self.plan.study["experiments"][settings["experiment"]]
        narrative = "delays" in settings
        _, _, rows, targets = _TYPICAL["narrative" if narrative else "sentences"]
        subjects = [n for n in node.upstream if n.job.step.endswith("_subject")]
        if meta := self._meta(subjects[0]):
            rows, targets = meta["shape"]
        recording = 4 * rows * targets
        targets *= settings.get("top_share", 1) * (0.2 if "regions" in settings else 1)
        model = settings.get("condition", {}).get("model", BASELINES)
        depth, width = (1, rows // 8) if model == BASELINES else self._shape(model)
        layers = len(settings.get("layers") or range(depth + 1))
        cells = layers * len(experiment.get("context", [1])) if model != BASELINES else 8
        metrics = settings.get("metrics", ["r"])
        memory = 8 * recording + min(3 * recording * len(subjects), 1e9)
        if node.job.step == "geometry":
            starts = 5 * settings["gw_starts"] * ("gw" in metrics)
            seconds = cells * len(subjects) * (0.05 + 0.3 * starts * (rows / 243) ** 2.5)
            return Cost(
                _START_SECONDS + seconds, memory + 200 * rows**2, 4 * cells * rows**2 * bool(starts)
            )
        if model != BASELINES:
            cells += cells * (len(experiment["units"]) - 1) * max(width // 64, 1)
        if narrative:
            reduced = experiment["components"] != "none"
            width = (experiment["components"] if reduced else width) * self._delays(node)
        penalties = len(settings["alphas"])
        per_target = 20 * rows * min(width + 20 * width**2 / rows, min(rows, width) + 1_000)
        if settings["penalty_per"] == "subject" or penalties == 1:
            per_target = 3 * rows * min(rows, 5 * width)
        # Few rows get a hat matrix for each penalty, and many rows one decomposition.
        smaller = min(rows, width)
        setup = 10 * (penalties if rows < 640 else 10) * smaller**3 + 20 * rows * width * smaller
        fits = 1 + any(name.endswith("partial") for name in metrics)
        searches = sum(name.startswith("accuracy") for name in metrics)
        work = fits * (setup + len(subjects) * targets * per_target)
        work += searches * len(subjects) * targets * 1e6
        maps = 4 * cells * targets * len(subjects) * len(metrics)
        memory += 3 * maps + 36 * rows * width + 40 * smaller**2 + 400 * penalties * rows
        return Cost(_START_SECONDS + cells * work / _FLOPS, memory, maps)


def _size(path: str) -> int:
    if os.path.isdir(path):
        return sum(file.stat().st_size for file in Path(path).iterdir())
    return os.path.getsize(path) if os.path.exists(path) else 0
