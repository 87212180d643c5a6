"""One batch of sequences through the model, pooled on the device."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.features.heads import attention_summary, head_outputs
from brainalign.features.language_model import LanguageModel
from brainalign.features.windows import InputSequence
from brainalign.study.experiment_keys import Unit

Pooled = dict[tuple[Unit, int], Array]
_LOGIT_ROWS = 256


class _PaddedBatch:
    """Sequences as one tensor of `ids`, with the tokens that each of their pools takes."""

    def __init__(self, sequences: list[InputSequence], model: LanguageModel) -> None:
        length, device = max(len(sequence.ids) for sequence in sequences), model.module.device
        # The last token is repeated, since a tokenizer's PAD may lie outside the model's table.
        self.ids = torch.tensor(
            [r.ids + r.ids[-1:] * (length - len(r.ids)) for r in sequences], device=device
        )
        # A decoder never sees the padding at the end, and without a mask its attention is faster.
        self.visible = torch.tensor(
            [r.visible + [model.causal] * (length - len(r.ids)) for r in sequences], device=device
        )
        pools = [
            (row, places)
            for row, sequence in enumerate(sequences)
            for _, _, places in sequence.pools
        ]
        # Places count through all rows.
        self.tokens = torch.tensor(
            [row * length + place for row, places in pools for place in places], device=device
        )
        self.starts = torch.tensor(
            np.cumsum([0] + [len(places) for _, places in pools[:-1]]), device=device
        )

    def pooled(self, values: Tensor, mode: str = "mean") -> Tensor:
        """sequences × tokens × … to pools × …"""
        # Longformer pads its input further, and a layer may lie on another GPU.
        flat = values[:, : self.ids.shape[1]].flatten(0, 1).flatten(1).to(self.ids.device).float()
        found = torch.nn.functional.embedding_bag(self.tokens, flat, self.starts, mode=mode)
        return found.view(len(self.starts), *values.shape[2:])


def pooled_surprisal(model: LanguageModel, sequences: list[InputSequence]) -> Pooled:
    """As layer 0: pools × 1 × 1, the sum of −log₂ p over each pool's tokens."""
    batch = _PaddedBatch(sequences, model)
    logits, ids = model.logits(batch.ids, batch.visible).flatten(0, 1), batch.ids.flatten()
    bits = torch.zeros(len(ids), device=ids.device)
    for tokens in batch.tokens.unique().split(_LOGIT_ROWS):
        nats = torch.nn.functional.cross_entropy(
            logits[tokens - 1].float(), ids[tokens], reduction="none"
        )
        bits[tokens] = nats / np.log(2)
    return {("layer", 0): batch.pooled(bits.view(*batch.ids.shape, 1, 1), "sum").cpu().numpy()}


def pooled_features(
    model: LanguageModel,
    units: list[Unit],
    layers: list[int],
    sequences: list[InputSequence],
) -> Pooled:
    """Per unit and layer: pools × heads × dimensions, with pools in the sequences' order."""
    batch = _PaddedBatch(sequences, model)
    ids, visible, mean = batch.ids, batch.visible, batch.pooled
    with ExitStack() as hooks:
        heads = hooks.enter_context(head_outputs(model)) if "head" in units else []
        states, weights = model.run(ids, visible, attention="attention" in units)
    pooled: dict[tuple[Unit, int], Tensor] = {}
    for layer in layers:
        pooled["layer", layer] = mean(states[layer])[:, None]
        if layer and "head" in units:
            pooled["head", layer] = mean(heads[layer - 1])
        if layer and "attention" in units:
            own = weights[layer - 1]
            summary, defined = attention_summary(own, visible.to(own.device), model.causal)
            total = mean(torch.where(defined, summary, 0))
            pooled["attention", layer] = total / mean(defined).clamp_min(1e-9)
    return {key: values.cpu().numpy() for key, values in pooled.items()}
