"""Simulated studies whose truth is known, scored in memory by the workflow's own code.

Responses mix a few latent features, a response that all subjects share and no model knows, and
each subject's own noise. All of these are smooth over time, or alike within a passage. Each model
sees the latent features through noise of its own, so two models with equal noise are equally good.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from brainalign import store
from brainalign.aliases import Settings
from brainalign.analysis.ceiling import ceilings
from brainalign.analysis.comparing import compare_subjects
from brainalign.analysis.designing import design_series
from brainalign.analysis.rows import SentenceRows
from brainalign.analysis.scoring import score_subjects
from brainalign.arrays import Array, column_correlation
from brainalign.data.dataset import Recording, Stimuli
from brainalign.data.recording import from_runs
from brainalign.features.feature_file import NO_CONTEXT, feature_key
from brainalign.features.timeline import Timeline, delayed
from brainalign.results.experiment import Results
from brainalign.results.scores import Cell, SubjectScores
from brainalign.results.stacking import Aligner
from brainalign.study import settings as step_settings
from brainalign.study.load import complete

_LATENT, _SHARED, _OWN = 4, 2, 3
_RESPONSE = {1: 0.4, 2: 1.0, 3: 0.7, 4: 0.2}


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
    options: Settings = field(default_factory=dict, hash=False)

    @cached_property
    def experiment(self) -> tuple[Settings, Settings]:
        """The study and its one experiment, with every default filled in."""
        dataset: Settings = {"stimuli": "-", "responses": "-", "subjects": ["a"]}
        dataset |= {"kind": "narrative", "tr": 2} if self.runs else {"kind": "sentences"}
        study = complete(
            {
                "models": {"m": "a/b"},
                "datasets": {"d": dataset},
                "experiments": {"e": {"dataset": "d"} | self.options},
            }
        )
        return study, study["experiments"]["e"] | {"name": "e", "simulated": True}


class Study:
    """One draw of stimuli, subjects and noise. The population behind it depends on no seed."""

    def __init__(self, design: Design, seed: int) -> None:
        self.design, self.rng = design, np.random.default_rng([seed, design.targets])
        self.stimuli = self._story() if design.runs else self._sentences()
        self.latent = self.item_noise(_LATENT)
        study, self.experiment = design.experiment
        self.settings = step_settings.rows(study, self.experiment) | {"seed": seed, "layers": None}
        self._repeatable: list[Array] = []
        self.recordings = list(self._recordings())

    def _sentences(self) -> Stimuli:
        count, size = self.design.sentences, self.design.passage
        texts = [
            " ".join(["w" * length for length in self.rng.integers(2, 9, words)] + [str(row)])
            for row, words in enumerate(self.rng.integers(4, 18, count))
        ]
        group = [str(row // size) for row in range(count)] if size else None
        return Stimuli("sentences", texts, group=group)

    def _story(self) -> Stimuli:
        onsets = [np.sort(self.rng.uniform(0, 2 * own, 4 * own)) for own in self.design.runs]
        run = np.repeat(np.arange(len(onsets)), [len(own) for own in onsets])
        return Stimuli(
            "narrative",
            ["w" * length for length in self.rng.integers(2, 9, len(run))],
            runs=[str(number) for number in range(len(onsets))],
            run=run.tolist(),
            onset=np.concatenate(onsets).tolist(),
            tr=2.0,
        )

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
        if not (runs := self.design.runs):
            return values
        timeline = Timeline(
            np.array(self.stimuli.run), np.array(self.stimuli.onset), 2, list(_RESPONSE), "mean"
        )
        run, volume = np.repeat(range(len(runs)), runs), np.concatenate([*map(np.arange, runs)])
        series = timeline.resample(values, np.ones(len(values), bool))
        shifted = delayed(series, timeline.sources(run, volume)).reshape(len(run), 4, -1)
        return np.array(list(_RESPONSE.values())) @ shifted / 1.6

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
            recording = Recording(repeats.mean(axis=0))
            self._repeatable.append(responds * repeatable)
            if design.runs:
                parts = np.split(recording.responses, np.cumsum(design.runs)[:-1])
                runs = dict(zip(self.stimuli.runs, parts, strict=True))
                recording = from_runs(runs, self.stimuli, dict.fromkeys(runs, "the simulation"))
            recording.subject, recording.halves = (
                f"{subject:02}",
                repeats if len(repeats) == 2 else None,
            )
            yield recording

    def layer(self, blur: float | None) -> Array:
        """Features that see the latent ones through noise of this size, or not at all."""
        noise = self.item_noise(self.design.width)
        if blur is None:
            return noise
        mixing = np.random.default_rng(0).standard_normal((_LATENT, self.design.width))
        return (
            self.latent @ mixing / np.sqrt(_LATENT) + blur * np.sqrt(self.design.width / 8) * noise
        )

    def scores(self, layers: list[Array], folder: Path) -> list[SubjectScores]:
        """Every metric of the experiment, for each subject, with the layers as one model's."""
        meta = {
            "model": {"class": "features", "depth": len(layers) - 1, "source": "simulated"},
            "contexts": [NO_CONTEXT],
            "units": ["layer"],
        }
        arrays = {
            feature_key("layer", NO_CONTEXT, index): layer[:, None].astype(np.float32)
            for index, layer in enumerate(layers)
        }
        features = designs = str(folder / "features.h5")
        store.write(features, "", meta, arrays | {"present": np.ones(len(layers[0]), bool)})
        common = self.settings | {"condition": {"model": "m"}}
        found: list[SubjectScores] = []
        with store.Stored(features) as stored:
            if (geometry := step_settings.geometry(self.experiment))["metrics"]:
                found += compare_subjects(stored, self.stimuli, self.recordings, common | geometry)
            if self.design.runs:
                designs, settings = str(folder / "designs.h5"), common | {"components": "none"}
                store.write(designs, "", meta, dict(design_series(stored, self.stimuli, settings)))
        with store.Stored(designs) as stored:
            settings, cpu = common | step_settings.scoring(self.experiment), torch.device("cpu")
            return [*score_subjects(stored, self.stimuli, self.recordings, settings, cpu), *found]

    def true_ceiling(self) -> float:
        """What the repeatable part of the group's responses to sentences scores on the folds."""
        splits = SentenceRows(self.stimuli, self.settings).splits
        scores = [
            column_correlation(repeatable[split.test], recording.responses[split.test])
            for repeatable, recording in zip(self._repeatable[1:], self.recordings[1:], strict=True)
            for split in splits
        ]
        return float(np.mean(scores))

    def ceilings(self) -> list[SubjectScores]:
        """Of each subject in the group, by the experiment's method."""
        settings = self.settings | step_settings.ceiling(self.experiment)
        return list(
            ceilings(self.stimuli, lambda: self.recordings[1:], settings, torch.device("cpu"))
        )


def as_results(
    design: Design, scores: list[SubjectScores], cells: list[tuple[str, str, int, int]]
) -> Results:
    """`cells` names each scored layer: its model, position, seed and layer."""
    aligner, results = Aligner(), Results(design.experiment[1])
    for own in scores:
        for condition in dict.fromkeys(cell[1:3] for cell in cells):
            rows = [row for row, cell in enumerate(cells) if cell[1:3] == condition]
            part = SubjectScores(own.subject, own.targets, own.regions, own.folds)
            part.cells["layer"] = [
                Cell(cells[row][0], cells[row][3], 0, NO_CONTEXT) for row in rows
            ]
            part.units["layer"] = {
                metric: {
                    name: array if name in ("block_ids", "block_folds", "weights") else array[rows]
                    for name, array in arrays.items()
                    if name not in ("map", "model_rdms", "brain_rdm")
                }
                for metric, arrays in own.units["layer"].items()
            }
            position, seed = condition
            aligner.add({"position": position, "punctuation": "original", "seed": seed}, part)
    aligner.fill(results)
    results.models = {
        cell[0]: {"class": "decoder", "depth": cell[3], "source": cell[0]} for cell in cells
    }
    return results
