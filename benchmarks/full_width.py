"""The estimators at the widths that labs use, on simulated data with a realistic spectrum."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import peers
import realistic_data
from brainalign.arrays import Array
from measure import Case, isolated

ALPHAS = np.logspace(0, 6, 13)
INNER_FOLDS, SEARCH_STEPS, TARGET_BATCH = 5, 20, 4096
# Our mean held-out r may be this much below a peer's.
SHORTFALL = 0.002

# Fits the training rows of a design with these bands, and predicts the test rows.
Method = Callable[[Array, Array, Array, list[int]], Array]


def ours(device: str, x: Array, y: Array, x_test: Array, widths: list[int]) -> Array:
    import brainalign

    model = brainalign.RidgeCV(ALPHAS, device=device)
    if len(widths) > 1:
        model = brainalign.BandedRidgeCV(widths, ALPHAS, device=device)
    return model.fit(x, y).predict(x_test)


def himalaya(
    backend: str, steps: int, x: Array, y: Array, x_test: Array, widths: list[int]
) -> Array:
    """By its faster solver: kernel ridge where columns outnumber rows."""
    from himalaya import kernel_ridge, ridge
    from himalaya.backend import set_backend

    warnings.simplefilter("ignore")
    arrays, options = set_backend(backend), dict[str, Any](n_targets_batch=TARGET_BATCH)
    if len(x) > 5000:  # All penalties at once would take 6 GB.
        options["n_alphas_batch"] = 4
    if len(widths) > 1:
        options |= {"alphas": ALPHAS, "n_iter": steps, "progress_bar": False}
        groups = np.repeat(np.arange(len(widths)), widths)
        model = ridge.GroupRidgeCV(groups, cv=INNER_FOLDS, solver_params=options, random_state=0)
    else:
        kind = kernel_ridge.KernelRidgeCV if x.shape[1] > len(x) else ridge.RidgeCV
        model = kind(ALPHAS, cv=INNER_FOLDS, solver_params=options)
    return arrays.to_numpy(model.fit(x, y).predict(x_test))


def plain_script(x: Array, y: Array, x_test: Array, widths: list[int]) -> Array:
    """NumPy in float32, with one eigendecomposition for each inner fold."""
    alphas, errors = ALPHAS.astype(np.float32), np.zeros((len(ALPHAS), y.shape[1]))

    def solve(train: Array, responses: Array, new: Array) -> tuple[Array, Array, Array]:
        values, axes = np.linalg.eigh(train.T @ train)
        return values, new @ axes, (train @ axes).T @ responses

    for held in np.array_split(np.arange(len(x)), INNER_FOLDS):
        values, new, products = solve(np.delete(x, held, 0), np.delete(y, held, 0), x[held])
        for error, alpha in zip(errors, alphas, strict=True):
            missed = (new / (values + alpha)) @ products - y[held[0] : held[-1] + 1]
            error += np.einsum("ij,ij->j", missed, missed)
    values, new, products = solve(x, y, x_test)
    return new @ (products / (values[:, None] + alphas[errors.argmin(axis=0)]))


def contender(method: Method, rows: int, widths: list[int], targets: int) -> Callable[[], Array]:
    """A quarter as many rows again are tested. A small fit first loads the method's libraries."""
    x, y = realistic_data.problem(rows + rows // 4, widths, targets)
    method(x[:50, :8], y[:50, :2], x[:2, :8], [8])
    return lambda: peers.pearson(method(x[:rows], y[:rows], x[rows:], widths), y[rows:])


def _probe(backend: str) -> float:
    work, start = contender(partial(himalaya, backend, 1), 2000, [768], 4000), time.perf_counter()
    work()
    return time.perf_counter() - start


def faster_backend(device: str) -> str:
    """himalaya's, by a small problem. Running the large ones on both would take hours."""
    return (
        "torch_cuda" if device == "cuda" else min(("numpy", "torch"), key=partial(isolated, _probe))
    )


def cases(device: str, backend: str) -> list[Case]:
    timed_once: dict[str, Any] = {}

    def case(
        name: str, target: float, *size: Any, peer: Method | None = None, steps: int = SEARCH_STEPS
    ) -> Case:
        label = "NumPy, one eigendecomposition per fold" if peer else f"himalaya, {backend}"
        others = {label: partial(contender, peer or partial(himalaya, backend, steps), *size)}
        own = timed_once.setdefault(str(size), partial(contender, partial(ours, device), *size))
        return Case(name, target, own, dict(others), SEARCH_STEPS / steps, shortfall=SHORTFALL)

    large = 7200, [3072], 20_000
    return [
        case("Full-width ridge, 7,200 × 3,072 × 20,000", 15, *large),
        case("The same full-width ridge", 6, *large, peer=plain_script),
        case("Full-width ridge, 900 × 3,072 × 28,000", 5, 900, [3072], 28_000),
        case("Banded, 3,000 × (40 + 1,024) × 4,000", 50, 3000, [40, 1024], 4000),
        case("Banded, 7,200 × (40 + 3,072) × 20,000", 100, 7200, [40, 3072], 20_000, steps=1),
        case("Banded, 2,000 × (512 + 512) × 2,000", 10, 2000, [512, 512], 2000),
    ]
