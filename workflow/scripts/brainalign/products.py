"""Matrix products in float32 through oneDNN, which is twice as fast as torch's default on AMD."""

import torch
from torch import Tensor

AVAILABLE = torch.backends.mkldnn.is_available()
# Below these sizes, starting the faster kernel costs more than it saves.
_FEWEST_TERMS, _FEWEST_OPERATIONS = 12, 2_000_000


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return inputs times the transposed weight, which must be dense in memory. CPU only."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def product(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right`, by the fastest kernel for their device, type and size."""
    if not (AVAILABLE and left.is_cpu and left.dtype == torch.float32 and right.dim() == 2):
        return left @ right
    if len(right) < _FEWEST_TERMS or left.numel() * right.shape[1] < _FEWEST_OPERATIONS:
        return left @ right
    return linear(left, right.T if right.T.is_contiguous() else right.contiguous().T)
