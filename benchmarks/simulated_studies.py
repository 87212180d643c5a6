"""Simulated studies whose truth is known, scored in memory by the workflow's own code.

Responses mix a few latent features, a response that all subjects share and no model knows, and
each subject's own noise. All of these are smooth over time, or alike within a passage. Each model
sees the latent features through noise of its own, so two models with equal noise are equally good.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from brainalign import store
from brainalign.arrays import Array, column_correlation
from brainalign.data.columns import taken
from brainalign.data.recording import Recording, Run, rows_of_runs
from brainalign.data.space import Space
from brainalign.data.stimuli import Narrative, Sentences, Story
from brainalign.encoding.control_fits import fit_controls
from brainalign.encoding.fold_rows import split_rows
from brainalign.encoding.folds import VolumeFolds, plan_folds
from brainalign.encoding.scoring import FittedControls, score_subjects
from brainalign.encoding.splits import Splits
from brainalign.features.feature_file import (
    NO_CONTEXT,
    ArrayName,
    FeatureFile,
    FeatureInfo,
    ModelInfo,
)
from brainalign.features.simulation import haemodynamic_response
from brainalign.features.volume_series import volume_series
from brainalign.geometry.comparison import compare_subjects
from brainalign.results.experiment import ExperimentScores
from brainalign.results.scores import (
    Cell,
    MetricScores,
    ScoreFile,
    SubjectScores,
    UnitScores,
    write_scores,
)
from brainalign.results.stacking import ScoreStack
from brainalign.stats.ceiling_between import between_ceilings
from brainalign.stats.ceiling_within import within_ceilings
from brainalign.store import Output
from brainalign.study.experiment_keys import Kind
from brainalign.study.experiments import Experiment, parse_experiment
from brainalign.study.step_settings import (
    Condition,
    DesignSettings,
    GeometrySettings,
    Layers,
    ceiling_settings,
    control_settings,
    geometry_settings,
    score_settings,
)

_LATENT, _SHARED, _OWN = 4, 2, 3


@dataclass(frozen=True)
class Design:
    """`runs` gives a narrative's volumes per run. Without it there are `sentences`, in passages of
    `passage` or, where that is 0, in one list that drifts."""

    targets: int
    width: int
    subjects: int = 6
    runs: tuple[int, ...] = ()
    sentences: int = 120
    passage: int = 4
    # The size of everything in the responses but the latent features, which have size 1.
    noise: float = 1.5
    # The size of the part of that noise which all subjects share.
    shared: float = 1
    # The share of the targets that respond at all.
    responding: float = 1
    repeats: int = 1
    # The stories that each subject heard, in turn. By default everyone heard all.
    heard: tuple[tuple[int, ...], ...] = ()
    # Keys of an experiment, as a study file has them.
    options: dict[str, Any] = field(default_factory=dict, hash=False)

    @cached_property
    def experiment(self) -> Experiment:
        """The experiment, with every default filled in."""
        kind: Kind = "narrative" if self.runs else "sentences"
        return parse_experiment("simulation", {"dataset": "d"} | self.options, kind)


class Simulation:
    """One draw of stimuli, subjects and noise. The population behind it depends on no seed."""

    def __init__(self, design: Design, seed: int) -> None:
        self.design, self.rng = design, np.random.default_rng([seed, design.targets])
        self.stimuli = self._story() if design.runs else self._sentences()
        self.latent, self.experiment, self.seed = self.item_noise(_LATENT), design.experiment, seed
        self.folds = plan_folds(self.stimuli, self.experiment.folding, seed)
        self._runs = [Run(story, length) for story, length in enumerate(design.runs)]
        self._repeatable: list[Array] = []
        recordings = list(self._recordings())
        splits = split_rows(self.folds, recordings[0], self.experiment.splitting, seed)
        self.subjects = [(recording, splits) for recording in recordings]
        if design.heard:
            self.subjects = [*map(self._having_heard, recordings, cycle(design.heard))]

    def _having_heard(self, whole: Recording, stories: tuple[int, ...]) -> tuple[Recording, Splits]:
        """The recording of only some stories, with a twentieth of its volumes censored."""
        responses = taken(whole.stored_responses)[np.isin(rows_of_runs(whole.runs)[0], stories)]
        missing = np.flatnonzero(self.rng.random(len(responses)) < 0.05)
        runs = [whole.runs[story] for story in stories]
        part = replace(whole, responses=responses, runs=runs, missing=missing)
        return part, split_rows(self.folds, part, self.experiment.splitting, self.seed)

    def _sentences(self) -> Sentences:
        count, size = self.design.sentences, self.design.passage
        texts = [
            " ".join(["w" * length for length in self.rng.integers(2, 9, words)] + [str(row)])
            for row, words in enumerate(self.rng.integers(4, 18, count))
        ]
        group = [str(row // size) for row in range(count)] if size else None
        return Sentences(texts, group=group)

    def _story(self) -> Narrative:
        onsets = [
            np.sort(self.rng.uniform(0, 2 * volumes, 4 * volumes)) for volumes in self.design.runs
        ]
        words = iter("w" * length for length in self.rng.integers(2, 9, sum(map(len, onsets))))
        stories = [
            Story(str(number), [next(words) for _ in times], times.tolist())
            for number, times in enumerate(onsets)
        ]
        return Narrative(stories, tr=2.0)

    def _structured(self, rows: int, columns: int, smoothing: float) -> Array:
        """Of size 1, and half of it shared with the neighbouring rows."""
        white, slow = self.rng.standard_normal((2, rows, columns), np.float32)
        if self.design.runs or not self.design.passage:
            slow = gaussian_filter1d(slow, smoothing, axis=0) * (2 * np.pi**0.5 * smoothing) ** 0.5
        else:
            slow = slow[np.arange(rows) // self.design.passage]
        return (white + slow) / np.sqrt(2)

    def item_noise(self, columns: int) -> Array:
        """sentences or words × columns."""
        return self._structured(len(self.stimuli.text), columns, 4 if self.design.runs else 2)

    def _on_rows(self, values: Array) -> Array:
        if not isinstance(self.stimuli, Narrative):
            return values
        return (
            haemodynamic_response(values, np.ones(len(values), bool), self.stimuli, self._runs)
            / 1.6
        )

    def _recordings(self) -> Iterable[Recording]:
        design, signal = self.design, self._on_rows(self.latent)
        population, rows, targets = (
            np.random.default_rng(design.targets),
            len(signal),
            design.targets,
        )
        usual = population.standard_normal((_LATENT, targets)) * population.uniform(0, 1.7, targets)
        shared = self._structured(rows, _SHARED, 1.5)
        shared = shared @ population.standard_normal((_SHARED, targets)) / np.sqrt(_SHARED)
        responds = np.arange(targets) < design.responding * targets
        # Subject 0 is the same person in every draw, and is studied alone. The rest are the group.
        for subject in range(1 + design.subjects * (design.subjects > 1)):
            person = self.rng if subject else population
            weights = usual * person.uniform(0.7, 1.3) + 0.3 * person.standard_normal(usual.shape)
            spread = person.standard_normal((_OWN, targets)) / np.sqrt(_OWN)
            repeatable = (
                signal @ weights / np.sqrt(_LATENT) + design.shared * design.noise / 2 * shared
            )
            repeats = np.stack(
                [
                    self._structured(rows, _OWN, 1.5) @ spread
                    + 1.4 * self._structured(rows, targets, 1.5)
                    for _ in range(design.repeats)
                ]
            )
            repeats = (responds * repeatable + design.noise / 2 * repeats).astype(np.float32)
            self._repeatable.append(responds * repeatable)
            halves = repeats if len(repeats) == 2 else None
            repeated = np.arange(repeats.shape[1]) if len(repeats) == 2 else None
            yield Recording(
                repeats.mean(axis=0),
                Space(),
                self._runs,
                f"{subject:02}",
                repeated=repeated,
                halves=halves,
            )

    def layer(self, blur: float | None, seen: slice = slice(None), width: int = 0) -> Array:
        """Features that see some latent ones through noise of this size, or none at all."""
        noise = self.item_noise(width := width or self.design.width)
        if blur is None:
            return noise
        mixing = np.random.default_rng(0).standard_normal((_LATENT, width))[seen]
        return (
            self.latent[:, seen] @ mixing / np.sqrt(len(mixing)) + blur * np.sqrt(width / 8) * noise
        )

    def _stored(self, layers: list[Array], folder: Path, name: str) -> tuple[Path, Path]:
        """The files of the layers' features and of their designs."""
        info = FeatureInfo(ModelInfo("features", len(layers) - 1, "simulated"))
        arrays = {
            str(ArrayName("layer", NO_CONTEXT, index)): layer[:, None].astype(np.float32)
            for index, layer in enumerate(layers)
        }
        features = designs = folder / f"{name}.h5"
        store.write(Output(features), info, arrays | {"present": np.ones(len(layers[0]), bool)})
        if isinstance(self.folds, VolumeFolds):
            with FeatureFile(features) as stored:
                full_width = DesignSettings(components=None, layers=Layers())
                series = volume_series(stored, self.folds.item_places(None), full_width)
                designs = folder / f"{name} designs.h5"
                store.write(Output(designs), info, {str(name): values for name, values in series})
        return features, designs

    def scores(
        self, layers: list[Array], folder: Path, controls: Sequence[Array] = ()
    ) -> list[SubjectScores]:
        """Every metric of the experiment, for each subject, with the layers as one model's."""
        (features, designs), cpu = self._stored(layers, folder, "features"), torch.device("cpu")
        found: list[SubjectScores] = []
        settings, fitted = (
            score_settings(self.experiment, Condition("m"), Layers(), self.seed),
            None,
        )
        with ExitStack() as files:
            if self.experiment.geometry_metrics():
                stored = files.enter_context(FeatureFile(features))
                found += compare_subjects(stored, self.subjects, self.geometry_settings())
            if fitting := control_settings(self.experiment):
                paths = (
                    self._stored([c], folder, f"control {i}")[1] for i, c in enumerate(controls)
                )
                opened, fit = (
                    [files.enter_context(FeatureFile(p)) for p in paths],
                    folder / "fit.h5",
                )
                write_scores(
                    Output(fit), fit_controls(opened, self.stimuli, self.subjects, fitting, cpu)
                )
                fitted = FittedControls(opened, files.enter_context(ScoreFile(fit)))
            stored = files.enter_context(FeatureFile(designs))
            return [
                *score_subjects(stored, self.stimuli, self.subjects, settings, cpu, fitted),
                *found,
            ]

    def geometry_settings(self) -> GeometrySettings:
        return geometry_settings(self.experiment, Condition("m"), Layers(), self.seed)

    def true_ceiling(self) -> float:
        """What the repeatable part of the group's responses to sentences scores on the folds."""
        group = zip(self._repeatable[1:], self.subjects[1:], strict=True)
        scores = [
            column_correlation(
                repeatable[split.test], taken(recording.stored_responses)[split.test]
            )
            for repeatable, (recording, splits) in group
            for split in splits.by_fold
        ]
        return float(np.mean(scores))

    def ceilings(self) -> list[SubjectScores]:
        """Of each subject in the group, by the experiment's method."""
        group = self.subjects[1:]
        settings = ceiling_settings(self.experiment, len(group))
        assert settings is not None
        if settings.method == "within":
            return list(within_ceilings(group, settings.targets))
        return list(between_ceilings(lambda: group, settings))


def as_results(
    design: Design, scores: list[SubjectScores], cells: Sequence[tuple[str, Any, int, int]]
) -> ExperimentScores:
    """`cells` names each scored layer: its model, position, seed and layer."""
    stack, results = ScoreStack(), ExperimentScores("e", design.experiment, simulated=True)
    for subject in scores:
        for position, seed in dict.fromkeys(cell[1:3] for cell in cells):
            rows = [row for row, cell in enumerate(cells) if cell[1:3] == (position, seed)]
            named = [Cell(cells[row][0], cells[row][3], 0, NO_CONTEXT) for row in rows]
            metrics = {
                name: _of_rows(found, rows)
                for name, found in subject.units["layer"].metrics.items()
            }
            part = replace(subject, units={"layer": UnitScores(named, metrics)})
            stack.add(Condition("m", position, seed=seed), part)
    stack.fill(results)
    results.models = {cell[0]: ModelInfo("decoder", cell[3], cell[0]) for cell in cells}
    return results


def _of_rows(scores: MetricScores, rows: list[int]) -> MetricScores:
    by_cell = ("regions", "blocks", "variance_factor", "inner", "training")
    return replace(
        scores, **{name: a[rows] for name, a in scores.arrays().items() if name in by_cell}
    )
