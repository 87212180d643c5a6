"""Cross-validated scores of many designs on the subjects who share their rows."""

import importlib
from collections.abc import Callable

import numpy as np
import torch

from brainalign.arrays import Array
from brainalign.device import backing_off
from brainalign.encoding.fitting import BLOCK_VALUES, block_width, solver_for
from brainalign.encoding.protocol import Designs, Protocol, Subject
from brainalign.encoding.scaling import Scaler
from brainalign.encoding.subject_fold import (
    Batch,
    Needs,
    PanelBatch,
    Scorer,
    SubjectFold,
    TargetScores,
    subject_folds,
)
from brainalign.encoding.tally import Tallies
from brainalign.study.metrics import METRICS, scorer_module

_BATCH_BYTES = {"cpu": 3e7, "cuda": 4e9}

_Measured = dict[str, TargetScores | Array]


def cross_validate(
    designs: list[Designs],
    subjects: list[Subject],
    protocol: Protocol,
    device: torch.device,
    advance: Callable[[int], object] = lambda cells: None,
) -> list[Tallies]:
    """Fit and score every design on every subject in every fold.

    Cells are numbered through all `designs`. `advance` hears of each batch of cells in each fold,
    once raw and once more if confounds are to be removed.
    """
    tallies = [Tallies(sum(group.count for group in designs), s, protocol) for s in subjects]
    raw = [name for name in protocol.metrics if not METRICS[name].raw]
    partial = [name for name in protocol.metrics if METRICS[name].raw]
    for place, split in enumerate(protocol.splits):
        for metrics in filter(None, (raw, partial)):
            scaler = Scaler(split, None if metrics is raw else protocol.confounds, device)
            pairs = zip(subject_folds(subjects, protocol, split, scaler), tallies, strict=True)
            folds = [_FoldScorers(fold, metrics, place, tally) for fold, tally in pairs]
            first = 0
            for group in designs:
                _score_group(group, first, folds, advance)
                first += group.count
            del folds, pairs  # Before the next fold's copies of the responses are made.
    return tallies


class _FoldScorers:
    """The scorers of some metrics in one subject's fold, and the tallies that they feed."""

    def __init__(self, fold: SubjectFold, metrics: list[str], place: int, tallies: Tallies) -> None:
        self.fold, self.place, self.tallies = fold, place, tallies
        classes = {name: _scorer_class(name) for name in metrics}
        self.scorers = {kind: kind(fold) for kind in dict.fromkeys(classes.values())}
        self.scorer_of = {name: self.scorers[kind] for name, kind in classes.items()}
        self.needs = Needs(
            predictions=any(kind.needs_predictions for kind in self.scorers),
            r2=any(kind.needs_r2 for kind in self.scorers),
        )
        for scorer in self.scorers.values() if fold.scaler.confounds is None else ():
            tallies.note(scorer.quality)

    def measure(self, panel: PanelBatch) -> _Measured:
        batch = Batch(self.fold, panel, self.needs)
        return {
            name: found for s in self.scorers.values() for name, found in s.measure(batch).items()
        }

    def tally(self, cells: slice, measured: _Measured) -> None:
        for name, scorer in self.scorer_of.items():
            self.tallies.add(name, self.place, cells, scorer, measured[METRICS[name].raw or name])


def _scorer_class(metric: str) -> type[Scorer]:
    module = importlib.import_module(scorer_module(metric))
    return getattr(module, METRICS[metric].scorer.split(".")[1])


def _score_group(
    group: Designs, first: int, subjects: list[_FoldScorers], advance: Callable[[int], object]
) -> None:
    split, scaler = subjects[0].fold.split, subjects[0].fold.scaler
    penalty, kind = subjects[0].fold.protocol.penalty, scaler.device.type
    n, m, p, a = len(split.train), len(split.test), group.width, len(penalty.alphas)
    # Per cell: the values that one target takes in a block, and the bytes that the solver takes.
    per_target, solver = 0, 32.0 * n * min(n, p)
    if penalty.validated:
        sizes = n, p, a, len(scaler.inner.folds)
        per_target, solver = solver_for(*sizes).footprint(*sizes)
    per_target = max(m, per_target) if penalty.per_target and a > 1 else m
    solver += 24 * (n + m) * p
    if subjects[0].needs.predictions:
        solver += 4 * m * max(len(subject.fold.selected) for subject in subjects)
    start, budget = 0, BLOCK_VALUES[kind]
    while start < group.count:

        def work(budget: int, start: int = start) -> tuple[int, list[_Measured]]:
            most = min(
                _BATCH_BYTES[kind] * budget / BLOCK_VALUES[kind] / solver,
                budget / (1024 * per_target),
            )
            count = int(np.clip(most, 1, group.count - start))
            design = scaler.design(group.load(split.fold, slice(start, start + count)))
            ridge = penalty.solve(*design, scaler.inner)
            width = block_width(budget, count * per_target)
            panel = PanelBatch([subject.fold for subject in subjects], design, ridge, width)
            return count, [subject.measure(panel) for subject in subjects]

        # Nothing is tallied until a batch has gone through, so a retry counts nothing twice.
        (count, results), budget = backing_off(work, budget)
        for subject, measured in zip(subjects, results, strict=True):
            subject.tally(slice(first + start, first + start + count), measured)
        start += count
        advance(count)
