"""A small image classifier whose layers work on different frames at once. It needs `torch`."""

import sys
from collections.abc import Iterator

import torch
from torch import nn

import suture


def classifier() -> nn.Sequential:
    return nn.Sequential(
        nn.Sequential(nn.Conv2d(3, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(nn.Flatten(), nn.Linear(32 * 16 * 16, 256), nn.ReLU()),
        nn.Linear(256, 10),
    ).eval()


def camera(count: int) -> Iterator[torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    for _ in range(count):
        yield torch.rand(4, 3, 64, 64, generator=generator)


@torch.no_grad()
def main(count: int) -> None:
    model = classifier()
    expected = torch.stack([model(frame) for frame in camera(count)])
    pipelines = {
        "A stage for each layer": suture.pipeline(*(suture.compile(layer, fullgraph=True) for layer in model)),
        "The whole model, cut by suture": suture.pipeline(suture.compile(model, fullgraph=True)),
    }
    for title, pipeline in pipelines.items():
        list(pipeline.map(camera(4)))  # Compiles.
        scores = torch.stack(list(pipeline.map(camera(count))))
        print(f"{title}\n{pipeline.report()}\nsame scores as eager: {torch.allclose(scores, expected, atol=1e-5)}\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
