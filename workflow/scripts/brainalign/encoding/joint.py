"""The controls' banded ridge in one fold, alone or with a model as a further band."""

from dataclasses import dataclass

import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.encoding.bands import weightings
from brainalign.encoding.correlation import Agreement
from brainalign.encoding.fitting import Fit, Predicted
from brainalign.encoding.subject_fold import SubjectFold, TargetScores

# A model joins the controls only where it lowers a target's inner error by more than the variance
# of so many rows. Ties, as with a copy of the controls, thus go to the controls.
_MARGIN_ROWS = 0.01


@dataclass
class BestFit:
    """For each target of one fold, the inner error of the best fit so far, and its test scores."""

    error: Tensor
    agreement: Agreement

    @classmethod
    def unfitted(cls, fold: SubjectFold) -> "BestFit":
        """Return what any fit improves on."""
        count, zeros = fold.targets.count, fold.jackknife.weights.new_zeros
        without = zeros((2, 1, len(fold.jackknife.weights), count))
        agreement = Agreement(zeros((2, 1, count)), without, zeros((1, count)))
        return cls(zeros(count, dtype=torch.float64) + torch.inf, agreement)

    @classmethod
    def of(cls, arrays: dict[str, Array], device: torch.device) -> "BestFit":
        """Return a copy of what `arrays` gave."""
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        return cls(tensors.pop("error"), Agreement(**tensors))

    def arrays(self) -> dict[str, Array]:
        """Return its arrays by name, to be stored."""
        tensors = {"error": self.error} | vars(self.agreement)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def improve(self, predicted: Predicted, handicap: float) -> None:
        """Take the predictions of those targets whose error, with the handicap, is lower."""
        columns, error = predicted.columns, predicted.error[0] + handicap
        if not (better := error < self.error[columns]).any():
            return
        self.error[columns] = torch.where(better, error, self.error[columns])
        for name, found in vars(predicted.agreement(with_r2=True)).items():
            kept = getattr(self.agreement, name)[..., columns]
            kept.copy_(torch.where(better, found, kept))

    def scores(self, fold: SubjectFold) -> list[TargetScores]:
        """Return r and R². The inner score, which chooses the best layer, is the inner R²."""
        averages, inner = fold.averages(), -self.error.mean()[None]
        averages.add(slice(None), self.agreement)
        return TargetScores.of(averages, inner, inner.new_zeros((1, 2)))


def fit_bands(
    bands: list[tuple[Tensor, Tensor]],
    fold: SubjectFold,
    width: int,
    controls: BestFit | None = None,
) -> BestFit:
    """Fit a banded ridge to each band's scaled training and test rows.

    `controls` is the fit of all bands but the last, and is overwritten. That fit stays one of the
    choices, so it is not made again.
    """
    train, test = (torch.cat(side, dim=1) for side in zip(*bands, strict=True))
    widths, penalty = [band.shape[1] for band, _ in bands], fold.protocol.penalty
    best, needed = controls or BestFit.unfitted(fold), len(bands) - 1 if controls else None
    handicap = _MARGIN_ROWS / len(train) if controls else 0
    if len(penalty.alphas) == 1:  # A fixed penalty leaves no choice.
        best, handicap = BestFit.unfitted(fold), 0
    for weighting in weightings(train, test, widths, penalty.alphas, fold.scaler.inner, needed):
        for predicted in Fit(weighting.ridge, 1, fold.targets, penalty, width):
            best.improve(predicted, handicap)
        del weighting  # Before the next one is decomposed.
    return best
