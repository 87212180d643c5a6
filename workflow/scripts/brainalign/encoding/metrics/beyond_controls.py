"""What a model explains together with the controls, beyond them, and in common with them."""

from dataclasses import replace

import torch

from brainalign.encoding.joint import BestFit, fit_bands, without_copies
from brainalign.encoding.subject_fold import (
    Batch,
    PanelBatch,
    Scaled,
    Scorer,
    SubjectFold,
    TargetScores,
)


class BeyondControls(Scorer):
    """The metrics `r_joint`, `r_gain`, `r2_unique` and `r2_shared`."""

    needs_r2 = True

    def __init__(self, fold: SubjectFold) -> None:
        super().__init__(fold)
        self.r, self.r2 = BestFit.of_controls(fold).scores(fold)

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Fit each cell jointly with the controls, and compare that with either side alone."""
        panel = batch.panel
        if "joint" not in panel.shared:
            panel.shared["joint"] = [
                _joint(cell, panel) for cell in zip(*panel.design, strict=True)
            ]
        by_cell = [subjects[panel.folds.index(self.fold)] for subjects in panel.shared["joint"]]
        r, r2 = (TargetScores.joined(cells) for cells in zip(*by_cell, strict=True))
        unique = _difference(r2, self.r2, r2)
        return {
            "r_joint": r,
            "r_gain": _difference(r, self.r, r),
            "r2_unique": unique,
            "r2_shared": _difference(batch.r2, unique, r2),
        }


def _joint(model: Scaled, panel: PanelBatch) -> list[list[TargetScores]]:
    """Each subject's r and R² of one cell together with the controls."""
    controls, best = panel.folds[0].control_bands(), [*map(BestFit.of_controls, panel.folds)]
    if band := without_copies(model, controls):
        fit_bands([*controls, band], panel.folds, panel.width, best, adds_last=True)
    return [fit.scores(fold) for fit, fold in zip(best, panel.folds, strict=True)]


def _difference(first: TargetScores, second: TargetScores, joint: TargetScores) -> TargetScores:
    """Its layer is chosen as that of the `joint` fit is. However well either side is known, the
    difference may be all noise, so it counts as a fit that does not generalise."""
    assert first.by_block is not None and second.by_block is not None
    return replace(
        joint,
        by_target=first.by_target - second.by_target,
        by_block=first.by_block - second.by_block,
        generalising=torch.zeros_like(joint.generalising),
    )
