"""The wide ridge with further, narrow bands of features that have penalties of their own.

Let Z be the narrow bands' columns, D the diagonal matrix of their penalties, and A the residual
operator of the wide band, as in `wide_ridge`. Z's weights are (ZᵀAZ + D)⁻¹ ZᵀA y, and the wide band
fits what they leave. Holding the rows B out takes (AZ)[B]ᵀ A[B, B]⁻¹ (A y)[B] from ZᵀA y, and
likewise from ZᵀAZ. The wide band's decomposition thus serves every choice of D.
"""

import torch
from torch import Tensor

from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.ridge import on_test_rows
from brainalign.encoding.wide_ridge import HeldOutRows, Wide
from brainalign.products import product

# As a share of a column's sum of squares, the smallest penalty that float32 can validate.
SMALLEST_PENALTY = 1e-4


class WithNarrowBands(Wide):
    """Takes one cell, whose last columns are Z. `penalties` is any × those columns.

    A choice is a pair of a wide penalty and a row of `penalties`, and `pairs` lists them. Only
    their errors are found, which stand as the first inner sum beside a second one of zero. No
    column's penalty counts as less than `SMALLEST_PENALTY` allows.
    """

    def __init__(
        self,
        train: Tensor,
        test: Tensor | None,
        alphas: Tensor,
        inner: InnerFolds,
        penalties: Tensor,
    ) -> None:
        count = penalties.shape[1]
        super().__init__(train[..., :-count], None, alphas, inner)
        identity = torch.eye(count, device=train.device)
        self.readout = on_test_rows(test, torch.block_diag(self.readout[0], identity)[None])
        # Of the wide penalties that are validated as one, the largest stands for all.
        standing = torch.diff(self.place, append=self.place[-1:] + 1).nonzero()[:, 0]
        self.pairs = torch.cartesian_prod(standing, torch.arange(len(penalties)).to(standing))
        sizes = train[0, :, -count:].square().sum(dim=0)
        penalties = penalties.maximum(SMALLEST_PENALTY * sizes.clamp_min(1e-6 * sizes.max()))
        self._prepare_weights(train[0, :, -count:], alphas[standing], penalties)
        self._prepare_validation(train[0, :, -count:].float().contiguous(), penalties)

    def _prepare_weights(self, narrow: Tensor, alphas: Tensor, penalties: Tensor) -> None:
        self.spanned = product(self.basis, narrow.float())
        rest = narrow - product(self.basis.T, self.spanned).double()
        rest *= not self.complete
        staying, spanned = alphas / (self.values[:, None] + alphas), self.spanned.double()
        scatter = rest.T @ rest + (spanned.T * staying.T[:, None]) @ spanned
        self.inverses = _inverse(scatter, penalties).flatten(0, 1)
        self.rest, self.staying = rest.T.float().contiguous(), staying.float()
        fitted = (self.inverses * scatter.repeat_interleave(len(penalties), dim=0)).sum(dim=(1, 2))
        self.parameters = self.parameters[:, self.pairs[:, 0]] + fitted.float()

    def _prepare_validation(self, narrow: Tensor, penalties: Tensor) -> None:
        by_fold = [residuals for _, residuals in self.residuals_by_fold(self.spanned, narrow)]
        # penalties × columns × rows: ZᵀA
        self.residuals = torch.cat(by_fold, dim=1).mT.contiguous()
        scatter = torch.stack([part.double() @ narrow.double() for part in self.residuals])
        self.updates = [
            _update(held, residuals.double(), scatter, penalties)
            for held, residuals in zip(self.held_out, by_fold, strict=True)
        ]

    def validate(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return Uᵀy, and the errors as inner sums, 2 × 1 × pairs × v."""
        y, count = y.contiguous(), len(self.rest)
        scores, totals = product(self.basis, y), product(self.residuals, y)
        sums = y.new_zeros((2, len(self.pairs), y.shape[1]), dtype=torch.float64)
        errors = sums[0].unflatten(0, (len(self.distinct), -1))
        by_fold = zip(self.residuals_by_fold(scores, y), self.updates, strict=True)
        for (held, residuals), (projections, changes) in by_fold:
            observed = held.fold.weighted(0.5, y[held.fold.rows])
            for index, rows in enumerate(residuals):
                missed = product(held.solvers[index], rows)
                taken, wanted = product(projections[index], missed).tensor_split([count])
                change = product(changes[index], totals[index] - taken)
                errors[index] += torch.linalg.vecdot(change, change - 2 * wanted, dim=1)
                errors[index] += torch.linalg.vecdot(missed - observed, missed + observed, dim=0)
        return scores, sums[:, None]

    def weights(self, y: Tensor, projected: Tensor, choice: Tensor) -> Tensor:
        """Return the weights of the eigenvectors, and below them those of Z."""
        choice = choice[0].expand(y.shape[1])
        staying = self.staying[:, choice * len(self.distinct) // len(self.pairs)]
        totals = product(self.rest, y) + product(self.spanned.T, projected * staying)
        narrow = (self.inverses[choice] @ totals.T.double()[:, :, None])[:, :, 0].T.float()
        projected -= product(self.spanned, narrow)
        return torch.cat([projected.mul_(self.shrink[:, self.pairs[choice, 0]]), narrow])[None]


def _update(
    held: HeldOutRows, residuals: Tensor, scatter: Tensor, penalties: Tensor
) -> tuple[Tensor, Tensor]:
    """For one inner fold and each wide penalty: two projections of the wide band's errors, and
    for each D what turns the other rows' ZᵀA y into the change of the predictions.

    The first projection is what the fold adds to ZᵀA y. The second, like the change, is in an
    orthonormal basis of all that Z can change.
    """
    missed, taken = held.solvers.double() @ residuals, held.fold.weighted(0.5, residuals)
    basis, triangle = torch.linalg.qr(missed)
    changes = triangle[:, None] @ _inverse(scatter - taken.mT @ missed, penalties)
    return torch.cat([taken, basis], dim=2).mT.float().contiguous(), changes.float()


def _inverse(scatter: Tensor, penalties: Tensor) -> Tensor:
    """(scatter + D)⁻¹, as wide penalties × rows of `penalties` × columns × columns."""
    # Rounding can leave the scatter slightly indefinite.
    values, vectors = torch.linalg.eigh((scatter + scatter.mT) / 2)
    scatter = (vectors * values.clamp_min(0)[:, None]) @ vectors.mT
    system = scatter[:, None] + torch.diag_embed(penalties)
    return torch.cholesky_inverse(torch.linalg.cholesky(system))
