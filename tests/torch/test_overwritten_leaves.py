"""A second derivative minds a write to a leaf only if eager has saved that leaf."""

import pytest
import torch
import torch.nn.functional as F

import suture
from tests.support.compiling import compile_always

TOKENS = torch.tensor([2, 0, 2, 3])
SCALES = torch.linspace(-1, 1, 16, dtype=torch.float64).view(4, 4)

# Eager saves `w` in some of these, but never `free`.
PROGRAMS = {
    "bias": lambda w, free: torch.addmm(free[0], w, w).tanh(),
    "convolution": lambda w, free: F.conv1d(w[None], w[..., None], free[0]).tanh(),
    "first layer": lambda w, free: (SCALES @ free).relu() @ w,
    "embedding": lambda w, free: F.rms_norm(F.embedding(TOKENS, free) + w, (4,)).sin(),
    "saved result": lambda w, free: free.exp() * w,
    "softmax": lambda w, free: (free + w).softmax(1) @ w,
    "scaled": lambda w, free: (free * SCALES / 3).sin() * w,
    "joined": lambda w, free: torch.cat([free, w]).cumsum(0).square(),
    "selected": lambda w, free: torch.where(SCALES > 0, free.T, w).cos(),
    "detached": lambda w, free: (free.detach() + w).sin() + free,
    "loss": lambda w, free: F.cross_entropy(w @ w + free.mean(0), TOKENS),
    "two results": lambda w, free: torch.stack(((h := (free - w).sigmoid()), (h @ w + free).sin())),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_leaf_that_eager_has_not_saved_may_be_overwritten(name):
    def derivatives(function):
        torch.manual_seed(0)
        leaves = [torch.nn.Parameter(torch.randn(4, 4, dtype=torch.float64)) for _ in range(2)]
        loss = function(*leaves).square().sum()
        with torch.no_grad():
            leaves[1].fill_(torch.nan)
        found = []
        for _ in range(3):
            found += torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
            loss = found[-2].square().sum() + found[-1].sin().sum()
        return found

    compiled = compile_always(PROGRAMS[name], fullgraph=True)
    torch.testing.assert_close(derivatives(compiled), derivatives(PROGRAMS[name]))
    assert [region.runs for region in suture.report(compiled).regions] == [1]


def test_a_leaf_that_eager_has_saved_may_not():
    x, w = torch.rand(4, 4, requires_grad=True), torch.rand(4, 4, requires_grad=True)
    loss = compile_always(lambda x, w: (x @ w).tanh().sum(), fullgraph=True)(x, w)
    w.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(loss, x, create_graph=True)


def test_a_large_table_is_not_copied():
    table = torch.nn.Embedding(10_000, 8)
    compiled = compile_always(lambda tokens: table(tokens).tanh(), fullgraph=True)
    compiled(TOKENS)
    assert suture.report(compiled).regions[0].saved_bytes < 1000
