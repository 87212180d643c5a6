"""Score one condition's features, or the baselines, on some subjects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from brainalign.data.recording import Recording
from brainalign.data.stimuli import Stimuli
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.designs import UnitDesigns, baseline_designs, stored_designs
from brainalign.encoding.draws import draws_by_fold, restrict, spheres
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.protocol import Protocol, Subject
from brainalign.encoding.splits import Splits, VolumeSplits
from brainalign.encoding.target_selection import select_targets
from brainalign.features.feature_file import FeatureFile
from brainalign.limits import LIMITS, check_limit
from brainalign.progress import progress
from brainalign.results.scores import SubjectScores, UnitScores
from brainalign.study.experiment_keys import Unit
from brainalign.study.metrics import METRICS, metrics_for
from brainalign.study.step_settings import ScoreSettings

# Subjects are fitted together, sharing each solve, up to this many response values.
_PANEL_VALUES = 40_000_000


@dataclass
class _Member:
    subject: Subject
    scores: SubjectScores


def score_subjects(
    features: FeatureFile | None,
    stimuli: Stimuli,
    subjects: Iterable[tuple[Recording, Splits]],
    settings: ScoreSettings,
    device: torch.device,
) -> Iterator[SubjectScores]:
    """Yield each subject's cross-validated scores. Without features, the baselines are scored."""
    for splits, panel in _panels(subjects, settings):
        by_fold, confounds = splits.with_confounds(stimuli, settings.confounding)
        protocol = Protocol(
            by_fold, Penalty.of(settings.ridge), settings.metrics, splits.block, confounds
        )
        if settings.response_pca:
            protocol.components = settings.response_pca.components
        if settings.searchlight:
            protocol.draws = draws_by_fold(splits, settings.searchlight, settings.seed)
        units: dict[Unit, UnitDesigns]
        if features is None:
            units = {"layer": baseline_designs(splits, by_fold, confounds)}
        else:
            units = stored_designs(features, settings.condition.model, settings.layers, splits)
        fits = len(by_fold) * (1 + any(METRICS[name].raw for name in settings.metrics))
        with progress(fits * sum(len(unit.cells) for unit in units.values()), "fits") as bar:
            for name, unit in units.items():
                found = cross_validate(
                    unit.designs,
                    [member.subject for member in panel],
                    protocol if name == "layer" else _for_heads(protocol),
                    device,
                    bar.update,
                )
                for member, tallies in zip(panel, found, strict=True):
                    member.scores.units[name] = UnitScores(unit.cells, tallies.scores())
                    member.scores.quality |= tallies.quality()
        yield from (member.scores for member in panel)


def _for_heads(protocol: Protocol) -> Protocol:
    """No best head is ever chosen, so a fixed penalty needs no inner folds here."""
    penalty = replace(protocol.penalty, validated=len(protocol.penalty.alphas) > 1)
    metrics = [name for name in protocol.metrics if name in metrics_for("heads")]
    return replace(protocol, penalty=penalty, metrics=metrics, draws={}, keep_maps=False)


def _panels(
    subjects: Iterable[tuple[Recording, Splits]], settings: ScoreSettings
) -> Iterator[tuple[Splits, list[_Member]]]:
    """Consecutive subjects who have the same rows, as many as memory allows."""
    panel: list[_Member] = []
    shared, held = None, 0
    for recording, splits in subjects:
        member = _member(recording, splits, settings)
        del recording
        kept = member.subject.responses, member.subject.whole_brain
        size = sum(values.size for values in kept if values is not None)
        if shared and (held + size > _PANEL_VALUES or not np.array_equal(shared.time, splits.time)):
            yield shared, panel
            panel, held = [], 0
        shared, panel, held = splits, [*panel, member], held + size
    if shared:
        yield shared, panel


def _member(recording: Recording, splits: Splits, settings: ScoreSettings) -> _Member:
    selected = select_targets(recording, splits, settings.targets)
    subject = Subject(selected.responses, list(selected.regions.values()))
    if selected.share < 1:
        subject.selected = selected.in_fold
    if settings.response_pca and settings.response_pca.voxels == "all":
        subject.whole_brain = splits.responses(recording.responses)
    if settings.searchlight and recording.neighbours is not None:
        subject.neighbours = restrict(recording.neighbours, selected.targets)
    elif settings.searchlight and (coordinates := recording.space.coordinates) is not None:
        limit, radius = "neighbours of one target", settings.searchlight.radius
        subject.neighbours = spheres(coordinates[selected.targets], radius, LIMITS[limit] + 1)
        check_limit(limit, subject.neighbours.shape[1], "searchlight.radius")
    sizes = {
        name: round(len(members) * selected.share) for name, members in selected.regions.items()
    }
    scores = SubjectScores(
        recording.subject, selected.targets, sizes, [split.fold for split in splits.by_fold]
    )
    if isinstance(splits, VolumeSplits) and splits.folds.are_within_stories:
        scores.quality["folded within stories"] = "yes"
    scores.quality["targets scored"] = round(len(selected.targets) * selected.share)
    return _Member(subject, scores)
