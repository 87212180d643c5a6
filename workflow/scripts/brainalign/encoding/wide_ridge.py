"""Ridge for one design of many rows and many columns.

Let Q be the basis of the nuisance terms, and U and λ the eigenvectors and eigenvalues of XXᵀ. The
fit leaves the residuals A y, where A = I − QQᵀ − U diag(λ / (λ + α)) Uᵀ. Holding the rows B out
leaves A[B, B]⁻¹ (A y)[B] there, with Q's weights refitted, so one decomposition serves all inner
folds and penalties.

To choose penalties, all but the largest eigenvalues are grouped into bins at most a factor of 2
wide, and each bin takes its mean. One product per bin then gives A y at every penalty. The final
fit is exact.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from brainalign.encoding.inner_folds import InnerFold, InnerFolds
from brainalign.encoding.ridge import (
    WeightedRidge,
    effective_parameters,
    on_test_rows,
)
from brainalign.encoding.scaling import Targets
from brainalign.encoding.spectra import NULL, spectrum
from brainalign.products import product, times

# As shares of the largest eigenvalue, the penalties that float32 can validate. Smaller ones count
# as the smallest. Past the largest, predictions only shrink in proportion.
_SMALLEST, _LARGEST = 1e-7, 1e2
# A flat spectrum gets narrower bins. In a single one, no row would tell anything about another.
_FEWEST_BINS, _MOST_BINS = 8, 26
# Most of a signal lies in the leading directions. Binning them would cost up to 0.005 in r.
_UNBINNED = 32
_SCATTER_STRIP = 512
# Float32 would swamp a direction that is shorter than this share of the longest.
_FAINT = 1e-3


def binned(eigenvalues: Tensor) -> tuple[list[slice], Tensor]:
    """Return the bins of ascending eigenvalues, and the eigenvalues as those make them.

    The largest ones follow the last bin, and stay as they are.
    """
    rest, means = eigenvalues[: max(len(eigenvalues) - _UNBINNED, 1)], eigenvalues.clone()
    octaves = torch.log2(rest[-1] / rest).nan_to_num(0)
    spread = float(octaves[rest > 0].max()) if rest[-1] > 0 else 0
    steps = (octaves / min(spread / _FEWEST_BINS + 1e-6, 1)).clamp_max(_MOST_BINS - 1)
    sizes = steps.floor().unique_consecutive(return_counts=True)[1]
    bins = [slice(*pair) for pair in pairwise([0, *sizes.cumsum(0).tolist()])]
    for members in bins:
        means[members] = rest[members].mean()
    return bins, means


class HeldOutRows:
    """What turns Uᵀy into one inner fold's residuals, at each distinct penalty."""

    def __init__(self, ridge: "Wide", fold: InnerFold, vectors: Tensor, terms: Tensor) -> None:
        self.fold, self.bins, self.complete = fold, ridge.bins, ridge.complete
        self.largest = slice(self.bins[-1].stop, None)
        # A is built from the share of each bin that stays in the residuals, and from what U does
        # not span. By subtraction from I, it would not be positive definite at small penalties.
        # That part is I − QQᵀ − UUᵀ, so where it exists the shares count from −1.
        staying = ridge.distinct[:, None] / (ridge.means + ridge.distinct[:, None])
        staying -= float(not self.complete)
        by_bin = staying[:, [members.start for members in self.bins]]
        leading = vectors[:, self.largest] * staying[:, None, self.largest]
        parts = torch.stack([vectors[:, members] @ vectors[:, members].T for members in self.bins])
        blocks = torch.tensordot(by_bin, parts, dims=1) + leading @ vectors[:, self.largest].T
        if not self.complete:
            blocks += fold.identity() - terms @ terms.T
            by_bin = torch.cat([by_bin, torch.ones_like(by_bin[:, :1])], dim=1)
        self.by_bin, self.leading = by_bin.float(), leading.float().contiguous()
        self.vectors = [vectors[:, members].float().contiguous() for members in self.bins]
        # penalties × rows × rows of the fold: A[B, B]⁻¹, with the fold's weighting of errors.
        solvers = fold.solve(blocks, fold.weighted(-0.5, fold.identity())).mT
        self.solvers = solvers.float().contiguous()

    def fit_residuals(
        self, by_bin: list[Callable[[Tensor], Tensor]], scores: Tensor, y: Tensor
    ) -> Tensor:
        """(A y)[B], as penalties × rows × targets. `scores` is Uᵀy, and `y` has all rows.

        Each of `by_bin` multiplies by one bin's scores.
        """
        fits = [multiply(vectors) for multiply, vectors in zip(by_bin, self.vectors, strict=True)]
        fits += [] if self.complete else [y[self.fold.rows]]
        mixed = product(self.by_bin, torch.stack(fits).flatten(1)).unflatten(1, fits[0].shape)
        return product(self.leading, scores[self.largest], mixed)


class Wide(WeightedRidge):
    """Takes one cell at a time."""

    def __init__(
        self, train: Tensor, test: Tensor | None, alphas: Tensor, inner: InnerFolds
    ) -> None:
        self.values, vectors, axes = _decomposed(train[0], inner, exact=len(alphas) == 1)
        self.readout = on_test_rows(test, axes[None])
        self.shrink = (1 / (self.values[:, None] + alphas)).float()
        self.parameters = effective_parameters(self.values[None], alphas)
        self.bins, self.means = binned(self.values)
        largest = self.values[-1] if self.values[-1] > 0 else alphas[0]
        self.distinct, self.place = alphas.clamp(_SMALLEST * largest, _LARGEST * largest).unique(
            return_inverse=True
        )
        further = (self.distinct[self.place] / alphas).clamp_max(1)
        self.further_shrinkage = torch.stack([further.square(), further])[:, :, None]
        self.complete = inner.nuisance.shape[1] + len(self.values) == train.shape[1]
        try:
            self._hold_out(vectors(torch.float32), inner)
        except torch.linalg.LinAlgError:  # Some feature lies almost wholly within one inner fold.
            self._hold_out(vectors(torch.float64), inner)

    def _hold_out(self, vectors: Tensor, inner: InnerFolds) -> None:
        self.basis = vectors.T.float().contiguous()
        self.held_out = [
            HeldOutRows(self, fold, vectors[fold.rows].double(), inner.nuisance[fold.rows])
            for fold in inner.folds
        ]

    @staticmethod
    def footprint(n: int, p: int, a: int, k: int) -> tuple[int, float]:
        """Return the values held for one target, and the solver's bytes, per cell."""
        return min(n, p) + (2 * _MOST_BINS + 2 * a) * n // k, float("inf")

    def residuals_by_fold(self, scores: Tensor, y: Tensor) -> Iterator[tuple[HeldOutRows, Tensor]]:
        """Yield each inner fold with its `fit_residuals`."""
        by_bin = [times(scores[members], len(self.held_out)) for members in self.bins]
        return ((held, held.fit_residuals(by_bin, scores, y)) for held in self.held_out)

    def validate(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return Uᵀy, and the inner sums, 2 × 1 × a × v."""
        y = y.contiguous()
        scores = product(self.basis, y)
        sums = y.new_zeros((2, len(self.distinct), y.shape[1]), dtype=torch.float64)
        for held, predictions in self.residuals_by_fold(scores, y):
            observed = held.fold.weighted(0.5, y[held.fold.rows])
            for solver, rows in zip(held.solvers, predictions, strict=True):
                torch.sub(observed, product(solver, rows), out=rows)
            sums[0] += torch.linalg.vecdot(predictions, predictions, dim=1)
            sums[1] += predictions.mul_(observed).sum(dim=1)
        return scores, (sums[:, self.place] * self.further_shrinkage)[:, None]

    def weights(self, y: Tensor, projected: Tensor, choice: Tensor) -> Tensor:
        """Return the weights of the eigenvectors."""
        return projected.mul_(self.shrink[:, choice[0]])[None]

    def project(self, y: Tensor) -> Tensor:
        """Return Uᵀy."""
        return product(self.basis, y)

    def pooled_sums(self, targets: Targets) -> Tensor:
        """Return the inner sums of each penalty, added over all targets."""
        parts = [self.validate(y)[1].sum(dim=-1) for y in targets.factor.split(1024, dim=1)]
        return torch.stack(parts).sum(dim=0)


def _decomposed(
    train: Tensor, inner: InnerFolds, exact: bool
) -> tuple[Tensor, Callable[[torch.dtype], Tensor], Tensor]:
    """λ, what gives U in at least some precision, and XᵀU."""
    rows, columns = train.shape
    longest = max(len(fold.directions) for fold in inner.folds)
    # XᵀX is the smaller, but what it leaves unspanned must have ample room in every inner fold.
    if columns + inner.nuisance.shape[1] + 2 * longest <= rows:
        values, axes = spectrum(_lower_scatter(train), exact=exact)
        if (real := values > 0).any():
            lengths, axes = values[real].sqrt(), axes[:, real]
            return values[real], partial(_left_vectors, train, axes, lengths), axes * lengths
        return values[:1], lambda _: torch.zeros_like(train[:, :1]), axes[:, :1]
    values, vectors = inner.kernel_spectrum(train, exact)
    real = values > NULL * values[-1]
    if not exact and values[0] > _FAINT**2 * values[-1]:
        return values, lambda _: vectors, product(vectors.T.float(), train.float()).T
    return values * real, lambda _: vectors, train.T @ vectors * real


def _lower_scatter(train: Tensor) -> Tensor:
    """The lower triangle of XᵀX, which is all that its decomposition reads."""
    scatter = train.new_zeros((train.shape[1],) * 2)
    for start in range(0, len(scatter), _SCATTER_STRIP):
        stop = start + _SCATTER_STRIP
        scatter[start:stop, :stop] = train[:, start:stop].T @ train[:, :stop]
    return scatter


def _left_vectors(train: Tensor, axes: Tensor, lengths: Tensor, precision: torch.dtype) -> Tensor:
    """The faintest directions are always found in float64."""
    whitening, faint = axes / lengths, lengths < _FAINT * lengths[-1]
    vectors = product(train.to(precision), whitening.to(precision))
    vectors[:, faint] = (train @ whitening[:, faint]).to(precision)
    return vectors
