"""Take position out of a model with hooks, and prove that it is gone."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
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
    "position_embedding",
    "positions_embed",
    "relative_attention_bias",
)
# By a part of a module's class name, the arguments through which it is told of position. With all
# of them at zero, every token is at position 0, and any scaling of the rotary embedding stays.
_ARGUMENTS = {
    "Rotary": ["position_ids"],
    "Attention": ["position_ids", "alibi", "relative_pos"],
    "MptAttention": ["position_bias"],
    "XLNetRelativeAttention": ["r"],
}


def remove_position(model: LanguageModel) -> None:
    """Hook every route by which position enters the model, and refuse it if one is left."""
    intact, before = _order_sensitivity(model), model.states(model.probe())[-1]
    for name, module in model.module.named_modules():
        kind, signature = type(module).__name__, inspect.signature(module.forward)
        if name.split(".")[-1] in _TABLES:
            module.register_forward_hook(lambda _, __, output: torch.zeros_like(output))
        elif "Rotary" in kind and "position_ids" not in signature.parameters:
            module.register_forward_hook(_no_rotation)
        elif names := [n for part in _ARGUMENTS if part in kind for n in _ARGUMENTS[part]]:
            hook = partial(_zeroed, names, list(signature.parameters))
            module.register_forward_pre_hook(hook, with_kwargs=True)
        if hasattr(module, "attn_temperature_tuning"):  # Llama-4 sharpens later tokens' queries.
            module.attn_temperature_tuning = False
    # In a tiny or untrained model, position is faint to begin with.
    allowed = max(5e-6, min(1e-3, intact / 100))
    allowed = allowed if model.module.dtype == torch.float32 else model.rounding
    if before.equal(model.states(model.probe())[-1]) or _order_sensitivity(model) > allowed:
        raise UserError(
            f"Position could not be removed from its family, {model.module.config.model_type}, "
            "which knows order by recurrence or by a route that is not known here, so leave it "
            "out of experiments with `position: removed`."
        )


def _order_sensitivity(model: LanguageModel) -> float:
    """Zero without position.

    An encoder's states then move with their tokens. A decoder's mask betrays order from its second
    attention block on, so only its last token, up to the first one, ignores the others' order.
    """
    ids = model.probe()
    count = ids.shape[1]
    order = [*torch.arange(count - 1).roll(3).flip(0).tolist(), count - 1]
    with _attention_alone(model):
        before, after = model.states(ids), model.states(ids[:, order])
        if not model.causal:
            return max(difference(a[:, order], b) for a, b in zip(before, after, strict=True))
        alone = model.states(ids[:, -1:].expand_as(ids))
    changes = [difference(a[:, -1], b[:, -1]) for a, b in zip(before, alone, strict=True)]
    mixed = next((layer for layer, change in enumerate(changes) if change > model.rounding), 1)
    return max(
        difference(before[0][:, order], after[0]),
        difference(before[mixed][:, -1], after[mixed][:, -1]),
    )


def is_recurrent(module: nn.Module) -> bool:
    """Whether a module mixes tokens in their order, as state-space and convolutional ones do."""
    return any(isinstance(child, nn.Conv1d) for child in module.children())


@contextmanager
def _attention_alone(model: LanguageModel) -> Iterator[None]:
    """Silence the recurrent parts of a hybrid. Like a decoder's mask, they always know order."""

    def silence(module: nn.Module, inputs: tuple, output: Any) -> Any:
        if type(module).__name__ == "ConvLayer":  # DeBERTa's adds to its second argument.
            return inputs[1]
        return torch.zeros_like(output) if isinstance(output, Tensor) else output

    with ExitStack() as hooks:
        for module in filter(is_recurrent, model.module.modules()):
            hooks.enter_context(module.register_forward_hook(silence))
        yield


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

    for module in model.module.modules():
        if "Attention" in type(module).__name__:
            module.register_forward_pre_hook(renumber, with_kwargs=True)


def _no_rotation(_: nn.Module, inputs: tuple, output: Any) -> Any:
    if isinstance(output, tuple) and len(output) == 2:
        if len(inputs) == 2 and all(isinstance(t, Tensor) and t.dim() == 4 for t in inputs):
            return inputs  # This kind takes queries and keys, and returns them rotated.
        return torch.ones_like(output[0]), torch.zeros_like(output[1])
    return output


def _zeroed(
    names: list[str], parameters: list[str], _: nn.Module, args: tuple, options: dict[str, Any]
) -> tuple[tuple, dict[str, Any]]:
    def given(name: str, value: Any) -> Any:
        return torch.zeros_like(value) if name in names and isinstance(value, Tensor) else value

    by_place = (*map(given, parameters, args), *args[len(parameters) :])
    return by_place, {name: given(name, value) for name, value in options.items()}
