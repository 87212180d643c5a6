"""Unbiased linear centred kernel alignment."""

import numpy as np

from brainalign.arrays import DUST, Array


def gram(values: Array) -> Array:
    """XXᵀ of the centred columns in float64; zeros if the rows differ only by rounding."""
    total, size = np.zeros((len(values), len(values))), 0.0
    for start in range(0, values.shape[1], 8192):
        block = values[:, start : start + 8192].astype(float)
        size += np.einsum("ij,ij->", block, block)
        block -= block.mean(axis=0)
        total += block @ block.T
    return total * (np.trace(total) > (DUST / 10) ** 2 * size)


def unit_kernel(kernel: Array) -> Array:
    """U-centred and of length 1, so that the inner product of two is
    HSIC(K, L) / √(HSIC(K, K) · HSIC(L, L)) with the unbiased estimator of HSIC."""
    rows, hollow = len(kernel), kernel - np.diag(np.diag(kernel))
    means = hollow.sum(axis=0) / (rows - 2)
    centred = hollow - means - means[:, None] + means.sum() / (rows - 1)
    np.fill_diagonal(centred, 0)
    length = np.linalg.norm(centred)
    return centred / length if length > 1e-12 * np.linalg.norm(kernel) else np.zeros_like(centred)


def length_influence(kernel: Array) -> Array:
    """The share by which each row raises a kernel's length, for a kernel of length 1."""
    return np.square(kernel).sum(axis=1)
