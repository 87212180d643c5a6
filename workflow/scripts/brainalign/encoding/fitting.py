"""One ridge applied to one subject, in blocks of targets that fit the cache or the GPU."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from brainalign.encoding.ridge import Ridge, best_penalty, hat_matrix, make_ridge, predict
from brainalign.encoding.scaling import Targets, inverse_norm


@dataclass
class Penalty:
    alphas: list[float]
    per_target: bool
    # Inner folds also give the training-only score by which a best layer is chosen.
    validated: bool = True

    def solve(self, train: Tensor, test: Tensor, edges: list[int]) -> Ridge | Tensor:
        if self.validated:
            return make_ridge(train, test, self.alphas, edges)
        return hat_matrix(train, test, self.alphas[0])


class Fit:
    """Iterating yields the targets of each block and their predictions, cells × test rows × block.

    `ridge` is a hat matrix where the penalty is not validated.
    """

    def __init__(
        self, ridge: Ridge | Tensor, cells: int, targets: Targets, penalty: Penalty, width: int
    ) -> None:
        self.ridge, self.targets, self.penalty, self.width = ridge, targets, penalty, width
        self.sums = torch.zeros((2, cells), dtype=torch.float64, device=targets.train.device)
        self.choices = [torch.zeros((cells, 1), dtype=torch.long, device=targets.train.device)]

    def __iter__(self) -> Iterator[tuple[slice, Tensor]]:
        y = self.targets.train
        blocks = [slice(start, start + self.width) for start in range(0, y.shape[1], self.width)]
        if isinstance(self.ridge, Tensor):
            operators = [self.ridge]
        elif self.penalty.per_target and len(self.penalty.alphas) > 1:
            self.choices = []
            for block in blocks:
                predictions, choice, sums = self.ridge.fit_each(y[:, block])
                self.choices.append(choice)
                self.sums += sums.sum(dim=-1)
                yield block, predictions
            return
        else:
            choice, self.sums = best_penalty(self.ridge.pooled_sums(self.targets))
            self.choices, operators = [choice[:, None]], self.ridge.operators(choice)
        for block in blocks:
            yield block, predict(operators, y[:, block])

    def inner_score(self) -> Tensor:
        """Per cell, the correlation of the inner folds' predictions with all training responses."""
        square, cross = self.sums
        return torch.where(square > 0, cross / (square * self.targets.train.numel()).sqrt(), 0)

    def edge_shares(self) -> Tensor:
        """cells × 2: how often the smallest and the largest penalty were chosen."""
        choices = torch.cat(self.choices, dim=1)
        edges = torch.stack([choices == 0, choices == len(self.penalty.alphas) - 1], dim=1)
        return edges.float().mean(dim=-1)


class Correlation:
    """Pearson's r of centred predictions with the test rows. A constant prediction scores 0."""

    def __init__(self, cells: int, targets: Targets) -> None:
        self.observed = targets.unit_test
        self.by_target = self.observed.new_empty((cells, self.observed.shape[1]))
        self._by_row = self.observed.new_zeros((cells, len(self.observed)))

    def add(self, block: slice, predictions: Tensor) -> None:
        """Overwrites `predictions`."""
        scale = inverse_norm(predictions)
        products = predictions.mul_(self.observed[:, block])
        self.by_target[:, block] = products.mul_(scale[:, None]).sum(dim=1)
        self._by_row += products.sum(dim=2)

    def by_row(self) -> Tensor:
        """cells × test rows: each row's part, scaled so that their mean is the mean r."""
        rows, targets = self.observed.shape
        return self._by_row * (rows / targets)
