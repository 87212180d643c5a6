"""Score one condition's features, or the baselines, on some subjects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch

from brainalign.data.recording import Recording
from brainalign.data.stimuli import Stimuli
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.designs import (
    UnitDesigns,
    baseline_designs,
    control_designs,
    stored_designs,
)
from brainalign.encoding.panels import panels
from brainalign.encoding.protocol import Protocol
from brainalign.encoding.splits import Splits
from brainalign.features.feature_file import FeatureFile
from brainalign.progress import progress
from brainalign.results.scores import ScoreFile, SubjectScores, UnitScores
from brainalign.study.experiment_keys import Unit
from brainalign.study.metrics import METRICS, metrics_for
from brainalign.study.step_settings import ScoreSettings


@dataclass
class FittedControls:
    """The features of each control, and the file of their own fit."""

    features: list[FeatureFile]
    fit: ScoreFile


def score_subjects(
    features: FeatureFile | None,
    stimuli: Stimuli,
    subjects: Iterable[tuple[Recording, Splits]],
    settings: ScoreSettings,
    device: torch.device,
    controls: FittedControls | None = None,
) -> Iterator[SubjectScores]:
    """Yield each subject's cross-validated scores. Without features, the baselines are scored."""
    for panel in panels(subjects, stimuli, settings):
        protocol, splits = panel.protocol, panel.splits
        units: dict[Unit, UnitDesigns]
        if features is None:
            units = {"layer": baseline_designs(splits, protocol)}
        else:
            units = stored_designs(features, settings.condition.model, settings.layers, splits)
        if controls:
            protocol.controls = control_designs(
                controls.features, settings.controls, splits, protocol
            )
            for member in panel.members:
                member.subject.controls_fit = partial(controls.fit.fold_fit, member.scores.subject)
        fits = len(protocol.splits) * (1 + any(METRICS[name].raw for name in settings.metrics))
        with progress(fits * sum(len(unit.cells) for unit in units.values()), "fits") as bar:
            for name, unit in units.items():
                found = cross_validate(
                    unit.designs,
                    [member.subject for member in panel.members],
                    protocol if name == "layer" else _for_heads(protocol),
                    device,
                    bar.update,
                )
                for member, tallies in zip(panel.members, found, strict=True):
                    member.scores.units[name] = UnitScores(unit.cells, tallies.scores())
                    member.scores.quality |= tallies.quality()
        yield from (member.scores for member in panel.members)


def _for_heads(protocol: Protocol) -> Protocol:
    """No best head is ever chosen, so a fixed penalty needs no inner folds here."""
    penalty = replace(protocol.penalty, validated=len(protocol.penalty.alphas) > 1)
    metrics = [name for name in protocol.metrics if name in metrics_for("heads")]
    return replace(
        protocol, penalty=penalty, metrics=metrics, draws={}, keep_maps=False, most_regions=0
    )
