"""Short trial runs that show how a model behaves, so that nothing rests on its family's name."""

import inspect
from contextlib import suppress

import torch
from torch import Tensor

from brainalign.errors import UserError
from brainalign.features.language_model import LanguageModel, difference


def examine(model: LanguageModel) -> None:
    """Fill in what `LanguageModel` needs to know, or refuse the model."""
    ids = model.probe()
    first, after_a_block = model.states(ids)[0], model.blocks.first_output
    after_a_block = after_a_block[0] if isinstance(after_a_block, tuple) else after_a_block
    model.omits_embedding = isinstance(after_a_block, Tensor) and first.equal(after_a_block)
    states = model.states(ids)
    if any(state.shape[:-1] != ids.shape for state in states):
        raise UserError("Its layers do not give one state for each token, so it cannot be used.")
    model.depth, model.causal = len(states) - 1, _is_causal(model, ids, states[-1])
    if "position_ids" in inspect.signature(model.module.forward).parameters:
        _find_first_position(model, ids, states[-1])
    if not model.causal:
        padded = model.states(ids.repeat(1, 2), torch.cat([ids >= 0, ids < 0], dim=1))[-1]
        model.ignores_padding = difference(states[-1], padded[:, : ids.shape[1]]) < model.rounding


def _is_causal(model: LanguageModel, ids: Tensor, last: Tensor) -> bool:
    """In an encoder, later tokens sway earlier ones about as much as the other way round.

    In a decoder only rounding does, which is more than nothing where tokens share experts.
    """
    half = ids.shape[1] // 2
    early, late = ids[:, :half], ids[:, half:]
    backward, forward = (
        (model.states(changed.repeat(1, 2))[-1] - last)[0, kept].float().norm(dim=-1).mean()
        for changed, kept in ((early, slice(half)), (late, slice(half, None)))
    )
    return bool(backward <= min(10 * model.rounding, 0.1) * forward)


def _find_first_position(model: LanguageModel, ids: Tensor, last: Tensor) -> None:
    # RoBERTa and its kin count from just past their PAD id.
    after_pad = (getattr(model.module.config, "pad_token_id", None) or 0) + 1
    errors = {}
    for first in (first for first in (0, after_pad) if first <= 8):
        model.first_position = first
        errors[first] = difference(last, model.states(ids)[-1])
        if not errors[first]:
            return
    model.first_position = min(errors, key=errors.__getitem__)
    if errors[model.first_position] > model.rounding:
        raise UserError("It numbers its positions in a way that is not known here.")


def check_masks_tokens(model: LanguageModel) -> None:
    """Refuse a model in which a masked token still reaches the others."""
    ids = model.probe()
    visible = ids != ids[0, 2]
    one, other = (
        model.states(tokens, visible)[-1][visible]
        for tokens in (ids, ids.where(visible, ids[0, 0]))
    )
    if difference(one, other) > model.rounding:
        raise UserError("It cannot mask a token, so its scenarios with PAD need `mask_pad: false`.")


def stop_after(model: LanguageModel, layer: int) -> None:
    """Run only the blocks up to a layer, wherever that gives the same states as running all."""
    if (deepest := max(layer, 1)) >= model.depth:
        return
    whole, same = model.states(model.probe())[deepest], False
    model.blocks.deepest = deepest
    with suppress(Exception):  # A family's blocks may not take what an earlier one returned.
        same = difference(whole, model.states(model.probe())[deepest]) <= model.rounding
    model.blocks.deepest = deepest if same else None
