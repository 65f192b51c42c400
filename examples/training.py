"""Trains a small GPT on the text of Python's `help()` topics, compiled and eager side by side. It needs `torch`."""

import copy
import sys
import time
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

import suture

BATCH, CONTEXT, WIDTH, HEADS, LAYERS = 16, 64, 128, 4, 2
TEXT = torch.tensor(list("\n".join(topics.values()).encode()))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_heads = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.from_heads = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.to_heads(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.from_heads(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, 256, bias=False)
        self.head.weight = self.tokens.weight
        for table in self.tokens, self.positions:
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        """The loss of guessing each byte from those before it."""
        x = self.tokens(text[:, :-1]) + self.positions(torch.arange(CONTEXT))
        return F.cross_entropy(self.head(self.blocks(x)).flatten(0, 1), text[:, 1:].flatten())


def train(model: GPT, steps: int, wrap: Callable[[Any], Any]) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters())
    forward, update = wrap(model), wrap(optimizer.step)
    generator, losses = torch.Generator().manual_seed(0), []
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 2e-3 * min((step + 1) / 20, 1 - step / steps)
        starts = torch.randint(len(TEXT) - CONTEXT, (BATCH, 1), generator=generator)
        optimizer.zero_grad()
        loss = forward(TEXT[starts + torch.arange(CONTEXT + 1)])
        loss.backward()
        update()
        losses.append(loss.item())
    return losses


def main(steps: int) -> None:
    torch.manual_seed(0)
    model, curves = GPT(), []
    for name, wrap in ("eager", lambda function: function), ("compiled", suture.compile):
        start = time.perf_counter()
        curves.append(train(copy.deepcopy(model), steps, wrap))
        print(f"{name}: {time.perf_counter() - start:.1f} s")
    print("step     eager  compiled")
    for step in [*range(0, steps, max(steps // 10, 1)), steps - 1]:
        print(f"{step:4}  {curves[0][step]:8.4f}  {curves[1][step]:8.4f}")
    print(f"largest difference: {max(abs(a - b) for a, b in zip(*curves, strict=True)):.1e}")
    regions = [region for region in suture.report().regions if region.autograd_nodes]
    for region in regions:
        print(f"the model ran {region.runs} times as one region, with {region.backward_kernels} backward kernels")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
