"""Representational dissimilarity matrices: squared distances over their mean."""

import numpy as np

from brainalign.arrays import DUST, Array
from brainalign.errors import UserError
from brainalign.geometry.cka import gram


def rdm_points(values: Array, order: str, components: int) -> Array:
    """The rows as principal-component scores, treated as the study's `rdm` option says."""
    if order == "pca_then_zscore" and 2 * components > len(values):
        raise UserError(
            f"geometry.rdm_components: z-scoring {components} components of {len(values)} rows "
            f"would make all distances nearly equal. Use at most {len(values) // 2}."
        )
    if order == "zscore_then_pca":
        spread = values.std(axis=0, dtype=float)
        values = values / np.where(spread > DUST * np.abs(values).max(axis=0), spread, np.inf)
    variances, vectors = np.linalg.eigh(gram(values))
    kept = np.flatnonzero(variances > DUST**2 * variances[-1])[::-1]
    kept = kept if order == "centred" else kept[:components]
    return vectors[:, kept] * (1 if order == "pca_then_zscore" else np.sqrt(variances[kept]))


def rdm(points: Array) -> Array:
    """Return the squared distances between the rows, divided by their mean."""
    products = points @ points.T
    distances = np.maximum(np.diag(products) + np.diag(products)[:, None] - 2 * products, 0)
    return distances / (distances.mean() or 1)


def same_spectrum(points: Array, rng: np.random.Generator) -> Array:
    """Random points with the same variance along each principal axis."""
    noise = rng.standard_normal(points.shape)
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * np.linalg.norm(points, axis=0)


def mean_influence(distances: Array) -> Array:
    """The share by which each row raises an RDM's mean, for an RDM whose mean is 1."""
    return 2 * distances.sum(axis=1) / distances.size
