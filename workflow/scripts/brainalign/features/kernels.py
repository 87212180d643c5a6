"""The same float32 arithmetic through faster CPU kernels."""

import os
from functools import partial
from typing import Any

from torch import nn
from transformers import Conv1D
from transformers.activations import NewGELUActivation

from brainalign.products import AVAILABLE, linear, packed

# Packing keeps a second copy of the weights, which only a small model can afford.
_MOST_PACKED = 400_000_000
# oneDNN keeps kernels for every length of batch that it meets, which would fill 500 MB over a long
# text. It reads these limits when it is first used.
_KERNEL_CACHES = {"LRU_CACHE_CAPACITY": "32", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32"}


def limit_kernel_caches() -> None:
    """Keep memory from growing with the text. Call it before any model runs."""
    for name, capacity in _KERNEL_CACHES.items():
        os.environ.setdefault(name, capacity)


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
