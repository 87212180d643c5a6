"""A decoder reads the Moth stories with a stride, from its folder to a file of features."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from brainalign.arrays import Array
from brainalign.data.stimuli import Narrative, Story
from brainalign.study.experiment_keys import NarrativeExtraction
from brainalign.study.models import Checkpoint
from brainalign.study.step_settings import ExtractSettings
from features import STORY, model_folder, unit_length
from measure import Case

CONTEXT, STRIDE, COMPARED_LAYER = 400, 300, 3


def stories() -> list[list[str]]:
    """The 82 Moth stories where the test data are at hand, and else the demo's story repeated."""
    path = Path(os.environ.get("BRAINALIGN_TEST_DATA", ""), "moth/words-all.tsv")
    if not path.is_file():
        return [(STORY * 5)[:1830]] * 82
    words = pd.read_csv(path, sep="\t", keep_default_na=False, dtype=str)
    return [rows["text"].tolist() for _, rows in words.groupby("run", sort=False)]


def ours(source: str, count: int, device: str, folder: Path) -> Callable[[], Array]:
    """Every layer is stored, and the perplexity is measured too."""
    import h5py
    import torch

    from brainalign.features.extraction import extract
    from brainalign.features.kernels import limit_kernel_caches

    limit_kernel_caches()
    texts, model = stories()[:count], model_folder(source)
    stimuli = Narrative([Story(str(n), w, [0.0] * len(w)) for n, w in enumerate(texts)], tr=2)
    reading = NarrativeExtraction(context=[CONTEXT], stride=STRIDE)
    settings = ExtractSettings(checkpoint=Checkpoint(source=source), extraction=reading)

    def work() -> Array:
        with h5py.File(folder / "long.h5", "w") as file:
            extract(model, stimuli, settings, file, torch.device(device))
            return unit_length(file[f"layer/{CONTEXT}/{COMPARED_LAYER}"][: len(texts[0]), 0])

    return work


def plain(source: str, device: str, folder: Path) -> Callable[[], Array]:
    """One window in each pass, and each story's features in a file of their own."""
    import torch
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    texts, path = stories(), model_folder(source)

    def work() -> Array:
        model = AutoModel.from_pretrained(path, use_cache=False).eval().to(device)
        tokenizer = AutoTokenizer.from_pretrained(path)
        for number, words in enumerate(texts):
            features, served = [], 0
            for start in range(0, max(len(words) - CONTEXT + STRIDE, 1), STRIDE):
                window = words[start : start + CONTEXT]
                encoded = tokenizer(" ".join(window), return_offsets_mapping=True)
                ends = np.cumsum([len(word) + 1 for word in window])
                word = np.searchsorted(ends, np.array(encoded["offset_mapping"])[:, 1], "right")
                with torch.inference_mode():
                    ids = torch.tensor([encoded["input_ids"]], device=device)
                    states = torch.cat(model(ids, output_hidden_states=True).hidden_states)
                    sums = states.new_zeros((len(states), len(window), states.shape[2]))
                    sums.index_add_(1, torch.as_tensor(word, device=device), states)
                    means = sums / sums.new_tensor(np.bincount(word))[:, None]
                features.append(means[:, served - start :].cpu().numpy())
                served = start + len(window)
            np.save(folder / f"long-{number}.npy", np.concatenate(features, axis=1))
        return unit_length(np.load(folder / "long-0.npy")[COMPARED_LAYER])

    return work


def case(device: str, decoder: str, folder: Path) -> Case:
    texts = stories()
    return Case(
        f"Strided decoder features, {sum(map(len, texts)):,} words",
        1,
        partial(ours, decoder, len(texts), device, folder),
        {"transformers, strided": partial(plain, decoder, device, folder)},
    )
