"""Cross-validated scores of many designs on the subjects who share their rows."""

from collections.abc import Callable

import numpy as np
import torch

from brainalign.device import backing_off
from brainalign.encoding.fitting import solver_for
from brainalign.encoding.folds import Split
from brainalign.encoding.protocol import Designs, Protocol, Scores, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.subject_fold import Measured, SubjectFold
from brainalign.encoding.tally import Tally

# The values in one block of predictions: what fits a CPU's cache, or keeps a GPU busy.
_BLOCK_VALUES = {"cpu": 1 << 20, "cuda": 1 << 27}
_BATCH_BYTES = {"cpu": 3e7, "cuda": 4e9}


def cross_validate(
    designs: list[Designs],
    subjects: list[Subject],
    protocol: Protocol,
    device: torch.device,
    advance: Callable[[int], object] = lambda cells: None,
) -> list[Scores]:
    """Cells are numbered through all `designs`. `advance` hears of each batch of cells in each
    fold, once raw and once more if confounds are to be removed."""
    cells, folds = sum(group.count for group in designs), len(protocol.splits)
    names = [name for name in protocol.metrics if name != "fisher_log10_p"]
    scores = [
        Scores(
            {
                name: Tally(
                    cells, subject.responses.shape[1], subject.regions, folds, protocol.keep_maps
                )
                for name in names
            },
            np.zeros((cells, folds)),
        )
        for subject in subjects
    ]
    suffixes = ["", "_partial"] if any(name.endswith("_partial") for name in names) else [""]
    for place, split in enumerate(protocol.splits):
        for suffix in suffixes:
            scaler = Scaler(split, protocol.confounds if suffix else None, device)
            folds_of = [
                SubjectFold(subject, own, protocol, place, suffix, scaler)
                for subject, own in zip(subjects, scores, strict=True)
            ]
            first = 0
            for group in designs:
                _score_group(group, first, folds_of, protocol, split, scaler, advance)
                first += group.count
            del folds_of  # Before the next fold's copies of the responses are made.
    return scores


def _score_group(
    group: Designs,
    first: int,
    subjects: list[SubjectFold],
    protocol: Protocol,
    split: Split,
    scaler: Scaler,
    advance: Callable[[int], object],
) -> None:
    penalty, kind = protocol.penalty, scaler.device.type
    n, m, p, a = len(split.train), len(split.test), group.width, len(penalty.alphas)
    # Per cell: the values that one target takes in a block, and the bytes that the solver takes.
    per_target, solver = 0, 32.0 * n * min(n, p)
    if penalty.validated:
        sizes = n, p, a, len(scaler.inner.folds)
        per_target, solver = solver_for(*sizes).footprint(*sizes)
    per_target = max(m, per_target) if penalty.per_target and a > 1 else m
    solver += 24 * (n + m) * p
    if protocol.draws:
        solver += 4 * m * max(len(subject.selected) for subject in subjects)
    start, budget = 0, _BLOCK_VALUES[kind]
    while start < group.count:

        def work(budget: int, start: int = start) -> tuple[int, list[dict[str, Measured]]]:
            most = min(
                _BATCH_BYTES[kind] * budget / _BLOCK_VALUES[kind] / solver,
                budget / (1024 * per_target),
            )
            count = int(np.clip(most, 1, group.count - start))
            design = torch.as_tensor(
                group.load(split.fold, slice(start, start + count)), device=scaler.device
            )
            ridge = penalty.solve(*scaler(design.double()), scaler.inner)
            # Odd widths would halve the speed of the products.
            width = max(budget // (count * per_target) // 256 * 256, min(budget, 1024))
            return count, [subject.score(ridge, count, width) for subject in subjects]

        # Nothing is tallied until a batch has gone through, so a retry counts nothing twice.
        (count, results), budget = backing_off(work, budget)
        for subject, result in zip(subjects, results, strict=True):
            subject.tally(slice(first + start, first + start + count), result)
        start += count
        advance(count)
