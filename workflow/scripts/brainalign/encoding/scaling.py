"""Everything that is fitted before the ridge, on training rows only."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from brainalign.aliases import Array
from brainalign.encoding.folds import Split
from brainalign.encoding.timeline import DUST

# A fold too small to spare the degrees of freedom is dominated by its sampling error anyway.
_FEWEST_FREE_ROWS = 3


class Scaler:
    """Z-scores columns by their training rows, after regressing out any confounds."""

    def __init__(self, split: Split, confounds: Array | None, device: torch.device) -> None:
        self.count, self.device = len(split.train), device
        self.rows = torch.as_tensor([*split.train, *split.test], device=device)
        self.trends = None if split.trends is None else torch.as_tensor(split.trends, device=device)
        self.confounds: Tensor | None = None
        self.test_confounds: Tensor | None = None
        if confounds is not None:
            scaled = self._scaled(torch.as_tensor(confounds, dtype=torch.float64))
            # An orthonormal basis on the training rows, carried over to the test rows.
            self.confounds = scaled @ _whitening(scaled[: self.count])
            test = scaled[self.count :] - scaled[self.count :].mean(dim=0)
            basis = test @ _whitening(test)
            if len(test) - 1 - basis.shape[1] >= _FEWEST_FREE_ROWS:
                self.test_confounds = basis

    def __call__(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """… × rows × columns to training and test rows. Test rows are centred on their own mean,
        which no score depends on. Columns that hold only rounding error become 0."""
        scaled = self._scaled(values)
        train, test = scaled[..., : self.count, :], scaled[..., self.count :, :]
        test -= test.mean(dim=-2, keepdim=True)
        if self.test_confounds is not None:
            # The training rows' confound weights err alike for features and responses that are
            # both autocorrelated. That shared error would score, so r is partial within the fold.
            basis = self.test_confounds.to(test.dtype)
            test -= basis @ (basis.T @ test)
        test *= _mean_square(test) > DUST**2
        return train, test

    def _scaled(self, values: Tensor) -> Tensor:
        values = values.to(self.device).index_select(-2, self.rows)
        train = values[..., : self.count, :]
        mean = train.mean(dim=-2, keepdim=True)
        values -= mean
        variance = _mean_square(train)
        size = variance + mean.square()
        # Rounding follows the size of a whole vector, so a flat one has dust in its small entries.
        varies = variance.sum(dim=-1, keepdim=True) > (DUST / 10) ** 2 * size.sum(
            dim=-1, keepdim=True
        )
        for basis in (self.trends, self.confounds):
            if basis is not None:
                basis = basis.to(values.dtype)
                values[..., : len(basis), :] -= basis @ (basis[: self.count].T @ train)
                variance = _mean_square(train)
        values *= torch.where(varies & (variance > DUST**2 * size), variance.rsqrt(), 0)
        return values


def _whitening(columns: Tensor) -> Tensor:
    """What makes the columns orthonormal, less any that depend on the others."""
    _, strengths, axes = torch.linalg.svd(columns, full_matrices=False)
    kept = strengths > DUST * strengths.max()
    return axes[kept].T / strengths[kept]


def _mean_square(values: Tensor) -> Tensor:
    return torch.linalg.vecdot(values, values, dim=-2).unsqueeze(-2) / values.shape[-2]


def inverse_norm(values: Tensor) -> Tensor:
    """One over the length of each column, and 0 for a column of zeros."""
    squares = torch.linalg.vecdot(values, values, dim=-2)
    return torch.where(squares > 0, squares.rsqrt(), 0)


@dataclass
class Targets:
    """One subject's responses in one split, in float32: rows × targets."""

    train: Tensor
    test: Tensor

    @cached_property
    def unit_test(self) -> Tensor:
        return self.test * inverse_norm(self.test)

    @cached_property
    def gram(self) -> Tensor:
        """YYᵀ, from which a shared penalty is chosen at a cost that does not grow with targets."""
        return _gram(self.train, self.train)

    @cached_property
    def factor(self) -> Tensor:
        """A matrix with the same YYᵀ and no more columns than rows."""
        if self.train.shape[1] <= len(self.train):
            return self.train
        values, vectors = torch.linalg.eigh(self.gram)
        return (vectors * values.clamp_min(0).sqrt()).float()

    def components(self, count: int) -> tuple["Targets", float]:
        """Scores on the training rows' leading principal components, and the variance kept."""
        values, vectors = torch.linalg.eigh(self.gram)
        kept = (values > DUST * values[-1]).nonzero()[:, 0].flip(0)[:count]
        lengths, vectors = values[kept].sqrt(), vectors[:, kept]
        test = _gram(self.test, self.train) @ (vectors / lengths)
        share = float(values[kept].sum() / values.sum().clamp_min(1e-30))
        return Targets((vectors * lengths).float(), test.float()), share


def _gram(first: Tensor, second: Tensor) -> Tensor:
    return (first @ second.T).double()
