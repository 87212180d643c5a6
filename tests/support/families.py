"""How to build a tiny model of each family, and where its heads' outputs are projected."""

from typing import NamedTuple


class Family(NamedTuple):
    tokenizer: str
    config: dict
    projection: str = "self_attn.o_proj"
    # Where the family's name is not its `model_type`.
    model_type: str = ""
    # A multimodal family's other keys. `config` is then that of its text model.
    outer: dict | None = None


_SIZE = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
_BERT = _SIZE | {"intermediate_size": 48, "max_position_embeddings": 128, "pad_token_id": 1}
_LLAMA = _BERT | {"num_key_value_heads": 2}
_GEMMA = _LLAMA | {"head_dim": 16}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
_LOCAL = {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"] * 2}
_LOCAL |= {"num_hidden_layers": 4}
_SCALED = {"rope_theta": 1e4, "factor": 8.0, "original_max_position_embeddings": 16}
_LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
_MAMBA = {"hidden_size": 32, "num_hidden_layers": 3, "state_size": 4}
_DEBERTA = _BERT | {"relative_attention": True, "position_biased_input": False}
_DEBERTA |= {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm", "position_buckets": 16}
_VISION = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION |= {"intermediate_size": 16, "image_size": 28, "patch_size": 14}
_QWEN_3_5 = _GEMMA | {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    **{f"linear_{part}_head_dim": 8 for part in ("key", "value")},
    **{f"linear_num_{part}_heads": 4 for part in ("key", "value")},
}
_LLAMA_4 = _GEMMA | {
    "num_local_experts": 2,
    "intermediate_size_mlp": 48,
    "no_rope_layers": [1, 0, 1],
}
_OUTPUT = "attention.output.dense"

# The families of the two papers, and their near kin.
CLASSIC = {
    "gpt2": Family("bare_bpe", _SIZE | {"n_positions": 128}, "attn.c_proj"),
    "gpt_neo": Family(
        "bare_bpe",
        _SIZE
        | {"attention_types": [[["global", "local", "global"], 1]], "max_position_embeddings": 128},
        "attention.out_proj",
    ),
    "opt": Family(
        "bpe",
        _SIZE | {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2, "pad_token_id": 1},
        "self_attn.out_proj",
    ),
    "llama": Family("unigram", _LLAMA),
    "gpt_neox": Family("bare_bpe", _BERT, "attention.dense"),
    "bloom": Family("bare_bpe", _SIZE, "self_attention.dense"),
    "bert": Family("wordpiece", _BERT, _OUTPUT),
    "distilbert": Family("wordpiece", _SIZE | {"hidden_dim": 48, "pad_token_id": 1}, "out_lin"),
    "roberta": Family("bpe", _BERT, _OUTPUT),
    "xlm-roberta": Family("unigram", _BERT, _OUTPUT),
    "albert": Family("unigram", _BERT | {"embedding_size": 16}, "attention.dense"),
    "electra": Family("wordpiece", _BERT | {"embedding_size": 16}, _OUTPUT),
    "esm": Family(
        "protein",
        _BERT | {"position_embedding_type": "rotary", "token_dropout": True, "mask_token_id": 32},
        _OUTPUT,
    ),
    "t5": Family(
        "unigram",
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 3, "num_heads": 4},
        "SelfAttention.o",
    ),
}
FAMILIES = CLASSIC | {
    "bart": Family(
        "bpe",
        {"d_model": 32, "init_std": 0.2, "max_position_embeddings": 128}
        | {
            f"{side}_{key}": size
            for side in ("encoder", "decoder")
            for key, size in (("layers", 3), ("attention_heads", 4), ("ffn_dim", 48))
        },
        "self_attn.out_proj",
    ),
    "cohere": Family("bpe", _LLAMA),
    "convbert": Family("wordpiece", _BERT | {"embedding_size": 32}, _OUTPUT),
    "deberta-v2": Family("unigram", _DEBERTA, _OUTPUT),
    "deberta-v2 (convolution)": Family(
        "unigram", _DEBERTA | {"conv_kernel_size": 3}, _OUTPUT, "deberta-v2"
    ),
    "deepseek_v3": Family(
        "bpe",
        _BERT
        | _EXPERTS
        | {"num_key_value_heads": 4, "n_routed_experts": 4, "n_group": 1, "topk_group": 1}
        | {"first_k_dense_replace": 1, "kv_lora_rank": 8, "q_lora_rank": 8, "v_head_dim": 8}
        | {"qk_rope_head_dim": 8, "qk_nope_head_dim": 8},
    ),
    "falcon": Family("bare_bpe", _SIZE, "self_attention.dense"),
    "falcon_mamba": Family("bare_bpe", _MAMBA),
    "fnet": Family("unigram", _BERT),
    "gemma": Family("unigram", _GEMMA),
    "gemma2": Family("unigram", _GEMMA | _LOCAL),
    "gemma3": Family(
        "unigram", _GEMMA | _LOCAL, outer={"vision_config": _VISION, "mm_tokens_per_image": 4}
    ),
    "gemma3_text": Family("unigram", _GEMMA | _LOCAL),
    "gemma3n_text": Family(
        "unigram",
        _GEMMA
        | _LOCAL
        | {"vocab_size_per_layer_input": 600, "hidden_size_per_layer_input": 8, "laurel_rank": 4}
        | {"num_kv_shared_layers": 2, "activation_sparsity_pattern": [0.0] * 4},
    ),
    "gpt_bigcode": Family("bare_bpe", _SIZE | {"n_positions": 128}, "attn.c_proj"),
    "gpt_oss": Family(
        "bare_bpe",
        _GEMMA
        | _LOCAL
        | {"num_local_experts": 4, "num_experts_per_tok": 2}
        | {"rope_parameters": _SCALED | {"rope_type": "yarn"}},
    ),
    "gptj": Family("bare_bpe", _SIZE | {"rotary_dim": 4, "n_positions": 128}, "attn.out_proj"),
    "granite": Family("bare_bpe", _LLAMA),
    "jamba": Family(
        "bpe",
        _LLAMA
        | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2, "mamba_d_state": 4}
        | {"use_mamba_kernels": False},
    ),
    "llama4": Family(
        "bpe",
        _LLAMA_4,
        outer={
            "vision_config": _VISION
            | {"vision_output_dim": 16, "projector_input_dim": 16, "projector_output_dim": 16}
        },
    ),
    "llama4_text": Family("bpe", _LLAMA_4),
    "longformer": Family("bpe", _BERT | {"attention_window": 8}, _OUTPUT),
    "mamba": Family("bare_bpe", _MAMBA),
    "mamba2": Family(
        "bare_bpe", _MAMBA | {"num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 8}
    ),
    "mistral": Family("unigram", _LLAMA),
    "mixtral": Family("unigram", _LLAMA | {"num_local_experts": 4}),
    "modernbert": Family(
        "bpe",
        _BERT | {f"{name}_token_id": 0 for name in ("bos", "eos", "cls", "sep")},
        "attn.Wo",
    ),
    "mpnet": Family("wordpiece", _BERT, "attn.o"),
    "mpt": Family("bare_bpe", _SIZE | {"max_seq_len": 128}, "attn.out_proj"),
    "olmo2": Family("bare_bpe", _LLAMA),
    "olmoe": Family("bare_bpe", _LLAMA | {"num_experts": 4, "num_experts_per_tok": 2}),
    "phi": Family("bare_bpe", _BERT, "self_attn.dense"),
    "phi3": Family(
        "unigram",
        _LLAMA | {"rope_parameters": _SCALED | _LONG_ROPE, "original_max_position_embeddings": 16},
    ),
    "qwen2": Family("bare_bpe", _LLAMA),
    "qwen3": Family("bare_bpe", _GEMMA),
    "qwen3_5": Family(
        "bare_bpe",
        _QWEN_3_5,
        outer={
            "vision_config": {"depth": 1, "hidden_size": 16, "num_heads": 2}
            | {"intermediate_size": 16, "out_hidden_size": 32, "num_position_embeddings": 16}
        },
    ),
    "qwen3_5_text": Family("bare_bpe", _QWEN_3_5),
    "qwen3_moe": Family("bare_bpe", _GEMMA | _EXPERTS | {"num_experts": 4}),
    "rwkv": Family("bare_bpe", {"hidden_size": 32, "num_hidden_layers": 3}),
    "smollm3": Family("bare_bpe", _LLAMA | {"no_rope_layers": [1, 0, 1]}),
    "stablelm": Family("bare_bpe", _LLAMA),
    "xlnet": Family(
        "unigram",
        {"d_model": 32, "n_layer": 3, "n_head": 4, "d_inner": 48, "initializer_range": 0.2},
    ),
}
