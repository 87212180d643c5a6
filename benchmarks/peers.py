"""What a careful user of himalaya, scikit-learn and NumPy would write. All of it is float32."""

import warnings
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from brainalign.arrays import Array
from brainalign.encoding.draws import Draws
from brainalign.encoding.splits import Split


def scaled(values: Array, split: Split) -> tuple[Array, Array]:
    train = values[split.train]
    mean, spread = train.mean(axis=0), train.std(axis=0)
    return (train - mean) / spread, (values[split.test] - mean) / spread


def pearson(first: Array, second: Array) -> Array:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    products = (
        np.einsum("ij,ij->j", a, b) for a, b in ((first, second), (first, first), (second, second))
    )
    return next(products) / np.sqrt(next(products) * next(products))


def predict(
    peer: str,
    x: Array,
    y: Array,
    x_test: Array,
    alphas: list[float],
    per_target: bool,
    split: Split,
) -> Array:
    """`peer` is "scikit-learn", or a backend of himalaya."""
    if peer == "scikit-learn":
        import sklearn
        from sklearn.linear_model import Ridge

        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            return Ridge(alphas[0], fit_intercept=False, copy_X=False).fit(x, y).predict(x_test)
    from himalaya import kernel_ridge, ridge
    from himalaya.backend import set_backend

    warnings.simplefilter("ignore")
    backend, wide = set_backend(peer), x.shape[1] > len(x)
    if len(alphas) == 1:
        model = (kernel_ridge.KernelRidge if wide else ridge.Ridge)(alpha=alphas[0])
    else:
        inner = [
            (np.r_[0:start, stop : len(x)], np.arange(start, stop))
            for start, stop in pairwise(split.edges)
        ]
        options = {"local_alpha": per_target, "n_targets_batch": None if "cuda" in peer else 4096}
        kind = kernel_ridge.KernelRidgeCV if wide or not per_target else ridge.RidgeCV
        model = kind(alphas=alphas, cv=inner, solver_params=options)
    return backend.to_numpy(model.fit(x, y).predict(x_test))


def neighbour_matrix(neighbours: Array) -> csr_array:
    rows, slots = np.nonzero(neighbours >= 0)
    return csr_array(
        (np.ones(len(rows), np.float32), (rows, neighbours[rows, slots])), (len(neighbours),) * 2
    )


def searchlight(predicted: Array, observed: Array, draws: Draws, neighbours: csr_array) -> Array:
    margins = np.empty((len(draws.right), predicted.shape[1]), np.float32)
    for draw, (right, wrong) in enumerate(zip(draws.right, draws.wrong, strict=True)):
        y, p, q = observed[right], predicted[right], predicted[wrong]
        margins[draw] = np.einsum("ij,ij->j", p - q, p + q - 2 * y)
    return 0.5 - np.sign(neighbours @ margins.T).mean(axis=1) / 2
