"""Score one condition's features, or the baselines, on some subjects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch

from brainalign.aliases import Settings
from brainalign.analysis.rows import Rows, rows_of
from brainalign.analysis.selecting import select
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.encoding.crossval import cross_validate
from brainalign.encoding.draws import restrict, spheres
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.features.feature_file import NO_CONTEXT, feature_key, stored_arrays
from brainalign.limits import LIMITS, check_limit
from brainalign.progress import progress
from brainalign.results.scores import Cell, SubjectScores
from brainalign.store import Stored

# Subjects are fitted together, sharing each solve, up to this many response values.
_PANEL_VALUES = 40_000_000
_HEAD_METRICS = ("r", "r_partial")


@dataclass
class Member:
    subject: Subject
    scores: SubjectScores


def penalty_of(settings: Settings) -> Penalty:
    return Penalty(settings["alphas"], settings["penalty_per"] == "voxel")


def score_subjects(
    features: Stored | None,
    stimuli: Stimuli,
    recordings: Iterable[Recording],
    settings: Settings,
    device: torch.device,
) -> Iterator[SubjectScores]:
    """Without features, the baselines are scored."""
    for rows, panel in _panels(stimuli, recordings, settings):
        protocol = Protocol(
            rows.splits, penalty_of(settings), settings["metrics"], rows.block, rows.confounds
        )
        if "response_pca" in settings:
            protocol.components = settings["response_pca"]["components"]
        if "searchlight" in settings:
            protocol.draws = rows.draws()
        units = _baselines(rows) if features is None else _stored_designs(features, rows, settings)
        fits = len(rows.splits) * (1 + any(name.endswith("_partial") for name in protocol.metrics))
        with progress(fits * sum(len(cells) for cells, _ in units.values()), "fits") as bar:
            for unit, (cells, designs) in units.items():
                own = protocol if unit == "layer" else _for_heads(protocol)
                found = cross_validate(
                    designs, [member.subject for member in panel], own, device, bar.update
                )
                for member, scores in zip(panel, found, strict=True):
                    member.scores.cells[unit], member.scores.units[unit] = (
                        cells,
                        scores.arrays(own.metrics),
                    )
                    if scores.variance_kept:
                        member.scores.quality["variance kept by PCA"] = round(
                            float(np.mean(scores.variance_kept)), 4
                        )
        yield from (member.scores for member in panel)


def _for_heads(protocol: Protocol) -> Protocol:
    """No best head is ever chosen, so a fixed penalty needs no inner folds here."""
    penalty = replace(protocol.penalty, validated=len(protocol.penalty.alphas) > 1)
    metrics = [name for name in protocol.metrics if name in _HEAD_METRICS]
    return replace(protocol, penalty=penalty, metrics=metrics, draws={}, keep_maps=False)


def _panels(
    stimuli: Stimuli, recordings: Iterable[Recording], settings: Settings
) -> Iterator[tuple[Rows, list[Member]]]:
    panel: list[Member] = []
    shared, held = None, 0
    for recording in recordings:
        rows = rows_of(stimuli, recording, settings)
        member = _member(recording, rows, settings)
        del recording
        kept = member.subject.responses, member.subject.whole_brain
        size = sum(values.size for values in kept if values is not None)
        if shared and (held + size > _PANEL_VALUES or not np.array_equal(shared.time, rows.time)):
            yield shared, panel
            panel, held = [], 0
        shared, panel, held = rows, [*panel, member], held + size
    if shared:
        yield shared, panel


def _member(recording: Recording, rows: Rows, settings: Settings) -> Member:
    selection = select(recording, rows, settings)
    subject = Subject(selection.responses, list(selection.regions.values()))
    if selection.share < 1:
        subject.selected = selection.in_fold
    if settings.get("response_pca", {}).get("voxels") == "all":
        subject.whole_brain = rows.responses(recording.responses)
    if "searchlight" in settings and recording.neighbours is not None:
        subject.neighbours = restrict(recording.neighbours, selection.targets)
    elif "searchlight" in settings and recording.coordinates is not None:
        limit = "neighbours of one target"
        subject.neighbours = spheres(
            recording.coordinates[selection.targets],
            settings["searchlight"]["radius"],
            LIMITS[limit] + 1,
        )
        check_limit(limit, subject.neighbours.shape[1], "searchlight.radius")
    sizes = {name: round(len(own) * selection.share) for name, own in selection.regions.items()}
    scores = SubjectScores(
        recording.subject, selection.targets, sizes, [split.fold for split in rows.splits]
    )
    scores.quality["targets scored"] = round(len(selection.targets) * selection.share)
    return Member(subject, scores)


def _baselines(rows: Rows) -> dict[str, tuple[list[Cell], list[Designs]]]:
    nearness, width = rows.nearness(), rows.confounds.shape[1]
    taken = {
        split.fold: np.arange(width) < (split.confound_count or width) for split in rows.splits
    }
    designs = [
        Designs(1, width, lambda fold, _: (rows.confounds * taken[fold])[None]),
        Designs(1, nearness.shape[1], lambda *_: nearness[None]),
    ]
    cells = [
        Cell(f"baseline_{name}", 0, 0, NO_CONTEXT) for name in ("confounds", "autocorrelation")
    ]
    return {"layer": (cells, designs)}


def _stored_designs(
    features: Stored, rows: Rows, settings: Settings
) -> dict[str, tuple[list[Cell], list[Designs]]]:
    model, units = settings["condition"]["model"], {}
    arrays = stored_arrays(features.meta, settings["layers"], model, settings.get("depth"))
    for unit, own in groupby(arrays, key=lambda array: array[0]):
        cells, parts = [], []
        for _, context, layer in own:
            array = features.file[feature_key(unit, context, layer)]
            for head in range(array.shape[-2]):
                cells.append(Cell(model, layer, head + (unit != "layer"), context))
                parts.append((array, head))
        by_width = groupby(parts, key=lambda part: part[0].shape[-1])
        units[unit] = cells, [_designs(list(group), rows) for _, group in by_width]
    return units


def _designs(parts: list[tuple], rows: Rows) -> Designs:
    def load(fold: int, cells: slice) -> Array:
        designs = []
        for _, group in groupby(parts[cells], key=lambda part: id(part[0])):
            (array, first), *rest = group
            # A narrative's design has a leading axis: one entry per fold, or one for all.
            leading = (min(fold, len(array) - 1),) if array.ndim == 4 else ()
            heads = array[(*leading, slice(None), slice(first, first + len(rest) + 1))]
            designs += [rows.design(heads[:, head]) for head in range(heads.shape[1])]
        return np.stack(designs)

    return Designs(len(parts), parts[0][0].shape[-1] * rows.delay_count, load)
