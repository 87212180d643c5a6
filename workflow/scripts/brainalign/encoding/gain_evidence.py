"""What a model adds to the controls in one fold, as evidence for each target."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import torch
from torch import Tensor

from brainalign.encoding.evidence import FoldEvidence, recorded_rows, unit_columns
from brainalign.encoding.fitting import Predicted
from brainalign.encoding.joint import LeastError, fit_bands, without_copies
from brainalign.encoding.subject_fold import Scaled, SubjectFold

_BYTES = 4


@dataclass
class _ControlPredictions(LeastError):
    """They can be as large as the responses, so they wait in a file, target by target."""

    file: IO[bytes]

    def take(self, predicted: Predicted, better: Tensor) -> None:
        values = unit_columns(predicted.values[0])
        values = values if better.all() else values.where(better, self.like(predicted))
        self.file.seek(_BYTES * len(values) * predicted.columns.start)
        self.file.write(values.T.contiguous().cpu().numpy().data)

    def like(self, predicted: Predicted) -> Tensor:
        """Read those of the same targets."""
        values = np.zeros(predicted.values[0].T.shape, np.float32)
        self.file.seek(_BYTES * values.shape[1] * predicted.columns.start)
        self.file.readinto(values.data)  # type: ignore[attr-defined]
        return torch.as_tensor(values, device=predicted.values.device).T


@dataclass
class _Gain(LeastError):
    controls: _ControlPredictions
    evidence: FoldEvidence

    def take(self, predicted: Predicted, better: Tensor) -> None:
        recorded, controls = recorded_rows(predicted), self.controls.like(predicted)
        # Chance moves only what the controls do not predict. A negative r of theirs is chance too.
        noise = recorded - controls * torch.linalg.vecdot(controls, recorded, dim=0).clamp_min(0)
        change = unit_columns(predicted.values[0]) - controls
        self.evidence.put(predicted.columns, change, recorded, noise, better)


def weigh_gains(
    model: Scaled, folds: list[SubjectFold], evidence: list[FoldEvidence], width: int, scratch: Path
) -> None:
    """Fill each subject's evidence. A target whose fit leaves the model out keeps its zeros."""
    bands = folds[0].control_bands()
    if not (band := without_copies(model, bands)):
        return
    with ExitStack() as files:
        controls = [
            _ControlPredictions(one.score.double(), files.enter_context(TemporaryFile(dir=scratch)))
            for one in evidence
        ]
        fit_bands(bands, folds, width, controls)
        gains = [_Gain(c.error, c, one) for c, one in zip(controls, evidence, strict=True)]
        fit_bands([*bands, band], folds, width, gains, adds_last=True)
