"""One model fitted at the layer that each fold chose, for the tests of single targets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np
import torch

from brainalign.arrays import Array
from brainalign.data.recording import Recording
from brainalign.data.stimuli import Stimuli
from brainalign.digests import derive_seed
from brainalign.encoding.designs import control_designs, layer_design
from brainalign.encoding.evidence import Evidence, FoldEvidence, recorded_rows, unit_columns
from brainalign.encoding.fitting import BLOCK_VALUES, Fit, block_width
from brainalign.encoding.gain_evidence import weigh_gains
from brainalign.encoding.kept_predictions import KeptPredictions
from brainalign.encoding.null_targets import WithNullTargets, null_kinds, null_responses
from brainalign.encoding.panels import Member, Panel, panels
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Split, Splits
from brainalign.encoding.subject_fold import SubjectFold, subject_folds
from brainalign.features.feature_file import FeatureFile
from brainalign.progress import progress
from brainalign.results.layer_choice import ChosenCells
from brainalign.study.step_settings import TargetTestSettings

# Each subject of a panel has null targets, however few its own are.
_MOST_NULL_ROWS = 30_000


@dataclass
class SubjectEvidence:
    """One subject's evidence on each metric, and what is needed to gather it."""

    name: str
    # Indices into the recording.
    targets: Array
    metrics: dict[str, Evidence]
    # Made when they are first needed, which is after the solver's set-up has passed its peak.
    null: Callable[[], Array]
    predictions: KeptPredictions | None


@dataclass
class FinalFit:
    """`choices` has each tested metric's cells. Temporary files go into `scratch`."""

    features: FeatureFile
    controls: list[FeatureFile]
    choices: dict[str, ChosenCells]
    settings: TargetTestSettings
    device: torch.device
    scratch: Path

    def evidence(
        self, subjects: Iterable[tuple[Recording, Splits]], stimuli: Stimuli, file: h5py.File
    ) -> Iterator[SubjectEvidence]:
        """Yield each subject's evidence. Any predictions go into the file, under its number."""
        done = 0
        for whole in panels(subjects, stimuli, self.settings):
            protocol, step = whole.protocol, max(_MOST_NULL_ROWS // len(whole.splits.kept), 1)
            protocol.controls = control_designs(
                self.controls, self.settings.controls, whole.splits, protocol
            )
            for start in range(0, len(whole.members), step):
                panel = replace(whole, members=whole.members[start : start + step])
                found = [
                    self._begin(member, panel.splits, file.create_group(str(done + place)))
                    for place, member in enumerate(panel.members)
                ]
                with progress(len(protocol.splits), "folds") as bar:
                    for split in protocol.splits:
                        self._add_fold(panel, split, found)
                        bar.update()
                done += len(found)
                yield from found

    def _begin(self, member: Member, splits: Splits, group: h5py.Group) -> SubjectEvidence:
        name, targets, kept = member.scores.subject, member.scores.targets, None
        if self.settings.keep_predictions:
            cells = self.choices["r"].by_fold
            kept = KeptPredictions(group.create_group("predictions"), splits, cells, member.level)
        rng = np.random.default_rng(derive_seed(self.settings.seed, "null targets", name))
        metrics = {
            metric: Evidence.of_no_fold(len(targets), null_kinds(splits)) for metric in self.choices
        }
        null = cache(partial(null_responses, member.subject.responses, splits, rng))
        return SubjectEvidence(name, targets, metrics, null, kept)

    def _add_fold(self, panel: Panel, split: Split, subjects: list[SubjectEvidence]) -> None:
        scaler = Scaler(split, None, self.device)
        folds = subject_folds([m.subject for m in panel.members], panel.protocol, split, scaler)
        for fold, subject in zip(folds, subjects, strict=True):
            fold.targets = WithNullTargets(fold.targets, subject.null)
        width = block_width(BLOCK_VALUES[self.device.type], len(split.train))
        for metric, choices in self.choices.items():
            cell = choices.by_fold[split.fold]
            design = layer_design(self.features, cell.layer, cell.context, panel.splits)
            load = partial(design.load, split.fold, slice(1))
            found = [FoldEvidence(fold, panel.splits.passage) for fold in folds]
            if metric == "r":
                _weigh_predictions(load, folds, found, [s.predictions for s in subjects], width)
            else:
                weigh_gains(scaler.design(load()[0]), folds, found, width, self.scratch)
            for subject, fold, evidence in zip(subjects, folds, found, strict=True):
                subject.metrics[metric].add(evidence, fold.selected)


def _weigh_predictions(
    load_design: Callable[[], Array],
    folds: list[SubjectFold],
    evidence: list[FoldEvidence],
    kept: list[KeptPredictions | None],
    width: int,
) -> None:
    """The test rows are centred. One further row predicts their mean, for the kept predictions."""
    scaler, penalty = folds[0].scaler, folds[0].protocol.penalty
    offset = scaler.test_offset(design := load_design())
    train, test = scaler.design(design)
    del design  # The solver's set-up is the job's peak of memory.
    ridge = penalty.solve(train, torch.cat([test, offset], dim=1), scaler.inner)
    del train, test
    for fold, found, predictions in zip(folds, evidence, kept, strict=True):
        for predicted in Fit(ridge, 1, fold.targets, penalty, width):
            centred, mean = predicted.values[0].tensor_split([-1])
            recorded = recorded_rows(predicted)
            found.put(predicted.columns, unit_columns(centred), recorded, recorded)
            if predictions and predicted.columns.start < fold.targets.count:
                predictions.write(fold, predicted.columns, centred + mean)
