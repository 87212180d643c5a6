"""One ridge applied to one subject, in blocks of targets that fit the cache or the GPU."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.ridge import (
    FewFeatures,
    FewRows,
    FixedPenalty,
    Ridge,
    best_penalty,
    predict,
)
from brainalign.encoding.scaling import Targets
from brainalign.encoding.wide_ridge import Wide
from brainalign.study.experiment_keys import RidgeOptions

# Up to here, a hat matrix for every penalty is cheap enough.
_FEW_ROWS = 512


def solver_for(n: int, p: int, a: int, k: int) -> type[Ridge]:
    """The fastest solver for n training rows, p features, a penalties and k inner folds."""
    if n <= _FEW_ROWS:
        return FewFeatures if 2 * p <= n else FewRows
    # The two sides are the operations per target that the other solver does not need.
    return FewFeatures if 2 * p <= n and 4 * k * p * p <= a * n * n / k else Wide


@dataclass
class Penalty:
    """The penalties to choose from, and whether each target gets its own."""

    alphas: list[float]
    per_target: bool
    # Inner folds also give the training-only score by which a best layer is chosen.
    validated: bool = True

    @classmethod
    def of(cls, options: RidgeOptions) -> "Penalty":
        """Return the penalty that an experiment asks for."""
        return cls(options.alphas, options.penalty_per == "voxel")

    def solve(self, train: Tensor, test: Tensor, inner: InnerFolds) -> Ridge | FixedPenalty:
        """Everything about a batch of designs that does not depend on the responses."""
        if not self.validated:
            return FixedPenalty(train, test, self.alphas[0])
        solver = solver_for(train.shape[1], train.shape[2], len(self.alphas), len(inner.folds))
        return solver(train, test, train.new_tensor(self.alphas), inner)


class Fit:
    """Iterating yields, for each block of targets: the block, its predictions as cells × test rows
    × block, and its effective parameters per training row as cells × (block or 1)."""

    def __init__(
        self,
        ridge: Ridge | FixedPenalty,
        cells: int,
        targets: Targets,
        penalty: Penalty,
        width: int,
    ) -> None:
        self.ridge, self.targets, self.penalty, self.width = ridge, targets, penalty, width
        self.sums = torch.zeros((2, cells), dtype=torch.float64, device=targets.train.device)
        self.choices = [torch.zeros((cells, 1), dtype=torch.long, device=targets.train.device)]

    def __iter__(self) -> Iterator[tuple[slice, Tensor, Tensor]]:
        y = self.targets.train
        blocks = [slice(start, start + self.width) for start in range(0, y.shape[1], self.width)]
        leverage = self.ridge.parameters / len(y)
        if isinstance(self.ridge, FixedPenalty):
            operators = [self.ridge.hat]
        elif self.penalty.per_target and len(self.penalty.alphas) > 1:
            self.choices = []
            for block in blocks:
                predictions, choice, sums = self.ridge.fit_each(y[:, block])
                self.choices.append(choice)
                self.sums += sums.sum(dim=-1)
                yield block, predictions, leverage.gather(1, choice)
            return
        else:
            choice, self.sums = best_penalty(self.ridge.pooled_sums(self.targets))
            self.choices, operators = [choice[:, None]], self.ridge.operators(choice)
        for block in blocks:
            yield block, predict(operators, y[:, block]), leverage.gather(1, self.choices[0])

    def inner_score(self) -> Tensor:
        """Per cell, the correlation of the inner folds' predictions with all training responses."""
        square, cross = self.sums
        return torch.where(square > 0, cross / (square * self.targets.train.numel()).sqrt(), 0)

    def edge_shares(self) -> Tensor:
        """cells × 2: how often the smallest and the largest penalty were chosen."""
        choices = torch.cat(self.choices, dim=1)
        edges = torch.stack([choices == 0, choices == len(self.penalty.alphas) - 1], dim=1)
        return edges.float().mean(dim=-1)
