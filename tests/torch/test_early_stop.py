"""A checkpoint's recomputation repeats exactly the side effects that it repeats in eager."""

import contextlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import suture
from tests.support.compiling import compile_always
from tests.support.sameness import assert_same
from tests.support.tolerances import TRAINING
from tests.torch.observers import OBSERVERS, watched


class Block(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.linear, self.norm, self.body = nn.Linear(4, 4), nn.BatchNorm1d(4), body
        self.calls, self.log, self.total, self.array = 0, [], torch.zeros(()), np.zeros(2)

    def forward(self, x):
        return self.body(self, x)

    def state(self):
        return self.calls, self.log, self.total.item(), self.array.tolist(), self.norm.num_batches_tracked.item()


def counts_last(self, x):
    self.calls += 1
    h = self.linear(x).tanh()
    self.calls += 10
    return x + h * 2


def counts_first(self, x):
    self.calls += 1
    return x + self.norm(self.linear(x))


def writes_a_tensor(self, x):
    h = self.linear(x)
    self.total += 1
    return h


def writes_an_array(self, x):
    self.array += 1
    h = self.linear(x)
    self.array += 10
    return h


def fills_a_new_list(self, x):
    self.log = ["before"]
    h = self.linear(x)
    self.log.append("after")
    return h


def normalizes_without_gradients(self, x):
    h = self.linear(x)
    with torch.no_grad():
        self.norm(h)
    return h


def draws(self, x):
    return self.linear(x) + torch.rand(4)


def breaks_last(self, x):
    h = self.linear(x)
    suture.graph_break()
    self.log.append("after")
    return h + x


def saves_at_a_break(self, x):
    h = self.linear(x)
    self.log.append("between")
    h = h.logcumsumexp(1)
    self.log.append("after")
    return h


def saves_what_no_region_does(self, x):
    h = self.linear(x)
    self.log.append("between")
    return F.avg_pool1d(h, 1)


def saves_for_a_dropped_result(self, x):
    h = self.linear(x)
    suture.graph_break()
    self.log.append("between")
    h.sin()
    self.log.append("after")
    return h


def cleans_up(self, x):
    try:
        with torch.autocast("cpu", enabled=False):
            h = self.linear(x)
            self.log.append("after")
    finally:
        self.calls += 1
    return h


def counts_between_modules(self, x):
    h = self.linear(x)
    self.calls += 1
    h = self.linear(h.tanh())
    self.calls += 10
    return h


def saves_nothing(self, x):
    self.calls += 1
    return x + 1


BODIES = [
    counts_last,
    counts_first,
    writes_a_tensor,
    writes_an_array,
    fills_a_new_list,
    normalizes_without_gradients,
    draws,
    breaks_last,
    saves_at_a_break,
    saves_what_no_region_does,
    saves_for_a_dropped_result,
    cleans_up,
    counts_between_modules,
    saves_nothing,
]


def train(wrap, body, forward=contextlib.nullcontext, backward=contextlib.nullcontext, sizes=(3,), **options):
    torch.manual_seed(0)
    block, gradients = Block(body), []
    compiled = wrap(block)

    def segment(x):
        h = compiled(x.sin())
        block.log.append("outside")
        return compiled(h)

    for size in sizes:
        x = torch.randn(size, 4, requires_grad=True)
        with forward():
            loss = checkpoint(segment, x, use_reentrant=False, **{"preserve_rng_state": False} | options).square().sum()
        with backward():
            gradients += torch.autograd.grad(loss, x)
    return block.state(), torch.rand(1).item(), gradients


def assert_as_eager(body, wrap=compile_always, **how):
    *state, gradients = train(wrap, body, **how)
    *expected_state, expected_gradients = train(lambda block: block, body, **how)
    assert state == expected_state
    assert_same(gradients, expected_gradients, TRAINING)


@pytest.mark.parametrize("body", BODIES)
def test_effects_after_the_last_saved_tensor_are_not_repeated(body):
    assert_as_eager(body, sizes=(3, 5))
    assert any(region.backward_runs for region in suture.report().regions)


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize("body", BODIES)
def test_they_are_not_repeated_if_only_the_backward_pass_is_observed(body, observer):
    assert_as_eager(body, backward=OBSERVERS[observer])
    assert any(region.runs for region in suture.report().regions)


def test_a_mode_that_follows_modules_does_not_move_the_stop():
    def run(wrap):
        layer, log = nn.Linear(3, 3), []

        def f(x):
            y = layer(layer(x).tanh())
            log.append("after")
            return y + 1

        loss = checkpoint(wrap(f), torch.rand(4, 3), use_reentrant=False).square().sum()
        with FlopCounterMode(display=False):
            hooks = list(nn.modules.module._global_forward_hooks.items())
            loss.backward()
            assert list(nn.modules.module._global_forward_hooks.items()) == hooks
        return log

    assert run(compile_always) == run(lambda f: f) == ["after"]
    assert suture.report().regions[0].runs == 2


def test_a_mode_sees_a_recomputation_that_need_not_stop_early():
    def products(wrap):
        counter = FlopCounterMode(display=False)
        train(wrap, lambda self, x: self.linear(x).tanh(), backward=lambda: counter)
        return counter.get_flop_counts()["Global"][torch.ops.aten.addmm]

    assert products(compile_always) == products(lambda block: block)
    assert any(region.runs for region in suture.report().regions)


def multiplies_at_a_break(self, x):
    h = suture.disable(lambda h: h @ h.T)(self.linear(x)).tanh()
    self.calls += 1
    return h


def calls_the_library(self, x):
    h = F.conv_transpose1d(self.linear(x)[None], torch.ones(3, 2, 2)).sort().values.tanh()
    self.calls += 1
    return h


@pytest.mark.parametrize("body", [counts_last, saves_at_a_break, multiplies_at_a_break, calls_the_library])
def test_a_mode_sees_the_products_of_a_recomputation_that_stops_early(body):
    def flops(wrap):
        loss = checkpoint(wrap(Block(body)), torch.rand(3, 4, requires_grad=True), use_reentrant=False).sum()
        with FlopCounterMode(display=False) as counter:
            loss.backward()
        return counter.get_total_flops()

    assert flops(compile_always) == flops(lambda block: block)
    assert any(region.runs for region in suture.report().regions)


def test_a_mode_leaves_the_draws_of_a_recomputation_that_stops_early():
    def drops_out(self, x):
        h = F.dropout(self.linear(x), 0.5).tanh()
        self.calls += 1
        return h

    assert_as_eager(drops_out, backward=OBSERVERS["dispatch mode"], preserve_rng_state=True)
    assert any(region.runs for region in suture.report().regions)


def test_without_early_stop_all_are_repeated():
    assert_as_eager(counts_last, early_stop=False)
    assert any(region.backward_runs for region in suture.report().regions)


def test_a_call_that_ran_uncompiled_is_recomputed_once():
    assert_as_eager(counts_last, forward=watched)
    assert not suture.report().regions


def test_a_call_does_not_back_off_in_its_recomputation():
    def breaks_often(self, x):
        for _ in range(100):
            suture.graph_break()
        return breaks_last(self, x)

    def run(wrap):
        block, x = Block(breaks_often), torch.rand(3, 4, requires_grad=True)
        compiled = wrap(block)
        loss = checkpoint(compiled, x, use_reentrant=False).sum()
        for _ in range(1000):
            compiled(x)
        loss.backward()
        return len(block.log)

    assert run(suture.compile) == run(lambda block: block)
    assert {fallback.code for fallback in suture.report().fallbacks} == {"F001"}


def test_stopping_early_is_no_break():
    assert_as_eager(counts_last, lambda block: compile_always(block, fullgraph=True))
    assert not suture.report().breaks


def test_a_region_ends_early_only_for_a_late_effect_under_a_checkpoint():
    train(compile_always, counts_first)
    assert sum(region.runs for region in suture.report().regions) == 4
    compiled, x = compile_always(Block(counts_last)), torch.rand(3, 4, requires_grad=True)
    suture.reset()
    compiled(x)
    assert [region.runs for region in suture.report().regions] == [1]
    checkpoint(compiled, x, use_reentrant=False).sum().backward()
    assert compiled.calls == 11 + 11 + 1


def test_a_mode_that_follows_modules_leaves_no_variant_for_calls_without_it():
    layer = nn.Linear(3, 3)
    compiled = compile_always(lambda x: layer(x))
    with FlopCounterMode(display=False):
        compiled(torch.rand(2, 3))
    compiled(torch.rand(2, 3))
    assert [region.runs for region in suture.report(compiled).regions] == [1]


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_region_that_cannot_end_at_its_last_save_is_reported(fullgraph):
    def run(wrap):
        model, log = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)), []
        model.register_forward_hook(lambda *_: log.append("after"))
        f = wrap(lambda x: model(x))
        checkpoint(f, torch.rand(2, 3), use_reentrant=False).sum().backward()
        f(torch.rand(2, 3))
        return log

    assert run(lambda f: compile_always(f, fullgraph=fullgraph)) == run(lambda f: f)
    report = suture.report()
    assert ([region.runs for region in report.regions], len(report.breaks)) == ([1], 1)
