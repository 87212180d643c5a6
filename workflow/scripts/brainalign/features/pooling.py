"""One batch of readings through the model, pooled on the device."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.errors import UserError
from brainalign.features.heads import attention_summary, head_outputs
from brainalign.features.language_model import Network
from brainalign.features.windows import Reading


def pooled_features(
    network: Network, readings: list[Reading], units: list[str], pad: int
) -> dict[tuple[str, int], Array]:
    """Per unit and layer: pools × heads × dimensions, with pools in the readings' order."""
    device, length = network.module.device, max(len(reading.ids) for reading in readings)
    ids = torch.tensor([r.ids + [pad] * (length - len(r.ids)) for r in readings], device=device)
    visible = torch.tensor(
        [r.visible + [False] * (length - len(r.ids)) for r in readings], device=device
    )
    pools = [
        (row, places) for row, reading in enumerate(readings) for _, _, places in reading.pools
    ]
    tokens = torch.tensor(
        [row * length + place for row, places in pools for place in places], device=device
    )
    starts = torch.tensor(np.cumsum([0] + [len(places) for _, places in pools[:-1]]), device=device)

    def mean(values: Tensor) -> Tensor:
        flat = values.flatten(0, 1).flatten(1).float()
        return torch.nn.functional.embedding_bag(tokens, flat, starts).view(
            len(pools), *values.shape[2:]
        )

    with ExitStack() as hooks:
        heads = hooks.enter_context(head_outputs(network)) if "head" in units else []
        output = network.run(ids, visible, attention="attention" in units)
    pooled = {
        ("layer", layer): mean(states)[:, None] for layer, states in enumerate(output.hidden_states)
    }
    pooled |= {("head", layer): mean(values) for layer, values in enumerate(heads, 1)}
    if "attention" in units:
        if len(output.attentions or ()) != network.depth:
            raise UserError(
                "It does not return its attention weights. Leave out the unit `attention`."
            )
        for layer, weights in enumerate(output.attentions, 1):
            summary, defined = attention_summary(weights, visible, network.causal)
            pooled["attention", layer] = mean(torch.where(defined, summary, 0)) / mean(
                defined
            ).clamp_min(1e-9)
    return {key: values.cpu().numpy() for key, values in pooled.items()}
