"""Pearson's r on a fold's test rows, with what an interval needs to know about it.

A block's influence on r is found by leaving the block out. The first-order formula would not do:
a fold holds few blocks, and it then misses up to a third of the variance.
"""

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.encoding.scaling import Targets, inverse_norm

# Leaving a block out keeps at least this share of a sum of squares, or else nothing varies.
_FLAT = 1e-5


class Observed:
    """A subject's test responses, and the block of each test row.

    `regions` are the targets of each region that gets its own values by block, beside all targets.
    """

    def __init__(self, targets: Targets, block: Array, regions: list[Array] | None = None) -> None:
        test, (rows, count) = targets.test, targets.test.shape
        self.inverse_length = inverse_norm(test)
        self.unit = test * self.inverse_length
        _, member, sizes = np.unique(block, return_inverse=True, return_counts=True)
        self._member = torch.as_tensor(member, device=test.device)
        self.weights = test.new_tensor(sizes / rows)
        self._inverse_rest = test.new_tensor(1 / np.maximum(rows - sizes, 1))[:, None]
        # Confounds take degrees of freedom that the jackknife does not see. It also overstates
        # the variance by about one block's share, which in a time series the trends take.
        overstated = 0 if targets.detrended else 1 / len(sizes)
        scale = np.sqrt((1 - overstated) * (rows - 1) / targets.free_rows)
        self.jackknife = test.new_tensor(scale * (rows / sizes - 1))[:, None]
        sums = self._sums(self.unit)
        rest = 1 - self._sums(self.unit.square()) - sums.square() * self._inverse_rest
        self._means = sums * self._inverse_rest
        self._inverse_spread = rest.clamp_min(_FLAT).rsqrt()
        self.averaging = test.new_zeros((count, 1 + len(regions or [])))
        self.averaging[:, 0] = 1 / count
        for place, members in enumerate(regions or [], 1):
            self.averaging[members, place] = 1 / max(len(members), 1)

    def _sums(self, values: Tensor) -> Tensor:
        """… × rows × targets to … × blocks × targets."""
        sums = values.new_zeros((*values.shape[:-2], len(self.weights), values.shape[-1]))
        return sums.index_add_(-2, self._member, values)

    def correlate(self, targets: slice, predictions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From centred predictions, cells × rows × targets, which it overwrites: r, the length of
        each prediction, and r without each block as cells × blocks × targets."""
        sums, products = self._sums(predictions), self._sums(predictions * self.unit[:, targets])
        squares = self._sums(predictions.square_())
        product, square = products.sum(dim=1, keepdim=True), squares.sum(dim=1, keepdim=True)
        scale = torch.where(square > 0, square.rsqrt(), 0)
        products = products.addcmul_(sums, self._means[:, targets]).sub_(product)
        squares = squares.addcmul_(sums, sums * self._inverse_rest).mul_(-scale.square()).add_(1)
        without = products.mul_(squares.clamp_min_(_FLAT).rsqrt_()).mul_(-scale)
        without.mul_(self._inverse_spread[:, targets])
        return (product * scale)[:, 0], square.sqrt()[:, 0], without

    def influence(self, without: Tensor) -> Tensor:
        """From scores without each block, … × blocks × any: how far each block's own score lies
        from the fold's. Their weighted mean is 0."""
        change = self.jackknife * (without.mean(dim=-2, keepdim=True) - without)
        return change - (self.weights @ change).unsqueeze(-2)


class Correlation:
    """The r of centred predictions, added in batches of targets. A constant prediction scores 0."""

    def __init__(self, cells: int, observed: Observed) -> None:
        self.observed, (count, regions) = observed, observed.averaging.shape
        self.by_target = observed.unit.new_empty((cells, count))
        self._without = observed.unit.new_zeros((cells, len(observed.weights), regions))
        self._generalising = observed.unit.new_zeros(cells)

    def add(self, targets: slice, predictions: Tensor, leverage: Tensor) -> None:
        """Overwrites `predictions`. `leverage` is the effective parameters per training row."""
        r, length, without = self.observed.correlate(targets, predictions)
        self.by_target[:, targets] = r
        self._without += without @ self.observed.averaging[targets]
        # A fit explains its training rows better than new ones, by its leverage times the noise.
        explained = r * length * self.observed.inverse_length[targets]
        fitted = explained.abs() + leverage * (1 - r.square()).clamp_min(0)
        self._generalising += torch.where(fitted > 0, explained / fitted, 0).sum(dim=1)

    def by_block(self) -> Tensor:
        """cells × regions × blocks: the region's mean r, plus each block's influence on it.

        Their weighted mean is that r, and their spread gives its sampling error.
        """
        means = self.by_target @ self.observed.averaging
        return (means[:, None] + self.observed.influence(self._without)).mT

    def generalising(self) -> Tensor:
        """Per cell, the share of the fit to the training rows that holds on the test rows."""
        return self._generalising / self.by_target.shape[1]
