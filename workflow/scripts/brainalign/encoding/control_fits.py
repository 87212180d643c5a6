"""The controls alone, fitted once for each subject. Every model's joint fit builds on that."""

from collections.abc import Iterable, Iterator

import torch

from brainalign.data.recording import Recording
from brainalign.data.stimuli import Stimuli
from brainalign.encoding.designs import control_designs
from brainalign.encoding.fitting import BLOCK_VALUES, block_width
from brainalign.encoding.joint import BestFit, fit_bands
from brainalign.encoding.metrics.pearson import Pearson
from brainalign.encoding.panels import panels
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.splits import Splits
from brainalign.encoding.subject_fold import subject_folds
from brainalign.encoding.tally import Tallies
from brainalign.features.feature_file import NO_CONTEXT, FeatureFile
from brainalign.progress import progress
from brainalign.results.scores import Cell, SubjectScores, UnitScores
from brainalign.study.models import CONTROLS_BASELINE
from brainalign.study.step_settings import ControlSettings


def fit_controls(
    controls: list[FeatureFile],
    stimuli: Stimuli,
    subjects: Iterable[tuple[Recording, Splits]],
    settings: ControlSettings,
    device: torch.device,
) -> Iterator[SubjectScores]:
    """Yield each subject's scores of the controls, with each fold's fit of each target."""
    for panel in panels(subjects, stimuli, settings):
        protocol, members = panel.protocol, [member.subject for member in panel.members]
        protocol.controls = control_designs(controls, settings.controls, panel.splits, protocol)
        tallies = [Tallies(1, subject, protocol) for subject in members]
        with progress(len(protocol.splits), "fits") as bar:
            for place, split in enumerate(protocol.splits):
                folds = subject_folds(members, protocol, split, Scaler(split, None, device))
                width = block_width(BLOCK_VALUES[device.type], len(split.train))
                fits = [*map(BestFit.unfitted, folds)]
                fit_bands(folds[0].control_bands(), folds, width, fits)
                for fold, best, tally, member in zip(
                    folds, fits, tallies, panel.members, strict=True
                ):
                    member.scores.fits[split.fold] = best.arrays()
                    r, r2 = best.scores(fold)
                    for metric in protocol.metrics:
                        tally.add(
                            metric, place, slice(0, 1), Pearson(fold), r2 if metric == "r2" else r
                        )
                bar.update()
        for member, tally in zip(panel.members, tallies, strict=True):
            cell = Cell(CONTROLS_BASELINE, 0, 0, NO_CONTEXT)
            member.scores.units["layer"] = UnitScores([cell], tally.scores())
            yield member.scores
