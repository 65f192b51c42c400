"""Models whose forward and backward passes are timed. Each gives its loss."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn


class Classifier(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: Any, targets: Any) -> Any:
        return F.cross_entropy(self.layers(inputs).flatten(0, -2), targets.flatten())


def mlp() -> tuple[Classifier, tuple[Any, ...]]:
    hidden = [layer for width in (784, 1024, 1024) for layer in (nn.Linear(width, 1024), nn.ReLU())]
    return Classifier(*hidden, nn.Linear(1024, 10)), (torch.randn(256, 784), torch.randint(10, (256,)))


def encoder() -> tuple[Classifier, tuple[Any, ...]]:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True) for _ in range(4)]
    return Classifier(*layers, nn.Linear(256, 100)), (torch.randn(8, 128, 256), torch.randint(100, (8, 128)))


def cnn() -> tuple[Classifier, tuple[Any, ...]]:
    # With 0 or 1, the input of one ReLU is within rounding of zero, where the gradient jumps and the peers disagree.
    torch.manual_seed(2)
    layers = [
        layer
        for before, after in ((3, 32), (32, 64), (64, 128))
        for layer in (
            nn.Conv2d(before, after, 3, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
    ]
    return Classifier(*layers, nn.Flatten(), nn.Linear(2048, 10)), (
        torch.randn(32, 3, 32, 32),
        torch.randint(10, (32,)),
    )


def step(model: nn.Module, forward: Any, *arguments: Any) -> list[Any]:
    """Gives the gradients."""
    model.zero_grad()
    forward(*arguments).backward()
    return [parameter.grad for parameter in model.parameters()]
