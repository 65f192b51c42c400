"""A signal handler that raises leaves tensors, objects and the generator in a state that eager passes through."""

import signal
import types

import pytest
import torch

import suture
from tests.support.compiling import compile_always, region_runs
from tests.support.signals import alarm, call_until_signal, time_out


def slow(a):
    return torch.sin(a[:, None] - a).sum(1)


def interrupt(compiled, *arguments, handler=signal.default_int_handler):
    with pytest.raises((KeyboardInterrupt, TimeoutError)), alarm(handler, 0.01):
        compiled(*arguments)


def new_state():
    return types.SimpleNamespace(calls=0, is_done=False)


@pytest.mark.parametrize("handler", [signal.default_int_handler, time_out])
def test_a_loop_with_tensors_is_interrupted_in_its_first_long_turn(handler):
    @compile_always(fullgraph=True)
    def f(state, outs):
        state.calls += 1
        try:
            for out, a in outs:
                out.copy_(slow(a))
        finally:
            state.is_done = True

    state, outs = new_state(), [(torch.zeros(size), torch.ones(size)) for size in (20_000, 20_001)]
    f(new_state(), outs)
    interrupt(f, state, outs, handler=handler)
    assert (state.calls, state.is_done, outs[1][0]._version) == (1, True, 1)
    assert region_runs(f) >= 3 and not suture.report(f).fallbacks


def test_an_update_without_gradients_is_interrupted_and_leaves_its_block():
    @compile_always(fullgraph=True, dynamic=True)
    def f(weight, a):
        with torch.no_grad():
            weight -= slow(a)

    f(torch.zeros(5, requires_grad=True), torch.ones(5))
    weight = torch.zeros(1_000_000, requires_grad=True)
    interrupt(f, weight, torch.arange(1e6))
    assert (torch.is_grad_enabled(), weight._version > 0, bool((weight == 0).any())) == (True, True, True)
    assert region_runs(f) == 2


def test_an_abandoned_region_puts_its_draws_back():
    @compile_always(fullgraph=True)
    def f(state, a):
        state.calls += 1
        return slow(a + torch.rand(3)[0])

    state, a = new_state(), torch.ones(30_000)
    f(new_state(), a)
    before = torch.get_rng_state()
    interrupt(f, state, a)
    assert (state.calls, torch.equal(torch.get_rng_state(), before), region_runs(f)) == (0, True, 2)


def test_a_tensor_that_is_partly_written_has_a_new_version():
    f, a, out = (
        compile_always(lambda a, out: out.copy_(slow(a)), fullgraph=True),
        torch.ones(30_000),
        torch.ones(30_000),
    )
    f(a, out.clone())
    interrupt(f, a, out)
    assert (out._version > 0, region_runs(f)) == (True, 2)


@pytest.mark.parametrize("handler", [signal.default_int_handler, time_out])
def test_a_signal_at_any_moment_of_a_call_keeps_its_writes_together(handler):
    weight = torch.full((4,), 2.0, requires_grad=True)

    @compile_always(fullgraph=True)
    def step(state, count):
        count += 1
        state.calls += 1
        state.hidden = weight * weight
        state.tail = (state.hidden * 3)[1:]

    state, count = new_state(), torch.zeros(())
    step(state, count)
    for turn in range(300):
        call_until_signal(handler, 1e-3 + turn * 1e-6, step, state, count)
        assert count == state.calls
        assert torch.autograd.grad(state.tail.sum(), weight, retain_graph=True)[0].tolist() == [0, 12, 12, 12]
    assert region_runs(step) >= state.calls


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_a_signal_during_tracing_is_raised_and_leaves_no_mode_behind(error):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.GELU(), torch.nn.LayerNorm(4))
    x, seen = torch.ones(2, 4), []

    def modes():
        return torch._C._len_torch_dispatch_stack(), torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def handler(*_):
        seen.append(modes()[0])
        raise error

    compile_always(fullgraph=True)(model)(x)
    for turn in range(100):
        suture.reset()
        compiled = compile_always(fullgraph=True)(model)
        call_until_signal(handler, 2e-4 + turn * 3e-5, compiled, x)
        assert modes() == (0, False, True)
    assert seen == [0] * 100
    torch.testing.assert_close(compiled(x), model(x))
    assert region_runs(compiled) > 0


def test_a_signal_during_the_guards_leaves_no_autocast_block_open():
    @compile_always(fullgraph=True)
    def f(x):
        with torch.autocast("cpu"):
            return x.shape

    x = torch.ones(2)
    f(x)
    for turn in range(1000):
        call_until_signal(time_out, 2e-4 + turn * 1e-7, f, x)
    assert (torch.autocast_increment_nesting(), torch.autocast_decrement_nesting()) == (1, 0)
    assert not suture.report(f).recompiles
