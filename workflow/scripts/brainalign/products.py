"""Matrix products in float32 through oneDNN, which is twice as fast as torch's default on AMD."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

AVAILABLE = torch.backends.mkldnn.is_available()
# Below this size, starting the faster kernel costs more than it saves. Writing one entry of the
# result takes about as long as 16 of its terms.
_FEWEST_OPERATIONS, _TERMS_PER_ENTRY = 1_000_000, 16
_WORTH_PACKING = 20


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return inputs times the transposed weight, which must be dense in memory. CPU only."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def packed(weight: Tensor, input_rows: int) -> Tensor:
    """Return a weight in the layout that `linear` would otherwise give it on every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, input_rows)


def times(right: Tensor, uses: int) -> Callable[[Tensor], Tensor]:
    """Return the function `left @ right`, for so many short float32 matrices `left`."""
    if AVAILABLE and right.is_cpu and uses >= _WORTH_PACKING:
        return partial(linear, weight=packed(right.T, 100))
    return partial(product, right=right)


def product(left: Tensor, right: Tensor, plus: Tensor | None = None) -> Tensor:
    """Return `left @ right + plus`, by the fastest kernel for their device, type and size."""
    suits = AVAILABLE and left.is_cpu and left.dtype == torch.float32 and right.dim() == 2
    entries = left.shape[:-1].numel() * right.shape[-1] * bool(len(right))
    if not suits or entries * (len(right) + _TERMS_PER_ENTRY) < _FEWEST_OPERATIONS:
        return left @ right if plus is None else (left @ right).add_(plus)
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    if plus is None:
        return linear(left, weight)
    return torch.ops.mkldnn._linear_pointwise.binary(left, plus.contiguous(), weight, None, "add")
