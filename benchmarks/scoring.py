"""Ridge and searchlight on simulated arrays of the papers' sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import peers
from brainalign.arrays import Array
from brainalign.encoding.draws import draw_chunks, restrict, spheres
from brainalign.encoding.grouping import contiguous
from brainalign.encoding.splits import Split, make_split
from measure import Case

WIDE = [10.0**power for power in range(-9, 10)]
USUAL = [10.0**power for power in range(-2, 8)]


@dataclass
class Problem:
    rows: int
    features: int
    cells: int
    subjects: int
    targets: int
    folds: int
    inner: int
    alphas: list[float]
    per_target: bool = False
    validated: bool = True
    timed_folds: int | None = None

    def data(self) -> tuple[Array, list[Array], list[Split]]:
        rng, fold = np.random.default_rng(0), contiguous(self.rows, self.folds)
        x = rng.standard_normal((self.cells, self.rows, self.features), np.float32)
        x += (
            rng.standard_normal((self.rows, 10), np.float32)
            @ rng.standard_normal((10, self.features), np.float32)
            / 3
        )
        signal = x[0] @ rng.standard_normal((self.features, self.targets), np.float32)
        signal *= rng.random(self.targets, np.float32) ** 2 / signal.std(axis=0)
        responses = [
            signal + rng.standard_normal(signal.shape, np.float32) for _ in range(self.subjects)
        ]
        splits = [
            make_split(
                f,
                np.flatnonzero(fold != f),
                np.flatnonzero(fold == f),
                contiguous((fold != f).sum(), self.inner),
            )
            for f in range(self.timed_folds or self.folds)
        ]
        return x, responses, splits


def our_ridge(problem: Problem, device: str) -> Callable[[], Array]:
    import torch

    from brainalign.encoding.crossval import cross_validate
    from brainalign.encoding.fitting import Penalty
    from brainalign.encoding.protocol import Designs, Protocol, Subject

    x, responses, splits = problem.data()
    penalty = Penalty(problem.alphas, problem.per_target, problem.validated)
    protocol = Protocol(splits, penalty, ["r"], contiguous(problem.rows, problem.folds))
    designs = [Designs(problem.cells, problem.features, lambda fold, cells: x[cells])]

    def work() -> Array:
        scores = cross_validate(
            designs, [Subject(y) for y in responses], protocol, torch.device(device)
        )
        return np.stack([subject.scores()["r"].map for subject in scores], axis=1)

    return work


def peer_ridge(problem: Problem, peer: str, cells: int) -> Callable[[], Array]:
    x, responses, splits = problem.data()
    # Untimed, as all cells could share it.
    prepared = [[peers.scaled(y, split) for y in responses] for split in splits]

    def work() -> Array:
        r = np.zeros((cells, problem.subjects, problem.targets))
        for cell in range(cells):
            for split, subjects in zip(splits, prepared, strict=True):
                train, test = peers.scaled(x[cell], split)
                for subject, (y, y_test) in enumerate(subjects):
                    predicted = peers.predict(
                        peer, train, y, test, problem.alphas, problem.per_target, split
                    )
                    r[cell, subject] += peers.pearson(predicted, y_test) / len(splits)
        return r

    return work


def brain_neighbours(targets: int, width: int) -> Array:
    """The nearest voxels in a slab the shape of a cortex."""
    return restrict(
        spheres(np.argwhere(np.ones((70, 50, 8)))[:targets].astype(float), 4, width),
        np.arange(targets),
    )


def searchlight(width: int, ours: bool) -> Callable[[], Array]:
    rng = np.random.default_rng(0)
    observed, noise = rng.standard_normal((2, 305, 28_000), np.float32)
    predicted, neighbours = 0.01 * observed + 0.3 * noise, brain_neighbours(28_000, width)
    draws = draw_chunks(np.arange(305), 1000, 20, True, rng)
    assert draws is not None
    if not ours:
        return partial(
            peers.searchlight, predicted, observed, draws, peers.neighbour_matrix(neighbours)
        )
    from brainalign.encoding import searchlight as module

    return lambda: module.searchlight(predicted, observed, draws, neighbours)[0]


def cases(device: str) -> list[Case]:
    backends = ["torch_cuda"] if device == "cuda" else ["numpy", "torch"]

    def ridge(name: str, target: float, problem: Problem, cells: int, ties: float = 0) -> Case:
        names = {f"himalaya, {backend}": backend for backend in backends}
        if len(problem.alphas) == 1:
            names["scikit-learn"] = "scikit-learn"
        others = {label: partial(peer_ridge, problem, peer, cells) for label, peer in names.items()}
        return Case(
            name,
            target,
            partial(our_ridge, problem, device),
            dict(others),
            problem.cells / cells,
            ties=ties,
        )

    def sentences(
        features: int, cells: int, alphas: list[float], validated: bool = True
    ) -> Problem:
        return Problem(243, features, cells, 6, 3000, 5, 5, alphas, validated=validated)

    found = [
        ridge(
            "Narrative ridge on 10 components, 13 layers",
            15,
            Problem(1211, 40, 13, 1, 28_000, 4, 10, WIDE, True),
            1,
            ties=0.02,
        ),
        ridge("Sentence ridge, fixed, 13 layers", 30, sentences(768, 13, [0.2], False), 13),
        ridge("The same, also ranking layers on inner folds", 1, sentences(768, 13, [0.2]), 13),
        ridge("Sentence ridge, fixed, 144 heads", 30, sentences(64, 144, [0.2], False), 12),
        ridge("Sentence ridge, nested, 13 layers", 15, sentences(768, 13, USUAL), 1),
        ridge("Sentence ridge, nested, 144 heads", 15, sentences(64, 144, USUAL), 1),
        ridge(
            "Ridge without PCA, 3,000 × 3,072, one fold",
            1,
            Problem(3000, 3072, 1, 1, 4000, 4, 10, WIDE, True, timed_folds=1),
            1,
            ties=0.02,
        ),
    ]
    for width in (27, 80) if device == "cpu" else ():
        peer = {"NumPy and SciPy": partial(searchlight, width, False)}
        found.append(
            Case(
                f"Searchlight, {width} neighbours",
                10,
                partial(searchlight, width, True),
                dict(peer),
                tolerance=0.0011,
            )
        )
    return found
