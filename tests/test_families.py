"""Every cell of the manual's table of model families, against plain transformers."""

import inspect
import re
import sys
from functools import cache

import numpy as np
import pytest
import torch

from brainalign.data.stimuli import Sentences
from brainalign.errors import UserError
from brainalign.features import extraction
from brainalign.features.heads import attention_summary
from brainalign.layout import ROOT
from support.families import FAMILIES
from support.models import SENTENCES, extracted, plain

MODES = {
    "intact": {},
    "removed": {"position": "removed"},
    "head": {"units": ["layer", "head"]},
    "attention": {"units": ["layer", "attention"]},
}
TEXTS = Sentences([*SENTENCES[:3], "Owls hunt.", "Owls hunt at night."])
# transformers returns these families' states from after the first block on.
SHIFTED = ("mamba", "falcon_mamba", "rwkv")
TABLES = r"(wpe|embed_positions|position_embeddings|relative_attention_bias)\.weight|rel_attn\.r"


@cache
def manual():
    """By family: its class, and whether each mode works."""
    rows = re.findall(
        r"^\| (`.+) \| (encoder|decoder|protein) \| (.+) \|$",
        (ROOT / "docs/models.md").read_text(),
        re.MULTILINE,
    )
    return {
        name: (kind, dict(zip(MODES, (cell == "yes" for cell in cells.split(" | ")), strict=True)))
        for names, kind, cells in rows
        for name in names.replace("`", "").split(", ")
    }


def at_position_zero(model, monkeypatch):
    """Tables of positions are emptied, and what else the family computes of them is made 0."""
    for name, weight in model.named_parameters():
        weight *= not re.search(f"({TABLES})$", name)
    family = sys.modules[type(model).__module__]
    for name in ("build_alibi_tensor", "build_mpt_alibi_tensor", "build_relative_position"):
        if real := getattr(family, name, None):
            monkeypatch.setattr(family, name, lambda *a, real=real, **k: 0 * real(*a, **k))


def expected(folder, family, mode, monkeypatch):
    """By the array's name, each text's features. The texts are run one at a time."""
    model, tokenizer = plain(folder, attn_implementation="eager")
    model, inputs, found = getattr(model, "language_model", model), [], {}
    model = model.model if family == "llama4" else model
    if mode == "removed":
        at_position_zero(model, monkeypatch)
    for name, module in model.named_modules():
        if mode == "head" and name.endswith(FAMILIES[family].projection):
            module.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    for text in TEXTS.text:
        if family == "esm":
            text = re.sub("[^A-Z]", "", text.upper()).replace("J", "X")
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        own = ~torch.isin(ids[0], torch.tensor(tokenizer.all_special_ids))
        causal = manual()[family][0] == "decoder"
        if causal and not own[-1]:  # A decoder is given no closing token.
            ids, own = ids[:, :-1], own[:-1]
        options = {"attention_mask": torch.ones_like(ids), "output_hidden_states": True}
        if mode == "removed" and "position_ids" in inspect.signature(model.forward).parameters:
            options["position_ids"] = 0 * ids
        inputs.clear()
        output = model(input_ids=ids, output_attentions=mode == "attention", **options)
        states = [state[0] if state.dim() == 4 else state for state in output.hidden_states]
        if family in SHIFTED:
            states = [model.get_input_embeddings()(ids), *states[:-2], output.last_hidden_state]
        values = {f"layer/0/{n}": state[0, own].mean(0)[None] for n, state in enumerate(states)}
        for layer, heads in enumerate(inputs, 1):
            values[f"head/0/{layer}"] = heads[0, : len(own)][own].mean(0).view(4, -1)
        for layer, weights in enumerate(output.attentions if mode == "attention" else (), 1):
            summary, defined = (t[0, own] for t in attention_summary(weights, ids >= 0, causal))
            values[f"attention/0/{layer}"] = (summary * defined).sum(0) / defined.sum(0).clamp_min(
                1
            )
        for name, value in values.items():
            found.setdefault(name, []).append(value.numpy())
    return found


def assert_equal_arrays(found, wanted):
    assert set(found) - {"present"} == set(wanted)
    for name, values in wanted.items():
        np.testing.assert_allclose(
            found[name], values, atol=1e-4 * np.abs(values).max(), err_msg=name
        )


def test_the_manual_lists_every_family_that_is_tested():
    assert set(manual()) == set(FAMILIES) and len(FAMILIES) >= 35


@pytest.mark.parametrize("family", FAMILIES)
def test_each_mode_equals_transformers_or_is_refused_in_a_sentence(tiny, family):
    kind, works = manual()[family]
    for mode, options in MODES.items():
        if not works[mode]:
            with pytest.raises(UserError, match=r"^[^.\n]+, so leave it out of [^.\n]+\.$"):
                extracted(tiny(family), TEXTS, **options)
            continue
        found, info = extracted(tiny(family), TEXTS, **options)
        assert info.model.model_class == kind
        with pytest.MonkeyPatch.context() as patch:
            assert_equal_arrays(found, expected(tiny(family), family, mode, patch))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_runs_only_as_deep_as_its_layers_and_stores_only_those(tiny, family, monkeypatch):
    units = ["layer", *(unit for unit in ("head", "attention") if manual()[family][1][unit])]
    whole, real, ran = extracted(tiny(family), TEXTS, units=units)[0], extraction.stop_after, set()

    def watched(model, layer):
        real(model, layer)
        for name, module in model.module.named_modules():
            if block := re.search(r"^\D+\.(\d+)\.", name):
                module.register_forward_hook(lambda *_, n=block[1]: ran.add(int(n)))

    monkeypatch.setattr(extraction, "stop_after", watched)
    found, info = extracted(tiny(family), TEXTS, units=units, layers=[0, 2])
    assert_equal_arrays(found, {k: v for k, v in whole.items() if k.endswith(("/0", "/2"))})
    assert info.model.depth >= 3 and ran == ({0} if family == "albert" else {0, 1})
