"""One batch of sequences through the model, pooled on the device."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.errors import UserError
from brainalign.features.heads import attention_summary, head_outputs
from brainalign.features.language_model import LanguageModel
from brainalign.features.windows import InputSequence
from brainalign.study.experiment_keys import Unit


def pooled_features(
    model: LanguageModel, sequences: list[InputSequence], units: list[Unit], pad: int
) -> dict[tuple[Unit, int], Array]:
    """Per unit and layer: pools × heads × dimensions, with pools in the sequences' order."""
    device, length = model.module.device, max(len(sequence.ids) for sequence in sequences)
    ids = torch.tensor([r.ids + [pad] * (length - len(r.ids)) for r in sequences], device=device)
    visible = torch.tensor(
        [r.visible + [False] * (length - len(r.ids)) for r in sequences], device=device
    )
    pools = [
        (row, places) for row, sequence in enumerate(sequences) for _, _, places in sequence.pools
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
        heads = hooks.enter_context(head_outputs(model)) if "head" in units else []
        output = model.run(ids, visible, attention="attention" in units)
    pooled: dict[tuple[Unit, int], Tensor] = {
        ("layer", layer): mean(states)[:, None] for layer, states in enumerate(output.hidden_states)
    }
    pooled |= {("head", layer): mean(values) for layer, values in enumerate(heads, 1)}
    if "attention" in units:
        if len(output.attentions or ()) != model.depth:
            raise UserError(
                "It does not return its attention weights. Leave out the unit `attention`."
            )
        for layer, weights in enumerate(output.attentions, 1):
            summary, defined = attention_summary(weights, visible, model.causal)
            pooled["attention", layer] = mean(torch.where(defined, summary, 0)) / mean(
                defined
            ).clamp_min(1e-9)
    return {key: values.cpu().numpy() for key, values in pooled.items()}
