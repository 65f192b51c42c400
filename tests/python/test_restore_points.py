"""Ctrl-C ends a kernel that would take minutes, and leaves a state that the plain function passes through."""

import os
import signal
import subprocess
import types

import numpy as np
import pytest

import suture
from tests.support.compiling import compile_always, region_runs, runs
from tests.support.sameness import assert_same
from tests.support.signals import alarm, time_out

HUGE = 1_000_000


def ctrl_c():
    return alarm(signal.default_int_handler, 1.5)


def slow(a, b):
    return np.sin(a[:, None] - b).sum(1)


def interrupted(fn, *arguments):
    f = compile_always(fn, fullgraph=True)
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        f(*arguments)
    assert region_runs(f) == 1


def test_a_write_to_an_object_before_the_kernel_is_made():
    def f(state, a, out):
        state.is_dirty = True
        state.calls += 1
        out[:] = slow(a, a)
        state.is_dirty = False

    state = types.SimpleNamespace(is_dirty=False, calls=0)
    interrupted(f, state, np.ones(HUGE), np.zeros(HUGE))
    assert vars(state) == {"is_dirty": True, "calls": 1}


def test_a_later_change_to_a_new_set_is_not_made():
    def f(state, a, out):
        state.seen = {1}
        out[:] = slow(a, a) + 1
        state.seen.add(2)

    state, a, out = types.SimpleNamespace(seen=set()), np.ones(20_000), np.zeros(20_000)
    compiled = compile_always(f, fullgraph=True)
    compiled(types.SimpleNamespace(seen=set()), a, out.copy())
    with alarm(signal.default_int_handler, 0.01), pytest.raises(KeyboardInterrupt):
        compiled(state, a, out)
    assert out.all() or 2 not in state.seen
    assert region_runs(compiled) == 2


def test_a_write_to_an_object_after_the_kernel_is_not_made():
    def f(state, a, out):
        out[:] = slow(a, a)
        state.calls += 1

    state = types.SimpleNamespace(calls=0)
    interrupted(f, state, np.ones(HUGE), np.zeros(HUGE))
    assert state.calls == 0


def test_a_kernel_before_the_first_write_leaves_everything_as_it_was():
    def f(state, a, first, second):
        total = slow(a, a).sum()
        first += total
        state.calls += 1
        second += total

    state, first, second = types.SimpleNamespace(calls=0), np.zeros(3), np.zeros(3)
    interrupted(f, state, np.ones(HUGE), first, second)
    assert (state.calls, first.any(), second.any()) == (0, False, False)


def test_a_loop_keeps_the_writes_of_its_earlier_turns():
    def f(state, a, log):
        for turn in range(100):
            count = 10 if turn < 20 else len(a)
            log[turn] = slow(a[:count], a[:count]).sum() + 1
            state.turns += 1

    state, log = types.SimpleNamespace(turns=0), np.zeros(100)
    interrupted(f, state, np.ones(HUGE), log)
    assert state.turns == log.sum() == 20


@pytest.mark.parametrize("size", [3, 100_000])
def test_the_program_catches_it_with_the_variables_of_the_last_turn(size):
    def f(a, x):
        turns = 0
        try:
            for turn in range(100):
                count = 10 if turn < 20 else len(a)
                turns += 1
                x = x + 1 + slow(a[:count], a[:count]).sum()
        except TimeoutError:
            return turns, x

    compiled = compile_always(f, fullgraph=True)
    with alarm(time_out, 1.5):
        turns, x = compiled(np.ones(HUGE), np.zeros(size))
    assert (turns, set(x), region_runs(compiled)) == (20, {20}, 1)


def test_ctrl_c_is_obeyed_beside_a_handler_for_another_signal():
    def f(state, a):
        for _ in range(100):
            state.total += slow(a, a).sum()

    compiled, state = compile_always(f, fullgraph=True), types.SimpleNamespace(total=np.float64(0))
    press = ["sh", "-c", f"sleep 2; kill -INT {os.getpid()}"]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    try:
        with alarm(time_out, 600), subprocess.Popen(press), pytest.raises(KeyboardInterrupt):
            compiled(state, np.ones(HUGE))
    finally:
        signal.signal(signal.SIGINT, before)
    assert region_runs(compiled) == 1


def test_a_handler_of_the_program_never_sees_writes_that_are_held_back():
    def f(state, a, log):
        for turn in range(40):
            log[turn] = slow(a, a).sum() + 1
            state.turns += 1

    state, log, seen = types.SimpleNamespace(turns=0), np.zeros(40), []
    compiled = compile_always(f, fullgraph=True)
    with alarm(lambda *_: seen.append(log.sum() - state.turns), 0.01, 0.01):
        compiled(state, np.ones(4000), log)
    assert set(seen) <= {0, 1}
    assert state.turns == 40
    assert not suture.report(compiled).breaks


@pytest.mark.parametrize("count", [1, 2, 65_536, 65_537, 65_538, 200_000])
def test_scalar_loops_take_each_element_once(count):
    def f(x):
        return np.subtract.accumulate(x), np.subtract.reduce(x, initial=1), np.subtract.reduceat(x, np.arange(1))

    x, compiled = np.arange(1, count + 1), compile_always(f, fullgraph=True, dynamic=count % 2 == 0)
    assert_same(compiled(x), f(x))
    assert region_runs(compiled) == 1


def test_a_kernel_that_was_small_when_it_was_compiled_is_right_when_it_is_large():
    def f(u):
        for _ in range(20):
            u = u * 0.5 + u[::-1]
        return u

    compiled = compile_always(f, fullgraph=True, dynamic=True)
    for shape in (5, 6), (500, 600), (7, 8):
        u = np.random.default_rng(0).random(shape)
        assert np.array_equal(compiled(u), f(u))
    assert runs(compiled) == [3]


@pytest.mark.parametrize(
    "reduce", [np.logaddexp.reduce, np.hypot.reduce, lambda x: np.hypot.reduceat(x, np.arange(2))], ids=range(3)
)
def test_a_reduction_in_scalar_loops_ends(reduce):
    interrupted(lambda x: reduce(x), np.broadcast_to(1.0, 1 << 40))
