"""Inner folds that refit the means, trends and confounds without their held-out rows.

Those terms were removed from all training rows at once, so the remaining rows of any inner fold
determine part of its held-out rows. A wide model finds that constraint, and then seems to need no
penalty. Every solver therefore treats the terms as unpenalised regressors of each inner fit.

Let Q be their orthonormal basis and B the held-out rows. Refitting Q without B turns the held-out
responses y into M y, where M = (I − Q[B] Q[B]ᵀ)⁻¹. Errors are weighted by M⁻¹, which undoes the
noise that the refit adds where the other rows say little about a term. A direction that lies
wholly inside B, such as the trend of a short run, cannot be refitted and is not scored.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from brainalign.encoding.spectra import eigenpairs, suits_float32
from brainalign.products import product

# A direction lies inside a fold when less than this share of it lies in the other rows.
_INSIDE = 1e-6


@dataclass
class InnerFold:
    """`directions` is held-out rows × any, orthonormal. `outside` is the share of each direction's
    term that lies in the other rows, and 0 for a term inside the fold."""

    rows: slice
    directions: Tensor
    outside: Tensor

    def weighted(self, power: float, values: Tensor) -> Tensor:
        """M to that power, times … × held-out rows × columns."""
        factors = torch.where(self.outside > 0, self.outside**-power, 0) - 1
        change = (self.directions * factors).to(values.dtype)
        return product(change, self.directions.T.to(values.dtype) @ values, values)

    def identity(self) -> Tensor:
        """The identity matrix of the held-out rows, in float64."""
        return torch.eye(len(self.directions), dtype=torch.float64, device=self.outside.device)

    def solve(self, block: Tensor, values: Tensor) -> Tensor:
        """block⁻¹ values, for the fold's own block of a residual operator. Such a block is
        singular along the directions inside the fold, so those are filled in first."""
        inside = self.directions[:, self.outside == 0]
        size = block.diagonal(dim1=-2, dim2=-1).amax(dim=-1)[..., None, None]
        # The last term covers a block that rounding has left slightly indefinite.
        filler = inside @ inside.T + 1e-14 * self.identity()
        filled = block + torch.where(size > 0, size, 1) * filler
        return torch.cholesky_solve(values, torch.linalg.cholesky(filled))


@dataclass
class InnerFolds:
    """`nuisance` is Q: training rows × terms, orthonormal, in float64."""

    nuisance: Tensor
    folds: list[InnerFold]

    @classmethod
    def cut(cls, nuisance: Tensor, edges: list[int]) -> "InnerFolds":
        """Inner fold k holds out the training rows edges[k]:edges[k + 1]."""
        folds = []
        for start, stop in pairwise(edges):
            directions, lengths, _ = torch.linalg.svd(nuisance[start:stop], full_matrices=False)
            touched = lengths > 1e-8
            outside = 1 - lengths[touched] ** 2
            outside *= outside > _INSIDE
            folds.append(InnerFold(slice(start, stop), directions[:, touched], outside))
        return cls(nuisance, folds)

    def kernel_spectrum(self, design: Tensor, exact: bool = True) -> tuple[Tensor, Tensor]:
        """Eigenvalues and eigenvectors of XXᵀ, in the space that the nuisance terms leave.

        Unless they must be `exact`, float32 is used where it suits.
        """
        kernel, terms = design @ design.mT, self.nuisance.shape[1]
        # Shifted below zero, the terms sort first and cannot mix with what the design lacks.
        shift = kernel.diagonal(dim1=-2, dim2=-1).mean(dim=-1).clamp_min(1)[..., None, None]
        shifted = shift * (self.nuisance @ self.nuisance.T)
        quick = not exact and suits_float32(kernel + shifted)
        values, vectors = eigenpairs(kernel.sub_(shifted), quick)
        return values[..., terms:].clamp_min(0), vectors[..., terms:]
