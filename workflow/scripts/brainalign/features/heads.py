"""Each attention head's output, and a summary of its weights that has a fixed size."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from brainalign.errors import UserError
from brainalign.features.language_model import LanguageModel
from brainalign.features.position import is_recurrent
from brainalign.study.experiment_keys import Unit

# The projection that follows the heads in each family. Its input is their outputs, side by side.
_PROJECTIONS = (
    "attn.c_proj",
    "attn.out_proj",
    "attn.o_proj",
    "attn.dense",
    "attn.Wo",
    "attn.o",
    "attention.out_proj",
    "attention.output.dense",
    "attention.out_lin",
    "attention.dense",
    "SelfAttention.o",
)
_OFFSETS = (0, -1, -2, 1, 2)


def output_projections(model: LanguageModel) -> list[nn.Module]:
    """Find the projection that follows the heads in each layer."""
    return [
        module
        for name, module in model.module.named_modules()
        for ending in _PROJECTIONS
        # In a hybrid, what such a projection takes is not only heads.
        if name.endswith(ending)
        and not any(map(is_recurrent, _holder(model, name, ending).modules()))
    ]


def _holder(model: LanguageModel, name: str, ending: str) -> nn.Module:
    return model.module.get_submodule(name.rsplit(".", ending.count("."))[0])


def check_units(model: LanguageModel, units: list[Unit]) -> None:
    """Refuse heads or attention weights unless every layer has them."""
    ids, lacking = model.probe(), ""
    if "head" in units:
        with head_outputs(model) as heads:
            model.run(ids)
        lacking = "head" * (len(heads) != model.depth)
    if "attention" in units and not lacking:
        weights = model.run(ids, attention=True)[1]
        square = [w for w in weights if w is not None and w.shape[2:] == (ids.shape[1],) * 2]
        lacking = "attention" * (len(square) != model.depth)
    if lacking:
        what = "heads whose outputs can be read" if lacking == "head" else "full attention weights"
        raise UserError(
            f"Its family, {model.module.config.model_type}, does not have {what} in every layer, "
            f"so leave it out of experiments with the unit `{lacking}`."
        )


@contextmanager
def head_outputs(model: LanguageModel) -> Iterator[list[Tensor]]:
    """Collects batch × tokens × heads × width per layer, in call order since ALBERT reuses one."""
    collected = []

    def collect(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        collected.append(inputs[0].unflatten(-1, (model.module.config.num_attention_heads, -1)))

    with ExitStack() as hooks:
        for module in output_projections(model):
            hooks.enter_context(module.register_forward_pre_hook(collect))
        yield collected


def attention_summary(weights: Tensor, visible: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    """Eight numbers per token and head, and whether each is defined for that token.

    Seven say how much weight goes to the token itself, to its two neighbours on each side, and to
    the first and last tokens: -1 for none, 0 for an even share, 1 for all. The eighth is the
    entropy over its maximum. Even attention, and attention to one of these places, thus
    give the same numbers at every length.

    weights: batch × heads × tokens × tokens. Returns batch × tokens × heads × 8, and
    batch × tokens × 1 × 8.
    """
    batch, heads, length, _ = weights.shape
    weights, place = weights.float(), torch.arange(length, device=weights.device).expand(batch, -1)
    seen = (visible.cumsum(1) if causal else visible.sum(1, keepdim=True).expand(-1, length))[
        ..., None
    ]
    first = visible.int().argmax(1, keepdim=True).expand(-1, length)
    last = (
        torch.full_like(first, length + 3)
        if causal
        else (place * visible).amax(1, keepdim=True).expand(-1, length)
    )
    keys = torch.stack([*(place + offset for offset in _OFFSETS), first, last], dim=-1)
    # The two ends stay apart from the neighbours, since how often they coincide tells the length.
    at_end = (keys == first[..., None]) | (keys == last[..., None])
    apart = torch.cat([~at_end[..., :5], (keys[..., 5:] - place[..., None]).abs() > 2], dim=-1)
    apart[..., 0] = True
    inside = (keys >= 0) & (keys <= (place[..., None] if causal else length - 1))
    keys = keys.clamp(0, length - 1)
    defined = apart & inside & visible.gather(1, keys.flatten(1)).view_as(keys) & (seen > 1)
    share = weights.gather(-1, keys[:, None].expand(-1, heads, -1, -1)).transpose(1, 2)
    even = 1 / seen.clamp_min(2)[:, :, None]
    relative = (share - even) / torch.where(share > even, 1 - even, even)
    entropy = torch.special.entr(weights).sum(-1).transpose(1, 2)[..., None] / -even.log()
    return torch.cat([relative, entropy], dim=-1), torch.cat([defined, seen > 1], dim=-1)[
        :, :, None
    ]
