"""The noise ceiling within subjects, from the agreement of odd and even repeats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from brainalign.arrays import Array, finite_mean
from brainalign.data.recording import Recording
from brainalign.data.space import ALL_TARGETS
from brainalign.encoding.correlation import Jackknife, Observed
from brainalign.encoding.scaling import Targets
from brainalign.encoding.splits import Splits
from brainalign.encoding.target_selection import SelectedTargets, select_targets
from brainalign.results.scores import MetricScores, SubjectScores, ceiling_scores
from brainalign.stats.reliability_mixture import fit_mixture
from brainalign.study.experiment_keys import TargetChoice

# Fisher's z is infinite at 1.
_HIGHEST_R = 0.9999


@dataclass
class HalvesAgreement:
    """The split-half correlations of some targets, over the test rows of some blocks."""

    targets: Array
    blocks: Array
    rows: int
    r: Array
    # blocks × targets: each block's influence on r
    influence: Array

    def in_z(self, targets: Array) -> tuple[Array, Array]:
        """The correlations and influences of those of the `targets` that it has, as Fisher's z."""
        among = np.isin(self.targets, targets)
        r = self.r[among].clip(-_HIGHEST_R, _HIGHEST_R).astype(float)
        return np.arctanh(r), self.influence[:, among] / (1 - r**2)


class SplitHalves:
    """One subject's agreements: one over all folds, or one per fold if each selects its targets."""

    def __init__(self, name: str, selected: SelectedTargets, splits: Splits) -> None:
        assert selected.halves is not None
        self.name, self.targets = name, selected.targets
        self.folds = [split.fold for split in splits.by_fold]
        self.regions = {ALL_TARGETS: np.arange(len(selected.targets))} | selected.regions
        tests = [split.test[selected.repeated[split.test]] for split in splits.by_fold]
        self.block_ids = np.unique(splits.block[np.concatenate(tests)])
        self.weights, self.parts = np.zeros(len(self.block_ids)), list[HalvesAgreement]()
        for split, rows in zip(splits.by_fold, tests, strict=True):
            block, targets = (
                np.searchsorted(self.block_ids, splits.block[rows]),
                selected.in_fold(split),
            )
            halves = torch.as_tensor(selected.halves[:, rows][:, :, targets])
            odd, even = halves - halves.mean(dim=1, keepdim=True)
            # Nothing is fitted, so there are no training rows.
            found = Observed(Targets(odd[:0], odd), block).compare(slice(None), even[None], 0)
            jackknife = Jackknife(
                block, max(len(rows) - 1, 1), split.trends is not None, odd.device
            )
            r, blocks = found.scores[0], np.unique(block)
            influence = jackknife.weights[:, None] * jackknife.influence(found.without[0, 0])
            self.weights[blocks] = jackknife.weights.numpy() / len(splits.by_fold)
            self.parts.append(
                HalvesAgreement(targets, blocks, len(rows), r[0].numpy(), influence.numpy())
            )
        if selected.share == 1:
            self.parts = [self._joined()]

    def by_target(self) -> Array:
        """Return each target's own ceiling, which is NaN for one that no fold selected."""
        r = np.full((len(self.parts), len(self.targets)), np.nan, np.float32)
        for row, part in zip(r, self.parts, strict=True):
            row[part.targets] = part.r
        agreement = finite_mean(r, axis=0).clip(0, 1)
        return np.sqrt(2 * agreement / (1 + agreement))

    def _joined(self) -> HalvesAgreement:
        r = np.mean([part.r for part in self.parts], axis=0)
        influence = np.zeros((len(self.weights), len(r)), np.float32)
        for part in self.parts:
            between = self.weights[part.blocks, None] * (part.r - r)
            influence[part.blocks] = part.influence / len(self.parts) + between
        rows = sum(part.rows for part in self.parts)
        return HalvesAgreement(self.parts[0].targets, np.arange(len(influence)), rows, r, influence)


def within_ceilings(
    subjects: Iterable[tuple[Recording, Splits]], choice: TargetChoice
) -> Iterator[SubjectScores]:
    """Yield each subject's ceiling, on the folds and targets that the models are scored on."""
    everyone = [
        SplitHalves(
            recording.subject, select_targets(recording, splits, choice, needs_repeats=True), splits
        )
        for recording, splits in subjects
    ]
    names = dict.fromkeys(name for subject in everyone for name in subject.regions)
    found = {name: _region([s for s in everyone if name in s.regions], name) for name in names}
    for subject in everyone:
        blocks = np.stack([found[name][0][subject] for name in subject.regions])[None]
        r = MetricScores(
            blocks @ subject.weights,
            blocks[:, 0],
            region_blocks=blocks[:, 1:],
            block_ids=subject.block_ids,
            weights=subject.weights,
            variance_factor=np.ones((1, 1)),
            map=subject.by_target()[None],
            resolved=np.array([[found[name][1] for name in subject.regions]]),
        )
        regions = dict(list(subject.regions.items())[1:])
        yield ceiling_scores(subject.name, subject.targets, regions, subject.folds, r)


def _region(subjects: list[SplitHalves], name: str) -> tuple[dict[SplitHalves, Array], float]:
    """One mixture serves all subjects, so that a weak ceiling can show in their pooled targets."""
    blocks = {subject: np.full(len(subject.weights), np.nan) for subject in subjects}
    parts = [
        (subject, part, *part.in_z(subject.regions[name]))
        for subject in subjects
        for part in subject.parts
    ]
    parts = [(subject, part, z, influence) for subject, part, z, influence in parts if len(z)]
    if not parts:
        return blocks, 0
    noise, independent = _noise((part.rows, influence) for _, part, _, influence in parts)
    pooled = np.concatenate([z for _, _, z, _ in parts])
    mixture = fit_mixture(pooled, noise, independent)
    values, slopes = mixture.contributions(pooled, mixture.noise / np.sqrt(independent))
    start = 0
    for subject, part, z, influence in parts:
        among, weights = slice(start, start := start + len(z)), subject.weights[part.blocks]
        change = influence @ slopes[among] / len(z)
        blocks[subject][part.blocks] = values[among].mean() + change * weights.sum() / weights
    for subject, by_block in blocks.items():
        # A fold that selected none of the region's targets takes the other folds' mean.
        if (known := np.isfinite(by_block)).any():
            by_block[~known] = np.average(by_block[known], weights=subject.weights[known])
    return blocks, mixture.resolved(pooled)


def _noise(parts: Iterable[tuple[int, Array]]) -> tuple[float, float]:
    """The deviation of one target's z, and how many independent targets all of them are worth."""
    variances, independent = [], 0.0
    for rows, influence in parts:
        blocks, targets = influence.shape
        single = np.square(influence).sum(axis=0).mean()
        joint = np.square(influence.mean(axis=1)).sum()
        independent += min(single / joint, targets) if joint > 0 else 1
        variances.append(max(single * blocks / max(blocks - 1, 1), 1 / rows))
    return float(np.sqrt(np.mean(variances))), independent
