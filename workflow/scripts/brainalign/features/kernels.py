"""The same float32 arithmetic through faster CPU kernels."""

from functools import partial
from typing import Any

from torch import nn
from transformers import Conv1D
from transformers.activations import NewGELUActivation

from brainalign.products import AVAILABLE, linear, packed

# Packing keeps a second copy of the weights, which only a small model can afford.
_MOST_PACKED = 400_000_000


def speed_up(module: Any) -> None:
    """Replace a model's linear layers and activations by faster kernels, in place."""
    if not AVAILABLE:
        return
    is_small = sum(weight.numel() for weight in module.parameters()) <= _MOST_PACKED
    for part in module.modules():
        if type(part) is NewGELUActivation:
            part.forward = partial(nn.functional.gelu, approximate="tanh")
        elif type(part) is nn.Linear or (type(part) is Conv1D and is_small):
            weight = (part.weight.T if type(part) is Conv1D else part.weight).contiguous()
            weight = packed(weight, 1024) if is_small else weight
            part.forward = partial(linear, weight=weight, bias=part.bias)
