"""Pearson's r and R² on a fold's test rows, with what an interval needs to know about them.

A block's influence on a score is found by leaving the block out. The first-order formula would not
do: a fold holds few blocks, and it then misses up to a third of the variance.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from brainalign.arrays import Array
from brainalign.encoding.scaling import Targets, inverse_norm

# Leaving a block out keeps at least this share of a sum of squares, or else nothing varies.
_FLAT = 1e-5
_FEW_BLOCKS = 16


@dataclass
class Agreement:
    """How well some targets are predicted. The measures are r and, if it was asked for, R²."""

    # measures × cells × targets
    scores: Tensor
    # measures × cells × blocks × targets: the scores without each block
    without: Tensor
    # cells × targets: the share of the fit to the training rows that holds on the test rows
    generalising: Tensor


class Jackknife:
    """The blocks of a fold's test rows, and how each one's influence on a score is found."""

    def __init__(self, block: Array, free_rows: int, detrended: bool, device: torch.device) -> None:
        sizes, rows = np.unique(block, return_counts=True)[1], len(block)
        self.weights = torch.tensor(sizes / rows, dtype=torch.float32, device=device)
        # Confounds take degrees of freedom that the jackknife does not see. It also overstates
        # the variance by about one block's share, which in a time series the trends take.
        overstated = 0 if detrended else 1 / len(sizes)
        scale = np.sqrt((1 - overstated) * (rows - 1) / free_rows)
        self._factors = self.weights.new_tensor(scale * (rows / sizes - 1))[:, None]

    def influence(self, without: Tensor) -> Tensor:
        """From scores without each block, … × blocks × any: how far each block's own score lies
        from the fold's. Their weighted mean is 0."""
        change = self._factors * (without.mean(dim=-2, keepdim=True) - without)
        return change - (self.weights.to(change.dtype) @ change).unsqueeze(-2)


class Observed:
    """Some targets' test responses, and the block of each test row."""

    def __init__(self, targets: Targets, block: Array) -> None:
        test = targets.test
        self._inverse_length = inverse_norm(test)
        self._unit = test * self._inverse_length
        _, member, sizes = np.unique(block, return_inverse=True, return_counts=True)
        self._member = torch.as_tensor(member, device=test.device)
        # For a few blocks, a product is faster than adding row by row.
        self._members = (
            one_hot(self._member).T.to(test).contiguous() if len(sizes) <= _FEW_BLOCKS else None
        )
        self._inverse_rest = test.new_tensor(1 / np.maximum(len(test) - sizes, 1))[:, None]
        sums = self._sums(self._unit)
        rest = 1 - self._sums(self._unit.square()) - sums.square() * self._inverse_rest
        self._means = sums * self._inverse_rest
        self._inverse_spread = rest.clamp_min(_FLAT).rsqrt()

    def _sums(self, values: Tensor) -> Tensor:
        """… × rows × targets to … × blocks × targets."""
        if self._members is not None:
            return self._members @ values
        sums = values.new_zeros((*values.shape[:-2], len(self._inverse_rest), values.shape[-1]))
        return sums.index_add_(-2, self._member, values)

    def compare(
        self, targets: slice, predictions: Tensor, leverage: Tensor | float, with_r2: bool = False
    ) -> Agreement:
        """Score centred predictions, cells × rows × targets, and overwrite them.

        `leverage` is the effective parameters per training row. A constant prediction scores 0.
        """
        sums, products = self._sums(predictions), self._sums(predictions * self._unit[:, targets])
        squares = self._sums(predictions.square_())
        product, square = products.sum(dim=1, keepdim=True), squares.sum(dim=1, keepdim=True)
        scale = torch.where(square > 0, square.rsqrt(), 0)
        products = products.addcmul_(sums, self._means[:, targets]).sub_(product)
        squares = squares.addcmul_(sums, sums * self._inverse_rest).mul_(-scale.square()).add_(1)
        inverse_spread = squares.clamp_min_(_FLAT).rsqrt_()
        without = products.mul_(inverse_spread).mul_(-scale).mul_(self._inverse_spread[:, targets])
        r, size = (product * scale)[:, 0], square.sqrt()[:, 0] * self._inverse_length[targets]
        # A fit explains its training rows better than new ones, by its leverage times the noise.
        fitted = (r * size).abs() + leverage * (1 - r.square()).clamp_min(0)
        generalising = torch.where(fitted > 0, r * size / fitted, 0)
        if not with_r2:
            return Agreement(r[None], without[None], generalising)
        sizes = size[:, None] * self._inverse_spread[:, targets] / inverse_spread
        return Agreement(
            torch.stack([r, size * (2 * r - size)]),
            torch.stack([without, sizes * (2 * without - sizes)]),
            generalising,
        )


class Averages:
    """The agreement of all targets, added in blocks of them.

    `regions` are the targets of each region that gets its own values by block, beside all targets.
    """

    def __init__(self, jackknife: Jackknife, count: int, regions: list[Array]) -> None:
        self._jackknife, self._count = jackknife, count
        self._averaging = jackknife.weights.new_zeros((count, 1 + len(regions)))
        self._averaging[:, 0] = 1 / count
        for place, members in enumerate(regions, 1):
            self._averaging[members, place] = 1 / max(len(members), 1)
        self._parts: list[Tensor] = []
        self._without = self._generalising = jackknife.weights.new_zeros(())

    def add(self, targets: slice, found: Agreement) -> None:
        """Add the targets that follow those added so far."""
        self._parts.append(found.scores)
        self._without = self._without + found.without @ self._averaging[targets]
        self._generalising = self._generalising + found.generalising.sum(dim=1)

    def by_target(self) -> Tensor:
        """measures × cells × targets."""
        return torch.cat(self._parts, dim=-1)

    def by_block(self) -> Tensor:
        """measures × cells × regions × blocks: the region's mean, plus each block's influence.

        Their weighted mean is that score, and their spread gives its sampling error.
        """
        means = self.by_target() @ self._averaging
        return (means[:, :, None] + self._jackknife.influence(self._without)).mT

    def generalising(self) -> Tensor:
        """Per cell, the share of the fit to the training rows that holds on the test rows."""
        return self._generalising / self._count
