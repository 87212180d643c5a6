"""Everything that is fitted before the ridge, on training rows only."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from brainalign.arrays import DUST, Array
from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.splits import Split
from brainalign.products import product

# A fold too small to spare the degrees of freedom is dominated by its sampling error anyway.
_FEWEST_FREE_ROWS = 3
# With more training rows, decomposing YYᵀ would cost more than it saves.
_MOST_FACTORED = 2000


class Scaler:
    """Z-scores columns by their training rows, after regressing out any trends and confounds.

    `inner` has the inner folds, which refit those same terms.
    """

    def __init__(self, split: Split, confounds: Array | None, device: torch.device) -> None:
        self.count, self.device = len(split.train), device
        self.rows = torch.as_tensor([*split.train, *split.test], device=device)
        self.trends = None if split.trends is None else torch.as_tensor(split.trends, device=device)
        self.confounds: Tensor | None = None
        self.test_confounds: Tensor | None = None
        # The degrees of freedom that the test rows have left.
        self.free_rows = max(len(split.test) - 1, 1)
        if confounds is not None:
            self._fit_confounds(torch.as_tensor(confounds[:, : split.confound_count]).double())
        terms = [self.trends]
        if self.trends is None:
            terms = [self.rows.new_full((self.count, 1), self.count**-0.5, dtype=torch.float64)]
        terms += [self.confounds]
        nuisance = torch.cat([term[: self.count] for term in terms if term is not None], dim=1)
        self.inner = InnerFolds.cut(nuisance, split.edges)

    def _fit_confounds(self, confounds: Tensor) -> None:
        scaled = self._scaled(confounds)
        # An orthonormal basis on the training rows, carried over to the test rows.
        self.confounds = scaled @ _whitening(scaled[: self.count])
        test = confounds.to(self.device)[self.rows[self.count :]]
        test = (test - test.mean(dim=0)) * inverse_norm(test)
        basis = test @ _whitening(test)
        if self.free_rows - basis.shape[1] >= _FEWEST_FREE_ROWS:
            # The test rows then lose their own confounds, whatever the training rows' weights.
            self.confounds, self.test_confounds = self.confounds[: self.count], basis
            self.free_rows -= basis.shape[1]

    def targets(self, responses: Array) -> "Targets":
        """One subject's responses, rows × targets, scaled and split."""
        return Targets(*self(torch.as_tensor(responses)))

    def design(self, features: Array) -> tuple[Tensor, Tensor]:
        """… × rows × features, scaled and split in float64."""
        return self(torch.as_tensor(features, device=self.device).double())

    def test_offset(self, features: Array) -> Tensor:
        """Return the mean that `design` takes from the scaled test rows, as one row."""
        scaled = self._scaled(torch.as_tensor(features, device=self.device).double())
        return scaled[..., self.count :, :].mean(dim=-2, keepdim=True)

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
                values[..., : len(basis), :] -= product(
                    basis, product(basis[: self.count].T, train)
                )
                variance = _mean_square(train)
        values *= torch.where(varies & (variance > DUST**2 * size), variance.rsqrt(), 0)
        return values


def _whitening(columns: Tensor) -> Tensor:
    """What makes the columns orthonormal, less any that depend on the others."""
    _, strengths, axes = torch.linalg.svd(columns, full_matrices=False)
    kept = strengths > DUST * strengths.max().clamp_min(1)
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
    def gram(self) -> Tensor:
        """YYᵀ, from which a shared penalty is chosen at a cost that does not grow with targets."""
        return product(self.train, self.train.T).double()

    @cached_property
    def factor(self) -> Tensor:
        """A matrix with the same YYᵀ and, if the rows are few, no more columns than rows."""
        if not len(self.train) < min(self.train.shape[1], _MOST_FACTORED):
            return self.train
        values, vectors = torch.linalg.eigh(self.gram)
        return (vectors * values.clamp_min(0).sqrt()).float()
