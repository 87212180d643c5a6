"""Tiny random models of each family, with tokenizers trained on the demo's text."""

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

SENTENCES = [
    line.split("\t")[0]
    for line in (ROOT / "config/demo/sentences.tsv").read_text().splitlines()[1:]
]
WORDS = [
    line.split("\t")[0] for line in (ROOT / "config/demo/story.tsv").read_text().splitlines()[1:]
]
_SIZE = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
_BERT = _SIZE | {"intermediate_size": 48, "max_position_embeddings": 128, "pad_token_id": 1}
# Family: the kind of its tokenizer, and its configuration.
FAMILIES = {
    "gpt2": ("bare_bpe", _SIZE | {"n_positions": 128}),
    "gpt_neo": (
        "bare_bpe",
        _SIZE
        | {"attention_types": [[["global", "local", "global"], 1]], "max_position_embeddings": 128},
    ),
    "opt": (
        "bpe",
        _SIZE | {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2, "pad_token_id": 1},
    ),
    "llama": ("unigram", _BERT | {"num_key_value_heads": 2}),
    "gpt_neox": ("bare_bpe", _BERT),
    "bloom": ("bare_bpe", _SIZE),
    "bert": ("wordpiece", _BERT),
    "distilbert": ("wordpiece", _SIZE | {"hidden_dim": 48, "pad_token_id": 1}),
    "roberta": ("bpe", _BERT),
    "xlm-roberta": ("unigram", _BERT),
    "albert": ("unigram", _BERT | {"embedding_size": 16}),
    "electra": ("wordpiece", _BERT | {"embedding_size": 16}),
    "esm": (
        "protein",
        _BERT | {"position_embedding_type": "rotary", "token_dropout": True, "mask_token_id": 32},
    ),
    "t5": ("unigram", {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 3, "num_heads": 4}),
}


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


def save_tiny(family, folder: Path):
    folder.mkdir(parents=True)
    kind, options = FAMILIES[family]
    tokenizer = make_tokenizer(kind, folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **options)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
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
    settings = extract_settings(study, "d", study.experiments["e"].extraction, condition)
    arrays = {}
    with h5py.File("features", "w", driver="core", backing_store=False) as file:
        meta = extract(folder, stimuli, settings, file, torch.device(device), batch_tokens)
        file.visititems(
            lambda key, item: (
                arrays.update({key: item[()]}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return arrays, meta
