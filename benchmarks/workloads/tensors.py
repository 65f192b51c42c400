"""PyTorch's fused blocks, single layers, whole models and training steps, all in float32.

Each builder takes a module of `benchmarks.tensors` as its argument, so that this table does not import PyTorch.
"""

import importlib
from typing import Any

from benchmarks.workloads import Function, Kind, Program, Workload

LLAMA = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 12,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
}
NARROW_BERT = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4}


def workload(
    kind: Kind, name: str, description: str, builder: Function, packages: tuple[str, ...] = (), **fields: Any
) -> Workload:
    def build() -> Program:
        from benchmarks.tensors.building import build_program

        trains = kind is Kind.TRAINING
        module = importlib.import_module("benchmarks.tensors.training" if trains else "benchmarks.tensors.programs")
        return build_program(lambda: builder(module), trains)

    return Workload(name, description, kind, build, ("torch", *packages), tolerance=1e-3, **fields)


def block(name: str, description: str, builder: Function) -> Workload:
    return workload(Kind.BLOCK, name, description, builder)


def layer(name: str, description: str, builder: Function) -> Workload:
    return workload(Kind.LAYER, name, description, builder)


def model(name: str, description: str, builder: Function, kind: Kind = Kind.MODEL, **fields: Any) -> Workload:
    return workload(kind, name, description, builder, ("transformers",), **fields)


WORKLOADS = [
    block("gelu", "a bias and GELU, 512 x 3072", lambda p: (p.bias_gelu, p.randoms((512, 3072), (3072,)))),
    block("rms_norm", "rows of 512 x 2048", lambda p: (p.rms_norm, p.randoms((512, 2048), (2048,)))),
    block(
        "masked_softmax",
        "12 heads of 384 x 384, causal",
        lambda p: (p.masked_softmax, (*p.randoms((12, 384, 384)), p.causal_mask(384))),
    ),
    block("rotary", "32 heads of 512 x 64", lambda p: (p.rotary, p.randoms((1, 32, 512, 64), (512, 64), (512, 64)))),
    block(
        "cross_entropy",
        "256 rows of 8,192 classes",
        lambda p: (p.cross_entropy, (*p.randoms((256, 8192)), p.labels(256, 8192))),
    ),
    block(
        "group_norm",
        "32 groups and SiLU, 320 x 64 x 64",
        lambda p: (p.group_norm_silu, p.randoms((1, 320, 64, 64), (320,), (320,))),
    ),
    block(
        "distillation",
        "a KL divergence of 256 rows of 8,192",
        lambda p: (p.distillation, p.randoms((256, 8192), (256, 8192))),
    ),
    layer("linear", "128 rows, 768 to 3072", lambda p: p.linear(128, 768, 3072)),
    layer("linear_one_row", "1 row, 768 to 3072", lambda p: p.linear(1, 768, 3072)),
    layer(
        "convolution", "3 x 3 on 64 x 56 x 56, with batch norm and ReLU", lambda p: p.convolution(64, 64, 3, padding=1)
    ),
    layer(
        "convolution_last", "the same, channels last", lambda p: p.convolution(64, 64, 3, padding=1, channels_last=True)
    ),
    layer(
        "depthwise",
        "3 x 3 on 144 x 56 x 56, with batch norm and ReLU",
        lambda p: p.convolution(144, 144, 3, padding=1, groups=144),
    ),
    layer(
        "attention", "12 heads of 512 x 64, causal", lambda p: (p.causal_attention, p.randoms(*[(1, 12, 512, 64)] * 3))
    ),
    model("bert", "BERT base, 128 tokens", lambda p: p.model("BertModel", {"input_ids": p.tokens(128)})),
    model(
        "gpt2",
        "GPT-2 with 6 layers, 128 tokens",
        lambda p: p.model("GPT2Model", {"input_ids": p.tokens(128)}, n_layer=6),
    ),
    model(
        "llama",
        "Llama with 12 layers of 576, 128 tokens",
        lambda p: p.model("LlamaModel", {"input_ids": p.tokens(128)}, **LLAMA),
    ),
    model(
        "t5",
        "T5 small, 128 and 32 tokens",
        lambda p: p.model("T5Model", {"input_ids": p.tokens(128), "decoder_input_ids": p.tokens(32)}),
    ),
    model("vit", "ViT base, one image of 224 x 224", lambda p: p.model("ViTModel", {"pixel_values": p.image()})),
    model("resnet", "ResNet-50, one image of 224 x 224", lambda p: p.model("ResNetModel", {"pixel_values": p.image()})),
    model(
        "whisper",
        "Whisper tiny, 30 seconds and 16 tokens",
        lambda p: p.model("WhisperModel", {"input_features": p.audio(), "decoder_input_ids": p.tokens(16)}),
    ),
    model(
        "mobilenet",
        "MobileNetV2, one image of 224 x 224",
        lambda p: p.model("MobileNetV2Model", {"pixel_values": p.image()}, initializer_range=0.2),
    ),
    model(
        "convnext",
        "ConvNeXt tiny, one image of 224 x 224",
        lambda p: p.model("ConvNextModel", {"pixel_values": p.image()}, layer_scale_init_value=0.1),
    ),
    model(
        "gpt2_token",
        "the same GPT-2, one token after 128",
        lambda p: p.decoding("GPT2LMHeadModel", n_layer=6),
        Kind.DECODING,
    ),
    model(
        "llama_token",
        "the same Llama, one token after 128",
        lambda p: p.decoding("LlamaForCausalLM", **LLAMA),
        Kind.DECODING,
    ),
    workload(Kind.TRAINING, "train_mlp", "three hidden layers of 1,024, a batch of 256", lambda p: p.mlp()),
    workload(Kind.TRAINING, "train_encoder", "four transformer layers of 256, 8 x 128 tokens", lambda p: p.encoder()),
    workload(Kind.TRAINING, "train_cnn", "three convolutions with batch norm, 32 images of 32 x 32", lambda p: p.cnn()),
    workload(
        Kind.TENSOR_OVERHEAD,
        "tiny_tensor_call",
        "a * b + 1 on 8 elements",
        lambda p: (p.multiply_add, p.randoms((8,), (8,))),
    ),
    model(
        "guards",
        "BERT with 12 layers of width 4, on one token",
        lambda p: p.model("BertModel", {"input_ids": p.tokens(1)}, **NARROW_BERT),
        Kind.TENSOR_OVERHEAD,
        target_seconds_outside_graph=100e-6,
    ),
]
