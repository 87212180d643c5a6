"""Ridge for one design of many rows and many columns.

Let Q be the basis of the nuisance terms, and U and λ the eigenvectors and eigenvalues of XXᵀ. The
fit leaves the residuals A y, where A = I − QQᵀ − U diag(λ / (λ + α)) Uᵀ. Holding the rows B out
leaves A[B, B]⁻¹ (A y)[B] there, with Q's weights refitted, so one decomposition serves all inner
folds and penalties.

To choose penalties, the eigenvalues are grouped into bands a factor of √2 wide, and each band takes
its mean. One product per band then gives A y at every penalty. The final fit is exact. Bands a
factor of 2 wide would cost about 0.002 in held-out r.
"""

from itertools import pairwise

import torch
from torch import Tensor

from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.ridge import NULL, Ridge, best_penalty, effective_parameters, spectrum
from brainalign.encoding.scaling import Targets

# As shares of the largest eigenvalue, the penalties that float32 can validate. Smaller ones count
# as the smallest. Past the largest, predictions only shrink in proportion.
_SMALLEST, _LARGEST = 1e-7, 1e2
_MOST_BANDS = 50


def banded(eigenvalues: Tensor) -> tuple[list[slice], Tensor]:
    """The bands of ascending eigenvalues, and the mean of each."""
    steps = 2 * torch.log2(eigenvalues[-1:] / eigenvalues).nan_to_num(0)
    sizes = steps.clamp_max(_MOST_BANDS - 1).floor().unique_consecutive(return_counts=True)[1]
    bands = [slice(*pair) for pair in pairwise([0, *sizes.cumsum(0).tolist()])]
    return bands, torch.stack([eigenvalues[band].mean() for band in bands])


class Wide(Ridge):
    """Takes one cell at a time."""

    def __init__(self, train: Tensor, test: Tensor, alphas: Tensor, inner: InnerFolds) -> None:
        values, vectors, across = _decomposed(train[0], test[0], inner)
        self.inner, self.basis, self.across = inner.folds, vectors.float(), across.float()
        self.shrink = (1 / (values[:, None] + alphas)).float()
        self.parameters = effective_parameters(values[None], alphas)
        self.bands, means = banded(values)
        largest = values[-1].clamp_min(1)
        distinct, self.place = alphas.clamp(_SMALLEST * largest, _LARGEST * largest).unique(
            return_inverse=True
        )
        further = (distinct[self.place] / alphas).clamp_max(1)
        self.further_shrinkage = torch.stack([further.square(), further])[:, :, None]
        # A is built from the share of each band that stays in the residuals, and from what no band
        # spans. By subtraction from I, it would not be positive definite at small penalties.
        staying = distinct[:, None] / (means + distinct[:, None])
        self.complete = sum(inner.nuisance.shape[1:] + vectors.shape[1:]) == len(vectors)
        self.staying, self.solvers = staying.float(), []
        for fold in self.inner:
            held_vectors, terms = vectors[fold.rows], inner.nuisance[fold.rows]
            parts = torch.stack(
                [held_vectors[:, band] @ held_vectors[:, band].T for band in self.bands]
            )
            blocks = torch.tensordot(staying, parts, dims=1)
            if not self.complete:
                blocks += fold.identity() - terms @ terms.T - parts.sum(dim=0)
            solver = fold.solve(blocks, fold.weighted(-0.5, fold.identity())).mT
            self.solvers.append(solver.float().contiguous())

    @staticmethod
    def footprint(n: int, p: int, a: int, k: int) -> tuple[int, float]:
        """Return the values held for one target, and the solver's bytes, per cell."""
        return min(n, p) + (_MOST_BANDS + 2 * a) * n // k, float("inf")

    def _sums(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Uᵀy, and the inner sums, 2 × 1 × a × v."""
        scores = self.basis.T @ y
        sums = y.new_zeros((2, len(self.staying), y.shape[1]), dtype=torch.float64)
        for fold, solver in zip(self.inner, self.solvers, strict=True):
            held_basis, held = self.basis[fold.rows], y[fold.rows]
            fits = y.new_empty((len(self.bands), *held.shape))
            for band, fit in zip(self.bands, fits, strict=True):
                torch.mm(held_basis[:, band], scores[band], out=fit)
            residuals = torch.tensordot(self.staying, fits, dims=1)
            if not self.complete:
                residuals += held - fits.sum(dim=0)
            observed = fold.weighted(0.5, held)
            predictions = torch.baddbmm(observed, solver, residuals, alpha=-1)
            sums[0] += torch.linalg.vecdot(predictions, predictions, dim=1)
            sums[1] += predictions.mul_(observed).sum(dim=1)
        return scores, (sums[:, self.place] * self.further_shrinkage)[:, None]

    def fit_each(self, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Choose a penalty for each target, and predict with it."""
        scores, sums = self._sums(y)
        choice, chosen = best_penalty(sums)
        return (self.across @ scores.mul_(self.shrink[:, choice[0]]))[None], choice, chosen

    def pooled_sums(self, targets: Targets) -> Tensor:
        """Return the inner sums of each penalty, added over all targets."""
        parts = [self._sums(y)[1].sum(dim=-1) for y in targets.factor.split(1024, dim=1)]
        return torch.stack(parts).sum(dim=0)

    def operators(self, choice: Tensor) -> list[Tensor]:
        """Return the matrices that turn y into predictions, for one penalty per cell."""
        return [self.basis.T[None], (self.across * self.shrink[:, choice[0]])[None]]


def _decomposed(train: Tensor, test: Tensor, inner: InnerFolds) -> tuple[Tensor, Tensor, Tensor]:
    """λ, U, and the test rows' kernel with the training rows times U."""
    rows, columns = train.shape
    longest = max(len(fold.directions) for fold in inner.folds)
    # XᵀX is the smaller, but what it leaves unspanned must have ample room in every inner fold.
    if columns + inner.nuisance.shape[1] + 2 * longest <= rows:
        values, axes = spectrum(train.T @ train)
        if (real := values > 0).any():
            lengths, axes = values[real].sqrt(), axes[:, real]
            return values[real], train @ (axes / lengths), test @ (axes * lengths)
        return values[:1], torch.zeros_like(train[:, :1]), torch.zeros_like(test[:, :1])
    values, vectors = inner.kernel_spectrum(train)
    real = values > NULL * values[-1]
    return values * real, vectors, test @ train.T @ vectors * real
