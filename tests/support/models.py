"""Tiny random models of each family, with tokenizers trained on the demo's text."""

import copy
from itertools import groupby
from pathlib import Path

import h5py
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from brainalign.data.stimuli import Narrative, Story
from brainalign.features.extraction import extract
from brainalign.layout import ROOT
from brainalign.study.step_settings import Condition, extract_settings
from brainalign.study.study import parse_study
from support.families import FAMILIES

SENTENCES = [
    line.split("\t")[0]
    for line in (ROOT / "config/demo/sentences.tsv").read_text().splitlines()[1:]
]
WORDS = [
    line.split("\t")[0] for line in (ROOT / "config/demo/story.tsv").read_text().splitlines()[1:]
]


def make_tokenizer(kind, folder):
    if kind == "protein":
        vocabulary = [
            "<cls>",
            "<pad>",
            "<eos>",
            "<unk>",
            *"LAGVSERTIDPKQNFYMHWCXBUZO.-",
            "<null_1>",
            "<mask>",
        ]
        (folder / "vocab.txt").write_text("\n".join(vocabulary))
        return transformers.EsmTokenizer(str(folder / "vocab.txt"))
    special = ["<s>", "<pad>", "</s>", "<unk>"] if kind != "bare_bpe" else ["</s>"]
    options = {"vocab_size": 600, "special_tokens": special, "show_progress": False}
    if kind == "wordpiece":
        tokenizer, trainer = (
            Tokenizer(models.WordPiece(unk_token="<unk>")),
            trainers.WordPieceTrainer(**options),
        )
        tokenizer.normalizer, tokenizer.pre_tokenizer = (
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        )
    elif kind == "unigram":
        tokenizer, trainer = (
            Tokenizer(models.Unigram()),
            trainers.UnigramTrainer(unk_token="<unk>", **options),
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        tokenizer, trainer = (
            Tokenizer(models.BPE()),
            trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options),
        )
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.train_from_iterator([*SENTENCES, " ".join(WORDS), "— – … @ ; : [ ] < > /"], trainer)
    if kind == "bare_bpe":  # No PAD, no UNK and no frame.
        return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    names = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), special, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names)


def save_tiny(name, folder: Path):
    """A few are saved with their output heads, as the hub has them."""
    folder.mkdir(parents=True)
    family = FAMILIES[name]
    tokenizer = make_tokenizer(family.tokenizer, folder)
    torch.manual_seed(0)
    options = {"vocab_size": len(tokenizer)} | copy.deepcopy(family.config)
    options = family.outer | {"text_config": options} if family.outer else options
    config = transformers.AutoConfig.for_model(family.model_type or name, **options)
    loader = transformers.AutoModel
    if name in ("qwen2", "mixtral", "phi3", "llama4_text"):
        loader = transformers.AutoModelForCausalLM
    elif family.outer:
        loader = transformers.AutoModelForImageTextToText
    loader.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def plain(folder, **options):
    model = (
        transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, **options)
        .eval()
        .requires_grad_(False)
    )
    return (
        model.get_encoder() if model.config.is_encoder_decoder else model,
        transformers.AutoTokenizer.from_pretrained(folder),
    )


def story(words, runs=None):
    by_run = groupby(zip(runs or [0] * len(words), words, strict=True), key=lambda pair: pair[0])
    texts = {str(run): [word for _, word in pairs] for run, pairs in by_run}
    return Narrative([Story(name, text, [*range(len(text))]) for name, text in texts.items()], 2.0)


def unread_study(kind="sentences", models=None, **experiment):
    """A checked study whose files need not exist."""
    dataset = {"kind": kind, "stimuli": "-", "responses": "-", "subjects": ["a"]}
    return parse_study(
        {
            "models": models or {"m": "a/b"},
            "datasets": {"d": dataset | ({"tr": 2} if kind == "narrative" else {})},
            "experiments": {"e": {"dataset": "d"} | experiment},
        }
    )


def extracted(
    folder,
    stimuli,
    position="intact",
    punctuation="original",
    seed=0,
    batch_tokens=None,
    model=(),
    device="cpu",
    measure=None,
    **options,
):
    """The feature arrays by key, and the metadata."""
    kind = "narrative" if isinstance(stimuli, Narrative) else "sentences"
    entries = {"m": {"source": folder, **dict(model)}} | ({"of": {measure: "m"}} if measure else {})
    study = unread_study(kind, entries, **options)
    condition = Condition("of" if measure else "m", position, punctuation, seed)
    experiment = study.experiments["e"]
    settings = extract_settings(
        study, "d", experiment.extraction, condition, experiment.listed_layers
    )
    arrays = {}
    with h5py.File("features", "w", driver="core", backing_store=False) as file:
        meta = extract(folder, stimuli, settings, file, torch.device(device), batch_tokens)
        file.visititems(
            lambda key, item: (
                arrays.update({key: item[()]}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return arrays, meta
