"""The controls' banded ridge in one fold, alone or with a model as a further band."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import DUST, Array
from brainalign.encoding.bands import NARROW_COLUMNS, weightings
from brainalign.encoding.correlation import Agreement
from brainalign.encoding.fitting import Fit, Predicted
from brainalign.encoding.subject_fold import Scaled, SubjectFold, TargetScores

# A model joins the controls only where it lowers a target's inner error by more than the variance
# of so many rows. Ties, as with a copy of the controls, thus go to the controls.
_MARGIN_ROWS = 0.01
# A model's column is a copy if the controls explain this share of it, far more than chance could.
_COPIED_SHARE = 0.8


@dataclass
class LeastError(ABC):
    """For each target of one fold, the inner error of the best fit so far."""

    error: Tensor

    def improve(self, predicted: Predicted, handicap: float) -> None:
        """Take the predictions of those targets whose error, with the handicap, is lower."""
        columns, error = predicted.columns, predicted.error[0] + handicap
        if (better := error < self.error[columns]).any():
            self.error[columns] = torch.where(better, error, self.error[columns])
            self.take(predicted, better)

    @abstractmethod
    def take(self, predicted: Predicted, better: Tensor) -> None:
        """Keep what is needed of the predictions, for the targets that they fit better."""


@dataclass
class BestFit(LeastError):
    """The best fit so far, with its test scores."""

    agreement: Agreement

    @classmethod
    def unfitted(cls, fold: SubjectFold) -> "BestFit":
        """Return what any fit improves on."""
        count, zeros = fold.targets.count, fold.jackknife.weights.new_zeros
        without = zeros((2, 1, len(fold.jackknife.weights), count))
        agreement = Agreement(zeros((2, 1, count)), without, zeros((1, count)))
        return cls(zeros(count, dtype=torch.float64) + torch.inf, agreement)

    @classmethod
    def of_controls(cls, fold: SubjectFold) -> "BestFit":
        """Read the stored fit of the controls alone."""
        assert fold.subject.controls_fit
        arrays = fold.subject.controls_fit(fold.split.fold).items()
        tensors = {
            name: torch.as_tensor(array, device=fold.scaler.device) for name, array in arrays
        }
        return cls(tensors.pop("error"), Agreement(**tensors))

    def arrays(self) -> dict[str, Array]:
        """Return its arrays by name, to be stored."""
        tensors = {"error": self.error} | vars(self.agreement)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def take(self, predicted: Predicted, better: Tensor) -> None:
        """Keep the scores."""
        for name, found in vars(predicted.agreement(with_r2=True)).items():
            kept = getattr(self.agreement, name)[..., predicted.columns]
            kept.copy_(torch.where(better, found, kept))

    def scores(self, fold: SubjectFold) -> list[TargetScores]:
        """Return r and R². The inner score, which chooses the best layer, is the inner R²."""
        averages, inner = fold.averages(), -self.error.mean()[None]
        averages.add(slice(None), self.agreement)
        return TargetScores.of(averages, inner, inner.new_zeros((1, 2)))


def without_copies(model: Scaled, controls: list[Scaled]) -> Scaled | None:
    """Return the model's band less what it copies from the controls, or None if nothing is left.

    A copy knows nothing new, but it gives its control further penalties to choose from. Over many
    targets, that alone would make a small and significant gain. So a column that the narrow
    controls explain almost wholly keeps only the rest. Wide bands need no such care, since their
    weights add up to one, and a copy then changes nothing.
    """
    train, test = model
    if any(band.shape == train.shape and band.allclose(train, atol=1e-4) for band, _ in controls):
        return None
    ordered = sorted(controls, key=lambda band: band[0].shape[1])
    widths = np.cumsum([band.shape[1] for band, _ in ordered])
    if not (narrow := ordered[: (widths <= min(2 * NARROW_COLUMNS, len(train) / 2)).sum()]):
        return model
    known, known_test = (torch.cat(side, dim=1) for side in zip(*narrow, strict=True))
    products, squares = known.T @ train, torch.linalg.vecdot(train, train, dim=0)
    weights = torch.linalg.pinv(known.T @ known, rtol=DUST**2, hermitian=True) @ products
    rest = squares - torch.linalg.vecdot(weights, products, dim=0)
    if not (copied := rest < (1 - _COPIED_SHARE) * squares).any():
        return model
    if not (left := rest > (10 * DUST) ** 2 * squares).any():
        return None
    weights *= copied
    return (train - known @ weights) * left, (test - known_test @ weights) * left


def fit_bands(
    bands: list[Scaled],
    folds: list[SubjectFold],
    width: int,
    best: Sequence[LeastError],
    adds_last: bool = False,
) -> None:
    """Improve each subject's `best` by a banded ridge. A panel shares its decompositions.

    With `adds_last`, `best` has the fits of all other bands. Such a fit stays one of the choices,
    so it is not made again.
    """
    train, test = (torch.cat(side, dim=1) for side in zip(*bands, strict=True))
    widths, penalty = [band.shape[1] for band, _ in bands], folds[0].protocol.penalty
    needed, handicap = None, 0.0
    if adds_last and len(penalty.alphas) > 1:
        needed, handicap = len(bands) - 1, _MARGIN_ROWS / len(train)
    else:  # A fixed penalty leaves no choice.
        for so_far in best:
            so_far.error.fill_(torch.inf)
    for weighting in weightings(train, test, widths, penalty.alphas, folds[0].scaler.inner, needed):
        for fold, so_far in zip(folds, best, strict=True):
            for predicted in Fit(weighting.ridge, 1, fold.targets, penalty, width):
                so_far.improve(predicted, handicap)
        del weighting  # Before the next one is decomposed.
