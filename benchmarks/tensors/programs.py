"""The functions, models and inputs of the PyTorch workloads. Only a process that runs one imports this module."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Built = tuple[Callable[..., Any], tuple[Any, ...]]  # A builder gives a callable and its arguments.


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


def linear(rows: int, inputs: int, outputs: int) -> Built:
    return torch.nn.Linear(inputs, outputs), randoms((rows, inputs))


def convolution(*sizes: int, channels_last: bool = False, **options: int) -> Built:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    layers = torch.nn.Conv2d(*sizes, bias=False, **options), torch.nn.BatchNorm2d(sizes[1]), torch.nn.ReLU()
    images = torch.randn(1, sizes[0], 56, 56).contiguous(memory_format=layout)
    return torch.nn.Sequential(*layers).eval().to(memory_format=layout), (images,)


class FirstOutput(torch.nn.Module):
    def __init__(self, model: Any, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, inputs: dict[str, Any]) -> Any:
        return self.model(**inputs, **self.options)[0]


def model(name: str, inputs: dict[str, Any], **configuration: Any) -> Built:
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


def decoding(name: str, **configuration: Any) -> Built:
    """One token after 128, with a cache that grows."""
    decoder = model(name, {}, **configuration)[0].model
    past = [(layer.keys, layer.values) for layer in decoder(tokens(128)).past_key_values.layers]
    return NextToken(decoder).eval(), (tokens(1), past)


def tokens(length: int) -> Any:
    return torch.randint(3, 1000, (1, length))


def image() -> Any:
    return torch.randn(1, 3, 224, 224)


def audio() -> Any:
    return torch.randn(1, 80, 3000)


def causal_mask(size: int) -> Any:
    return torch.ones(size, size).triu(1).bool()


def labels(rows: int, classes: int) -> Any:
    return torch.randint(classes, (rows,))
