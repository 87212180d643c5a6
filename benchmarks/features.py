"""Features at the nine context lengths, beside plain transformers."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from brainalign.arrays import Array
from brainalign.data.stimuli import Narrative, Story
from brainalign.layout import ROOT
from brainalign.study.experiment_keys import NarrativeExtraction
from brainalign.study.models import Checkpoint
from brainalign.study.step_settings import ExtractSettings
from measure import Case

CONTEXTS = [4, 5, 10, 15, 20, 25, 30, 35, 40]
STORY = [
    line.split("\t")[0] for line in (ROOT / "config/demo/story.tsv").read_text().splitlines()[1:]
]


def _words(count: int) -> list[str]:
    return (STORY * 20)[:count]


def _windows(count: int) -> list[list[str]]:
    """Word by word, and for each word from the shortest window to the longest."""
    words = _words(count)
    return [
        words[max(0, end - context + 1) : end + 1] for end in range(count) for context in CONTEXTS
    ]


def model_folder(source: str) -> str:
    from brainalign.features.hub import fetch_model

    return source if source.startswith("/") else str(fetch_model(source))


def _sampled(count: int, scale: int) -> Array:
    """Every word's place, with those that the peer does first. They are spread evenly."""
    return np.argsort(np.arange(count) % scale != scale // 2, kind="stable")


def ours(source: str, count: int, scale: int, device: str) -> Callable[[], Array]:
    import h5py
    import torch

    from brainalign.features import extraction

    folder = model_folder(source)
    stimuli = Narrative([Story("1", _words(count), [0.0] * count)], tr=2)
    settings = ExtractSettings(
        checkpoint=Checkpoint(source=source),
        extraction=NarrativeExtraction(context=CONTEXTS, max_unknown_share=1),
    )
    # Neither side is timed while it loads the model.
    network = extraction.load_model(folder, settings, torch.device(device))
    extraction.load_model = lambda *_: network  # type: ignore[assignment]

    def work() -> Array:
        with h5py.File("features", "w", driver="core", backing_store=False) as file:
            extraction.extract(folder, stimuli, settings, file, torch.device(device))
            layer = np.stack([file[f"layer/{context}/3"][:, 0] for context in CONTEXTS], axis=1)
        return unit_length(layer[_sampled(count, scale)])

    return work


def plain(
    source: str, count: int, scale: int, batch_tokens: int, device: str
) -> Callable[[], Array]:
    """Windows of equal length go together, up to `batch_tokens`."""
    import torch
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model, tokenizer = (
        AutoModel.from_pretrained(model_folder(source)).eval().to(device),
        AutoTokenizer.from_pretrained(model_folder(source)),
    )
    model.config.use_cache, every = False, _windows(count)
    windows = [
        every[word * len(CONTEXTS) + c]
        for word in _sampled(count, scale)[: count // scale]
        for c in range(len(CONTEXTS))
    ]

    def work() -> Array:
        encoded = tokenizer([" ".join(window) for window in windows], return_offsets_mapping=True)
        by_length, pooled = defaultdict(list), dict[int, Array]()
        for index, ids in enumerate(encoded["input_ids"]):
            by_length[len(ids)].append(index)
        for length, indices in by_length.items():
            step = max(batch_tokens // length, 1)
            for batch in (indices[start : start + step] for start in range(0, len(indices), step)):
                ids = torch.tensor([encoded["input_ids"][index] for index in batch], device=device)
                starts = np.array(
                    [len(" ".join(windows[index])) - len(windows[index][-1]) for index in batch]
                )
                own = torch.tensor(
                    np.array([encoded["offset_mapping"][index] for index in batch])[:, :, 1]
                    > starts[:, None],
                    device=device,
                )
                with torch.inference_mode():
                    states = model(input_ids=ids, output_hidden_states=True).hidden_states
                    weights = (own / own.sum(dim=1, keepdim=True))[:, None]
                    means = torch.cat([weights @ layer for layer in states], dim=1).cpu().numpy()
                pooled |= dict(zip(batch, means, strict=True))
        return unit_length(
            np.stack([pooled[index][3] for index in range(len(windows))]).reshape(
                count // scale, len(CONTEXTS), -1
            )
        )

    return work


def unit_length(features: Array) -> Array:
    return features / np.linalg.norm(features, axis=-1, keepdims=True)


def encoder_flops(source: str, count: int) -> float:
    """In the linear layers, over the distinct windows."""
    from transformers import AutoConfig, AutoTokenizer

    config, tokenizer = (
        AutoConfig.from_pretrained(model_folder(source)),
        AutoTokenizer.from_pretrained(model_folder(source)),
    )
    places = {(max(0, end - context + 1), end + 1) for end in range(count) for context in CONTEXTS}
    words = _words(count)
    tokens = sum(
        map(len, tokenizer([" ".join(words[start:stop]) for start, stop in places])["input_ids"])
    )
    return 2 * 12 * config.hidden_size**2 * config.num_hidden_layers * tokens


def cases(device: str, decoder: str, encoder: str) -> list[Case]:
    long, short, batch = (2400, 2400, 32_768) if device == "cuda" else (400, 200, 1024)
    return [
        Case(
            f"Decoder features, {long} words",
            4,
            partial(ours, decoder, long, 4, device),
            {"transformers, batched by length": partial(plain, decoder, long, 4, batch, device)},
            scale=4,
        ),
        Case(
            f"Encoder features, {short} words",
            2.5,
            partial(ours, encoder, short, 4, device),
            {"transformers, one window per pass": partial(plain, encoder, short, 4, 1, device)},
            scale=4,
            flops=partial(encoder_flops, encoder, short),
        ),
    ]
