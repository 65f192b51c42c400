"""Regions save tensors through hooks that store them, and leave autograd to PyTorch under any that might recompute."""

import array
import contextlib
import functools
import itertools
import types

import pytest
import torch
from torch import nn
from torch.autograd.graph import save_on_cpu, saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

import suture
from tests.support.compiling import region_runs
from tests.support.signals import call_until_signal, time_out
from tests.support.threads import switch_interval, together
from tests.torch.observers import OBSERVERS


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


def layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.LayerNorm(4), nn.Linear(4, 4), nn.Tanh()).double()


def fallback_codes(fn):
    return [fallback.code for fallback in suture.report(fn).fallbacks]


def test_hooks_that_recompute_get_the_same_tensors_whatever_has_been_compiled_meanwhile():
    model, batches = layers(), [torch.randn(rows, 4, dtype=torch.float64) for rows in (4, 5, 7, 1, 300)]
    compiled = suture.compile(model, fullgraph=True)
    expected, got = (
        torch.autograd.grad(sum(recomputed(f, x).square().sum() for x in batches), [*model.parameters()])
        for f in (model, compiled)
    )
    torch.testing.assert_close(got, expected, rtol=0, atol=0)
    assert (region_runs(compiled), fallback_codes(compiled)) == (0, ["F009"])
    compiled(batches[0])
    with torch.no_grad():
        recomputed(compiled, batches[0])
    assert region_runs(compiled) == 2


@pytest.mark.parametrize("observer", OBSERVERS)
def test_an_observer_may_see_only_one_of_the_two_runs(observer):
    model, x = layers(), torch.randn(4, 4, dtype=torch.float64)

    def gradients(f):
        for forward, backward in itertools.product([OBSERVERS[observer], contextlib.nullcontext], repeat=2):
            with forward():
                loss = recomputed(lambda x: f(x).exp(), x).sum()
            with backward():
                yield torch.autograd.grad(loss, [*model.parameters()])

    compiled = suture.compile(model)
    with save_on_cpu():
        compiled(x)
    torch.testing.assert_close([*gradients(compiled)], [*gradients(model)])
    assert region_runs(compiled) == 1 and "F009" in fallback_codes(compiled)


def test_hooks_may_begin_inside_the_function():
    model, x = layers(), torch.randn(4, 4, dtype=torch.float64, requires_grad=True)

    def f(x):
        return recomputed(model, x.sin() * 2).exp().sum()

    compiled = suture.compile(f)
    torch.testing.assert_close(torch.autograd.grad(compiled(x), x), torch.autograd.grad(f(x), x))
    assert any(region.backward_runs for region in suture.report(compiled).regions)


def stored_in_a_list():
    store = []
    return saved_tensors_hooks(lambda saved: store.append(saved.detach()) or len(store) - 1, lambda at: store[at])


def logged():
    log = []
    return saved_tensors_hooks(lambda saved: saved.detach(), lambda kept: log.append(kept.shape) or kept)


class Holder:
    def __init__(self, tensor):
        self.get = tensor.detach

    tensor = property(lambda self: self.get())


STORING = {
    "save_on_cpu": save_on_cpu,
    "log": logged,
    "method": lambda: saved_tensors_hooks(torch.Tensor.detach, torch.Tensor.clone),
    "cast": lambda: saved_tensors_hooks(lambda saved: saved.detach(), lambda kept: kept.to(torch.float64)),
}
UNKNOWN = {
    "list": stored_in_a_list,
    "call": lambda: saved_tensors_hooks(lambda saved: saved.detach, lambda kept: kept()),
    "item": lambda: saved_tensors_hooks(lambda saved: [saved.detach], lambda kept: kept[0]()),
    "other method": lambda: saved_tensors_hooks(Holder, lambda kept: kept.get()),
    "property": lambda: saved_tensors_hooks(Holder, lambda kept: kept.tensor),
    "attribute of tensors": lambda: saved_tensors_hooks(
        lambda saved: types.SimpleNamespace(data=saved.detach()), lambda kept: kept.data
    ),
    "object": lambda: saved_tensors_hooks(Holder, functools.partial(Holder.tensor.fget)),
}


@pytest.mark.parametrize("name", [*STORING, *UNKNOWN])
def test_regions_run_under_hooks_that_cannot_reach_the_program(name):
    model, x = layers(), torch.randn(4, 4, dtype=torch.float64)
    compiled = suture.compile(model)
    with (STORING | UNKNOWN)[name]():
        loss = compiled(x).sum()
    expected, got = (torch.autograd.grad(each, [*model.parameters()]) for each in (model(x).sum(), loss))
    torch.testing.assert_close(got, expected)
    assert (region_runs(compiled), fallback_codes(compiled)) == ((1, []) if name in STORING else (0, ["F009"]))


def test_a_repetition_is_compiled_if_its_first_call_was():
    """These hooks look as if they only stored tensors, but what they store is filled in later."""
    model, x = layers(), torch.randn(4, 4, dtype=torch.float64)

    def gradients(f):
        placeholders = []

        def drop(_):
            placeholders.append(torch.empty(0, dtype=torch.float64))
            return placeholders[-1]

        def recompute(_):
            with torch.enable_grad(), saved_tensors_hooks(lambda saved: placeholders.pop(0).set_(saved.detach()), id):
                f(x)

        with saved_tensors_hooks(drop, lambda kept: kept):
            loss = f(x).sum()
        loss.register_hook(recompute)
        return torch.autograd.grad(loss, [*model.parameters()])

    compiled = suture.compile(model)
    torch.testing.assert_close(gradients(compiled), gradients(model))
    assert region_runs(compiled) == 2


def test_the_function_catches_the_exception_of_a_hook():
    def f(x, log):
        try:
            y = x.tanh()
        except MemoryError:
            log.append("caught")
            return x.sum()
        log.append("passed")
        return y.sum()

    def pack(tensor):
        raise MemoryError

    compiled, x, log = suture.compile(f), torch.ones(4, requires_grad=True), []
    compiled(x, log)
    with saved_tensors_hooks(pack, lambda kept: kept):
        assert compiled(x, log) == 4
    assert (log, region_runs(compiled), fallback_codes(compiled)) == (["passed", "caught"], 1, ["F009"])


def test_an_update_with_a_break_in_it_is_not_lost_under_a_checkpoint():
    weight, calls = torch.randn(3, dtype=torch.float64, requires_grad=True), array.array("q", [0])
    x, gradients = torch.randn(3, dtype=torch.float64), []

    def block(x):
        y = (x * weight).sin()
        calls[0] += 1
        return (y * weight).exp()

    def gradient(f):
        return torch.autograd.grad(checkpoint(f, x, use_reentrant=False).sum(), weight)

    compiled = suture.compile(block, options={"back_off": False})
    with switch_interval(1e-5):
        together(lambda: gradients.extend([gradient(compiled) for _ in range(200)]), 4)
    assert calls[0] == 2 * 800
    torch.testing.assert_close(gradients, [gradient(block)] * 800)
    assert region_runs(compiled) == 2 * 2 * 800


def test_calls_that_are_compiled_alongside_do_not_use_up_the_limit():
    weight = torch.randn(3, dtype=torch.float64, requires_grad=True)
    x, got = torch.randn(3, dtype=torch.float64), []

    def block(x):
        return ((x * weight).sin() * weight).exp()

    compiled = suture.compile(block)
    together(lambda: got.append(torch.autograd.grad(checkpoint(compiled, x, use_reentrant=False).sum(), weight)), 12)
    torch.testing.assert_close(got, [torch.autograd.grad(block(x).sum(), weight)] * 12)
    compiled(x.float())
    assert (region_runs(compiled), fallback_codes(compiled)) == (2 * 12 + 1, [])


def test_a_hook_that_raises_leaves_the_writes_that_it_leaves_in_eager():
    def block(x, log):
        log.append("before")
        y = x.sin()
        log.append("after")
        return y.exp()

    def pack(tensor):
        raise TimeoutError

    compiled, x, log = suture.compile(block, fullgraph=True), torch.randn(3, requires_grad=True), []
    with saved_tensors_hooks(pack, lambda kept: kept), pytest.raises(TimeoutError):
        compiled(x, log)
    assert (log, region_runs(compiled), fallback_codes(compiled)) == (["before"], 0, ["F009"])


def test_a_signal_under_hooks_loses_no_write():
    def block(x, state):
        state.calls += 1
        state.total.add_(1)
        return x.sin().exp()

    compiled, x = suture.compile(block, fullgraph=True), torch.randn(3, requires_grad=True)
    state = types.SimpleNamespace(calls=0, total=torch.zeros((), dtype=torch.float64))
    with save_on_cpu():
        for _ in range(3):
            compiled(x, state)
        for _ in range(200):
            call_until_signal(time_out, 0.0005, compiled, x, state)
    assert state.calls == state.total.item() == region_runs(compiled)
    assert torch._C._autograd._top_saved_tensors_default_hooks(False) is None
