"""Sums of tensors do not overflow midway, and NumPy's work beside them gives its warnings."""

import numpy as np
import pytest
import torch

import suture
from tests.support.compare import assert_like_plain
from tests.support.compiling import compile_always


@pytest.mark.parametrize(
    "fn",
    [torch.sum, torch.mean, lambda x: x.sum(1), lambda x: x @ torch.ones(1024), lambda x: x @ torch.ones(4, 1024).T],
)
def test_partial_sums_that_overflow_leave_no_trace(fn):
    x = torch.tensor([2.0**127, -(2.0**127)]).repeat(2, 512)
    f = compile_always(fn, fullgraph=True)
    assert torch.equal(f(x), torch.zeros_like(fn(x)))
    assert [(region.runs, region.side_exits) for region in suture.report(f).regions] == [(1, 0)]


def weighted(w, a, log):
    weights = 1 / a
    log += 1
    return (w.tanh() * torch.from_numpy(np.minimum(weights, 5))).sum()


@pytest.mark.parametrize("action", ["default", "always", "error"])
def test_numpy_warns_in_a_region_that_needs_gradients(action):
    def train(fn, w, log, gradient):
        for value in 2.0, 0.0, 0.0:
            fn(w, np.array([1, value, 4]), log).backward()
            gradient.copy_(w.grad)

    f, w = compile_always(weighted, fullgraph=True), torch.ones(3, dtype=torch.float64, requires_grad=True)
    expected = assert_like_plain(f, weighted, (w, np.zeros(1), torch.zeros_like(w)), through=train, warnings=action)
    assert expected.error.kind == "builtins.RuntimeWarning" if action == "error" else expected.warnings
    assert expected.arguments[2].isfinite().all()
    (region,) = suture.report(f).regions
    assert region.backward_runs == (1 if action == "error" else 3)
