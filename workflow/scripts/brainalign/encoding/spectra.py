"""Eigendecompositions of XᵀX and XXᵀ. Only the lower triangle of such a matrix is read."""

import torch
from torch import Tensor

# Eigenvalues below this share of the largest are rounding error.
NULL = 1e-11
# Float32 takes half the time. That counts from this many rows, and is safe where no eigenvalue lies
# below this share of the matrix's norm. Predictions then differ by under 1% at the smallest
# penalties, and by about 0.01% at those that fMRI needs.
_LARGE, _FAINTEST = 1500, 1e-6


def suits_float32(scatter: Tensor) -> bool:
    """Whether one matrix is large, and has no eigenvalue that float32's rounding would swamp."""
    if len(scatter) < _LARGE:
        return False
    lowered = scatter.float().tril_()
    lowered.diagonal().sub_(_FAINTEST * 2**0.5 * torch.linalg.matrix_norm(lowered))
    return not torch.linalg.cholesky_ex(lowered).info


def eigenpairs(scatter: Tensor, in_float32: bool) -> tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues and their vectors, in float64 however they were found."""
    values, vectors = torch.linalg.eigh(scatter.float() if in_float32 else scatter)
    return values.double(), vectors.double()


def spectrum(
    scatter: Tensor, largest: Tensor | None = None, exact: bool = True
) -> tuple[Tensor, Tensor]:
    """Eigenvalues and eigenvectors, with zeros for the directions that the data lack.

    Unless they must be `exact`, float32 is used where it suits.
    """
    values, vectors = eigenpairs(scatter, not exact and suits_float32(scatter))
    real = values > NULL * (values[..., -1:] if largest is None else largest)
    return values * real, vectors.mul_(real[..., None, :])
