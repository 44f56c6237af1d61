"""A tiny config for each family in the reference's table, by its `model_type`."""

WIDTH, BLOCKS = 32, 4
SHAPE = {
    "hidden_size": WIDTH,
    "intermediate_size": 64,
    "num_hidden_layers": BLOCKS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
}
HEADS = SHAPE | {"head_dim": 8}
WINDOWS = HEADS | {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"] * 2}
EXPERTS = {"moe_intermediate_size": 16, "num_experts_per_tok": 2}
ROUTED = EXPERTS | {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
LATENT = SHAPE | ROUTED | {"num_key_value_heads": 4, "kv_lora_rank": 8, "q_lora_rank": 8}
LATENT |= {"qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 8}
LINEAR = HEADS | {"layer_types": ["linear_attention", "full_attention"] * 2, "linear_num_key_heads": 2}
LINEAR |= {"linear_num_value_heads": 4, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 8}
PER_LAYER = {"vocab_size_per_layer_input": 1024, "hidden_size_per_layer_input": 8, "num_kv_shared_layers": 2}
EYE = {"hidden_size": 16, "intermediate_size": 16}
PATCHES = EYE | {"num_hidden_layers": BLOCKS, "num_attention_heads": 2, "image_size": 8, "patch_size": 4}

FAMILIES = {
    "llama": SHAPE,
    "llama4_text": HEADS | {"num_local_experts": 4, "intermediate_size_mlp": 64, "floor_scale": 32},
    "smollm3": SHAPE,
    "qwen2": SHAPE,
    "qwen3": HEADS,
    "qwen3_moe": HEADS | EXPERTS | {"num_experts": 4},
    "qwen3_vl": {
        "text_config": HEADS | {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}},
        "vision_config": EYE | {"depth": 1, "num_heads": 2, "out_hidden_size": WIDTH},
    },
    "gemma2": WINDOWS | {"attn_logit_softcapping": 1.0},
    "gemma3_text": WINDOWS,
    "gemma3": {"text_config": WINDOWS, "vision_config": PATCHES, "mm_tokens_per_image": 4},
    "gemma4_text": WINDOWS | PER_LAYER | {"global_head_dim": 16},
    "mistral": SHAPE | {"sliding_window": 5},
    "mistral3": {
        "text_config": HEADS | {"model_type": "mistral"},
        "vision_config": PATCHES | {"model_type": "pixtral", "head_dim": 8},
    },
    "ministral3": HEADS,
    "mixtral": SHAPE | {"num_local_experts": 4},
    "phi3": SHAPE,
    "olmo2": SHAPE,
    "olmo3": WINDOWS,
    "granite": SHAPE,
    "cohere2": WINDOWS,
    "glm4_moe": HEADS | ROUTED,
    "deepseek_v3": LATENT,
    "deepseek_v32": LATENT | {"index_topk": 24, "index_head_dim": 8, "index_n_heads": 8},
    "gpt2": {"n_embd": WIDTH, "n_layer": BLOCKS, "n_head": 4},
    "gpt_neox": SHAPE,
    "gpt_oss": WINDOWS | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_5_text": LINEAR,
    "qwen3_next": LINEAR | EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 16},
    "lfm2": SHAPE | {"layer_types": ["conv", "full_attention"] * 2},
    "falcon_h1": HEADS | MAMBA | {"mamba_d_ssm": 64},
    "granitemoehybrid": SHAPE | MAMBA | {"layer_types": ["mamba", "attention"] * 2, "num_local_experts": 4},
    "mamba": {"hidden_size": WIDTH, "num_hidden_layers": BLOCKS, "state_size": 4},
    # Its blocks return tuples.
    "bloom": {"hidden_size": WIDTH, "n_layer": BLOCKS, "n_head": 4},
}
