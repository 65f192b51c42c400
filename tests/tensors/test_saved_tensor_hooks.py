"""Hooks that drop the saved tensors and make the call again need it to save the same ones."""

import itertools

import pytest
import torch
from support import region_runs
from torch import nn
from torch.autograd.graph import saved_tensors_hooks

import suture


def recomputed(fn, x):
    """A checkpoint that knows nothing of PyTorch's own, and matches tensors by their position."""
    positions, again = itertools.count(), []

    def unpack(position):
        if not again:
            with torch.enable_grad(), saved_tensors_hooks(lambda saved: again.append(saved.detach()), lambda _: None):
                fn(x)
        return again[position]

    with saved_tensors_hooks(lambda _: next(positions), unpack):
        return fn(x)


@pytest.mark.parametrize("width", [2, 32])
def test_a_call_saves_the_same_tensors_after_other_sizes_have_been_compiled(width):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(width, width), nn.Tanh())
    batches = [torch.randn(rows, width, dtype=torch.float64) for rows in (width, 5, 7, 1, 300)]
    compiled = suture.compile(model.double(), fullgraph=True)
    expected, got = (
        torch.autograd.grad(sum(recomputed(f, x).square().sum() for x in batches), [*model.parameters()])
        for f in (model, compiled)
    )
    torch.testing.assert_close(got, expected)
    assert region_runs(compiled) == 2 * len(batches)


def test_a_call_does_not_back_off_between_its_two_runs():
    weight = torch.randn(3, dtype=torch.float64, requires_grad=True)

    def block(x):
        y = (x * weight).sin().exp()
        for _ in range(200):
            suture.graph_break()
        return y

    compiled, batches = suture.compile(block), torch.randn(100, 3, dtype=torch.float64).unbind()
    expected, got = (
        torch.autograd.grad(sum(recomputed(f, x).sum() for x in batches), weight) for f in (block, compiled)
    )
    torch.testing.assert_close(got, expected)
    assert [fallback.code for fallback in suture.report(compiled).fallbacks] == ["F001"]
    assert region_runs(compiled) == 2 * len(batches)
