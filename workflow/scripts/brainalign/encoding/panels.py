"""Subjects who have the same rows, and so share every solve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from brainalign.arrays import Array
from brainalign.data.recording import Recording
from brainalign.data.stimuli import Stimuli
from brainalign.encoding.draws import draws_by_fold, restrict, spheres
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.protocol import Protocol, Subject
from brainalign.encoding.splits import Splits, VolumeSplits
from brainalign.encoding.target_selection import prepared_responses, select_targets
from brainalign.limits import LIMITS, check_limit
from brainalign.results.scores import SubjectScores
from brainalign.study.step_settings import ControlSettings, ScoreSettings

# Subjects are fitted together up to this many response values.
_PANEL_VALUES = 40_000_000


@dataclass
class Member:
    """One subject of a panel, and the scores that are being filled in."""

    subject: Subject
    scores: SubjectScores
    # What puts each target back into the user's units.
    level: Array


@dataclass
class Panel:
    """Some subjects, their common splits, and how they are fitted."""

    members: list[Member]
    splits: Splits
    protocol: Protocol


def panels(
    subjects: Iterable[tuple[Recording, Splits]], stimuli: Stimuli, settings: ControlSettings
) -> Iterator[Panel]:
    """Yield consecutive subjects who have the same rows, as many at once as memory allows."""
    members: list[Member] = []
    shared, held = None, 0
    for recording, splits in subjects:
        member = _member(recording, splits, settings)
        del recording
        kept = member.subject.responses, member.subject.whole_brain
        size = sum(prod(values.shape) for values in kept if values is not None)
        if shared and (held + size > _PANEL_VALUES or not np.array_equal(shared.time, splits.time)):
            yield Panel(members, shared, _protocol(shared, stimuli, settings))
            members, held = [], 0
        shared, members, held = splits, [*members, member], held + size
    if shared:
        yield Panel(members, shared, _protocol(shared, stimuli, settings))


def _protocol(splits: Splits, stimuli: Stimuli, settings: ControlSettings) -> Protocol:
    by_fold, confounds = splits.with_confounds(stimuli, settings.confounding)
    penalty = Penalty.of(settings.ridge)
    protocol = Protocol(by_fold, penalty, settings.metrics, splits.block, confounds)
    if isinstance(settings, ScoreSettings) and settings.response_pca:
        protocol.components = settings.response_pca.components
    if isinstance(settings, ScoreSettings) and settings.searchlight:
        protocol.draws = draws_by_fold(splits, settings.searchlight, settings.seed)
    return protocol


def _member(recording: Recording, splits: Splits, settings: ControlSettings) -> Member:
    selected = select_targets(recording, splits, settings.targets)
    subject = Subject(selected.responses, list(selected.regions.values()))
    if selected.share < 1:
        subject.selected = selected.in_fold
    if isinstance(settings, ScoreSettings):
        if settings.response_pca and settings.response_pca.voxels == "all":
            subject.whole_brain = prepared_responses(recording, splits)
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
    return Member(subject, scores, recording.own_level(selected.targets))
