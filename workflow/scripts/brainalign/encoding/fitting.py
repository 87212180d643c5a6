"""One ridge applied to one subject, in blocks of targets that fit the cache or the GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from brainalign.encoding.correlation import Agreement
from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.ridge import (
    FewFeatures,
    FewRows,
    FixedPenalty,
    Ridge,
    best_penalty,
    inner_error,
)
from brainalign.encoding.target_chunks import Chunk, TargetChunks
from brainalign.encoding.wide_ridge import Wide
from brainalign.study.experiment_keys import RidgeOptions

# Up to here, a hat matrix for every penalty is cheap enough.
_FEW_ROWS = 512
# The values in one block of predictions: what fits a CPU's cache, or keeps a GPU busy.
BLOCK_VALUES = {"cpu": 1 << 20, "cuda": 1 << 27}


def solver_for(n: int, p: int, a: int, k: int, weights: bool = False) -> type[Ridge]:
    """The fastest solver for n training rows, p features, a penalties and k inner folds.

    With `weights`, it is one that can give them.
    """
    if n <= _FEW_ROWS:
        return FewFeatures if 2 * p <= n else Wide if weights else FewRows
    # The two sides are the operations per target that the other solver does not need.
    return FewFeatures if 2 * p <= n and 4 * k * p * p <= a * n * n / k else Wide


def block_width(budget: int, values_per_target: int) -> int:
    """Say how many targets to fit at once. Odd widths would halve the speed of the products."""
    return max(budget // values_per_target // 256 * 256, min(budget, 1024))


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


@dataclass
class Predicted:
    """The predictions of one block of targets, as cells × test rows × block."""

    chunk: Chunk
    # The block's place in its chunk.
    within: slice
    values: Tensor
    # Both are cells × (block or 1): the effective parameters per training row, and the inner
    # folds' error, less that of predicting nothing, as a share of a target's variance.
    leverage: Tensor
    error: Tensor

    @property
    def columns(self) -> slice:
        """The block's place among all targets."""
        start = self.chunk.columns.start + self.within.start
        return slice(start, start + self.values.shape[-1])

    def agreement(self, with_r2: bool = False) -> Agreement:
        """Compare the predictions with the recorded test rows. That overwrites them."""
        return self.chunk.observed.compare(self.within, self.values, self.leverage, with_r2)


class Fit:
    """Iterating fits every block of targets, and yields its predictions."""

    def __init__(
        self,
        ridge: Ridge | FixedPenalty,
        cells: int,
        targets: TargetChunks,
        penalty: Penalty,
        width: int,
    ) -> None:
        self.ridge, self.targets, self.penalty, self.width = ridge, targets, penalty, width
        self.rows, device = targets.scaler.count, targets.scaler.device
        self.sums = torch.zeros((2, cells), dtype=torch.float64, device=device)
        self.choices = [torch.zeros((cells, 1), dtype=torch.long, device=device)]

    def _blocks(self) -> Iterator[tuple[Chunk, slice, Tensor]]:
        for chunk in self.targets:
            for start in range(0, chunk.targets.train.shape[1], self.width):
                block = slice(start, start + self.width)
                yield chunk, block, chunk.targets.train[:, block]

    def __iter__(self) -> Iterator[Predicted]:
        ridge, leverage = self.ridge, self.ridge.parameters / self.rows
        if isinstance(ridge, FixedPenalty):
            predict: Callable[[Tensor], Tensor] = ridge.predict
        elif self.penalty.per_target and len(self.penalty.alphas) > 1:
            self.choices = []
            for chunk, block, y in self._blocks():
                predictions, choice, sums = ridge.fit_each(y)
                self.choices.append(choice)
                self.sums += sums.sum(dim=-1)
                error = inner_error(sums) / self.rows
                yield Predicted(chunk, block, predictions, leverage.gather(1, choice), error)
            return
        else:
            chunks = self.targets.recorded()
            pooled = torch.stack([ridge.pooled_sums(chunk.targets) for chunk in chunks])
            choice, self.sums = best_penalty(pooled.sum(dim=0))
            self.choices, predict = [choice[:, None]], ridge.predictor(choice)
        leverage = leverage.gather(1, self.choices[0])
        error = inner_error(self.sums)[:, None] / (self.rows * self.targets.count)
        for chunk, block, y in self._blocks():
            yield Predicted(chunk, block, predict(y), leverage, error)

    def inner_score(self) -> Tensor:
        """Per cell, the correlation of the inner folds' predictions with all training responses."""
        (square, cross), values = self.sums, self.rows * self.targets.count
        return torch.where(square > 0, cross / (square * values).sqrt(), 0)

    def edge_shares(self) -> Tensor:
        """cells × 2: how often the smallest and the largest penalty were chosen."""
        choices = torch.cat(self.choices, dim=1)
        edges = torch.stack([choices == 0, choices == len(self.penalty.alphas) - 1], dim=1)
        return edges.float().mean(dim=-1)
