"""The Gromov-Wasserstein distance between two RDMs, with squared loss and equal weights."""

import os

import numpy as np

from brainalign.arrays import Array


def gromov_wasserstein(first: Array, second: Array, starts: int, rng: np.random.Generator) -> float:
    """The lowest cost found from several starts, none of which knows the true pairing."""
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):  # POT would import each one it finds.
        os.environ[f"POT_BACKEND_DISABLE_{backend}"] = "1"
    from ot.gromov import gromov_wasserstein2

    rows = len(first)
    # Shuffled, so that ties in the solver cannot fall towards the diagonal.
    order = rng.permutation(rows)
    second = second[order][:, order]
    by_eccentricity = np.zeros((rows, rows))
    by_eccentricity[np.argsort(first.mean(axis=0)), np.argsort(second.mean(axis=0))] = 1
    couplings = [by_eccentricity, np.full((rows, rows), 1 / rows)]
    couplings += [np.eye(rows)[rng.permutation(rows)] for _ in range(starts - 2)]
    costs = [
        gromov_wasserstein2(first, second, G0=start / rows, symmetric=True) for start in couplings
    ]
    return max(float(min(costs)), 0.0)


def pairing_cost(first: Array, second: Array, product: Array) -> Array:
    """The same cost for a one-to-one pairing, from its Σ first · second."""
    return (
        np.maximum(np.square(first).sum() + np.square(second).sum() - 2 * product, 0) / first.size
    )
