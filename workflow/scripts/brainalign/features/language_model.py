"""A loaded encoder or decoder, and how it is run whatever its family."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from brainalign.features.blocks import Blocks

PROBE_LENGTH = 8
_WINDOW_KEYS = ("max_position_embeddings", "max_seq_len")


@dataclass
class LanguageModel:
    """A model with its tokenizer, and what trial runs showed about it."""

    # The stack that turns tokens into hidden states.
    module: Any
    tokenizer: Any
    # The same with the head that predicts the next token, where the checkpoint has one.
    predictor: Any = None
    # What `module` is of a larger model, such as its encoder.
    part: str | None = None
    causal: bool = False
    depth: int = 0
    # The number that the model gives its first position, or None if it takes no numbers.
    first_position: int | None = None
    # Whether the hidden states that the family returns begin only after the first block.
    omits_embedding: bool = False
    # Whether masked padding at the end leaves the other tokens' states as they are.
    ignores_padding: bool = True
    blocks: Blocks = field(init=False)

    def __post_init__(self) -> None:
        self.blocks = Blocks(self.module)

    def run(
        self, ids: Tensor, visible: Tensor | None = None, attention: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return the hidden states from the embedding on, and the attention weights if asked.

        Layers past `blocks.deepest` are left out.
        """
        options = {"output_hidden_states": True} | (
            {"output_attentions": True} if attention else {}
        )
        output = self._forward(self.module, ids, visible, options)
        states, deepest = (
            list(output.hidden_states),
            self.blocks.deepest or len(output.hidden_states),
        )
        if self.omits_embedding:  # The last two are those before and after the closing norm.
            states = [self.blocks.first_input, *states[:-2], states[-1]]
        # Gemma-3n carries several streams, and its blocks work on one of them.
        if (stream := getattr(self.module.config, "altup_active_idx", None)) is not None:
            states = [state[stream] if state.dim() == 4 else state for state in states]
        return states[: deepest + 1], list(getattr(output, "attentions", None) or [])[:deepest]

    def states(self, ids: Tensor, visible: Tensor | None = None) -> list[Tensor]:
        """Return the hidden states from the embedding on."""
        return self.run(ids, visible)[0]

    def logits(self, ids: Tensor, visible: Tensor) -> Tensor:
        """Return each token's prediction of the next one."""
        assert self.blocks.deepest is None
        return self._forward(self.predictor, ids, visible, {}).logits

    def _forward(self, module: Any, ids: Tensor, visible: Tensor | None, options: dict) -> Any:
        """Positions count every token, masked or not, whatever the family would do by itself."""
        options["attention_mask"] = (torch.ones_like(ids) if visible is None else visible).long()
        if self.first_position is not None:
            places = torch.arange(ids.shape[1], device=ids.device) + self.first_position
            options["position_ids"] = places.expand_as(ids)
        self.blocks.begin()
        with torch.inference_mode():
            return module(input_ids=ids, **options)

    def probe(self) -> Tensor:
        """One row of distinct, ordinary tokens."""
        special = set(self.tokenizer.all_special_ids)
        ordinary = [
            token for token in range(min(len(self.tokenizer), 20_000)) if token not in special
        ]
        chosen = ordinary[:: max(len(ordinary) // PROBE_LENGTH, 1)][:PROBE_LENGTH]
        return torch.tensor([chosen], device=self.module.device)

    @property
    def rounding(self) -> float:
        """How far two equal computations may differ in the model's precision, for `difference`."""
        return max(8 * torch.finfo(self.module.dtype).eps, 1e-4)

    def longest_input(self) -> float:
        """Return the most tokens that one input sequence may have."""
        limits = (getattr(self.module.config, key, None) for key in _WINDOW_KEYS)
        limit = next((limit for limit in limits if limit and limit > 0), float("inf"))
        return limit - (self.first_position or 0)

    def own_window(self) -> float:
        """Return the tokens of `context: max`. Without a limit, the tokenizer may name a length."""
        limit = self.longest_input()
        return limit if limit < float("inf") else self.tokenizer.model_max_length

    def longest_short_input(self) -> float:
        """LongRoPE rotates all tokens differently in a sequence that is longer than this."""
        rotary = getattr(self.module.config, "rope_parameters", None) or {}
        if rotary.get("rope_type") == "longrope":
            return rotary["original_max_position_embeddings"]
        return float("inf")


def difference(first: Tensor, second: Tensor) -> float:
    """The largest difference, as a share of the largest value."""
    first, second = first.float(), second.float()
    return float((first - second).abs().max() / first.abs().max().clamp_min(1e-30))
