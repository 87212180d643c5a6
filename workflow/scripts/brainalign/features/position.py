"""Take position out of a model with hooks, and prove that it is gone."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from brainalign.errors import UserError
from brainalign.features.language_model import LanguageModel, difference

# Learned or fixed tables, and T5's table of relative biases.
_TABLES = (
    "wpe",
    "embed_positions",
    "position_embeddings",
    "positions_embed",
    "relative_attention_bias",
)


def remove_position(model: LanguageModel) -> None:
    """Hook every route by which position enters the model, and refuse it if one is left."""
    intact = order_sensitivity(model)
    for name, module in model.module.named_modules():
        if name.split(".")[-1] in _TABLES:
            module.register_forward_hook(lambda _, __, output: torch.zeros_like(output))
        elif "Rotary" in type(module).__name__:
            module.register_forward_hook(_no_rotation)
        elif _takes_alibi(module):
            module.register_forward_pre_hook(_no_alibi, with_kwargs=True)
    # In a tiny or untrained model, position is faint to begin with.
    if (left := order_sensitivity(model)) > max(5e-6, min(1e-3, intact / 100)):
        raise UserError(
            "Position could not be removed: reordering tokens still changes its states by "
            f"{left:.1e} (before: {intact:.1e}). Its family, {model.module.config.model_type}, "
            "takes in position by a route that is not known here. Leave it out of experiments "
            "with `position: removed`."
        )


def order_sensitivity(model: LanguageModel) -> float:
    """Zero without position.

    An encoder's states then move with their tokens. A decoder's mask betrays order from the second
    block on, so only its last token, up to the first block, ignores the order of the others.
    """
    ids = model.probe()
    count = ids.shape[1]
    order = [*torch.arange(count - 1).roll(3).flip(0).tolist(), count - 1]
    before, after = model.states(ids), model.states(ids[:, order])
    if model.causal:
        return max(
            difference(before[0][:, order], after[0]), difference(before[1][:, -1], after[1][:, -1])
        )
    return max(difference(one[:, order], other) for one, other in zip(before, after, strict=True))


def count_masked_positions(model: LanguageModel) -> None:
    """ALiBi models skip masked tokens when they measure distance. Make them count like the rest."""

    def renumber(
        _: nn.Module, args: tuple, options: dict[str, Any]
    ) -> tuple[tuple, dict[str, Any]]:
        if (alibi := options.get("alibi")) is None:
            return args, options
        heads, length = model.module.config.num_attention_heads, alibi.shape[-1]
        unmasked = torch.ones(len(alibi) // heads, length, device=alibi.device)
        build = inspect.getmodule(type(model.module)).build_alibi_tensor  # type: ignore[union-attr]
        return args, options | {"alibi": build(unmasked, heads, alibi.dtype)}

    for module in filter(_takes_alibi, model.module.modules()):
        module.register_forward_pre_hook(renumber, with_kwargs=True)


def _takes_alibi(module: nn.Module) -> bool:
    return (
        "alibi" in inspect.signature(module.forward).parameters
        if "Attention" in type(module).__name__
        else False
    )


def _no_rotation(_: nn.Module, inputs: tuple, output: Any) -> Any:
    if isinstance(output, tuple) and len(output) == 2:
        if (
            all(isinstance(given, Tensor) and given.dim() == 4 for given in inputs[:2])
            and len(inputs) == 2
        ):
            return inputs  # This kind takes queries and keys, and returns them rotated.
        return torch.ones_like(output[0]), torch.zeros_like(output[1])
    return output


def _no_alibi(_: nn.Module, args: tuple, options: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    if options.get("alibi") is not None:
        options = options | {"alibi": torch.zeros_like(options["alibi"])}
    return args, options
