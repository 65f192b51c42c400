"""Small, randomly initialised models of `transformers`, each with the arguments of a forward call."""

import torch
import transformers as tf

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
DECODER = {**SMALL, "vocab_size": 99, "num_key_value_heads": 2, "pad_token_id": 0}
SEQ2SEQ = {
    "vocab_size": 99,
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
}


def tokens(length=7):
    return torch.randint(3, 99, (2, length))


def text():
    return {"input_ids": tokens(), "attention_mask": (torch.arange(7) < torch.tensor([[7], [5]])).long()}


def text_pair():
    return {**text(), "decoder_input_ids": tokens(4)}


def images():
    return {"pixel_values": torch.randn(2, 3, 32, 32)}


def speech():
    return {"input_features": torch.randn(2, 8, 20), "decoder_input_ids": tokens(4)}


# The class, its configuration, and its arguments.
MODELS = {
    "BertForMaskedLM": ({**SMALL, "vocab_size": 99}, text),
    "GPT2LMHeadModel": (
        {"n_embd": 32, "n_layer": 2, "n_head": 4, "vocab_size": 99, "bos_token_id": 1, "eos_token_id": 2},
        text,
    ),
    "LlamaForCausalLM": (DECODER, text),
    "T5ForConditionalGeneration": (
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "vocab_size": 99},
        text_pair,
    ),
    "ViTForImageClassification": ({**SMALL, "image_size": 32, "patch_size": 8}, images),
    "ResNetForImageClassification": ({"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 2]}, images),
    "WhisperForConditionalGeneration": ({**SEQ2SEQ, "num_mel_bins": 8, "max_source_positions": 10}, speech),
}


def build(name, configuration):
    torch.manual_seed(0)
    cls = getattr(tf, name)
    return cls(cls.config_class(**configuration)).eval()
