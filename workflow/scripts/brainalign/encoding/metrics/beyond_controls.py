"""What a model explains together with the controls, beyond them, and in common with them."""

from dataclasses import replace

import torch
from torch import Tensor

from brainalign.encoding.joint import BestFit, fit_bands
from brainalign.encoding.subject_fold import Batch, Scorer, SubjectFold, TargetScores


class BeyondControls(Scorer):
    """The metrics `r_joint`, `r_gain`, `r2_unique` and `r2_shared`."""

    needs_r2 = True

    def __init__(self, fold: SubjectFold) -> None:
        super().__init__(fold)
        assert fold.subject.controls_fit
        self.stored = fold.subject.controls_fit(fold.split.fold)
        self.r, self.r2 = self._controls_fit().scores(fold)

    def _controls_fit(self) -> BestFit:
        return BestFit.of(self.stored, self.fold.scaler.device)

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Fit each cell jointly with the controls, and compare that with either side alone."""
        by_cell = [self._joint(*cell, batch.width) for cell in zip(*batch.design, strict=True)]
        r, r2 = (TargetScores.joined(cells) for cells in zip(*by_cell, strict=True))
        unique = _difference(r2, self.r2, r2)
        return {
            "r_joint": r,
            "r_gain": _difference(r, self.r, r),
            "r2_unique": unique,
            "r2_shared": _difference(batch.r2, unique, r2),
        }

    def _joint(self, train: Tensor, test: Tensor, width: int) -> list[TargetScores]:
        controls, best = self.fold.control_bands(), self._controls_fit()
        # A model that is itself one of the controls is not entered twice.
        if not any(
            band.shape == train.shape and band.allclose(train, atol=1e-4) for band, _ in controls
        ):
            best = fit_bands([*controls, (train, test)], self.fold, width, best)
        return best.scores(self.fold)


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
