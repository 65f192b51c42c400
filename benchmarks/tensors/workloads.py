"""The PyTorch programs that are timed. Each builder gives a callable and its arguments."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from benchmarks.tensors import training

Program = tuple[Callable[..., Any], tuple[Any, ...]]
BLOCK, LAYER, MODEL, DECODING, TRAINING, OVERHEAD = "blocks", "layers", "models", "decoding", "training", "overhead"


@dataclasses.dataclass(frozen=True)
class Workload:
    kind: str
    description: str
    build: Callable[[], Program]


def bias_gelu(x: Any, bias: Any) -> Any:
    return F.gelu(x + bias)


def rms_norm(x: Any, weight: Any) -> Any:
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


def masked_softmax(scores: Any, mask: Any) -> Any:
    return (scores * 0.125).masked_fill(mask, float("-inf")).softmax(-1)


def rotary(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def cross_entropy(logits: Any, targets: Any) -> Any:
    return F.cross_entropy(logits, targets)


def group_norm_silu(x: Any, weight: Any, bias: Any) -> Any:
    return F.silu(F.group_norm(x, 32, weight, bias))


def distillation(student: Any, teacher: Any) -> Any:
    return F.kl_div((student / 2).log_softmax(-1), (teacher / 2).softmax(-1), reduction="batchmean")


def causal_attention(query: Any, key: Any, value: Any) -> Any:
    return F.scaled_dot_product_attention(query, key, value, is_causal=True)


def multiply_add(a: Any, b: Any) -> Any:
    return a * b + 1


def randoms(*shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(torch.randn(shape) for shape in shapes)


def convolution(layout: Any, *sizes: int, **options: int) -> Program:
    layers = torch.nn.Conv2d(*sizes, bias=False, **options), torch.nn.BatchNorm2d(sizes[1]), torch.nn.ReLU()
    images = torch.randn(1, sizes[0], 56, 56).contiguous(memory_format=layout)
    return torch.nn.Sequential(*layers).eval().to(memory_format=layout), (images,)


class FirstOutput(torch.nn.Module):
    def __init__(self, model: Any, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, inputs: dict[str, Any]) -> Any:
        return self.model(**inputs, **self.options)[0]


def model(name: str, inputs: dict[str, Any], **configuration: Any) -> Program:
    """With random weights, in the default configuration of `transformers` but for what is given."""
    import transformers

    cls = getattr(transformers, name)
    options = {} if "pixel_values" in inputs or name == "BertModel" else {"use_cache": False}
    return FirstOutput(cls(cls.config_class(**configuration)), **options).eval(), (inputs,)


class NextToken(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        from transformers import DynamicCache

        super().__init__()
        self.model, self.cache_type = model, DynamicCache

    def forward(self, token: Any, past: list[tuple[Any, Any]]) -> Any:
        cache = self.cache_type()
        for layer, (keys, values) in enumerate(past):
            cache.update(keys, values, layer)
        return self.model(input_ids=token, past_key_values=cache).logits


def decoding(name: str, **configuration: Any) -> Program:
    """One token after 128, with a cache that grows."""
    decoder = model(name, {}, **configuration)[0].model
    past = [(layer.keys, layer.values) for layer in decoder(tokens(128)).past_key_values.layers]
    return NextToken(decoder).eval(), (tokens(1), past)


def tokens(length: int) -> Any:
    return torch.randint(3, 1000, (1, length))


LLAMA = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 12,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
}

WORKLOADS = {
    "gelu": Workload(BLOCK, "a bias and GELU, 512 x 3072", lambda: (bias_gelu, randoms((512, 3072), (3072,)))),
    "rms_norm": Workload(BLOCK, "rows of 512 x 2048", lambda: (rms_norm, randoms((512, 2048), (2048,)))),
    "masked_softmax": Workload(
        BLOCK,
        "12 heads of 384 x 384, causal",
        lambda: (masked_softmax, (torch.randn(12, 384, 384), torch.ones(384, 384).triu(1).bool())),
    ),
    "rotary": Workload(
        BLOCK, "32 heads of 512 x 64", lambda: (rotary, randoms((1, 32, 512, 64), (512, 64), (512, 64)))
    ),
    "cross_entropy": Workload(
        BLOCK,
        "256 rows of 8,192 classes",
        lambda: (cross_entropy, (torch.randn(256, 8192), torch.randint(8192, (256,)))),
    ),
    "group_norm": Workload(
        BLOCK, "32 groups and SiLU, 320 x 64 x 64", lambda: (group_norm_silu, randoms((1, 320, 64, 64), (320,), (320,)))
    ),
    "distillation": Workload(
        BLOCK, "a KL divergence of 256 rows of 8,192", lambda: (distillation, randoms((256, 8192), (256, 8192)))
    ),
    "linear": Workload(LAYER, "128 rows, 768 to 3072", lambda: (torch.nn.Linear(768, 3072), randoms((128, 768)))),
    "linear_one_row": Workload(LAYER, "1 row, 768 to 3072", lambda: (torch.nn.Linear(768, 3072), randoms((1, 768)))),
    "convolution": Workload(
        LAYER,
        "3 x 3 on 64 x 56 x 56, with batch norm and ReLU",
        lambda: convolution(torch.contiguous_format, 64, 64, 3, padding=1),
    ),
    "convolution_last": Workload(
        LAYER, "the same, channels last", lambda: convolution(torch.channels_last, 64, 64, 3, padding=1)
    ),
    "depthwise": Workload(
        LAYER,
        "3 x 3 on 144 x 56 x 56, with batch norm and ReLU",
        lambda: convolution(torch.contiguous_format, 144, 144, 3, padding=1, groups=144),
    ),
    "attention": Workload(
        LAYER, "12 heads of 512 x 64, causal", lambda: (causal_attention, randoms(*[(1, 12, 512, 64)] * 3))
    ),
    "bert": Workload(MODEL, "BERT base, 128 tokens", lambda: model("BertModel", {"input_ids": tokens(128)})),
    "gpt2": Workload(
        MODEL, "GPT-2 with 6 layers, 128 tokens", lambda: model("GPT2Model", {"input_ids": tokens(128)}, n_layer=6)
    ),
    "llama": Workload(
        MODEL,
        "Llama with 12 layers of 576, 128 tokens",
        lambda: model("LlamaModel", {"input_ids": tokens(128)}, **LLAMA),
    ),
    "t5": Workload(
        MODEL,
        "T5 small, 128 and 32 tokens",
        lambda: model("T5Model", {"input_ids": tokens(128), "decoder_input_ids": tokens(32)}),
    ),
    "vit": Workload(
        MODEL,
        "ViT base, one image of 224 x 224",
        lambda: model("ViTModel", {"pixel_values": torch.randn(1, 3, 224, 224)}),
    ),
    "resnet": Workload(
        MODEL,
        "ResNet-50, one image of 224 x 224",
        lambda: model("ResNetModel", {"pixel_values": torch.randn(1, 3, 224, 224)}),
    ),
    "whisper": Workload(
        MODEL,
        "Whisper tiny, 30 seconds and 16 tokens",
        lambda: model("WhisperModel", {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens(16)}),
    ),
    "mobilenet": Workload(
        MODEL,
        "MobileNetV2, one image of 224 x 224",
        lambda: model("MobileNetV2Model", {"pixel_values": torch.randn(1, 3, 224, 224)}, initializer_range=0.2),
    ),
    "convnext": Workload(
        MODEL,
        "ConvNeXt tiny, one image of 224 x 224",
        lambda: model("ConvNextModel", {"pixel_values": torch.randn(1, 3, 224, 224)}, layer_scale_init_value=0.1),
    ),
    "gpt2_token": Workload(
        DECODING, "the same GPT-2, one token after 128", lambda: decoding("GPT2LMHeadModel", n_layer=6)
    ),
    "llama_token": Workload(
        DECODING, "the same Llama, one token after 128", lambda: decoding("LlamaForCausalLM", **LLAMA)
    ),
    "train_mlp": Workload(TRAINING, "three hidden layers of 1,024, a batch of 256", training.mlp),
    "train_encoder": Workload(TRAINING, "four transformer layers of 256, 8 x 128 tokens", training.encoder),
    "train_cnn": Workload(TRAINING, "three convolutions with batch norm, 32 images of 32 x 32", training.cnn),
    "tiny_call": Workload(OVERHEAD, "a * b + 1 on 8 elements", lambda: (multiply_add, randoms((8,), (8,)))),
    "guards": Workload(
        OVERHEAD,
        "BERT with 12 layers of width 4, on one token",
        lambda: model("BertModel", {"input_ids": tokens(1)}, hidden_size=4, num_attention_heads=1, intermediate_size=4),
    ),
}
